"""More workers, restores and rebalances."""

import re
import time

from benchmarks.speed.data import usage
from benchmarks.speed.report import Row
from benchmarks.speed.rig import absorb, cpu_s, fresh_deployment, timed
from tests.support.waiting import wait_until
from worker.topics import DEFAULT_SHARDS

_WORKERS = 4


def busiest_cpu_s(history, mix):
    """Of four workers, for the mix."""
    with fresh_deployment() as deployment:
        workers = [deployment.start() for _ in range(_WORKERS)]
        wait_until(lambda: all(w.metric("recsys_shards") == DEFAULT_SHARDS // _WORKERS for w in workers), 120)
        absorb(deployment, workers, history)
        taken = absorb(deployment, workers, mix)
        deployment.verify()
        return max(taken["cpu_s"])


def restore_rows(sizes, repeats):
    size = sizes[-1]
    with fresh_deployment() as deployment:
        workers = []
        start_s = timed(lambda: workers.append(deployment.start().ready()))
        ingest_s = absorb(deployment, workers, usage(size).history)["seconds"]
        restores, pauses = [], []
        for _ in range(repeats):
            workers.pop().stop()
            restores.append(timed(lambda: workers.append(deployment.start().ready())))
            deployment.settle()
        before_s = cpu_s(workers[0])
        time.sleep(10)
        idle_share = (cpu_s(workers[0]) - before_s) * 10
        for _ in range(repeats):
            joining = deployment.start().ready()
            deployment.settle()
            pauses.append(float(re.findall(r"loaded 6 in ([\d.]+) s", joining.log)[-1]))
            joining.stop()
            deployment.settle()
        deployment.verify()
    net = [seconds - start_s for seconds in restores]
    yield Row(
        f"Restoring, less the start of an empty worker, {size}", "s", net, "first ingesting", [ingest_s] * repeats
    )
    yield Row(f"From process start to ready, {size}", "s", restores)
    yield Row(f"Pause of the 6 shards that move to a joining worker, {size}", "s", pauses)
    yield Row(f"CPU of an idle worker, {size}", "% of a core", [idle_share])
