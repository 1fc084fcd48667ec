import math
import random

import numpy as np
import pytest
from pytest import approx

from recsys_stream.core.batches import NONE
from recsys_stream.evaluation.metrics import ranking
from tests.support.streams import mixed_events
from tests.support.tastes import grouped_events, uses

METHODS = ["learned", "cosine-sum", "cosine-mean", "euclidean-mean", "popularity"]
TRAIN = uses({"u1": "ab", "u2": "ab", "u3": "ac", "u4": "d", "u5": "d", "u6": "d", "u7": "d", "ada": "a"})


def test_ranking_measures_by_hand():
    lists = np.array([[5, 6, 7], [5, 8, NONE]])
    hits = np.array([[True, False, True], [False, True, False]])
    measured = ranking(lists, hits, wanted=np.array([4, 1]), catalog_size=10)
    ndcg = ((1 + 1 / 2) / (1 + 1 / math.log2(3) + 1 / 2) + 1 / math.log2(3)) / 2
    assert measured == approx((3 / 6, (2 / 4 + 1) / 2, ndcg, 4 / 10, 1))


def test_given_test_file_by_hand(write, measure):
    """Ada is offered b, c by neighbors and d, b by popularity. She has a already, and Newbie has no list."""
    test = write(uses({"ada": "acz", "newbie": "a"}), "test.jsonl")
    result = measure(write(TRAIN), "--test", test, "-n", 2, "--method", "cosine-sum")
    assert (result["lists"], result["held_out_pairs"]) == (1, 2)
    assert list(result["methods"]) == ["cosine-sum", "popularity"]
    ours, popular = result["methods"].values()
    second = 1 / math.log2(3)
    assert [ours[name] for name in ("precision", "recall", "ndcg", "coverage")] == approx(
        [1 / 2, 1 / 2, second / (1 + second), 2 / 4]
    )
    assert popular["ndcg"] == 0
    # She uses c and z, and lacks b and d. Cosines with a: c 1/2, b 1/sqrt(2). Of 8 users, c has 1, b 2 and d 4.
    assert ours["usage_rmse"] == approx(math.sqrt((1 / 4 + 1 + 1 / 2 + 0) / 4), abs=1e-5)
    assert popular["usage_rmse"] == approx(math.sqrt(((7 / 8) ** 2 + 1 + (2 / 8) ** 2 + (4 / 8) ** 2) / 4))
    assert ours["rating_rmse"] is None


def test_only_what_ends_in_a_basket_is_wanted(write, measure):
    test = [
        *uses({"ada": "bc", "u1": "c", "u3": "b"}),
        {"user": "ada", "item": "d", "rating": 1},
        {"user": "ada", "item": "c", "type": "remove"},
        {"user": "u1", "type": "forget"},
        {"user": "u2", "item": "c", "rating": 5},
    ]
    train = write([*TRAIN, {"user": "u3", "item": "b", "type": "dismiss"}])
    result = measure(train, "--test", write(test, "test.jsonl"), "-n", 1)
    assert (result["lists"], result["held_out_pairs"]) == (2, 2)  # Ada's b, and u2's c
    assert result["methods"]["learned"]["precision"] == 1


def test_a_web_item_is_wanted_on_the_users_own_system(write, measure):
    train = uses({"m": "a", "ada": "a"}, platform="mac") + uses({"m": "w"}, platform="web")
    train += uses({"p1": "ax", "p2": "ax"}, platform="windows")
    result = measure(write(train), "--test", write(uses({"ada": "w"}, platform="web"), "test.jsonl"), "-n", 1)
    assert result["lists"] == 1
    assert {measured["recall"] for measured in result["methods"].values()} == {1}


def test_hidden_items_are_neither_offered_nor_wanted(write, measure):
    catalog = write([{"item": "b", "hidden": True}, {"item": "d", "hidden": True}], "items.jsonl")
    result = measure(write(TRAIN), "--test", write(uses({"ada": "bc"}), "test.jsonl"), "-n", 1, "--items", catalog)
    assert {measured["recall"] for measured in result["methods"].values()} == {1}


def test_rating_errors_by_hand(write, measure):
    """The mean is 4, and each bias is ±1/5 under a ridge of 3. With no shared users there are no neighbors."""
    train = [{"user": "ada", "item": "a", "rating": 5}, {"user": "bo", "item": "b", "rating": 3}]
    test = [{"user": "ada", "item": "b", "rating": 5}, {"user": "newbie", "item": "a", "rating": 0}]
    result = measure(write(train), "--test", write(test, "test.jsonl"), "--method", "learned")
    assert result["held_out_ratings"] == 2
    assert [row["rating_rmse"] for row in result["methods"].values()] == approx([math.sqrt((1 + 4.2**2) / 2)] * 2)


