"""Snapshots: beside a worker's ingest of the same pairs, and at ten times the size."""

import json
import subprocess
import sys
import time

from benchmarks.speed.data import timed_frame, usage
from benchmarks.speed.memory import peak_mb
from benchmarks.speed.report import Row
from benchmarks.speed.rig import absorb, fresh_deployment, note, timed
from recsys_stream import Recommender
from tests.support.workers import ROOT, Deployment

_CHUNK_PAIRS = 5_000_000


def alone(deployment, *arguments):
    """The whole process's seconds, and what it reports."""
    started, command = time.perf_counter(), [sys.executable, "-m", "benchmarks.speed.alone", *map(str, arguments)]
    done = subprocess.run(command, env=deployment.environment(), cwd=ROOT, stdout=subprocess.PIPE, check=True)
    figures = json.loads(done.stdout.splitlines()[-1]) | {"seconds": time.perf_counter() - started}
    note(f"{arguments[0]}: {done.stdout.decode()}")
    return figures


def beside(old):
    return Deployment(old.kafka, old.settings["redis"], old.folder, shards=5, events_topic=old.topic("usage-events"))


def of_a_deployment(size):
    """By step: its seconds, and its peak memory if it is a process."""
    with fresh_deployment() as old, beside(old) as new:
        worker, file = old.start().ready(), old.folder / "snapshot"
        steps = {"ingest": absorb(old, [worker], usage(size).history) | {"mb": peak_mb(worker.process.pid)}}
        steps["`snapshot`"] = alone(old, "snapshot", file)
        steps["`export`"] = alone(old, "export", "--out", old.folder / "out")
        steps["A user's export over HTTP"] = {"seconds": timed(lambda: worker.request("/v1/users/user-7/export"))}
        worker.stop()
        steps["`restore`"] = alone(new, "restore", file)
        steps["A restored worker, until settled"] = {"seconds": timed(lambda: new.start().ready() and new.settle())}
        assert new.stored("neighbors") == old.stored("neighbors")
        return steps | in_python(new, file)


def in_python(deployment, file):
    figures = alone(deployment, "load-and-save", file, file.with_name("copy"))
    return {f"`{step}`": {"seconds": figures[step], "mb": figures["mb"]} for step in ("save", "load")}


def rows(sizes, repeats):
    size = sizes[-1]
    runs = [of_a_deployment(size) for _ in range(repeats)]
    for step in list(runs[0])[1:]:
        for measure, unit, rival in (("seconds", "s", "a worker's ingest"), ("mb", "MB", "that worker")):
            if measure in runs[0][step]:
                ours, theirs = ([run[name][measure] for run in runs] for name in (step, "ingest"))
                yield Row(f"{step}{', memory' * (unit == 'MB')}, {size}", unit, ours, rival, theirs)


def with_no_worker(size):
    with fresh_deployment() as deployment:
        recommender, history, file = Recommender(), timed_frame(usage(size).history), deployment.folder / "saved"
        for chunk in history.iter_slices(_CHUNK_PAIRS):
            recommender.update(chunk)
        recommender.save(file)
        del recommender, history
        steps = in_python(deployment, file) | {"`restore`": alone(deployment, "restore", file)}
        steps["`snapshot`"] = alone(deployment, "snapshot", file.with_name("again"))
        note(f"{size}: {file.stat().st_size / 1e6:,.0f} MB")
        return steps


def growth_rows(_sizes, _repeats):
    huge, large = with_no_worker("huge"), with_no_worker("large")
    for step in large:
        for measure, unit in (("seconds", "s"), ("mb", "MB")):
            what = f"{step}{', memory' * (unit == 'MB')}, huge"
            yield Row(what, unit, [huge[step][measure]], "ten times large", [10 * large[step][measure]])
