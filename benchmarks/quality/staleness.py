"""What it costs in hit rate that published lists wait for sweeps, by a worker's own rounds on a simulated clock."""

import itertools
import math
import time
from collections import Counter
from collections.abc import Iterator

from benchmarks.quality import datasets
from recsys_stream import Recommender
from tests.in_memory.by_hand import BUDGET, lists_in, new_owner, take
from worker.round.boundary import Conditions, Now

# The newest events that flow. Long histories make the exact side slow, as each event moves most rows.
FLOWING = {"yoochoose-100k": 20_000, "amazon-beauty-dated": 20_000, "online-retail-carts": 6000}
_RATES, _ROUNDS_A_SECOND, _BULK = (100, 10), 100, 2000


def exact_hits(history: list[dict], flowing: list[dict]) -> dict[int, bool]:
    """By position, for each first use of an item by a known user: whether it was in their list just before."""
    recommender, hits = Recommender(), {}
    recommender.update(history)
    users, pairs = {event["user"] for event in history}, {(event["user"], event["item"]) for event in history}
    for position, event in enumerate(flowing):
        if (user := event["user"]) in users and (user, event["item"]) not in pairs:
            hits[position] = event["item"] in [pick["item"] for pick in recommender.recommend(user)]
        users.add(user)
        pairs.add((user, event["item"]))
        recommender.update(event)
    return hits


def published_hits(history: list[dict], flowing: list[dict], rate: int) -> tuple[list[bool], float]:
    """For every event, and the age of the stalest list. A round has time for one slice of a sweep, as on a worker."""
    owner, published, hits, stalest_s, ticks = new_owner(), {}, [], 0.0, itertools.count()

    def run_round(*events: dict) -> float:
        at_s, started_s = next(ticks) / _ROUNDS_A_SECOND, time.process_time()
        if owner.sweep(Now(at_s, 0), BUDGET):
            owner.sweeper.note_cost(time.process_time() - started_s)
        published.update(lists_in(owner.close(now := take(owner, at_s, *events), Conditions(BUDGET))))
        owner.committed({}, now)
        return owner.sweeper.staleness_s(at_s)[1]

    for first in range(0, len(history), _BULK):
        run_round(*history[first : first + _BULK])
    while not owner.sweeper.settled:
        run_round()
    for event in flowing:
        hits.append(event["item"] in published.get(event["user"], ()))
        stalest_s = max(stalest_s, run_round(event), *(run_round() for _ in range(_ROUNDS_A_SECOND // rate - 1)))
    return hits, stalest_s


def loss(name: str, validate: bool) -> Iterator[tuple[str, float]]:
    events = datasets.timed(name).sort("time", maintain_order=True).cast({"user": str, "item": str}).to_dicts()
    events = events[: -FLOWING[name]] if validate else events
    split = events[: -FLOWING[name]], events[-FLOWING[name] :]
    exact = exact_hits(*split)
    yield "days that the flowing events really took", (events[-1]["time"] - split[1][0]["time"]) / 86_400
    yield "first uses by known users", len(exact)
    yield "hit rate of the exact lists", (hits := sum(exact.values())) / len(exact)
    for rate in _RATES:
        published, stalest_s = published_hits(*split, rate)
        outcomes = Counter((published[position], is_hit) for position, is_hit in exact.items())
        gained, lost = outcomes[True, False], outcomes[False, True]
        yield f"share of those hits that the published lists lose, at {rate} events/s", (lost - gained) / hits
        yield "its standard error", math.sqrt(lost + gained) / hits
        yield "stalest list, in seconds", stalest_s
