import pytest
from pytest import approx

from recsys_stream import Recommender
from tests.support.tastes import grouped_events, uses

DAY_S = 86_400


def hit_rates(result):
    return {side: measured["hit_rate"] for side, measured in result["methods"].items()}


def test_freshness_by_hand(write, measure):
    """On the second day, the lists of one go: c (who?) z, c a -> b, d z, d x -> nothing known, e z, e x -> y."""
    old = uses({"p": "ab", "q": "z", "r": "z", "s": "z"}, time=DAY_S)
    new = [use | {"time": 2 * DAY_S + place} for place, use in enumerate(uses({"c": "ab", "d": "xy", "e": "xy"}))]
    result = measure(write(old + new), "--streaming", "-n", 1, "--test-share", 6 / 11)
    assert result["predictions"] == 6
    assert hit_rates(result) == approx(
        {"streaming": 2 / 6, "nightly model, live basket": 1 / 6, "nightly lists": 0, "popularity": 0}
    )


def test_events_of_one_time(write, measure):
    old = uses({"p": "ab", "q": "z", "r": "z", "s": "z"}, time=DAY_S)
    path = write(old + uses({"c": "ab"}, time=2 * DAY_S))
    assert hit_rates(measure(path, "--streaming", "-n", 1))["streaming"] == 1 / 2
    assert hit_rates(measure(path, "--streaming", "-n", 1, "--same-time", "together"))["streaming"] == 0


def test_repeats_and_poor_ratings_are_not_predicted(write, measure):
    later = [{"item": "a"}, {"item": "b", "rating": 1}, {"item": "c", "type": "dismiss"}, {"item": "d", "rating": 4}]
    events = uses({"ada": "a"}, time=1) + [{"user": "ada", "time": 2, **event} for event in later]
    assert measure(write(events), "--streaming")["predictions"] == 1


@pytest.mark.parametrize("method", ["learned", "cosine-sum"])
def test_equals_recommenders_fed_by_hand(write, measure, method):
    events = grouped_events()
    first = len(events) * 4 // 5
    live, nightly, learned = Recommender(method=method), Recommender(method=method), 0
    live.update(events[:first])
    places = {"streaming": [], "nightly lists": [], "nightly model, live basket": []}
    for position in range(first, len(events)):
        event = events[position]
        while events[learned]["time"] // DAY_S < event["time"] // DAY_S:
            nightly.update(events[learned])
            learned += 1
        basket = [earlier["item"] for earlier in events[:position] if earlier["user"] == event["user"]]
        lists = (
            live.recommend(event["user"], 3),
            nightly.recommend(event["user"], 3),
            nightly.recommend_for(n=3, session=basket),
        )
        for found, picks in zip(places.values(), lists, strict=True):
            found += [place for place, pick in enumerate(picks, 1) if pick["item"] == event["item"]]
        live.update(event)
    result = measure(write(events[::-1]), "--streaming", "--sweep-minutes", 0, "-n", 3, "--method", method)
    asked = len(events) - first
    for side, found in places.items():
        expected = {"hit_rate": len(found) / asked, "mrr": sum(1 / place for place in found) / asked}
        assert result["methods"][side] == approx(expected)
