"""Each feature through the Python interface, on cases small enough to check by hand."""

import doctest
import math
import time
from collections import Counter
from importlib.metadata import requires, version

import numpy as np
import pytest
from packaging.requirements import Requirement

import recsys_stream.recommender
from recsys_stream import InputError, Recommender
from recsys_stream.core import Lines
from recsys_stream.core.batches import UNIT, NeighborDelta
from tests.support.streams import START, mixed_events, results_of

DAY = 86_400


def uses(baskets, **fields):
    return [{"user": user, "item": item, **fields} for user, items in baskets.items() for item in items.split()]


def learned(events, **settings):
    recommender = Recommender(**settings)
    recommender.update(events)
    return recommender


def items_of(picks):
    return [pick["item"] for pick in picks]


CROWD = uses(
    {"a": "vim git tmux", "b": "vim git", "c": "git tmux", "d": "paint crop", "e": "paint crop git"}, time=START
)


def test_the_class_docstring_runs():
    assert doctest.testmod(recsys_stream.recommender) == (0, 4)


@pytest.mark.parametrize(
    ("levels", "usage_weight", "score"),
    [({"w": 1, "x": 1, "z": 1}, 0.5, 0.818), ({"w": 9, "x": 8, "y": 6, "most": 10}, 1, 0.645)],
)
def test_usage_correction_on_wakoopas_example(levels, usage_weight, score):
    """With the whole weight on usage, it is (level + 1) / (top level + 1): here 0.9, 0.8 and 0.6."""
    events = [{"user": "u", "item": item, "amount": 2 ** (level - 1) - 0.5} for item, level in levels.items()]
    recommender = learned(events + uses({"v": "w x y z candidate"}), method="cosine-mean", usage_weight=usage_weight)
    engine, number = recommender.engine, recommender.engine.names.items
    engine.items.settle()
    one, neighbors = np.ones(1, np.int32), np.array([[number[item] for item in "xwyz"]], np.int32)
    weights = np.rint(np.array([[0.8, 0.6, 0.4, 0.4]]) * UNIT).astype(np.int32)
    engine.items.store(
        "all", NeighborDelta(np.array([number["candidate"]]), one, 4 * one, neighbors, weights, weights), "neighbors"
    )
    assert recommender.predict("u", "candidate") == pytest.approx(score, abs=5e-4)


def test_repeats_raise_usage_and_never_the_counts():
    once, often = learned(CROWD), learned(CROWD + uses({"b": "vim"}) * 50)
    assert results_of(once.engine)[0] == results_of(often.engine)[0]
    assert {part["item"]: part["usage"] for part in often.explain("b", "tmux")["neighbors"]} == {
        "vim": 1,
        "git": 0.666667,
    }


def test_a_good_rating_is_use():
    rated = learned([*CROWD, {"user": "f", "item": "vim", "rating": 4}])
    assert results_of(rated.engine) == results_of(learned(CROWD + uses({"f": "vim"})).engine)


@pytest.mark.parametrize("dislike", [{"rating": 0}, {"rating": 2.5}, {"type": "dismiss"}])
def test_a_dislike_leaves_the_counts_and_the_list_and_lowers_its_neighbors(dislike):
    plain = learned(CROWD + uses({"f": "git"}))
    disliking = learned([*CROWD, *uses({"f": "git paint"}), {"user": "f", "item": "paint", **dislike}])
    assert results_of(disliking.engine)[0] == results_of(plain.engine)[0]
    assert items_of(disliking.recommend("f")) == ["tmux", "vim", "crop"]
    assert disliking.predict("f", "crop") < plain.predict("f", "crop")


def test_the_newest_feedback_wins_as_if_the_older_had_never_come():
    newer = {"user": "b", "item": "paint", "rating": 5, "time": START + 2}
    older = {"user": "b", "item": "paint", "type": "dismiss", "time": START + 1}
    assert results_of(learned([*CROWD, newer, older]).engine) == results_of(learned([*CROWD, newer]).engine)


