"""A million visitors who come once, with and without `--retain-days`, on one worker."""

import json
import time

import numpy as np
import psutil

from benchmarks.speed.data import frame, usage
from benchmarks.speed.doors import client_of, median_ms
from benchmarks.speed.report import Row
from benchmarks.speed.rig import fresh_deployment, write_at_once
from tests.support.waiting import wait_until

_VISITORS, _WAVES, _ITEMS_EACH, _WAVE_S, _RETAINED_WAVES = 1_000_000, 40, 3, 3, 3


def figures(worker):
    with client_of(worker) as client:

        def ask(item):
            client.post("/v1/recommendations", json={"session": [f"app-{item}"]}).raise_for_status()

        return {
            "Memory of the worker, in MB": psutil.Process(worker.process.pid).memory_info().rss / 1e6,
            "Ids that it holds": worker.metric("recsys_table_size", table="users"),
            "A list over HTTP, in ms": median_ms(ask, range(200)),
        }


def measure(**settings):
    """In waves, so that a tenth of them or so are within the retention at any time."""
    items, each, found = usage("small").history[:, 1], _VISITORS // _WAVES, {}
    with fresh_deployment() as deployment:
        worker, rng = deployment.start(**settings).ready(), np.random.default_rng(0)
        for wave in range(1, _WAVES + 1):
            next_at, users = time.monotonic() + _WAVE_S, np.arange(each).repeat(_ITEMS_EACH) + wave * each
            events = frame(np.column_stack([users, rng.choice(items, len(users))])).to_dicts()
            write_at_once(
                deployment, "usage-events", [[(one["user"].encode(), json.dumps(one).encode()) for one in events]]
            )
            wait_until(lambda total=wave * each * _ITEMS_EACH: worker.metrics()["recsys_events_total"] >= total, 120)
            if wave % (_WAVES // 4) == 0:
                found[f"{wave * each:,}"] = figures(worker)
            time.sleep(max(next_at - time.monotonic(), 0))
        worker.stop()
        found["a restart"] = figures(deployment.start(**settings).ready())
        if settings:
            deployment.run("verify", "--timeout", 300)
    return found


def rows(_sizes, _repeats):
    for column, settings in (("With retention", {"retain_days": _RETAINED_WAVES * _WAVE_S / 86_400}), ("Without", {})):
        for visitors, found in measure(**settings).items():
            for what, figure in found.items():
                yield Row(what, "Visitors", [figure], column=column, data=visitors)
