"""Under a steady 1,000 events a second: how fresh results are, and how HTTP answers."""

import contextlib
import json
import re
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import confluent_kafka
import numpy as np

from benchmarks.speed.data import tracker_records, usage
from benchmarks.speed.report import Row
from benchmarks.speed.rig import absorb, fresh_deployment, note, rival_command, run_rival
from tests.support.workers import QUIET, ROOT
from worker.topics import DEFAULT_SHARDS

RATE, _PROBE_EVERY = 1000, 40
_SECONDS = {"small": 30, "large": 60}


@contextlib.contextmanager
def sending(deployment, pairs, purpose="usage-events", rate=RATE):
    """Sends event `i` at `start + i / rate`, and yields `start`."""
    records, topic = tracker_records(pairs).rows(), deployment.topic(purpose)
    producer, stop = deployment.producer(linger_ms=1, partitioner="murmur2_random"), threading.Event()
    producer.list_topics(topic, 10)
    start = time.perf_counter() + 1

    def send():
        for position, (key, value) in enumerate(records):
            if stop.wait(max(start + position / rate - time.perf_counter(), 0)):
                break
            producer.produce(topic, value, key)
            producer.poll(0)  # or its queue fills up with receipts
        producer.flush()

    with ThreadPoolExecutor(1) as thread:
        sent = thread.submit(send)
        try:
            yield start
        finally:
            stop.set()
    sent.result()


def with_probes(deployment, data, seconds, prefix):
    """A tracker mix in which some of the new pairs are a user's top pick, so that their list must change."""
    pairs = data.mix(seconds * RATE, new_share=0.1 - 1 / _PROBE_EVERY)
    positions, lists = range(0, len(pairs), _PROBE_EVERY), deployment.latest(f"{prefix}recommendations")
    for position, user in zip(positions, np.random.default_rng(3).permutation(data.users), strict=False):
        stored = lists.get(f"mac:user-{user}".encode())
        pairs[position] = (
            user,
            int(json.loads(stored)["items"][0]["item"].removeprefix("app-")) if stored else position // _PROBE_EVERY,
        )
    return pairs, positions


def latencies_ms(deployment, data, seconds, prefix, watch=None):
    """p99 from each probe's scheduled send to the list without its item, and to its item's new count in Redis."""
    pairs, positions = with_probes(deployment, data, seconds, prefix)
    seen, users = (
        set((data.history[:, 0].astype(np.int64) * data.items + data.history[:, 1]).tolist()),
        Counter(data.history[:, 1].tolist()),
    )
    probes = []
    for position, (user, item) in enumerate(pairs.tolist()):
        is_new = user * data.items + item not in seen
        seen.add(user * data.items + item)
        users[item] += is_new
        if position in positions and is_new:
            probes.append((position / RATE, f"mac:user-{user}".encode(), f"app-{item}", users[item]))
    del seen
    config = {"bootstrap.servers": deployment.kafka, "group.id": "probe", "fetch.wait.max.ms": 100}
    consumer, topic = confluent_kafka.Consumer(config | QUIET), deployment.topic(f"{prefix}recommendations")
    consumer.assign(
        [confluent_kafka.TopicPartition(topic, p, confluent_kafka.OFFSET_END) for p in range(DEFAULT_SHARDS)]
    )
    lists, rows, to_list, to_row = {}, [], [], []
    with sending(deployment, pairs, f"{prefix}usage-events") as start:
        while probes or lists or rows:
            assert time.perf_counter() < start + len(pairs) / RATE + 120, "some probes were never answered"
            messages = consumer.consume(1000, 0.003)
            now = time.perf_counter() - start
            while probes and probes[0][0] <= now:
                lists[probes[0][1]] = probes[0]
                rows += [probes[0]] * ("echo" not in prefix)
                del probes[0]
            for message in messages:
                if (probe := lists.get(message.key())) and f'"item":"{probe[2]}"'.encode() not in message.value():
                    to_list.append(now - lists.pop(message.key())[0])
            pipeline, items = deployment.redis.pipeline(transaction=False), list(dict.fromkeys(p[2] for p in rows))[:8]
            for item in items:
                pipeline.getrange(f"{deployment.name}:{prefix}neighbors:mac:{item}", 0, 80)
            counts = {
                item: int(re.search(rb'"users":(\d+)', head)[1])
                for item, head in zip(items, pipeline.execute(), strict=True)
            }
            now = time.perf_counter() - start
            to_row += [now - probe[0] for probe in rows if counts.get(probe[2], 0) >= probe[3]]
            rows = [probe for probe in rows if counts.get(probe[2], 0) < probe[3]]
            if watch:
                watch(now)
    consumer.close()
    note(f"{prefix}median {np.median(to_list) * 1000:.0f} ms over {len(to_list)} probes")
    return [float(np.percentile(side, 99)) * 1000 if side else None for side in (to_list, to_row)]