def test_neighbors_predict_ratings_better_than_biases(write, measure):
    rng = random.Random(0)
    events = [
        {"user": user, "item": item, "rating": 9 if user % 2 == item % 2 else 2}
        for user in range(60)
        for item in rng.sample(range(30), 20)
    ]
    methods = measure(write(events), "--rating-max", 10)["methods"]
    assert methods["popularity"]["rating_rmse"] > 3.4
    assert methods["learned"]["rating_rmse"] < 2.2


def test_random_split_goes_by_seed_and_by_pair(write, measure):
    events = [{"user": event["user"], "item": event["item"]} for event in grouped_events()]
    result = measure(write(events))
    assert list(result["methods"]) == METHODS
    assert result["held_out_pairs"] == len(events) / 5
    assert result["methods"]["learned"]["ndcg"] > 3 * result["methods"]["popularity"]["ndcg"]
    assert measure(write(events), "--seed", 1)["methods"] != result["methods"]
    repeated = measure(write(events[::-1] * 3))
    assert repeated["held_out_pairs"] == result["held_out_pairs"]
    for method in METHODS:
        assert repeated["methods"][method] == approx(result["methods"][method])


@pytest.mark.parametrize("kind", ["time", "last"])
def test_ordered_splits_equal_a_given_test_file(write, measure, kind):
    events = grouped_events()
    newest_by_user = {event["user"]: event for event in events}
    test = events[-len(events) // 5 :] if kind == "time" else list(newest_by_user.values())
    given = measure(write([event for event in events if event not in test]), "--test", write(test, "test.jsonl"))
    result = measure(write(events[::-1]), "--split", kind)
    for method in METHODS:
        assert result["methods"][method] == approx(given["methods"][method])


@pytest.mark.parametrize("mode", [["--split", "random"], ["--split", "time"], ["--streaming"]])
def test_every_kind_of_event(write, measure, mode):
    result = measure(write(mixed_events(3, span_s=5 * 86_400)), *mode, "--user-blend", 0.3, "--active-days", 3)
    assert all(0 < value < 5 for measured in result["methods"].values() for value in measured.values())


@pytest.mark.parametrize("style", [[], ["--chart"]])
@pytest.mark.parametrize(("kind", "left_out"), [("time", {"hit_rate"}), ("last-item", {"precision", "recall"})])
def test_table_and_chart_show_the_figures_that_suit_the_split(write, run, measure, style, kind, left_out):
    path = write([event | {"rating": 3 + place % 3} for place, event in enumerate(grouped_events())])
    shown = run("evaluate", path, "--split", kind, *style)
    assert ("█" in shown) == bool(style)
    assert "…" not in shown
    for method, measured in measure(path, "--split", kind)["methods"].items():
        rows = " ".join(line for line in shown.splitlines() if line.startswith(method))
        assert all(f"{value:.4f}" in rows for name, value in measured.items() if name not in left_out)


@pytest.mark.parametrize(
    ("events", "flags", "cause"),
    [
        (uses({"ada": "a"}), [], "give more events"),
        (uses({"ada": "abc"}, time=1), ["--split", "time"], "0 training events"),
        ([{"user": "ada", "type": "follow", "contact": "bo"}], [], "give more events"),
        ([{"user": "ada", "type": "follow", "contact": "bo"}], ["--split", "last"], "give more events"),
        ([{"user": "ada", "type": "forget", "time": 1}], ["--streaming"], "no event is about an item"),
        ([{"user": "ada", "item": "a", "time": time} for time in range(9)], ["--streaming"], "no new user-item pair"),
        (TRAIN, ["--split", "time"], "--time-field"),
        (TRAIN, ["--streaming"], "--time-field"),
        (TRAIN, ["--streaming", "--test", "events.jsonl"], "takes no --test"),
        (TRAIN, ["--test-share", 1], "test_share"),
        (TRAIN, ["--json", "--chart"], "either"),
        (TRAIN, ["--as-of", "2020-01-01"], "--as-of"),
    ],
)
def test_unusable_input_names_its_cause(write, run, events, flags, cause):
    assert cause in run("evaluate", write(events), *flags, code=2)


def walks():
    """Users go through 30 items in a circle, each from a place of their own, so only the order says what is next."""
    rng = random.Random(0)
    starts = [(rng.randrange(30), rng.randrange(10**6)) for _ in range(200)]
    return [
        {"user": user, "item": (first + step) % 30, "time": 1_700_000_000 + time + 60 * step}
        for user, (first, time) in enumerate(starts)
        for step in range(8)
    ]


def test_timed_events_are_split_by_time_unless_told_otherwise(write, measure):
    events = grouped_events()
    assert measure(write(events)) == measure(write(events), "--split", "time")
    assert measure(write([{"user": event["user"], "item": event["item"]} for event in events]))["split"] == "random"


def test_the_last_item_is_found_by_order(write, measure):
    result = measure(write(walks()), "--split", "last-item", "-n", 1)
    assert result["lists"] == result["held_out_pairs"] == 200
    assert result["methods"]["learned"]["hit_rate"] == result["methods"]["learned"]["ndcg"] == 1
    assert result["methods"]["cosine-sum"]["hit_rate"] < 0.7
