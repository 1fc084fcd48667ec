"""No size of input or shard and no speed of broker makes a worker loop, and a pod says how it is."""

import asyncio
import json
import signal
import time

import psutil
from aiokafka import AIOKafkaConsumer
from aiokafka.errors import KafkaError

from tests.support.brokers import limit_writes
from tests.support.streams import START, mixed_events
from tests.support.waiting import wait_until
from tests.support.workers import Deployment

EVENTS = mixed_events(71, count=600)


def test_an_erasure_in_a_large_shard_under_a_quota_holds_up_no_input(deployment):
    deployment.settings |= {"shards": 1, "k": 2, "n": 1}
    worker = deployment.start().ready()
    deployment.produce({"user": f"u{n % 400}", "item": f"i{n % 997}", "time": START} for n in range(200_000))
    deployment.produce([{"user": "gone", "item": "i1"}])
    deployment.settle()
    limit_writes(deployment.kafka, deployment.name, 300_000)
    deployment.produce([{"user": "gone", "type": "forget"}])
    for user in ("first", "second"):
        deployment.produce([{"user": user, "item": "i1"}])
        wait_until(lambda user=user: deployment.redis.exists(f"{deployment.name}:recommendations:all:{user}"), 60)
    assert "Equal" in deployment.verify()
    assert not any(b"gone" in value for topic in ("profiles", "baskets") for value in deployment.latest(topic).values())
    assert worker.metric("recsys_restarts_total") == 0


def test_a_backlog_of_large_records_takes_little_memory(deployment):
    padding = {"padding": "x" * 20_000}
    good = [{"user": f"u{n % 50}", "item": f"i{n % 31}", "time": START + n} for n in range(40_000)]
    worker = deployment.start().ready()
    idle_bytes = psutil.Process(worker.process.pid).memory_info().rss
    deployment.alter_topics("dead-letters", compression_type="lz4")
    worker.process.send_signal(signal.SIGSTOP)
    producer = deployment.producer(compression_type="lz4")
    deployment.produce((event | padding for event in good), producer=producer)
    deployment.produce(({"user": f"u{n}"} | padding for n in range(25_000)), producer=producer)
    worker.process.send_signal(signal.SIGCONT)
    peak_bytes = 0

    def has_read_all():
        nonlocal peak_bytes
        peak_bytes = max(peak_bytes, psutil.Process(worker.process.pid).memory_info().rss)
        return worker.metrics()["recsys_settled"] and worker.metric("recsys_dead_letters_total") >= 25_000

    wait_until(has_read_all, 120, interval_s=0.1)
    assert peak_bytes - idle_bytes < 400 << 20
    deployment.assert_holds(*deployment.batch_results(good))


def test_a_marker_that_the_log_cleaner_has_emptied(deployment):
    """When a producer's successor aborts its transaction, the cleaner keeps that marker's batch but empties it."""
    deployment.create_topic(
        "items", 1, cleanup_policy="compact", segment_ms=100, delete_retention_ms=100, min_cleanable_dirty_ratio=0.001
    )
    killed, successor = (deployment.producer(transactional_id=deployment.name) for _ in range(2))
    killed.init_transactions()
    killed.begin_transaction()
    deployment.produce([{"item": "hub", "hidden": True}], "items", key="item", producer=killed)
    successor.init_transactions()

    async def trips_up_aiokafka():
        deployment.produce([{"item": "other"}], "items", key="item")
        options = {"isolation_level": "read_committed", "auto_offset_reset": "earliest"}
        async with AIOKafkaConsumer(deployment.topic("items"), bootstrap_servers=deployment.kafka, **options) as reader:
            try:
                await reader.getmany(timeout_ms=1000)
            except KafkaError as error:
                return "did not contain any records" in str(error)

    wait_until(lambda: asyncio.run(trips_up_aiokafka()), 60, "an empty marker", interval_s=0.2)
    deployment.start().ready(60)
    deployment.produce(EVENTS)
    deployment.assert_equals_batch(EVENTS, [{"item": "other"}])


def test_an_open_transaction_on_the_catalog_holds_up_no_start(deployment):
    assert deployment.start().ready().stop() == 0
    producer = deployment.producer(transactional_id=deployment.name, transaction_timeout_ms=600_000)
    producer.init_transactions()
    producer.begin_transaction()
    deployment.produce([{"item": "hub", "hidden": True}], "items", key="item", producer=producer)
    deployment.start().ready(60)
    deployment.produce(EVENTS)
    wait_until(lambda: deployment.stored("recommendations"), what="lists while the transaction is open")
    producer.commit_transaction()
    deployment.assert_equals_batch(EVENTS, [{"item": "hub", "hidden": True}])


def test_a_pod_that_loops_keeps_answering_but_is_not_healthy_and_gives_up(kafka, redis_url, tmp_path):
    with Deployment(kafka, redis_url, tmp_path, stall_timeout_s=10) as deployment:
        worker = deployment.start().ready()
        deployment.produce(EVENTS)
        deployment.settle()
        answer = worker.request("/v1/users/u1/recommendations")
        stray = next(value for value in deployment.latest("baskets").values() if value[:1] != b"{")
        producer = deployment.producer()
        producer.produce(deployment.topic("baskets"), stray, "0:9999", 0)  # a log with a hole cannot be restored
        producer.flush(10)
        deployment.alter_topics("status", max_message_bytes=100)  # so that a commit fails

        def is_unhealthy():
            assert worker.request("/v1/users/u1/recommendations") == answer and worker.request("/readyz")[0] == 200
            return worker.request("/healthz")[0] == 503

        wait_until(is_unhealthy, what="the probe to fail")
        assert "times in a row" in json.loads(worker.request("/healthz")[1])["error"]
        assert worker.process.wait(30) == 1 and "giving up" in worker.log


def test_a_worker_that_leaves_is_not_ready_but_answers(deployment):
    worker = deployment.start(fault="linger").ready()
    deployment.produce(EVENTS)
    wait_until(lambda: worker.metric("recsys_events_total"), what="a round to be in flight")
    worker.process.terminate()
    wait_until(lambda: worker.request("/readyz")[0] == 503, 5)
    answers = set()
    while (probe := worker.request("/readyz"))[0] and (asked := worker.request("/v1/users/u1/usage"))[0]:
        answers.add((probe, asked[0]))
        time.sleep(0.1)
    assert answers == {((503, '{"error":"stopping"}'), 200)} and worker.process.wait(30) == 0