@contextlib.contextmanager
def running(script, deployment, data, prefix):
    for purpose in ("usage-events", "recommendations"):
        deployment.create_topic(prefix + purpose, DEFAULT_SHARDS)
    np.save(history := deployment.folder / "history.npy", data.history)
    command = rival_command(script, deployment.kafka, deployment.settings["redis"], deployment.name, prefix, history)
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE) as rival:
        try:
            assert rival.stdout.readline() == b"ready\n"
            yield rival
        finally:
            rival.kill()


def rival_latencies_ms(deployment, data, seconds, script, prefix):
    with running(script, deployment, data, prefix):
        return latencies_ms(deployment, data, seconds, prefix)


def measure(size):
    data, figures = usage(size), {}
    with fresh_deployment() as deployment:
        worker = deployment.start().ready()
        absorb(deployment, [worker], data.history)
        seconds, ages = _SECONDS[size], {}

        def watch(now):
            if int(now) not in ages:
                ages[int(now)] = worker.metrics()

        figures["list"], figures["row"] = latencies_ms(deployment, data, seconds, "", watch)
        with sending(deployment, data.mix(120 * RATE, seed=5)) as start:
            for name, route, rate in (("empty", "healthz", 0), ("top_n", "top-n", 0), ("paced", "top-n", RATE)):
                figures[name] = run_rival("http_load", worker.port, route, data.users, rate, 8)
                watch(1000 + time.perf_counter() - start)
        for kind in ("row", "list"):
            figures[f"stalest {kind}"] = max(sample[f"recsys_stalest_{kind}_seconds"] for sample in ages.values())
        deployment.verify()
        worker.stop()
        figures["implicit list"], figures["implicit row"] = rival_latencies_ms(
            deployment, data, seconds, "refit_loop", "refit-"
        )
        figures["echo"] = rival_latencies_ms(deployment, data, 10, "echo", "echo-")[0]
        figures["commit"] = rival_latencies_ms(deployment, data, 30, "committing_echo", "committing-echo-")[0]
    return figures


def rows(sizes, repeats):
    for size in sizes:
        runs = [measure(size) for _ in range(repeats)]
        of = {name: [run[name] for run in runs] for name in runs[0]}
        yield Row(f"p99 to the user's list, {size}", "ms", of["list"], "implicit in a loop", of["implicit list"])
        yield Row(f"p99 to the item's neighbors, {size}", "ms", of["row"], "implicit in a loop", of["implicit row"])
        yield Row(f"p99 to the user's list, {size}", "ms", of["list"], "a bare Kafka echo", of["echo"])
        yield Row(
            f"p99 to the user's list, {size}", "ms", of["list"], "an echo that commits a transaction", of["commit"]
        )
        rates = [[run["rate"] for run in of[name]] for name in ("top_n", "empty")]
        yield Row(f"HTTP Top-N while ingesting, {size}", "requests/s", rates[0], "`/healthz`", rates[1])
        yield Row(f"HTTP p99 at 1,000 requests/s, {size}", "ms", [run["p99_ms"] for run in of["paced"]])
        yield Row(f"Stalest row under that load, {size}", "s", of["stalest row"])
        yield Row(f"Stalest idle user's list under that load, {size}", "s", of["stalest list"])
