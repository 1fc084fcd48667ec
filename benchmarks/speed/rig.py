"""Real servers and workers for a benchmark, and ways to load and watch them."""

import asyncio
import contextlib
import functools
import json
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import polars as pl
import psutil

from benchmarks.speed.data import tracker_records
from tests.support.workers import ROOT, Deployment
from worker.kafka import connect
from worker.local.kafka import KafkaServer
from worker.local.redis import RedisServer
from worker.records import Outbox, partition_for
from worker.settings import KafkaSettings, WorkerSettings
from worker.topics import DEFAULT_SHARDS

_CHUNK, _RELEASED = 200_000, "cbb3d7a"
_PEERS_PYTHON = "3.11"  # on which Pathway, rtrec and release 0.1.0 all run


@contextlib.contextmanager
def fresh_deployment():
    """With default settings, on servers of its own."""
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        kafka, redis = KafkaServer(folder / "kafka").start(), RedisServer(folder / "redis").start()
        stack.callback(kafka.kill)
        stack.callback(redis.kill)
        defaults = {"shards": DEFAULT_SHARDS, "session_timeout_s": WorkerSettings().session_timeout_s}
        yield stack.enter_context(Deployment(kafka.address, redis.url, folder, **defaults))


@functools.cache
def release():
    """Where release 0.1.0 is, from this repository's history, and a Python with the libraries that it locked."""
    (folder := ROOT / "benchmarks/.peers/released").mkdir(parents=True, exist_ok=True)
    archive = subprocess.run(["git", "archive", _RELEASED], cwd=ROOT, capture_output=True, check=True).stdout
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    subprocess.run(["uv", "sync", "-q", "--frozen", "--no-dev", "--python", _PEERS_PYTHON], cwd=folder, check=True)
    return folder, folder / ".venv/bin/python"


def deliver(deployment, pairs, purpose="usage-events"):
    chunks = (tracker_records(pairs[first : first + _CHUNK], seed=first) for first in range(0, len(pairs), _CHUNK))
    write_at_once(deployment, purpose, (zip(*map(pl.Series.to_list, chunk), strict=True) for chunk in chunks))


def write_at_once(deployment, purpose, chunks):
    """Write (key, value) in one transaction, so that all appear at once and the writer takes no CPU from readers."""
    partition_of, topic = functools.cache(lambda key: partition_for(key, DEFAULT_SHARDS)), deployment.topic(purpose)

    async def write():
        async with (
            connect(KafkaSettings(kafka=deployment.kafka)) as cluster,
            cluster.producer(transactional_id="tracker", transaction_timeout_ms=900_000) as producer,
            producer.transaction(),
        ):
            for chunk in chunks:
                outbox, by_partition = Outbox(), defaultdict(list)
                for record in chunk:
                    by_partition[partition_of(record[0])].append(record)
                for partition, records in by_partition.items():
                    outbox.extend(topic, partition, records)
                await producer.send_outbox(outbox)

    asyncio.run(write())


def absorb(deployment, workers, pairs):
    """Deliver events, and wait until results have settled. Returns what that took."""
    total = sum(worker.metric("recsys_events_total") for worker in workers) + len(pairs)
    deliver(deployment, pairs)
    started, cpu_before = time.perf_counter(), [cpu_s(worker) for worker in workers]
    stalest_s, read_s, calm = 0, None, 0
    while calm < min(len(workers), 2):
        time.sleep(0.1 if len(workers) == 1 else 0.4)  # an answer costs a worker CPU time
        samples = [worker.metrics() for worker in workers]
        stalest_s = max(stalest_s, *(sample["recsys_stalest_list_seconds"] for sample in samples))
        if sum(sample["recsys_events_total"] for sample in samples) >= total:
            read_s = read_s or time.perf_counter() - started
            calm = calm + 1 if all(sample["recsys_settled"] for sample in samples) else 0
    taken = {"seconds": time.perf_counter() - started, "read_s": read_s, "stalest_s": stalest_s}
    taken["cpu_s"] = [cpu_s(worker) - before for worker, before in zip(workers, cpu_before, strict=True)]
    note(f"{len(pairs):,} events: {taken}")
    return taken


def cpu_s(worker):
    return sum(psutil.Process(worker.process.pid).cpu_times()[:2])


def rival_command(script, *arguments, packages=()):
    """Peers with `packages` run in an environment of their own, which uv makes."""
    own = ["uv", "run", "-q", "--no-project", "--isolated", "--python", _PEERS_PYTHON]
    own += [f"--with={package}" for package in packages]
    return [
        *([*own, "python"] if packages else [sys.executable]),
        "-m",
        f"benchmarks.speed.rivals.{script}",
        *map(str, arguments),
    ]


def run_rival(script, *arguments, packages=(), timeout_s=1200):
    command = rival_command(script, *arguments, packages=packages)
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=timeout_s)
    assert done.returncode == 0, done.stderr[-3000:]
    return json.loads(done.stdout.splitlines()[-1])


def timed(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def note(text):
    print(text, file=sys.stderr, flush=True)
