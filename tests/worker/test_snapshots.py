"""Backup, undo and resharding on real Kafka, by the commands of docs/operations.md."""

import json
import re
import shlex
import threading
import time
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime

import pytest

from recsys_stream import Recommender
from tests.support.streams import START, as_in_a_shop, by_key, mixed_events, results_of
from tests.support.waiting import wait_until
from tests.support.workers import ROOT, Deployment

RECIPES = re.findall(
    r"```sh\n(recsys-stream (?:snapshot|restore) .*?)```", (ROOT / "docs/operations.md").read_text(), re.S
)
BACKUP, RESHARDING, UNDO = (recipe.splitlines() for recipe in RECIPES)
CATALOG = [{"item": "hub", "hidden": True}, {"item": "7", "title": "Seven", "price": 7}]
MODEL = {"k": 5, "n": 4}


def uses(user, *items, **fields):
    return [{"user": user, "item": item, "time": START} | fields for item in items]


@pytest.fixture
def another(kafka, redis_url, tmp_path):
    """Makes deployments that are told no number of shards."""
    with ExitStack() as stack:
        yield lambda **given: stack.enter_context(Deployment(kafka, redis_url, tmp_path, **{"shards": None} | given))


def follow(recipe, old, new=None, span=None):
    """With the test's names for the page's. Returns what the commands said."""
    names = {"usage-events": old.topic("usage-events"), "items": old.topic("items"), "recsys": old.name}
    names |= {name: old.folder / name for name in ("backup.snapshot", "now.snapshot")}
    said = ""
    for line in recipe:
        words = [
            new.name if word.startswith("shop") else span if ".." in word else names.get(word, word)
            for word in shlex.split(line)
        ]
        if words[-1] == "&":
            new.start(*words[1:-1]).ready()
        else:
            said += old.run(*words[1:]).stderr
    return said


def successor_of(old, another):
    return another(events_topic=old.topic("usage-events"), items_topic=old.topic("items"))


@contextmanager
def steadily(deployment, sent):
    """Events with no key, so that most are forwarded. Each adds to a total that shows whether it counted once."""
    stop, producer = threading.Event(), deployment.producer(**{"sticky_partitioning_linger_ms": 0})

    def feed():
        while not stop.wait(0.02):
            events = [{"user": f"steady-{n}", "item": f"i{(n + len(sent) // 90) % 9}", "time": START} for n in range(6)]
            deployment.produce(events, key=None, producer=producer)
            sent.extend(events)

    (thread := threading.Thread(target=feed)).start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def exported(worker, user):
    status, text = worker.request(f"/v1/users/{user}/export")
    assert status == 200, text
    return json.loads(text)


def test_resharding_under_steady_input_keeps_all_that_the_input_has_lost(another, tmp_path):
    old = another()
    workers = [old.start(**MODEL), old.start(**MODEL)]
    sent = as_in_a_shop(mixed_events(3, count=600, users=30), 3) + uses("early", "i1", "i2") + uses("late", "i1", "i3")
    wait_until(lambda: all(worker.metric("recsys_shards") == 6 for worker in workers), 120, "two owners")
    old.produce(CATALOG, "items", key="item")
    old.produce(sent := [*sent, {"user": "early", "type": "forget", "time": START + 1}])
    (history := tmp_path / "history.csv").write_text(f"user,item,time\nfiled,i1,{START}\n")
    old.run("send", history)
    old.settle()
    old.trim()
    sent += uses("filed", "i1")

    new = successor_of(old, another)
    with steadily(old, sent):
        follow(RESHARDING[:1], old)
        old.produce(later := [{"user": "late", "type": "forget", "time": START + 1}, *uses("early", "i4")])
        said = follow(RESHARDING[1:], old, new)
    assert "in 5 shards" in said and "workers go on in" in said and len(new.partitions("profiles")) == 5
    assert "already sent" in new.run("send", history).stderr
    batch = Recommender(**MODEL)
    batch.update_catalog(CATALOG)
    batch.update(sent + later)
    for deployment in (old, new):
        assert "No difference" in deployment.verify()
        deployment.assert_holds(*results_of(batch.engine))
        for user in ("steady-0", "steady-5", "u3", "u7", "late", "nobody"):
            assert exported(deployment.workers[0], user)["history"] == [
                entry | ({"title": "Seven"} if entry["item"] == "7" else {}) for entry in batch.export(user)["history"]
            ]
    lists = new.stored("recommendations")
    assert not {"early", "late"} & {user for _, user in lists} and '"item": "hub"' not in json.dumps(
        list(lists.values())
    )
    assert not any(b"late" in value for _, value in new.records("profiles") if value)
    assert new.status()["warnings"] == []

    # The same state, in files and in a notebook. The workers' topics need not be named.
    bare = {"events_topic": None, "items_topic": None}
    new.run("export", "--out", tmp_path / "out", **bare), new.run("snapshot", tmp_path / "last", **bare)
    kinds = ("neighbors", "next", "recommendations")
    written = (map(json.loads, (tmp_path / f"out/{kind}.jsonl").read_bytes().splitlines()) for kind in kinds)
    assert (
        tuple(map(by_key, written))
        == results_of(Recommender.load(tmp_path / "last").engine)
        == results_of(batch.engine)
    )

    fresh = another(events_topic=old.topic("usage-events"), shards=1)
    assert "records before this deployment could read them" in fresh.start().ready().log
    assert "records before this deployment could read them" in fresh.run("status").stdout


