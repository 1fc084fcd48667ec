"""The benchmark must not weaken its rivals."""

import numpy as np
import pytest

from recsys_stream import Recommender
from recsys_stream.evaluation.holdout import as_matrix
from tests.support.tastes import grouped_events

pytest.importorskip("implicit", reason="needs the bench dependency group")

from benchmarks.quality import rivals


def trained(**shape):
    recommender = Recommender(n=4)
    recommender.update(grouped_events(**shape))
    engine = recommender.engine
    return engine, as_matrix(engine, "all").toarray()


def assert_best_by(scores, lists, baskets):
    scores[baskets > 0] = -np.inf
    np.testing.assert_allclose(np.take_along_axis(scores, lists, axis=1), -np.sort(-scores)[:, :4], atol=1e-9)


@pytest.mark.parametrize("users", [30, 120])  # fewer and more than there are items
def test_ease_equals_the_papers_formula(users):
    engine, baskets = trained(users=users)
    inverse = np.linalg.inv(baskets.T @ baskets + 5 * np.eye(baskets.shape[1]))
    scores = baskets @ (np.eye(len(inverse)) - inverse / inverse.diagonal())
    assert_best_by(scores, rivals.ease_lists(5, engine, "all", np.arange(users)), baskets)


def test_implicit_gives_full_lists_of_its_best_unseen_items():
    engine, baskets = trained()
    unit = baskets / np.linalg.norm(baskets, axis=0)
    assert_best_by(
        baskets @ unit.T @ unit, rivals.implicit_lists("cosine K=100", engine, "all", np.arange(120)), baskets
    )
