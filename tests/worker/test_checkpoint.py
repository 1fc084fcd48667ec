"""The state knows how far it has come in its input, whatever happens to the group or the topics."""

import signal
import time

import pytest

from tests.support.streams import START, mixed_events
from tests.support.waiting import wait_until
from tests.support.workers import Deployment

EVENTS = mixed_events(51, count=2500)


def refusal(worker):
    assert worker.process.wait(60) == 1 and "Traceback" not in worker.log, worker.log
    return worker.log.splitlines()[-1]


def test_the_groups_offsets_may_be_lost_rewound_or_past_the_end(deployment):
    deployment.create_topic("usage-events", 1)
    mishaps = [deployment.delete_group, *(lambda at=at: deployment.set_group_offsets(at) for at in (0, 1501, 10**6))]
    for sent, mishap in zip(range(500, 2500, 500), mishaps, strict=True):
        worker = deployment.start().ready()
        deployment.produce(EVENTS[sent - 500 : sent])
        deployment.settle()
        assert worker.stop() == 0
        mishap()
    deployment.produce(EVENTS[2000:])
    assert deployment.status()["topics"][0]["lag"] == len(EVENTS) - 2000
    deployment.start()
    assert "Equal" in deployment.assert_equals_batch(EVENTS)


def test_verify_says_what_it_could_not_check(deployment):
    deployment.start().ready()
    deployment.produce(EVENTS[:100])
    deployment.settle()
    deployment.trim()
    verdict = deployment.verify()
    assert "Not checked: whether those hold each event once" in verdict and "Equal" not in verdict


@pytest.mark.parametrize(("start", "applied"), [("start", EVENTS), ("end", EVENTS[:500])])
def test_a_new_input_topic_stops_the_worker_until_someone_chooses(deployment, start, applied):
    """Frozen, the worker cannot notice that the topic was ever shorter."""
    deployment.create_topic("usage-events", 1)
    worker = deployment.start(session_timeout_s=30).ready()
    deployment.produce(EVENTS[:500])
    deployment.settle()
    if start == "start":
        worker.process.send_signal(signal.SIGSTOP)
    deployment.delete_topic("usage-events")
    deployment.create_topic("usage-events", 1 if start == "start" else 3)
    deployment.produce(EVENTS[500:])
    worker.process.send_signal(signal.SIGCONT)
    for said in (refusal(worker), deployment.run("verify", expect=1).stderr, deployment.status()["reason"]):
        assert "was deleted and created again" in said and "recsys-stream resume --from start" in said

    deployment.run("resume", "--from", start)
    assert "Nothing to do" in deployment.run("resume", "--from", "start").stdout
    deployment.start()
    assert "was deleted and created again" in deployment.assert_equals_batch(applied)


def test_a_partition_that_shrank_stops_every_worker_even_once_it_has_grown_again(own_kafka, redis_url, tmp_path):
    with Deployment(own_kafka.address, redis_url, tmp_path) as deployment:
        deployment.create_topic("usage-events", 1)
        worker = deployment.start().ready()
        deployment.produce(EVENTS[:300])
        deployment.settle()
        own_kafka.kill()
        (segment,) = own_kafka.topics_dir.glob("*usage-events-0/*.log")
        segment.write_bytes(b"")  # as if a replica that had none of it were elected
        own_kafka.start()
        assert "was read up to offset 300, and then ended at 0" in refusal(worker)
        deployment.produce(EVENTS[300:])
        assert "then ended at 0" in refusal(deployment.start())

        deployment.run("resume", "--from", "start")
        deployment.start()
        deployment.assert_equals_batch(EVENTS)


@pytest.mark.parametrize(("lost", "cause"), [("profiles", "lost records"), ("status", "lost records"), ("control", "")])
def test_a_lost_state_topic_stops_the_worker(deployment, lost, cause):
    worker = deployment.start().ready()
    deployment.produce(EVENTS[:100])
    deployment.settle()
    assert worker.stop() == 0
    deployment.delete_topic(lost)
    said = refusal(deployment.start())
    assert deployment.topic(lost) in said and cause in said and "under another --name" in said


def test_a_backfill_that_is_sent_again_counts_once(deployment):
    """Enough follows it for a rewrite, which drops old ids."""
    backfill = [{"user": "ada", "item": "vim", "id": number, "time": START} for number in range(5)]
    others = [{"user": f"u{n % 1000}", "item": f"i{n % 997}", "time": START} for n in range(210_000)]
    deployment.start(shards=1, k=2).ready()
    deployment.settings["shards"] = 1
    stamp_ms = int(time.time() - 3 * 3600) * 1000
    for events in (backfill, others, backfill):
        deployment.produce(events, timestamp=stamp_ms)
        deployment.settle()
    assert "Equal" in deployment.verify()


def test_a_record_without_a_timestamp(deployment):
    worker = deployment.start().ready()
    events = [{"user": "ada", "item": "vim", "time": START}, {"user": "ada", "item": "git"}]
    deployment.produce(events, timestamp=-1)
    wait_until(lambda: worker.metric("recsys_events_total") + worker.metric("recsys_dead_letters_total") == 2)
    deployment.assert_equals_batch([events[0], events[1] | {"time": -0.001}])
