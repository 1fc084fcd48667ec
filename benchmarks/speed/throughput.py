"""Events a second through one worker, real Kafka and Redis, until results have settled; and what four share."""

import numpy as np

from benchmarks.speed.data import usage
from benchmarks.speed.memory import peak_mb
from benchmarks.speed.report import Row
from benchmarks.speed.rig import absorb, deliver, fresh_deployment, note, run_rival, timed
from benchmarks.speed.scale import busiest_cpu_s
from worker.topics import DEFAULT_SHARDS

MIX_EVENTS = {"small": 2_000_000, "large": 5_000_000}
STALENESS_BOUND_S = {"small": 30, "large": 300}
_FAUST_EVENTS, _TEXTBOOK_EVENTS = 300_000, 5000  # their rates are steady, and the whole mix would take minutes


def measure(size):
    data, figures = usage(size), {}
    mix = data.mix(MIX_EVENTS[size])
    with fresh_deployment() as deployment:
        worker = deployment.start().ready()
        runs = absorb(deployment, [worker], data.history), absorb(deployment, [worker], mix)
        figures["stalest"] = max(run["stalest_s"] for run in runs)
        assert figures["stalest"] <= STALENESS_BOUND_S[size], "the throughput does not count"
        figures["new"], figures["mix"] = len(data.history) / runs[0]["seconds"], len(mix) / runs[1]["seconds"]
        figures["memory"], figures["cpu"] = peak_mb(worker.process.pid), runs[1]["cpu_s"][0]
        figures["verify"] = timed(lambda: note(deployment.verify()))
        worker.stop()

        deployment.create_topic("mix", DEFAULT_SHARDS)
        deliver(deployment, mix, "mix")
        source = deployment.kafka, deployment.topic("mix")
        figures["bare"] = run_rival("bare_consumer", *source, len(mix))["rate"]
        figures["faust"] = run_rival("plain_faust", *source, _FAUST_EVENTS)["rate"]
        if size == "small":
            np.save(history := deployment.folder / "history.npy", data.history)
            redis = deployment.settings["redis"]
            figures["textbook"] = run_rival("textbook_faust", *source, _TEXTBOOK_EVENTS, redis, history, timeout_s=180)[
                "rate"
            ]
    return figures | {"cpu of 4": busiest_cpu_s(data.history, mix)}


def rows(sizes, repeats):
    cost_us = {}
    for size in sizes:
        runs = [measure(size) for _ in range(repeats)]
        of = {name: [run[name] for run in runs] for name in runs[0]}
        what = f"Tracker mix, {size}"
        yield Row(what, "events/s", of["mix"], "a Faust agent that only decodes", of["faust"])
        yield Row(what, "events/s", of["mix"], "a bare aiokafka and orjson loop", of["bare"])
        if "textbook" in of:
            yield Row(what, "events/s", of["mix"], "the textbook design on Faust tables", of["textbook"])
        yield Row(f"All-new pairs, {size}", "events/s", of["new"], "a Faust agent that only decodes", of["faust"])
        yield Row(f"CPU of the busiest of 4 workers, {size}", "s", of["cpu of 4"], "one worker", of["cpu"])
        yield Row(f"Stalest list during those runs, {size}", "s", of["stalest"])
        yield Row(f"Peak memory of the worker, {size}", "MB", of["memory"])
        yield Row(f"`verify` of both runs, {size}", "s", of["verify"])
        cost_us[size] = [1e6 / rate for rate in of["mix"]]
    if len(cost_us) == 2:
        yield Row("Cost of an event, large", "µs", cost_us["large"], "small", cost_us["small"])
