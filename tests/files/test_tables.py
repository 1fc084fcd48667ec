"""What a notebook hands to `Recommender`."""

import datetime

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from recsys_stream import InputError, Recommender

TABLES = pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.table])


def as_dicts(columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.table, as_dicts])
def test_bad_rows_are_skipped_on_request_and_can_be_seen(table):
    events = table({"user": [1, None, 2, 2, 2], "item": ["a", "c", "a", "b", None]})
    recommender = Recommender()
    with pytest.raises(InputError, match="event 1: user is missing"):
        recommender.update(events)
    assert recommender.recommend(1) == []

    recommender.update(events, skip_bad=True)
    assert recommender.rejected == {1: "user is missing", 4: "item is missing"}
    assert [pick["item"] for pick in recommender.recommend(1)] == ["b"]
    recommender.update({"user": 3, "item": "a"})
    assert recommender.rejected == {}


def test_positions_of_bad_dicts_count_on_through_a_long_input():
    recommender = Recommender()
    recommender.update(
        ({"user": n % 99, "item": n % 7 if n % 100_001 else None} for n in range(100_005)), skip_bad=True
    )
    assert list(recommender.rejected) == [0, 100_001]


@TABLES
def test_a_catalog_table_is_read_like_a_file(table):
    recommender = Recommender()
    columns = {
        "movieId": [1, 2],
        "Title": ["Heat", "Up"],
        "genres": ["Crime|Drama", None],
        "price": [9.5, None],
        "in_stock": [True, False],
        "cast": [["Pacino", "De Niro"], ["Asner"]],
        "added": [datetime.date(2024, 1, 31), None],
    }
    recommender.update_catalog(table(columns))
    assert recommender.item(1) == {
        "item": "1",
        "title": "Heat",
        "categories": ["Crime", "Drama"],
        "price": 9.5,
        "in_stock": True,
        "cast": ["Pacino", "De Niro"],
        "added": "2024-01-31",
    }
    assert recommender.item(2) == {"item": "2", "title": "Up", "in_stock": False, "cast": ["Asner"]}


@TABLES
def test_a_partial_table_keeps_other_fields_and_adds_up_its_categories(table):
    recommender = Recommender()
    recommender.update_catalog({"item": "tea", "title": "Tea", "price": 3})
    recommender.update_catalog(table({"item": ["tea", "tea"], "category": ["hot", "drink"]}), partial=True)
    assert recommender.item("tea") == {"item": "tea", "title": "Tea", "price": 3, "categories": ["hot", "drink"]}


@TABLES
@pytest.mark.parametrize(
    ("columns", "message"),
    [({"item": ["tea", None]}, "row 1: item is missing"), ({"what": ["tea"]}, r"name one of \['what'\] 'item'")],
)
def test_a_bad_catalog_table_changes_nothing(table, columns, message):
    recommender = Recommender()
    with pytest.raises(InputError, match=message):
        recommender.update_catalog(table(columns))
    assert recommender.item("tea") is None


@pytest.mark.parametrize("n", [None, 1, 15])
def test_recommend_all_has_each_users_own_list(n):
    pairs = [(f"u{user}", f"i{(user * step) % 23}") for user in range(40) for step in (1, 2, 5)]
    recommender = Recommender()
    recommender.update(pd.DataFrame(pairs, columns=["user", "item"]))
    expected = [
        {"platform": "all", "user": user, "rank": rank, **pick}
        for user in sorted(dict(pairs))
        for rank, pick in enumerate(recommender.recommend(user, n), 1)
    ]
    assert len(expected) == 40 * (n or 10)
    assert recommender.recommend_all(n).to_pylist() == expected


def test_recommend_all_joins_a_frame_with_integer_ids():
    recommender = Recommender()
    recommender.update(pd.DataFrame({"user": [1, 2, 2, None], "item": [10, 10, 20, 30]}), skip_bad=True)
    joined = recommender.recommend_all().to_pandas().merge(pd.DataFrame({"item": [10, 20], "title": ["Tea", "Cup"]}))
    assert joined[["user", "title"]].to_numpy().tolist() == [[1, "Cup"]]
    assert joined["because"][0].tolist() == [10]


@pytest.mark.parametrize(("first", "later"), [("1", "3"), (1, "003"), (1, "ada")])
def test_ids_that_are_not_all_integers_stay_text(first, later):
    recommender = Recommender()
    recommender.update(pd.DataFrame({"user": [first, first], "item": ["tea", "cup"]}))
    recommender.update({"user": later, "item": "tea"})
    assert recommender.recommend_all()["user"].to_pylist() == [later]


def test_recommend_all_with_no_events_and_with_a_bad_length():
    assert Recommender().recommend_all().shape == (0, 7)
    with pytest.raises(InputError, match="n must"):
        Recommender().recommend_all(0)
