"""Order, recency, trends and what a user has seen, on cases small enough to check by hand."""

import math

import numpy as np
import pandas as pd
import pytest

from recsys_stream import InputError, Recommender
from recsys_stream.core import EventReader
from tests.support.serving import ids
from tests.support.streams import START, mixed_events, results_of

DAY, WEEK = 86_400, 7 * 86_400
NOON = START // DAY * DAY + DAY // 2
NO_TIME = {"sequence_weight": 0, "recency_weight": 0, "trend_weight": 0}


def in_turn(user, items, start=NOON, gap=1, **fields):
    return [{"user": user, "item": item, "time": start + gap * n, **fields} for n, item in enumerate(items.split())]


def crowd(name, size, items, **options):
    return [event for number in range(size) for event in in_turn(f"{name}{number}", items, **options)]


def learned(events, **settings):
    recommender = Recommender(**settings)
    recommender.update(events)
    return recommender


def next_after(recommender, item):
    return {entry["item"]: entry["similarity"] for entry in recommender.neighbors(item, by="sequence")}


TWO_TASTES = crowd("k", 9, "kids1 kids2 kids3") + crowd("h", 9, "horror1 horror2 horror3")


def test_what_comes_next_by_hand():
    recommender = learned(in_turn("ada", "a b c d"))
    weight = lambda count: pytest.approx((count * 5**-0.2) ** (5 / 8) / math.sqrt(21), abs=1e-6)  # noqa: E731
    assert next_after(recommender, "b") == {"c": weight(1), "d": weight(0.75), "a": weight(1 / 32)}


def test_items_of_one_time_are_near_only_if_they_are_few():
    few, many = (learned(in_turn("ada", " ".join(map(str, range(count))), gap=0)) for count in (13, 14))
    assert len(next_after(few, "0")) == 12 and len(set(next_after(few, "0").values())) == 1
    assert results_of(many.engine)[1] == {}


def test_a_list_turns_with_its_user():
    recommender = learned(TWO_TASTES + in_turn("ada", "kids1 horror1") + in_turn("bo", "horror1 kids1"))
    (ada,), (bo,) = recommender.recommend("ada", 1), recommender.recommend("bo", 1)
    assert (ada["item"], ada["because"], ada["source"], bo["item"]) == ("horror2", ["horror1"], "sequence", "kids2")
    recommender.configure(**NO_TIME)
    assert recommender.recommend("ada") == recommender.recommend("bo")
    assert results_of(recommender.engine)[1] == {} != next_after(recommender, "kids1")


def test_coming_back_on_a_later_day_makes_an_item_recent_and_a_repeat_within_the_day_costs_nothing():
    recommender = learned(TWO_TASTES + in_turn("ada", "kids1 horror1", amount=1024))
    engine, before = recommender.engine, next_after(recommender, "kids1")

    def basket_changes(time):
        batch = EventReader(engine.settings).read_dicts(in_turn("ada", "kids1", time), np.array([2**53])).batch
        return len(engine.apply(batch).shared.baskets)

    assert (basket_changes(NOON + 3600), ids(recommender.recommend("ada", 1))) == (0, ["horror2"])
    assert (basket_changes(NOON + DAY), ids(recommender.recommend("ada", 1))) == (1, ["kids2"])
    assert basket_changes(NOON + DAY + 3600) == 0
    assert next_after(recommender, "kids1") == before


def test_a_table_without_times_and_the_other_methods_go_without_order():
    events = mixed_events(5, platforms=("mac", "windows", "web"))
    table = pd.DataFrame(events).drop(columns=["time", "id"])
    assert results_of(learned(table).engine) == results_of(learned(table, **NO_TIME).engine)
    assert results_of(learned(events).engine) != results_of(learned(events, **NO_TIME).engine)
    for method in ("cosine-sum", "cosine-mean", "euclidean-mean"):
        assert results_of(learned(events, method=method).engine) == results_of(
            learned(events, method=method, **NO_TIME).engine
        )


