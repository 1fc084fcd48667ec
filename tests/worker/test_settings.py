"""No result depends on one pod: not on its settings, its release or its clock."""

import json
import re
import time

import pytest

from tests.support.streams import START, mixed_events
from tests.support.waiting import wait_until

EVENTS = mixed_events(61, count=600)


@pytest.mark.parametrize("shards", [1, 4], ids=["spare", "owner"])
def test_a_canary_follows_the_stored_settings_and_says_so(deployment, shards):
    deployment.settings["shards"] = shards
    deployment.start(k=5).ready()
    deployment.produce(EVENTS)
    canary = deployment.start(active_days=30, user_field="who").ready()
    deployment.assert_equals_batch(EVENTS, k=5)
    for said in (canary.log, deployment.run("status").stdout):
        assert "active_days is None, not 30.0; user_field is None, not who" in said and "configure" in said
    assert "follows" not in deployment.workers[0].log

    deployment.run("configure", "--active-days", 30, "--user-field", "who")
    wait_until(lambda: not any(worker["notes"] for worker in deployment.status()["workers"]))


def test_configure_changes_what_it_is_given_and_prints_that(deployment):
    def configure(*arguments, expect=0):
        done = deployment.run("configure", *arguments, expect=expect)
        return (done.stdout or done.stderr).splitlines()

    assert configure("--k", 5, "--active-days", 3) == ["k from 64 to 5", "active_days from unset to 3.0"]
    assert configure("--k", 5) == ["Nothing changed."]
    assert configure("--rating-max", 10, "--reset", "active-days") == [
        "active_days from 3.0 to unset",
        "rating_max from 5.0 to 10.0",
    ]
    assert configure("--rating-min", 7) == ["rating_min from 0.0 to 7.0"]
    assert "rating_min must be below rating_max" in configure("--reset", "rating_max", expect=2)[0]
    assert "shards is no model or field setting" in configure("--reset", "shards", expect=2)[0]
    assert deployment.status()["settings"] == {"k": 5, "rating_min": 7, "rating_max": 10}
    assert len(configure("--replace", "--k", 5)) == 2
    assert deployment.status()["settings"] == {"k": 5}


def test_what_a_later_release_stores_stops_no_pod(deployment):
    running = deployment.start().ready()
    later = {"k": 5, "method": "transformer", "future_weight": 1}
    settings = {
        "key": "configured",
        "revision": "r",
        "model": later,
        "fields": {"tracker": "x"},
        "new": 1,
        "version": 1,
    }
    deployment.produce([settings, {"key": "scenarios", "version": 9}], "control", key="key")
    for topic in ("status", "profiles", "baskets"):
        deployment.produce([{"key": "new:1", "version": 9}], topic, key="key")
    deployment.produce(EVENTS)
    starting = deployment.start().ready()
    deployment.settle()
    deployment.assert_holds(*deployment.batch_results(EVENTS, k=5))
    for said in (running.log, starting.log, deployment.run("status").stdout, deployment.run("verify", expect=1).stderr):
        assert "future_weight, method, tracker" in said

    assert "future_weight from 1 to unset" in deployment.run("configure", "--replace", "--k", 5).stdout
    deployment.assert_equals_batch(EVENTS, k=5)


def test_a_pod_whose_clock_is_wrong_goes_by_kafkas(deployment):
    worker = deployment.start(fault="clock:2400", active_days=30).ready()
    events = [{"user": user, "item": item, "time": time.time()} for user, item in ("av", "bv", "bg")]
    deployment.produce(events)
    deployment.assert_equals_batch(events)
    assert worker.request("/v1/events", {"user": "c", "item": "v"})[0] == 202
    posted = next(json.loads(value) for key, value in deployment.records("usage-events") if key == b"c")
    assert abs(posted["time"] - time.time()) < 300
    assert abs(int(re.search(r"clock differs from Kafka's by (\S+) s", worker.log)[1]) - 2400 * 3600) < 30


def test_platforms_come_and_go_without_stopping_a_worker(deployment):
    def use_platforms(numbers, *arguments):
        names = [f"p{number}" for number in numbers]
        deployment.run("configure", "--platforms", ",".join(names), *arguments)
        deployment.settle()
        events = [{"user": user, "item": user, "platform": name, "time": START} for name in names for user in "ab"]
        deployment.produce(events)
        deployment.settle()

    worker = deployment.start().ready()
    deployment.produce([{"user": "a", "item": "a"}])  # the default platforms are never used, and take no room
    use_platforms(range(24))
    use_platforms(range(24, 30))
    refused = deployment.run("configure", "--platforms", "p30", expect=2).stderr
    assert "give up 1 of these with --drop-platform: p0, p1, " in refused
    use_platforms([30], "--drop-platform", "p0")
    assert worker.stop() == 0
    deployment.start().ready()
    deployment.verify()
    for kind in ("neighbors", "recommendations"):
        assert {platform for platform, _ in deployment.stored(kind)} == {"all", *(f"p{n}" for n in range(1, 31))}
    assert b"\xa2p0" not in b"".join([*deployment.latest("profiles").values(), *deployment.latest("baskets").values()])


def test_a_bad_catalog_record_hides_its_item_on_every_pod_before_and_after_compaction(deployment):
    def offers_hub(pod):
        return '"hub"' in pod.request("/v1/users/nobody/recommendations")[1]

    first = deployment.start().ready()
    deployment.alter_topics("items", segment_ms=100, min_cleanable_dirty_ratio=0.001)
    deployment.produce(EVENTS)
    wait_until(lambda: offers_hub(first))
    deployment.produce([{"item": "hub", "hidden": True}, {"item": "hub", "title": 5}], "items", key="item")

    def is_compacted():
        deployment.produce([{"item": "other"}], "items", key="item")
        return [key for key, _ in deployment.records("items")].count(b"hub") == 1

    wait_until(is_compacted, 60, "compaction", interval_s=0.3)
    second = deployment.start().ready()
    assert not offers_hub(first) and not offers_hub(second)
    deployment.assert_equals_batch(EVENTS, [{"item": "hub", "hidden": True}])
    deployment.produce([{"item": "hub"}], "items", key="item")
    wait_until(lambda: offers_hub(first) and offers_hub(second), what="a good record to show it again")
