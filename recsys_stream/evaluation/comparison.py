"""Every measure of every method on one holdout, beside the baselines: its lists, and predicted usage and ratings."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_matrix
from scipy.sparse.linalg import lsqr

from recsys_stream.core import Array, Engine, main_platform_of_each
from recsys_stream.core.batches import RATE, VALUE_SCALE, pair_of
from recsys_stream.evaluation.holdout import Cases, Holdout, most_popular
from recsys_stream.evaluation.metrics import rmse
from recsys_stream.settings import Method

_BIAS_RIDGE = 3.0
_DAMPING = 5.0  # the residuals count half when the user has rated this many neighbors of average weight
_CHUNK = 20_000


class _Question(NamedTuple):
    platform: str
    user: int
    items: Array
    actual: Array


class UsageTest:
    """Asks for each held-out item, and for as many random items that the user lacks, whose usage is 0.

    Without the latter, always answering 1 would win.
    """

    def __init__(self, holdout: Holdout, seed: int) -> None:
        self._holdout, self._random = holdout, np.random.default_rng(seed)
        self._questions = [question for cases in holdout.cases for question in self._questions_of(cases)]
        self._actual = np.concatenate([question.actual for question in self._questions])

    def of_engine(self) -> float:
        ranker = self._holdout.engine.ranker
        scores = [
            ranker.scores(platform, ranker.subject(platform, user), items)
            for platform, user, items, _ in self._questions
        ]
        return rmse(np.concatenate(scores).clip(0, 1), self._actual)

    def of_popularity(self) -> float:
        """Predicts the share of users who have the item."""
        state = self._holdout.engine.items
        users = {platform: np.count_nonzero(state.basket_sizes(platform)) for platform in state.platforms}
        shares = [state.user_counts(platform, items) / users[platform] for platform, _, items, _ in self._questions]
        return rmse(np.concatenate(shares), self._actual)

    def _questions_of(self, cases: Cases) -> list[_Question]:
        engine, hindsight, names = self._holdout.engine, self._holdout.hindsight, self._holdout.engine.names
        catalog = engine.ranker.popular(cases.platform).items
        wanted = np.split(cases.wanted.indices, cases.wanted.indptr[1:-1])
        questions, lacked = [], np.ones(len(names.items), bool)
        for position in np.argsort(names.users.ranks()[cases.users]).tolist():  # draws go by id, not by order of rows
            user, items = int(cases.users[position]), wanted[position]
            own, usage = hindsight.ranker.usage(cases.platform, user, hindsight.settings.usage_weight)
            # Drawing more than the user has leaves enough, unless the catalog runs out.
            drawn = self._random.choice(catalog, min(len(items) + len(own), len(catalog)), replace=False)
            lacked[own] = False
            others, lacked[own] = drawn[lacked[drawn]][: len(items)], True
            actual = np.append(usage[np.searchsorted(own, items)], np.zeros(len(others)))
            questions.append(_Question(cases.platform, user, np.append(items, others), actual))
        return questions


class _Ratings(NamedTuple):
    """Sorted by pair."""

    pairs: Array
    users: Array
    items: Array
    values: Array


class RatingTest:
    """Every held-out rating is asked for, good or poor, also of unknown users and items."""

    def __init__(self, holdout: Holdout) -> None:
        self._engine, self._known = holdout.engine, _newest_ratings(holdout.engine)
        every = _newest_ratings(holdout.hindsight)
        new = ~np.isin(every.pairs, self._known.pairs)
        self._asked = _Ratings(*(column[new] for column in every))
        self.size = len(self._asked.pairs) if len(self._known.pairs) else 0
        if self.size:
            known, mean = self._design(self._known), self._known.values.mean()
            biases = lsqr(known, self._known.values - mean, damp=_BIAS_RIDGE**0.5, atol=1e-10, btol=1e-10)[0]
            self._residuals = self._known.values - mean - known @ biases
            self._baseline = mean + self._design(self._asked) @ biases

    def of_biases(self) -> float | None:
        return self._rmse(self._baseline) if self.size else None

    def of_engine(self) -> float | None:
        if not self.size:
            return None
        # Ratings hold on all platforms, so an item's neighbors come from the one on which it has the most users.
        homes, predicted = main_platform_of_each(self._engine.items, self._asked.items), self._baseline.copy()
        for platform in self._engine.items.platforms:
            asked = np.flatnonzero(homes == platform)
            for chunk in np.split(asked, range(_CHUNK, len(asked), _CHUNK)):
                predicted[chunk] += self._corrections(platform, self._asked.users[chunk], self._asked.items[chunk])
        return self._rmse(predicted)

    def _corrections(self, platform: str, users: Array, items: Array) -> Array:
        rows = self._engine.items.neighbors(platform, items)
        weights, pairs = rows.weight.clip(0).astype(float), pair_of(users[:, None], rows.neighbor)
        average = weights.sum(axis=1) / np.maximum(rows.size, 1)
        places = np.searchsorted(self._known.pairs, pairs).clip(max=len(self._known.pairs) - 1)
        weights *= self._known.pairs[places] == pairs
        total = weights.sum(axis=1) + _DAMPING * average
        return np.asarray((weights * self._residuals[places]).sum(axis=1) / np.maximum(total, 1))

    def _design(self, ratings: _Ratings) -> csr_matrix:
        """A row for each rating, with a 1 for its user and a 1 for its item."""
        users, items = len(self._engine.names.users), len(self._engine.names.items)
        columns = np.column_stack([ratings.users, users + ratings.items]).ravel()
        starts = np.arange(0, len(columns) + 1, 2)
        return csr_matrix((np.ones(len(columns)), columns, starts), (len(ratings.pairs), users + items))

    def _rmse(self, predicted: Array) -> float:
        settings = self._engine.settings
        return rmse(predicted.clip(settings.rating_min, settings.rating_max), self._asked.values)


def _newest_ratings(engine: Engine) -> _Ratings:
    rows = engine.users.profiles()
    rows = rows[rows.kind == RATE]
    rows = rows[np.lexsort((rows.value, -rows.time_us))]  # a profile has one for each platform
    pairs, newest = np.unique(pair_of(rows.user, rows.item), return_index=True)
    return _Ratings(pairs, rows.user[newest], rows.item[newest], rows.value[newest] / VALUE_SCALE)


def compare_methods(holdout: Holdout, methods: Iterable[Method], seed: int) -> dict[str, Any]:
    """`methods` in the result maps each name to its measures. The baseline predicts ratings by biases alone."""
    settings, usage, ratings = holdout.engine.settings, UsageTest(holdout, seed), RatingTest(holdout)
    measured = {}
    for method in methods:
        holdout.configure(settings.model_copy(update={"method": method}))
        errors = {"usage_rmse": usage.of_engine(), "rating_rmse": ratings.of_engine()}
        measured[str(method)] = holdout.ranking()._asdict() | errors
    errors = {"usage_rmse": usage.of_popularity(), "rating_rmse": ratings.of_biases()}
    return {
        "n": settings.n,
        "lists": sum(len(cases.users) for cases in holdout.cases),
        "held_out_pairs": sum(cases.wanted.nnz for cases in holdout.cases),
        "held_out_ratings": ratings.size,
        "methods": measured | {"popularity": holdout.ranking(most_popular)._asdict() | errors},
    }