def test_undated_history_is_older_than_all_that_has_a_time():
    recommender = learned([*TWO_TASTES, *in_turn("ada", "horror1"), {"user": "ada", "item": "kids1"}])
    picks = {pick["item"]: pick["source"] for pick in recommender.recommend("ada")}
    assert (next(iter(picks)), picks["kids2"]) == ("horror2", "neighbors")
    assert "kids1" not in next_after(recommender, "horror1")


def test_a_session_is_ordered_and_items_are_a_set():
    recommender = learned(TWO_TASTES + in_turn("ada", "kids1"))
    assert ids(recommender.recommend_for(session=["kids1", "horror1"], n=1)) == ["horror2"]
    assert ids(recommender.recommend_for(session=["kids1", "unheard-of", "horror1", "kids1"], n=1)) == ["kids2"]
    as_set = recommender.recommend_for(["kids1", "horror1"])
    assert as_set == recommender.recommend_for(["horror1", "kids1"]) and as_set[0]["source"] == "neighbors"

    alone = recommender.recommend("ada")
    assert recommender.recommend("ada", session=["horror1"]) == recommender.recommend_for(session=["kids1", "horror1"])
    assert recommender.recommend_for(session=["horror1"], user="ada") == recommender.recommend(
        "ada", session=["horror1"]
    )
    with_cart = {pick["item"]: pick["because"] for pick in recommender.recommend("ada", items=["horror1"])}
    assert (with_cart["horror2"], with_cart["kids2"], "horror1" in with_cart) == (["horror1"], ["kids1"], False)
    assert recommender.recommend("ada") == alone


def test_a_session_keeps_its_users_dislikes_contacts_and_peers():
    feedback = [
        {"user": "ada", "item": "horror3", "type": "dismiss"},
        {"user": "ada", "type": "follow", "contact": "k0"},
    ]
    recommender = learned(TWO_TASTES + in_turn("ada", "kids1 horror1") + feedback, user_blend=0.5, peers=1)
    assert recommender.recommend("ada", session=["horror1"]) == recommender.recommend("ada")
    assert "horror3" in ids(recommender.recommend("ada", session=["horror3"], seen="only"))


def test_trending_counts_each_user_once_within_the_days():
    events = (
        crowd("old", 30, "classic", start=NOON - 40 * DAY)
        + crowd("new", 3, "fad fad fad")
        + crowd("mid", 4, "sale", start=NOON - 3 * DAY)
    )
    recommender = learned(events)
    assert recommender.trending() == [{"item": "sale", "users": 4}, {"item": "fad", "users": 3}]
    assert [ids(recommender.trending(days)) for days in (1, 41)] == [["fad"], ["classic", "sale", "fad"]]
    assert ids(recommender.trending(41, 1, exclude=["sale"], offset=1)) == ["fad"]
    assert ids(recommender.recommend("newcomer")) == ["sale", "fad", "classic"]  # 3.22, 3.19 and 2.45

    recommender.update([{"user": f"new{number}", "type": "forget"} for number in range(3)])
    assert ids(recommender.trending(1)) == ["sale"]
    recommender.configure(trend_weight=0)
    assert ids(recommender.recommend("newcomer")) == ["classic", "sale"]


def test_a_rising_item_passes_a_falling_one_and_the_explanation_says_so():
    events = (
        crowd("old", 30, "tea winter", start=NOON - 90 * DAY) + crowd("new", 25, "tea summer") + in_turn("ada", "tea")
    )
    recommender = learned(events)
    assert ids(recommender.recommend("ada")) == ["summer", "winter"]
    trend = recommender.explain("ada", "winter")["adjustments"][-1]
    # Of 111 pairs, 51 are recent. The ratio (0 + 5) / (30 * 51 / 111 + 5) is nearest to 2 ** (-8 / 4).
    assert (trend["kind"], trend["factor"]) == ("trend", 0.25) and trend["contribution"] < 0
    recommender.configure(trend_weight=0)
    assert ids(recommender.recommend("ada")) == ["winter", "summer"]


