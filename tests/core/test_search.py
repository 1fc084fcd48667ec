"""The index against plain string search."""

import re

import numpy as np
import pytest

from recsys_stream import Recommender
from recsys_stream.core import search
from recsys_stream.core.arrays import Texts


def last(steps):
    return list(steps)[-1]


def closeness(text, query):
    words = re.findall("[a-z0-9]+", query) or query.split()
    patterns = "{}", "(?<![a-z0-9]){}", "(?<![a-z0-9]){}(?![a-z0-9])"
    found = sum(all(re.search(pattern.format(re.escape(word)), text) for word in words) for pattern in patterns)
    return found + (text == query.strip() != "")


@pytest.mark.parametrize("seed", range(3))
def test_the_index_finds_the_best_matches(seed):
    rng, count, index = np.random.default_rng(seed), 600, Texts()

    def made_up(longest):
        return "".join(rng.choice(list("aabbcde12  .-"), rng.integers(longest)))

    texts, sizes = [made_up(30) for _ in range(count)], rng.integers(-1, 9, count)
    index.fit(count)
    index.assign(np.arange(count), texts[::-1], texts)
    index.assign(np.arange(count), [text.upper() for text in texts], texts)
    for query in [*(made_up(7) for _ in range(60)), *texts[:10]]:
        values = [(closeness(text, query) << 32) + size for text, size in zip(texts, sizes.tolist(), strict=True)]
        best = sorted(value for value, size in zip(values, sizes, strict=True) if size >= 0 and value >> 32)[-10:]
        found = last(index.search(query, sizes, 10))
        assert sorted(value for value, _ in found) == sorted(values[number] for _, number in found) == best, query


def test_signs_are_found_at_the_end_of_a_word():
    (index := Texts()).fit(1)
    index.assign(np.arange(1), ["Help—!"], ["1"])
    assert [number for _, number in last(index.search("—!", np.ones(1, np.int64), 1))] == [0]


TITLES = {
    "2571": "Matrix, The (1999)",
    "6365": "Matrix Reloaded, The (2003)",
    "260": "Star Wars: Episode IV - A New Hope (1977)",
    "1977": "Friday the 13th Part IV (1984)",
    "293": "Léon: The Professional (1994)",
    "8376": "Napoleon Dynamite (2004)",
    "527": "Schindler's List (1993)",
    "5618": "千と千尋の神隠し",
    "1": "Smørrebrød",
}


@pytest.fixture
def recommender():
    recommender = Recommender(retain_days=1)
    recommender.update_catalog([{"item": item, "title": title} for item, title in TITLES.items()])
    recommender.update({"user": "ada", "item": item, "time": 10**9} for item in ("2571", "8376", "1977", "."))
    return recommender


def items(finder, query):
    return [found["item"] for found in last(finder.items(query, 10))]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("The Matrix", "2571 6365"),
        ("star wars 1977", "260"),
        ("1977", "260 1977"),
        ("leon", "293 8376"),
        ("LÉON", "293 8376"),
        ("schindlers", "527"),
        ("smorrebrod", "1"),
        ("神隠し", "5618"),
        (".", "."),
        ("matrix 1977", ""),
    ],
)
def test_titles_as_people_type_them(recommender, query, expected):
    assert items(search.Search(recommender.engine), query) == expected.split()


def test_the_index_follows_changes(recommender):
    finder = search.Search(recommender.engine)
    assert items(finder, "leon") == ["293", "8376"] and last(finder.users("ada", 5)) == [{"user": "ada", "items": 4}]
    recommender.update_catalog([{"item": "293", "title": "Nikita"}, {"item": "new", "title": "Leonard"}])
    recommender.delete_item("8376")
    assert (items(finder, "leon"), items(finder, "nikita"), items(finder, "8376")) == (["new"], ["293"], ["8376"])

    number = recommender.engine.names.users["ada"]
    recommender.update({"user": "bo", "item": "1", "time": 10**9 + 10**6})
    recommender.update({"user": "cy", "item": "1", "time": 10**9 + 10**6})
    assert recommender.engine.names.users["cy"] == number
    assert (last(finder.users("ada", 5)), last(finder.users("cy", 5))) == ([], [{"user": "cy", "items": 1}])


def test_a_search_that_is_given_up_loses_no_id(recommender):
    recommender.update({"user": f"u{number}", "item": "1", "time": 10**9} for number in range(3000))
    finder = search.Search(recommender.engine)
    assert next(finder.users("u", 1)) is None
    assert [last(finder.users(user, 1))[0]["user"] for user in ("u5", "u2999")] == ["u5", "u2999"]
