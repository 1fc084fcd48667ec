import json
import signal
import time

import pytest

from tests.support.proxy import Proxy
from tests.support.streams import mixed_events
from tests.support.waiting import free_port, wait_until
from tests.support.workers import Deployment
from worker.local.kafka import KafkaServer

EVENTS = mixed_events(21, count=4000, users=120, items=60)


def feed(deployment, events, chunk=200):
    producer = deployment.producer()
    for first in range(0, len(events), chunk):
        deployment.produce(events[first : first + chunk], producer=producer)
        time.sleep(0.03)


def feed_until_struck(deployment, worker):
    """Returns how many events were sent."""
    producer = deployment.producer()
    for sent in range(100, len(EVENTS), 100):
        deployment.produce(EVENTS[sent - 100 : sent], producer=producer)
        time.sleep(0.1)
        if "struck" in worker.log:
            return sent
    raise AssertionError("the fault never struck")


@pytest.mark.parametrize("step", ["records", "offsets", "commit", "redis"])
def test_sigkill_between_commit_steps(deployment, step):
    sent = feed_until_struck(deployment, deployment.start(fault=f"kill:{step}").ready())
    deployment.start()
    feed(deployment, EVENTS[sent:])
    deployment.assert_equals_batch(EVENTS)


@pytest.mark.parametrize("step", ["records", "offsets", "commit"])
def test_a_frozen_worker_is_fenced(deployment, step):
    frozen = deployment.start(fault=f"freeze:{step}").ready()
    sent = feed_until_struck(deployment, frozen)
    deployment.start().ready()
    feed(deployment, EVENTS[sent:])
    deployment.settle()
    before = [deployment.records(topic) for topic in ("profiles", "baskets", "neighbors", "recommendations")]
    if step == "commit":  # it wakes with old lists in hand for Redis, whose fences are gone
        deployment.workers[1].process.send_signal(signal.SIGSTOP)
        deployment.redis.delete(*deployment.redis.keys(f"{deployment.name}:*"))
    frozen.process.send_signal(signal.SIGCONT)
    time.sleep(0.5)
    deployment.workers[1].process.send_signal(signal.SIGCONT)

    wait_until(lambda: frozen.log.count("Working on") > 1, 60, "the woken worker to rejoin")
    deployment.assert_equals_batch(EVENTS)
    after = [deployment.records(topic) for topic in ("profiles", "baskets", "neighbors", "recommendations")]
    assert list(map(len, after)) == list(map(len, before))


def test_the_broker_refuses_the_commit_of_a_member_that_was_replaced(deployment):
    """Woken before its transaction times out, so only the group's generation can stop it."""
    frozen = deployment.start(fault="freeze:records", session_timeout_s=1).ready()
    sent = feed_until_struck(deployment, frozen)
    group = lambda: deployment.admin.describe_consumer_groups([deployment.name])[deployment.name].result()  # noqa: E731
    wait_until(lambda: not group().members, what="the session to time out")
    frozen.process.send_signal(signal.SIGCONT)
    wait_until(lambda: "another worker has taken over" in frozen.log, what="the commit to be refused")
    refused_at = time.monotonic()
    wait_until(lambda: frozen.log.count("Working on") > 1, what="the worker to restore")
    assert time.monotonic() - refused_at < 6, "it has waited for its own open transaction to time out"
    deployment.assert_equals_batch(EVENTS[:sent])


def test_workers_join_and_leave_under_load_and_load_only_what_they_gain(deployment):
    first = deployment.start().ready()
    feed(deployment, EVENTS[:1000])
    second, producer, sent = deployment.start(), deployment.producer(), 1000
    while "Working on" not in second.log:
        deployment.produce(EVENTS[sent : min(sent + 10, 3000)], producer=producer)
        sent = min(sent + 10, 3000)
        time.sleep(0.05)
    wait_until(lambda: "Working on 2 shards; loaded 0" in first.log, what="the first worker to keep two shards")
    feed(deployment, EVENTS[sent:3500])
    assert first.stop() == 0
    feed(deployment, EVENTS[3500:])
    deployment.assert_equals_batch(EVENTS)
    assert "Working on 4 shards; loaded 2" in second.log


