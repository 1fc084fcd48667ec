"""One worker with a million users: a backlog, a steady 1,000 events a second, and `verify`."""

import time

import numpy as np

from benchmarks.speed.data import usage
from benchmarks.speed.memory import peak_mb
from benchmarks.speed.report import Row
from benchmarks.speed.rig import absorb, fresh_deployment
from benchmarks.speed.snapshots import alone
from benchmarks.speed.steady import RATE, sending
from tests.support.waiting import wait_until

_PHASE_S, _HOURLY_USERS, _LONGEST_SETTLING_S = 420, 36_000, 3600


def under_load(deployment, worker, data):
    """The metrics of each second: while a few users send a hundred events an hour each, and then while all do."""
    events, ages = _PHASE_S * RATE, ([], [])
    few = data.of_users(_HOURLY_USERS).mix(events)
    with sending(deployment, np.concatenate([few, data.mix(events)])) as start:
        while (phase := int(max(time.perf_counter() - start, 0) / _PHASE_S)) < len(ages):
            ages[phase].append(worker.metrics())
            time.sleep(1)
    taken = ages[-1][-1]["recsys_events_total"] - len(data.history)
    assert taken >= 0.98 * 2 * events, "the worker has not kept up with the load"
    return ages


def until_settled(worker):
    """The metrics of each second. A change that the load has left waiting still grows older."""
    samples = []

    def is_settled():
        samples.append(worker.metrics())
        return samples[-1]["recsys_settled"]

    wait_until(is_settled, _LONGEST_SETTLING_S, "the worker to settle", interval_s=1)
    return samples


def rows(_sizes, _repeats):
    data = usage("huge")
    with fresh_deployment() as deployment:
        worker = deployment.start().ready()
        taken = absorb(deployment, [worker], data.history)
        assert worker.metric("recsys_table_size", table="pairs") == len(data.history)
        yield Row("All-new pairs, huge", "events/s", [len(data.history) / taken["seconds"]])
        yield Row("Stalest list during that backlog, huge", "s", [taken["stalest_s"]])
        few, everyone = under_load(deployment, worker, data)
        ended, after = time.perf_counter(), until_settled(worker)
        yield Row("Settling after that load, huge", "s", [time.perf_counter() - ended])
        for what, metric, samples in (
            ("row at 1,000 events/s", "row", few + everyone + after),
            ("list at that rate", "list", few + everyone + after),
            (f"list of the last hour's users, who are {_HOURLY_USERS:,}", "active_list", few),
            ("list of the last hour's users, where all take turns", "active_list", everyone),
        ):
            yield Row(f"Stalest {what}, huge", "s", [max(one[f"recsys_stalest_{metric}_seconds"] for one in samples)])
        waited_s, rounds = (
            everyone[-1][name] - few[0][name]
            for name in ("recsys_freshness_seconds_sum", "recsys_freshness_seconds_count")
        )
        yield Row("Mean time from a round's oldest event to its commit, huge", "ms", [1000 * waited_s / rounds])
        assert not worker.metric("recsys_restarts_total")
        yield Row("Peak memory of the worker, huge", "MB", [peak_mb(worker.process.pid)])
        deployment.run("status", "--wait", _LONGEST_SETTLING_S)
        worker.stop()  # `verify` needs its memory
        verified = alone(deployment, "verify")
        yield Row("`verify`, huge", "s", [verified["seconds"]])
        yield Row("Peak memory of `verify`, huge", "MB", [verified["mb"]])