def test_an_hour_of_garbage_is_undone_and_its_erasures_are_not(another):
    old, hour_s = another(shards=2), int(time.time()) - 7200
    worker, good = old.start(**MODEL).ready(), mixed_events(4, count=300, users=20) + uses("leaver", "i1", "i2")
    old.produce(good, timestamp=(hour_s - 1) * 1000)
    old.produce(uses("leaver", "i7", time=START + 50), timestamp=(hour_s - 1) * 1000)  # by a clock that is ahead
    old.settle()
    old.trim()
    follow(BACKUP, old)

    garbage = [event for user in ("bot", "u1", "u2") for event in uses(user, "junk", "i5", "i6", amount=900)]
    old.produce([*garbage, b"not JSON"], timestamp=hour_s * 1000)
    old.produce(forget := [{"user": "leaver", "type": "forget", "time": START + 1}], timestamp=(hour_s + 1800) * 1000)
    old.produce(garbage, timestamp=(hour_s + 3600) * 1000 - 1)
    old.produce(after := uses("u1", "i8") + uses("newcomer", "i1", "i8"), timestamp=(hour_s + 3600) * 1000)
    old.settle()
    assert ("all", "bot") in old.stored("recommendations") and worker.stop() == 0

    def span(start_s, end_s):
        return "..".join(datetime.fromtimestamp(one, UTC).isoformat() for one in (start_s, end_s))

    new, backup = successor_of(old, another), old.folder / "backup.snapshot"
    old.run("snapshot", too_late := old.folder / "too-late")
    for reason, file, skip in (
        ("already holds input", too_late, span(hour_s, hour_s + 3600)),
        ("no record of", backup, span(hour_s - 7200, hour_s - 3600)),
    ):
        assert reason in new.run("restore", file, "--skip", skip, expect=2).stderr
    assert not any(topic.startswith(new.name) for topic in new.admin.list_topics(timeout=10).topics)

    assert "they skip 20 records" in follow(UNDO[:1], old, new, span(hour_s, hour_s + 3600))
    forgetful = new.start(items_topic=None)
    assert forgetful.process.wait(60) == 2 and f"--items-topic {old.topic('items')}" in forgetful.log
    follow(UNDO[1:], old, new)
    new.settings["redis_prefix"], new.stored = old.name, old.stored
    new.assert_equals_batch(good + forget + after, **MODEL)
    assert new.records("dead-letters") == []


def test_a_restore_is_whole_or_nothing_runs(another, tmp_path):
    """The first run writes more users than the second, which knows of their erasure."""
    old, new = another(shards=1), another(shards=2)
    kept, leavers = mixed_events(5, count=200, users=15), [f"leaver-{number}" for number in range(20)]
    (notebook := Recommender(**MODEL)).update_catalog(CATALOG)
    notebook.update(kept + [event for user in leavers for event in uses(user, *map(str, range(2000)))])
    notebook.save(saved := tmp_path / "saved")
    (cut := tmp_path / "cut").write_bytes(saved.read_bytes()[:-1000])
    assert "cut short or was altered" in new.run("restore", cut, expect=2).stderr
    assert not any(topic.startswith(new.name) for topic in new.admin.list_topics(timeout=10).topics)

    killed = new.start("restore", saved, fault="kill:commit", serves=False)
    assert killed.process.wait(60) == -9 and new.records("profiles")
    worker = new.start()
    old.run("restore", saved)
    assert worker.process.wait(60) == 1 and "has not finished" in worker.log

    old.produce(forgets := [{"user": user, "type": "forget", "time": START} for user in leavers])
    said = new.run("restore", saved, "--erasures-from", old.name).stderr
    assert f"workers read {new.topic('usage-events')} from its start" in said
    assert "already restored" in new.run("restore", saved).stderr
    new.start()
    new.produce(uses("leaver-1", "7"))
    new.assert_equals_batch(kept + forgets, CATALOG, **MODEL)
    assert not any(b"leaver" in value for value in new.latest("profiles").values())
    assert "restore fills only a new one" in new.run("restore", saved, expect=2).stderr
