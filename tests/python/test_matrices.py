import numpy as np
import pytest
from scipy import sparse

from recsys_stream import InputError, Recommender
from tests.support.streams import results_of

PLAYS = np.array([[3, 0, 1.5, 0], [0, 0, 0, 0], [2, 5, 0, 0], [1, 1, 1, 0]])


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array, sparse.lil_matrix])
def test_a_matrix_counts_like_its_cells_and_comes_back(form):
    given, listed = Recommender(user_field="who"), Recommender()
    given.update(form(PLAYS))
    listed.update({"user": user, "item": item, "amount": PLAYS[user, item]} for user, item in np.argwhere(PLAYS))
    assert results_of(given.engine) == results_of(listed.engine)
    matrix, users, items = given.usage_matrix()
    assert (users.tolist(), items.tolist()) == ([0, 2, 3], [0, 1, 2])
    assert np.array_equal(matrix.toarray(), PLAYS[np.ix_(users, items)])


def test_the_neighbors_are_the_cosines_of_the_columns():
    recommender = Recommender(method="cosine-sum")
    recommender.update(sparse.csr_array(PLAYS), users=np.array([40, 30, 200, 10]), items=["d", "c", "b", "a"])
    (used, users, items), (found, rows, columns) = recommender.usage_matrix(), recommender.neighbor_matrix()
    assert users.tolist() == [10, 40, 200] and items.tolist() == rows.tolist() == columns.tolist() == ["b", "c", "d"]
    shared = (used.sign().T @ used.sign()).toarray()
    cosines = shared / np.sqrt(np.outer(shared.diagonal(), shared.diagonal())) - np.eye(3)
    np.testing.assert_allclose(found.toarray(), cosines, atol=1e-6)
    recommender.configure(method="learned")
    weights = {entry["item"]: entry["weight"] for entry in recommender.neighbors("d")}
    assert recommender.neighbor_matrix(values="weight").matrix.toarray()[2].tolist() == [weights["b"], weights["c"], 0]


def test_the_usage_is_what_counts_on_the_platform():
    recommender = Recommender()
    assert recommender.usage_matrix().matrix.shape == recommender.neighbor_matrix().matrix.shape == (0, 0)
    events = [
        {"item": "a", "amount": 5},
        {"item": "a", "amount": -1},
        {"item": "a", "amount": 2, "user": "phone", "platform": "web"},
        {"item": "a", "amount": 70, "platform": "windows"},
        {"item": "b", "rating": 5},
        {"item": "c", "type": "view"},
        {"item": "d"},
        {"item": "d", "type": "dismiss"},
        {"type": "alias", "previous": "phone"},
    ]
    recommender.update({"user": "ada", "platform": "mac"} | event for event in events)
    matrix, users, items = recommender.usage_matrix()
    assert (matrix.toarray().tolist(), users.tolist(), items.tolist()) == ([[6, 1, 0.3]], ["ada"], ["a", "b", "c"])
    assert recommender.usage_matrix("windows").matrix.toarray().tolist() == [[72]]


@pytest.mark.parametrize(
    ("events", "ids", "reason"),
    [
        (sparse.csr_array(PLAYS[:3]), {"users": "abcd"}, "3 rows, but `users` has 4 ids"),
        (sparse.csr_array(PLAYS), {"items": ["a", 1, 2, 3]}, "all text or all whole numbers"),
        (sparse.csr_array([[np.nan]]), {}, "NaN"),
        ([], {"users": ["a"]}, "sparse matrix"),
    ],
)
def test_a_matrix_that_does_not_fit_is_refused(events, ids, reason):
    with pytest.raises(InputError, match=reason):
        Recommender().update(events, **ids)
