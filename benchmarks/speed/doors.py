"""Each feature through each interface that has it, with a catalog, a scenario with variants, and retention."""

import itertools
import json
import os
import statistics
import time
import tomllib
from functools import partial
from typing import NamedTuple

import httpx
import numpy as np
import polars as pl

from benchmarks.quality import datasets
from benchmarks.speed.data import timed_frame, usage
from benchmarks.speed.report import Row
from benchmarks.speed.rig import fresh_deployment, timed, write_at_once
from benchmarks.speed.shop import catalog_entries
from benchmarks.speed.snapshots import beside
from recsys_stream import Recommender
from recsys_stream.warmup import warm_up
from tests.support.waiting import wait_until

PYTHON, HTTP, COMMAND, KAFKA = "Python", "HTTP", "Command", "Kafka"
_CALLS, _CALL_S, _BULK = 200, 1.5, 20_000
_SETTINGS = """
retain_days = 730
[scenarios.home]
where = ["in_stock=true"]
max_per = "category:2"
fatigue = 3
variants = { control = { share = 0.5 }, trendy = { share = 0.5, trend_weight = 2 } }
"""
_RULES = {"where": "price<50", "boost": "brand=brand-1:1.5", "max_per": "category:2"}


class Shop(NamedTuple):
    events: pl.DataFrame
    catalog: list
    users: list
    items: list


def shop_of(name):
    """Its history ends yesterday. Prices, brands, categories and stock are simulated, also for the real one."""
    events = datasets.timed(name) if name == "online-retail" else timed_frame(usage(name).history)
    events = events.with_columns(
        pl.col("user").cast(str), time=pl.col("time") - pl.col("time").max() + int(time.time()) - 86_400
    )
    users, items = (events[column].unique().sort().shuffle(0).to_list() for column in ("user", "item"))
    titles = datasets.catalog(name) if name == "online-retail" else {}
    entries = zip(items, catalog_entries(len(items)), strict=True)
    return Shop(events, [entry | {"item": item} | titles.get(item, {}) for item, entry in entries], users, items)


def median_ms(work, arguments):
    """Of up to `_CALLS` calls, each with other arguments."""
    spent, end = [], time.perf_counter() + _CALL_S
    for argument in itertools.islice(arguments, _CALLS):
        spent.append(timed(partial(work, argument)))
        if time.perf_counter() > end:
            break
    return 1000 * statistics.median(spent)


def questions(user, item):
    """By name: the Python method with its arguments, the request, and the command."""
    own, show = f"/v1/users/{user}", ("show", "--user", user)

    def listed(**choices):
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in choices.items()]
        return ("recommend", [user], choices), ("GET", f"{own}/recommendations", {"params": choices}), (*show, *flags)

    def related(by):
        request = "GET", f"/v1/items/{item}/neighbors", {"params": {"by": by}}
        return ("neighbors", [item], {"by": by}), request, ("show", "--item", item, "--by", by)

    session = "POST", "/v1/recommendations", {"json": {"user": user, "session": [item]}}
    return {
        "A list": listed(),
        "A list with three rules": listed(**_RULES),
        "A list by a scenario": listed(scenario="home"),
        "Buy it again": listed(seen="only"),
        "A list with a session": (("recommend", [user], {"session": [item]}), session, (*show, "--session", item)),
        "What comes next": related("sequence"),
        "Neighbors by content": related("content"),
        "Trending": (("trending", [], {}), ("GET", "/v1/trending", {}), ("show", "--trending")),
        "A catalog entry": (
            ("item", [item], {}),
            ("GET", f"/v1/items/{item}", {}),
            ("show", "--item", item, "--entry"),
        ),
        "The variants' report": (("report", [], {}), ("GET", "/v1/report", {}), ("report",)),
        "A user's export": (("export", [user], {}), ("GET", f"{own}/export", {}), (*show, "--export")),
    }


def writes(shop, door):
    """By name: endless events, for users and items at random."""
    rng, shown = np.random.default_rng(list(door.encode())), {"recommendation": f"home.control.{'0' * 16}"}

    def events(**fields):
        for number in itertools.count():
            user, item = (ids[rng.integers(len(ids))] for ids in (shop.users, shop.items))
            kind = fields.get("type")
            about = {"previous": f"{door}-{number}"} if kind == "alias" else {"item": item}
            yield {"user": f"{door}-{number}"} | fields if kind == "forget" else {"user": user} | about | fields

    return {
        "A new pair": events(),
        "A view": events(type="view"),
        "A return": events(amount=-1),
        "An impression": events(type="impression", **shown),
        "A click": events(type="click", **shown),
        "An alias": events(type="alias"),
        "A `forget` through an alias": events(type="forget"),
    }


def changes(shop):
    return ({"item": item, "price": time.time_ns() % 99} for item in itertools.cycle(shop.items))


def asked(shop, door):
    for name in questions("", ""):
        yield name, (questions(*ids)[name][door] for ids in zip(shop.users, shop.items, strict=False))