def test_a_killed_broker_and_a_cut_connection(redis_url, tmp_path):
    port = free_port()
    with Proxy(port) as proxy:
        # Clients are told the proxy's address, so all of their traffic passes through it.
        listeners = {"advertised.listeners": f"PLAINTEXT://{proxy.address}"}
        broker = KafkaServer(tmp_path / "kafka", port, properties=listeners).start()
        try:
            with Deployment(proxy.address, redis_url, tmp_path, stall_timeout_s=60) as deployment:
                worker = deployment.start().ready()
                feed(deployment, EVENTS[:1500])
                broker.kill()
                broker.start()
                feed(deployment, EVENTS[1500:3000])
                proxy.cut(for_s=4)
                feed(deployment, EVENTS[3000:])
                deployment.assert_equals_batch(EVENTS)
                assert worker.stop() == 0

                worker = deployment.start(stall_timeout_s=8).ready()
                broker.kill()
                wait_until(lambda: worker.request("/healthz")[0] == 503, what="the probe to fail")
                assert worker.process.wait(30) == 1
                assert "giving up: no progress" in worker.log and "Traceback" not in worker.log
        finally:
            broker.kill()


def test_restore_from_compacted_topics_after_the_input_has_expired(deployment):
    worker = deployment.start().ready()
    quickly = {"segment_ms": 100, "min_cleanable_dirty_ratio": 0.001, "delete_retention_ms": 100}
    deployment.alter_topics("profiles", "baskets", "neighbors", "recommendations", **quickly)
    events = EVENTS + [{"user": f"gone{user}", "item": "hub", "time": 1} for user in range(20)]
    feed(deployment, events)
    forgets = [{"user": f"gone{user}", "type": "forget", "time": 2} for user in range(20)]
    feed(deployment, forgets)
    deployment.settle()  # while input flows, erasures are gathered
    events += forgets

    def is_compacted():
        """A segment rolls only when a record comes."""
        fillers = [{"user": f"f{len(events) + user}", "item": f"i{user}", "time": 5} for user in range(16)]
        deployment.produce(fillers)
        events.extend(fillers)
        logs = deployment.records("profiles") + deployment.records("baskets")
        return not any(key == b"0:0" or b"gone" in (value or b"") for key, value in logs)

    wait_until(is_compacted, 90, "the first segment of every log to be compacted away", interval_s=0.3)
    deployment.settle()
    worker.kill()
    unread = [{"user": "late", "item": "hub"}] * 3
    deployment.produce(unread)
    deployment.trim()

    worker = deployment.start().ready()
    verdict = deployment.assert_equals_batch(events)
    assert "3 records expired before they were read" in verdict and "Not checked" in verdict and "Equal" not in verdict
    assert "Input was lost: 3 records" in worker.log and worker.metric("recsys_lost_records_total") == 3


def test_redis_down_emptied_and_full(kafka, own_redis, tmp_path):
    with Deployment(kafka, own_redis.url, tmp_path) as deployment:
        worker = deployment.start().ready()
        feed(deployment, EVENTS[:1000])
        own_redis.stop()  # it comes back with records that are outdated by then
        feed(deployment, [*EVENTS[1000:2000], {"user": "newcomer", "item": "hub"}])
        wait_until(lambda: ("all", "newcomer") in deployment.published("recommendations"), what="output to go on")
        assert "cannot reach Redis" in json.dumps(wait_until(lambda: deployment.status()["workers"][0]["problem"]))
        assert worker.metric("recsys_redis_errors_total") > 0 and worker.metric("recsys_redis_in_sync") == 0
        own_redis.start()
        deployment.verify()

        whole = deployment.stored("neighbors"), deployment.stored("recommendations")
        deployment.redis.flushall()
        wait_until(lambda: (deployment.stored("neighbors"), deployment.stored("recommendations")) == whole)

        deployment.redis.config_set("maxmemory", 1)
        feed(deployment, [*EVENTS[2000:], {"user": "newcomer", "type": "forget"}])
        wait_until(lambda: "maxmemory" in worker.log, what="the worker to report a full Redis")
        wait_until(lambda: ("all", "newcomer") not in deployment.published("recommendations"), what="output to go on")
        deployment.redis.config_set("maxmemory", 0)
        deployment.assert_equals_batch(EVENTS)