def test_buy_it_again_goes_by_the_weeks_with_a_use():
    events = in_turn("ada", "milk milk milk", NOON - 2 * WEEK, WEEK, amount=0.1) + in_turn(
        "ada", "salt salt salt", amount=0.1
    )
    events += in_turn("ada", "kale gone", amount=0.1) + in_turn("bo", "jam")
    events += [{"user": "ada", "item": item, "type": kind} for item, kind in (("kale", "dismiss"), ("gone", "remove"))]
    recommender = learned(events, trend_weight=0, method="cosine-sum")
    milk, salt = recommender.recommend("ada", seen="only")
    assert (milk["item"], milk["source"], salt["item"], salt["score"]) == ("milk", "habit", "salt", 1)
    assert milk["score"] == pytest.approx(1 + 0.5 ** (1 / 26) + 0.5 ** (2 / 26), abs=2e-6)
    assert recommender.predict("ada", "milk", seen="only") == milk["score"]
    assert set(ids(recommender.recommend("ada", seen="include"))) == {"milk", "salt", "jam"}
    assert recommender.recommend("newcomer", seen="only") == []


def test_use_before_the_active_window_is_still_seen():
    events = in_turn("ada", "old", NOON - 50 * DAY) + in_turn("ada", "tea") + crowd("c", 3, "tea old jam")
    recommender = learned(events, active_days=30)
    assert ids(recommender.recommend("ada")) == ["jam"]
    assert ids(recommender.recommend("ada", seen="only")) == ["tea", "old"]
    recommender.update({"user": "ada", "item": "old", "type": "remove", "time": NOON})
    assert ids(recommender.recommend("ada")) == ["old", "jam"]


def test_seen_holds_on_a_platform_where_the_user_has_no_list():
    recommender = learned(in_turn("ada", "vim", platform="mac") + in_turn("bo", "vim git", platform="linux"))
    lists = [ids(recommender.recommend("ada", platform="linux", seen=seen)) for seen in ("exclude", "only", "include")]
    assert lists == [["git"], ["vim"], ["git", "vim"]]
    assert recommender.predict("ada", "vim", platform="linux", seen="only") == 0.5


def test_a_hidden_item_neither_comes_next_nor_leads_on():
    recommender = learned(TWO_TASTES + in_turn("ada", "kids1 kids2"))
    recommender.update_catalog({"item": "kids2", "hidden": True})
    assert list(next_after(recommender, "kids1")) == ["kids3"]
    assert recommender.recommend("ada")[0]["because"] == ["kids1"]


@pytest.mark.parametrize(
    ("ask", "cause"),
    [
        (lambda r: r.recommend("ada", seen="all"), "seen must be one of exclude, include, only, not 'all'"),
        (lambda r: r.explain("ada", "a", seen=[]), "seen must be one of"),
        (lambda r: r.neighbors("a", by="time"), "by must be one of users, sequence"),
        (lambda r: r.trending(0), "days must be a whole number from 1 to 365"),
        (lambda r: r.trending(1.5), "days must be a whole number"),
        (lambda r: r.recommend("ada", session="abc"), "expected a list of items"),
        (lambda r: r.configure(recency_weight=2), "setting recency_weight"),
    ],
)
def test_wrong_questions_name_their_cause(ask, cause):
    with pytest.raises(InputError, match=cause):
        ask(Recommender())


def test_an_empty_recommender_answers():
    recommender = Recommender()
    assert (
        recommender.trending()
        == recommender.recommend_for(session=["a"])
        == recommender.neighbors("a", by="sequence")
        == []
    )


def test_erasing_a_contact_leaves_no_trace_of_when_they_were_first_followed():
    early, late = ({"user": "ada", "type": "follow", "contact": "bo", "time": NOON + gap} for gap in (-WEEK, WEEK))
    forget, stored = {"user": "bo", "type": "forget", "time": NOON}, []
    for first, then in (([early, late], [forget]), ([forget], [early, late])):
        (recommender := learned(first)).update(then)
        rows = recommender.engine.users.profiles()
        stored.append([rows.time_us.tolist(), rows.first_us.tolist(), rows.visits.tolist()])
    assert stored[0] == stored[1] and len(stored[0][0]) == 1
