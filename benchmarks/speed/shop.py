"""What a shop adds: nested events, rules on a large catalog, and the catalog itself. All data is simulated."""

import json
import time
import uuid
from datetime import UTC, datetime

import numpy as np

from benchmarks.speed.data import timed_frame, usage
from benchmarks.speed.memory import peak_mb
from benchmarks.speed.report import Row
from benchmarks.speed.rig import fresh_deployment, note, run_rival, timed, write_at_once
from recsys_stream import Recommender
from recsys_stream.standalone.source import LocalSource
from recsys_stream.warmup import warm_up
from tests.support.serving import served
from tests.support.waiting import wait_until

_MESSAGES, _FAUST_MESSAGES, _CATALOG_ITEMS, _RULE_ITEMS = 600_000, 100_000, 1_000_000, 100_000
_CALLS = {"Product Viewed": 0.7, "Product Added": 0.1, "Order Completed": 0.05, "identify": 0.03, "page": 0.12}
_CONTEXT = {
    "library": {"name": "analytics.js", "version": "next-1.64.0"},
    "page": {"path": "/p/1", "referrer": "", "title": "A product", "url": "https://shop.example/p/1"},
    "locale": "en-US",
    "userAgent": "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/126.0 Safari/537.36",
}


def segment_messages(pairs):
    """Each user browses under a device's id until their first `identify`. An order has three lines."""
    rng, known, start_s = np.random.default_rng(3), set(), time.time() - 86_400
    calls = rng.choice(list(_CALLS), len(pairs), p=list(_CALLS.values())).tolist()
    for place, ((user, item), call) in enumerate(zip(pairs.tolist(), calls, strict=True)):
        known |= {user} if call == "identify" else set()
        moment = datetime.fromtimestamp(start_s + place / 100, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"
        message = {"type": call, "userId": f"user-{user}" if user in known else None, "anonymousId": f"device-{user}"}
        message |= {"messageId": str(uuid.UUID(int=place)), "timestamp": moment, "sentAt": moment, "context": _CONTEXT}
        if call not in ("identify", "page"):
            lines = [
                {"product_id": f"app-{item + n}", "name": "A product", "price": 9.5, "quantity": 1} for n in range(3)
            ]
            properties = {"order_id": str(place), "products": lines} if call == "Order Completed" else lines[0]
            message |= {"type": "track", "event": call, "properties": properties}
        yield (message["userId"] or message["anonymousId"]).encode(), json.dumps(message).encode()


def catalog_entries(count):
    """Titles of five words out of 50,000, by Zipf's law, two categories, a brand, a price and the stock."""
    rng, weights = np.random.default_rng(4), 1 / (np.arange(50_000) + 10.0)
    words, others = rng.choice(50_000, (count, 5), p=weights / weights.sum()), rng.integers(0, 10**6, (count, 4))
    for item in range(count):
        group, brand, cents, stock = others[item].tolist()
        yield {
            "item": f"app-{item}",
            "title": " ".join(f"word{word}" for word in words[item].tolist()),
            "categories": [f"department-{group % 20}", f"shelf-{group % 1000}"],
            "brand": f"brand-{brand % 200}",
            "price": cents % 10_000 / 100,
            "in_stock": stock % 10 > 0,
        }


def tracker_rates():
    records = list(segment_messages(usage("small").mix(_MESSAGES)))
    with fresh_deployment() as deployment:
        worker = deployment.start(tracker="segment").ready()
        write_at_once(deployment, "usage-events", [records])
        started = time.perf_counter()
        wait_until(
            lambda: (now := worker.metrics())["recsys_events_total"] and now["recsys_settled"], 600, interval_s=0.1
        )
        ours = len(records) / (time.perf_counter() - started)
        note(deployment.verify())
        worker.stop()
        return ours, run_rival("plain_faust", deployment.kafka, deployment.topic("usage-events"), _FAUST_MESSAGES)[
            "rate"
        ]


def _each_us(work, count):
    return min(timed(lambda: [work(number) and 0 for number in range(count)]) for _ in range(3)) / count * 1e6


def rule_costs():
    """Large's users, with its items spread over the catalog. Every request has another price and brand."""
    history, recommender = usage("large").history.copy(), Recommender()
    history[:, 1] = np.random.default_rng(5).integers(0, 3, len(history)) * 30_000 + history[:, 1]
    recommender.update_catalog(catalog_entries(_RULE_ITEMS))
    recommender.update(timed_frame(history))
    recommender.recommend("user-0")

    def rules(number):
        where = ["in_stock=true", f"price<{30 + number / 100}"]
        return {"where": where, "boost": f"brand=brand-{number % 200}:1.5", "max_per": "category:2"}

    python = [
        _each_us(lambda n, of=of: recommender.recommend(f"user-{n}", **of(n)), 3000) for of in (rules, lambda n: {})
    ]
    with served(LocalSource(recommender.engine)) as client:
        ask = lambda n, of: client.get(f"/v1/users/user-{n}/recommendations", params=of(n)).raise_for_status()  # noqa: E731
        return {"Python": python, "HTTP": [_each_us(lambda n, of=of: ask(n, of), 1000) for of in (rules, lambda n: {})]}


def change_costs(count):
    recommender = Recommender()
    recommender.update_catalog(catalog_entries(count))
    recommender.update(timed_frame(usage("small").history))
    recommender.recommend("user-0")
    changes = {
        "its stock": lambda n: {"item": f"app-{n}", "in_stock": time.time_ns() % 2 > 0},
        "its title": lambda n: {"item": f"app-{n}", "title": f"word{n} word{time.time_ns() % 50}"},
        "a new item": lambda n: {"item": f"new-{time.time_ns()}", "title": f"word{n}", "brand": "brand-1"},
    }
    for what, change in changes.items():

        def change_and_ask(number, change=change):
            recommender.update_catalog(change(number), partial=True)
            return recommender.recommend(f"user-{number}")

        yield what, _each_us(change_and_ask, 100) / 1000


def catalog_load():
    with fresh_deployment() as deployment:
        with (file := deployment.folder / "catalog.jsonl").open("w") as output:
            output.writelines(json.dumps(entry) + "\n" for entry in catalog_entries(_CATALOG_ITEMS))
        figures = []
        for step in (lambda: None, lambda: deployment.run("send", "--items", file)):
            sending_s, started = timed(step), time.perf_counter()
            worker = deployment.start().ready()
            assert worker.request("/v1/users/ada/recommendations")[0] == 200
            figures.append((time.perf_counter() - started, peak_mb(worker.process.pid)))
            worker.stop()
    return sending_s, *np.subtract(figures[1], figures[0])


def rows(_sizes, repeats):
    warm_up()
    ours, theirs = zip(*(tracker_rates() for _ in range(repeats)), strict=True)
    yield Row("Segment's messages, small", "messages/s", list(ours), "a Faust agent that only decodes", list(theirs))
    for door, (ruled, plain) in rule_costs().items():
        yield Row(f"A list with four rules at 100,000 items, {door}", "µs", [ruled], "a plain one", [plain])
    for count in (10_000, _CATALOG_ITEMS):
        for what, ms in change_costs(count):
            yield Row(f"A catalog change and then a list, among {count:,} items: {what}", "ms", [ms])
    sending_s, loading_s, added_mb = catalog_load()
    yield Row("`send --items` of a million", "s", [sending_s])
    yield Row("What a million items add to a worker's start", "s", [loading_s])
    yield Row("What they add to its peak memory", "MB", [added_mb])
