"""What a steady 100 events a second cost, beside the released main."""

import contextlib
import itertools
import time
from collections import Counter

import psutil

from benchmarks.speed.data import usage
from benchmarks.speed.report import Row
from benchmarks.speed.rig import absorb, cpu_s, fresh_deployment, note, release
from benchmarks.speed.steady import running, sending
from benchmarks.speed.throughput import STALENESS_BOUND_S

RATE = 100
_SECONDS = {"small": (30, 100), "large": (60, 500)}  # to use up any credit, and then to measure several sweeps
_RELEASED_LONGEST_S = 120  # its sweeps follow each other without a pause, so several come sooner


def released_worker(deployment):
    folder, python = release()
    return deployment.start(module="worker", cwd=folder, python=python)


class Logs:
    """The bytes that the broker has appended, by topic. A segment that it deletes keeps its last size."""

    def __init__(self, deployment):
        self._deployment, self._sizes = deployment, {}

    def look(self):
        for file in self._deployment.folder.glob("kafka/**/*.log"):
            with contextlib.suppress(FileNotFoundError):
                self._sizes[file] = max(self._sizes.get(file, 0), file.stat().st_size)
        written = Counter()
        for file, size in self._sizes.items():
            written[file.parent.name.rpartition("-")[0].removeprefix(f"{self._deployment.name}-")] += size
        del written["usage-events"], written[""]
        return written


def our_worker(deployment):
    return deployment.start()


def watched(deployment, worker, logs, seconds, each_second=lambda: None):
    """What is spent in that time."""

    def totals():
        return logs.look(), deployment.redis.info("stats")["total_net_input_bytes"], cpu_s(worker)

    before, end, stalest_s = totals(), time.perf_counter() + seconds, 0
    while time.perf_counter() < end:
        time.sleep(1)
        logs.look()
        each_second()
        stalest_s = max(stalest_s, worker.metrics()["recsys_stalest_list_seconds"])
    kafka, redis, cpu = (after - old for after, old in zip(totals(), before, strict=True))
    kb = 1000 * seconds * RATE
    note(f"KB an event: { ({topic: round(written / kb, 2) for topic, written in kafka.most_common()}) }")
    return {"Kafka": kafka.total() / kb, "Redis": redis / kb, "cpu": 100 * cpu / seconds, "stalest": stalest_s}


def costs(size, start):
    """At small, the same time follows in which a user is erased each second."""
    (lead_s, seconds), data, erased = _SECONDS[size], usage(size), itertools.count()
    seconds = min(seconds, _RELEASED_LONGEST_S) if start is released_worker else seconds
    with fresh_deployment() as deployment:
        worker, logs = start(deployment).ready(), Logs(deployment)
        absorb(deployment, [worker], data.history)

        def forget():
            assert worker.request(f"/v1/users/user-{next(erased)}", method="DELETE")[0] == 202

        with sending(deployment, data.mix((lead_s + 2 * seconds + 20) * RATE), rate=RATE):
            time.sleep(lead_s)
            plain = watched(deployment, worker, logs, seconds)
            if size == "small":
                added_kb = watched(deployment, worker, logs, seconds, forget)["Kafka"] - plain["Kafka"]
                plain["forget"] = added_kb * seconds * RATE / next(erased)
    return plain


def echo_cpu():
    """What the clients alone cost, with no Faust, no Redis and no work."""
    data, (lead_s, seconds) = usage("small"), (5, 20)
    with (
        fresh_deployment() as deployment,
        running("committing_echo", deployment, data, "echo-") as echo,
        sending(deployment, data.mix((lead_s + seconds + 10) * RATE), "echo-usage-events", RATE),
    ):
        time.sleep(lead_s)
        return psutil.Process(echo.pid).cpu_percent(seconds)


def rows(sizes, repeats):
    yield Row("CPU of an echo that commits a transaction, at a trickle", "% of a core", [echo_cpu()])
    for size in sizes:
        ours, theirs = zip(
            *((costs(size, our_worker), costs(size, released_worker)) for _ in range(repeats)), strict=True
        )
        assert all(run["stalest"] <= STALENESS_BOUND_S[size] for run in ours), f"the savings do not count: {ours}"
        for name, what, unit in (
            ("Kafka", "Written to Kafka for an event of a trickle", "KB"),
            ("Redis", "Sent to Redis for an event of a trickle", "KB"),
            ("cpu", "CPU at a trickle", "% of a core"),
            ("stalest", "Stalest list at a trickle", "s"),
            *[("forget", "Written to Kafka for each `forget`, at one a second", "KB")] * (size == "small"),
        ):
            yield Row(
                f"{what}, {size}", unit, [run[name] for run in ours], "release 0.1.0", [run[name] for run in theirs]
            )