def in_python(shop, folder):
    recommender = Recommender(**tomllib.loads(_SETTINGS))
    yield "Loading the catalog", 1000 * timed(lambda: recommender.update_catalog(shop.catalog))
    yield "Loading the history", 1000 * timed(lambda: recommender.update(shop.events))
    recommender.recommend(shop.users[0])
    yield "All lists", 1000 * timed(recommender.recommend_all)
    yield "The two matrices", 1000 * timed(lambda: (recommender.usage_matrix(), recommender.neighbor_matrix()))
    yield "A snapshot", 1000 * timed(lambda: recommender.save(folder / "saved"))
    yield "Restoring it", 1000 * timed(lambda: Recommender.load(folder / "saved"))

    def learn_and_list(event):
        recommender.update(event)
        recommender.recommend(event["user"], settle=False)

    def change_and_list(change):
        recommender.update_catalog(change, partial=True)
        recommender.recommend(shop.users[0], settle=False)

    for name, events in writes(shop, PYTHON).items():
        yield name, median_ms(learn_and_list, events)
    yield "A catalog change", median_ms(change_and_list, changes(shop))
    recommender.recommend(shop.users[0])
    for name, calls in asked(shop, 0):
        yield name, median_ms(lambda call: getattr(recommender, call[0])(*call[1], **call[2]), calls)
    yield "Another setting", 1000 * timed(lambda: (recommender.configure(k=48), recommender.recommend(shop.users[0])))


def client_of(pod):
    return httpx.Client(base_url=f"http://127.0.0.1:{pod.port}", timeout=600, trust_env=False)


def posted_to_serve(shop, deployment):
    server = deployment.start("serve", deployment.folder / "saved", journal=deployment.folder / "journal").ready()
    with client_of(server) as client:

        def post_and_list(event):
            assert client.post("/v1/events", json=event).json()["accepted"] == 1
            client.get(f"/v1/users/{event['user']}/recommendations").raise_for_status()

        def change_and_list(change):
            client.patch(f"/v1/items/{change['item']}", json=change).raise_for_status()
            client.get(f"/v1/users/{shop.users[0]}/recommendations").raise_for_status()

        for name, events in writes(shop, HTTP).items():
            yield name, median_ms(post_and_list, events)
        yield "A catalog change", median_ms(change_and_list, changes(shop))
    server.stop()


def through_a_worker(shop, deployment):
    def command(*arguments, on=deployment):
        return 1000 * timed(lambda: on.run(*arguments))

    def as_file(name, rows):
        (file := deployment.folder / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        return file

    def until_applied(count):
        """From the moment at which the events appear."""
        is_applied = lambda: worker.metrics()["recsys_events_total"] >= count  # noqa: E731
        return 1000 * timed(lambda: wait_until(is_applied, 600, interval_s=0.02))

    (config := deployment.folder / "settings.toml").write_text(_SETTINGS)
    deployment.run("configure", "--config", config)
    shop.events.write_csv(history := deployment.folder / "history.csv")
    yield COMMAND, "Loading the catalog", command("send", "--items", as_file("catalog", shop.catalog))
    yield COMMAND, "Loading the history", command("send", history)
    worker, total = deployment.start().ready(), len(shop.events)
    yield KAFKA, "Loading the history", until_applied(total) + 1000 * timed(deployment.settle)
    for name, events in writes(shop, KAFKA).items():
        some = list(itertools.islice(events, _BULK))
        write_at_once(deployment, "usage-events", [[(one["user"].encode(), json.dumps(one).encode()) for one in some]])
        yield KAFKA, name, until_applied(total := total + _BULK) / _BULK
    for number, (name, events) in enumerate(writes(shop, COMMAND).items()):
        yield COMMAND, name, command("send", as_file(number, itertools.islice(events, _BULK))) / _BULK
    some = as_file("changes", itertools.islice(changes(shop), 3000))
    yield COMMAND, "A catalog change", command("send", "--items", some) / 3000
    deployment.run("status", "--wait", 600)
    with client_of(worker) as client:
        for name, calls in asked(shop, 1):
            yield HTTP, name, median_ms(lambda call: client.request(*call[:2], **call[2]).raise_for_status(), calls)
    deployment.settings["url"] = f"http://127.0.0.1:{worker.port}"
    for name, calls in asked(shop, 2):
        yield COMMAND, name, command(*next(calls))
    yield COMMAND, "All lists", command("export", "--out", deployment.folder / "out")
    yield COMMAND, "A snapshot", command("snapshot", file := deployment.folder / "snapshot")
    yield COMMAND, "Restoring it", command("restore", file, on=beside(deployment))
    yield COMMAND, "Another setting", command("configure", "--k", 48) + command("status", "--wait", 600)


def rows(sizes, _repeats):
    warm_up()
    for name in (*sizes, *["online-retail"] * bool(os.environ.get("RECSYS_TEST_DATA"))):
        shop = shop_of(name)
        with fresh_deployment() as deployment:
            for door, what, ms in itertools.chain(
                ((PYTHON, *figure) for figure in in_python(shop, deployment.folder)),
                ((HTTP, *figure) for figure in posted_to_serve(shop, deployment)),
                through_a_worker(shop, deployment),
            ):
                yield Row(what, "ms", [ms], column=door, data=name)