def test_remove_lasts_until_the_next_use_and_events_without_times_keep_their_order():
    recommender = learned([*uses({"a": "vim git", "b": "vim git"}), {"user": "b", "item": "git", "type": "remove"}])
    assert items_of(recommender.recommend("b")) == ["git"]
    recommender.update({"user": "b", "item": "git"})
    assert recommender.recommend("b") == []


def test_platforms():
    recommender = learned(
        uses({"mac": "mail", "both": "mail iterm"}, platform="Mac")
        + uses({"win": "outlook paint", "both": "outlook"}, platform="WINDOWS")
        + uses({"mac": "gmail", "both": "gmail maps", "win": "gmail", "surfer": "gmail"}, platform="web")
    )
    lists = {key: set(items_of(record["items"])) for key, record in results_of(recommender.engine)[-1].items()}
    assert lists == {
        ("mac", "mac"): {"iterm", "maps"},
        ("mac", "both"): set(),
        ("windows", "both"): {"paint"},
        ("windows", "win"): {"maps"},
        ("web", "surfer"): {"maps"},
    }
    assert items_of(recommender.recommend("both", platform="windows")) == ["paint"]
    assert "gmail" not in items_of(recommender.recommend("surfer", platform="mac"))
    with pytest.raises(InputError, match="'amiga' is not in the setting --platforms"):
        recommender.update(uses({"x": "y"}, platform="amiga"))


def test_the_active_window():
    recommender = learned(CROWD + uses({"f": "vim new"}, time=START + 20 * DAY), active_days=30)
    assert len(results_of(recommender.engine)[-1]) == 6
    with pytest.raises(InputError, match="in the future"):
        recommender.update(uses({"g": "vim"}, time=time.time() + 365 * DAY))
    recommender.advance(START + 31 * DAY)
    assert [set(results) for results in results_of(recommender.engine)] == [
        {("all", "vim"), ("all", "new")},
        {("all", "vim"), ("all", "new")},
        {("all", "f")},
    ]


def test_the_catalog_hides_weighs_and_filters():
    recommender = learned(CROWD + uses({"f": "git"}), commercial_weight=0.1)
    before = results_of(recommender.engine)
    recommender.update_catalog([{"item": "tmux", "hidden": True}])
    assert "tmux" not in items_of(
        recommender.neighbors("git") + recommender.recommend("f") + recommender.recommend("new")
    )
    recommender.update_catalog([{"item": "tmux"}])
    assert results_of(recommender.engine) == before

    recommender.update_catalog([{"item": "tmux", "commercial": True}, {"item": "crop", "categories": ["Art"]}])
    assert items_of(recommender.recommend("f")) == ["vim", "crop", "paint", "tmux"]
    assert items_of(recommender.recommend("f", 2, free_only=True, exclude=["vim"], offset=1)) == ["paint"]
    assert items_of(recommender.recommend("f", category="art")) == ["crop"]
    assert recommender.recommend("f", offset=99) == []


def test_contacts_raise_a_score_and_show_as_a_count():
    recommender = learned(CROWD, contact_weight=0.7, sequence_weight=0)
    alone = recommender.predict("b", "paint")
    recommender.update([{"user": "b", "type": "follow", "contact": contact} for contact in "de"])
    assert recommender.predict("b", "paint") == pytest.approx(alone + 0.7 * 2 / (2 + 5))
    assert recommender.explain("b", "paint")["adjustments"] == [{"kind": "contacts", "count": 2, "contribution": 0.2}]
    recommender.update([{"user": "b", "type": "unfollow", "contact": "d"}, {"user": "e", "type": "forget"}])
    assert recommender.explain("b", "paint")["adjustments"] == []


def test_people_like_you():
    vim, git, tmux = math.log(5 / 2) ** 2, math.log(5 / 4) ** 2, math.log(5 / 2) ** 2
    nearest = learned(CROWD).similar_users("b")[0]
    similarity = pytest.approx(math.sqrt((vim + git) / (vim + git + tmux)), abs=1e-6)
    assert nearest == {"user": "a", "similarity": similarity, "shared": ["vim", "git"]}
    top = learned(CROWD, user_blend=1, peers=1).recommend("b")[0]
    assert (top["item"], top["score"], top["source"]) == ("tmux", 1, "similar-users")


