"""The recommenders that we are compared with. They read the same baskets, and are scored by the same code."""

import warnings
from functools import partial

import numpy as np
import scipy.linalg
from implicit.nearest_neighbours import BM25Recommender, CosineRecommender, ItemItemRecommender, TFIDFRecommender
from implicit.utils import ParameterWarning
from scipy.sparse import csr_matrix

from recsys_stream.core import Array, Engine
from recsys_stream.core.batches import NONE
from recsys_stream.evaluation.holdout import as_matrix

IMPLICIT_MODELS = {
    f"{name} K={k}": partial(kind, K=k, num_threads=1)
    for name, kind in (("cosine", CosineRecommender), ("BM25", BM25Recommender), ("TF-IDF", TFIDFRecommender))
    for k in (20, 100)
}
EASE_PENALTIES = (3, 10, 30, 100, 200, 300, 1000)


class Implicit:
    """One of `implicit`'s item kNN models, fitted on a platform's baskets."""

    def __init__(self, name: str, engine: Engine, platform: str) -> None:
        self.baskets, self._n = as_matrix(engine, platform), engine.settings.n
        self._popular = engine.ranker.popular(platform).items
        self._model: ItemItemRecommender = IMPLICIT_MODELS[name]()
        # Its own weightings hand on a matrix format that it warns of, and divide by zero for unused items.
        with warnings.catch_warnings(action="ignore", category=ParameterWarning), np.errstate(all="ignore"):
            self._model.fit(self.baskets, show_progress=False)

    def top(self, basket: csr_matrix) -> Array:
        """A full list. Its filter only zeroes the score of a user's own items, so more are asked for and those are
        dropped. A short list is filled with popular items, as ours are."""
        items, scores = self._model.recommend(0, basket, N=self._n + basket.nnz)
        own = set(basket.indices.tolist())
        ranked = dict.fromkeys(items[scores > 0].tolist() + self._popular[: self._n + basket.nnz].tolist())
        return np.array(([item for item in ranked if item not in own] + [NONE] * self._n)[: self._n])


def implicit_lists(name: str, engine: Engine, platform: str, users: Array) -> Array:
    fitted = Implicit(name, engine, platform)
    return np.array([fitted.top(fitted.baskets[user]) for user in users])


class NightlyImplicit:
    """All six models, fitted each night: their lists of that night, and those for the user's live basket."""

    def refresh(self, engine: Engine) -> None:
        self._fitted = {name: Implicit(name, engine, "all") for name in IMPLICIT_MODELS}
        self._nightly: dict[int, dict[str, Array]] = {}

    def lists(self, engine: Engine, platform: str, user: int) -> dict[str, Array]:
        fitted = self._fitted.items()
        if user not in self._nightly:
            self._nightly[user] = {
                f"implicit nightly lists: {name}": one.top(one.baskets[user]) for name, one in fitted
            }
        items = engine.items.baskets(platform, np.array([user])).target
        basket = csr_matrix((np.ones(len(items)), items, [0, len(items)]), (1, len(engine.names.items)))
        return self._nightly[user] | {f"implicit live basket: {name}": one.top(basket) for name, one in fitted}


def ease_lists(penalty: float, engine: Engine, platform: str, users: Array) -> Array:
    """EASE (Steck, 2019): B = I - P / diag(P), with P = (X'X + penalty I)^-1. Scores are X B."""
    baskets = as_matrix(engine, platform)
    if baskets.shape[0] < baskets.shape[1]:
        # The same by Woodbury's identity, with the smaller inverse: X P = (X X' + penalty I)^-1 X.
        projected = (baskets.T @ _penalized_inverse(baskets @ baskets.T, penalty)).T
        diagonal = (1 - np.asarray(baskets.multiply(projected).sum(axis=0)).ravel()) / penalty
        projected = projected[users]
    else:
        inverse = _penalized_inverse(baskets.T @ baskets, penalty)
        projected, diagonal = baskets[users] @ inverse, inverse.diagonal()
    losses = projected / diagonal  # the negated scores, for the items that a user lacks
    losses[baskets[users].nonzero()] = losses[:, baskets.getnnz(axis=0) == 0] = np.inf
    best = np.argpartition(losses, engine.settings.n, axis=1)[:, : engine.settings.n]
    return np.take_along_axis(best, np.take_along_axis(losses, best, axis=1).argsort(axis=1), axis=1)


def _penalized_inverse(gram: csr_matrix, penalty: float) -> Array:
    dense = gram.toarray()
    dense[np.diag_indices_from(dense)] += penalty
    return scipy.linalg.inv(dense, overwrite_a=True, check_finite=False)