@pytest.mark.parametrize("method", ["learned", "cosine-sum", "cosine-mean", "euclidean-mean"])
def test_explanations_add_up_to_the_score_in_the_list(method):
    recommender = learned(mixed_events(4), method=method, user_blend=0.2, commercial_weight=1.5, n=40)
    recommender.update_catalog([{"item": f"i{number}", "commercial": True} for number in range(10)])
    kinds = set()
    for (platform, user), record in results_of(recommender.engine)[-1].items():
        assert recommender.recommend(user, platform=platform) == record["items"]
        for pick in (pick for pick in record["items"][::4] if pick["source"] != "popular"):
            explained = recommender.explain(user, pick["item"], platform=platform)
            parts = explained["neighbors"] + explained["adjustments"]
            assert explained["score"] == pick["score"] == recommender.predict(user, pick["item"], platform=platform)
            assert sum(part["contribution"] for part in parts) == pytest.approx(pick["score"], abs=1e-9)
            credit = Counter()
            for part in parts:
                if part.get("kind") in (None, "sequence", "no-platform") and part["contribution"] > 0:
                    credit[part["item"]] += part["contribution"]
            largest = sorted(credit.values(), reverse=True)[:3]
            assert [credit[item] for item in pick["because"]] == pytest.approx(largest, abs=3e-6)
            if method == "learned":
                for part in explained["neighbors"]:
                    product = 0.8 * part["weight"] * part["usage"] * part.get("recency", 1)
                    assert part["contribution"] == pytest.approx(product, abs=2e-6)
            kinds |= {part["kind"] for part in explained["adjustments"]}
    assert kinds == {
        "dislike",
        "contacts",
        "similar-users",
        "commercial",
        *["sequence", "no-platform"] * (method == "learned"),
    }


def test_forget_holds_against_a_replay_and_allows_a_new_start():
    recommender = learned(CROWD)
    recommender.update({"user": "a", "type": "forget", "time": START})
    recommender.update(CROWD)
    others = [event for event in CROWD if event["user"] != "a"]
    assert results_of(recommender.engine) == results_of(learned(others).engine)
    assert "a" not in [similar["user"] for similar in recommender.similar_users("b")]
    recommender.update(uses({"a": "paint"}, time=START + 1))
    assert recommender.recommend("a")[0]["because"] == ["paint"]


def test_settings_change_without_the_history():
    changed = {"method": "cosine-mean", "k": 3, "max_items": 6, "rating_max": 8, "active_days": 100 / DAY}
    events = mixed_events(5)
    recommender = learned(events)
    recommender.engine.items.settle()
    recommender.configure(**changed)
    assert results_of(recommender.engine) == results_of(learned(events, **changed).engine)


def test_strangers_and_anonymous_baskets():
    recommender = learned(CROWD)
    assert [(pick["item"], pick["source"]) for pick in recommender.recommend("new", 2)] == [
        ("git", "popular"),
        ("crop", "popular"),
    ]
    assert recommender.recommend_for(["vim", "git", "unknown"]) == learned(
        CROWD, sequence_weight=0, recency_weight=0
    ).recommend("b")
    assert recommender.neighbors("unknown") == recommender.similar_users("new") == Recommender().recommend("a") == []
    assert recommender.predict("a", "unknown") == recommender.explain("new", "vim")["score"] == 0


def test_a_fingerprint_leaves_out_scores_and_nothing_else():
    records = [b'{"score":%s,"price":%d}' % pair for pair in ((b"1.5", 1), (b"-20.25", 1), (b"1.5", 2))]
    first, rescored, repriced = Lines.of(records).fingerprints()
    assert first == rescored != repriced


def test_numba_is_held_to_the_release_whose_private_parts_we_use():
    (declared,) = [wanted for wanted in map(Requirement, requires("recsys-stream")) if wanted.name == "numba"]
    major, minor, *_ = version("numba").split(".")
    assert version("numba") in declared.specifier and f"{major}.{int(minor) + 1}.0" not in declared.specifier
