"""An engine trained on one part of a history, its lists, and what the other part says that they should hold."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_matrix

from recsys_stream.core import Array, Engine, has_list
from recsys_stream.core.batches import MARKS, NONE, Table, pair_of
from recsys_stream.errors import InputError
from recsys_stream.evaluation import metrics
from recsys_stream.evaluation.history import History, Split
from recsys_stream.settings import ModelSettings, ResourceSettings

Lister = Callable[[Engine, str, Array], Array]


def as_matrix(engine: Engine, table: str | Table) -> csr_matrix:
    """Users by items, with 1 for each entry."""
    shape, entries = (len(engine.names.users), len(engine.names.items)), engine.items.baskets(table)
    starts = np.searchsorted(entries.user, np.arange(shape[0] + 1, dtype=np.int32))
    return csr_matrix((np.ones(len(entries.target)), entries.target, starts), shape)


def recommended(engine: Engine, platform: str, users: Array) -> Array:
    return engine.ranker.lists(platform, users)


def most_popular(engine: Engine, platform: str, users: Array) -> Array:
    """For each user, the N items with the most users among those that they may be offered."""
    return first_unseen(engine, platform, users, engine.ranker.popular(platform).items)


def first_unseen(engine: Engine, platform: str, users: Array, popular: Array) -> Array:
    n = engine.settings.n
    popular = popular[~engine.catalog.hidden[popular]]
    top, held = np.full((len(users), n), NONE), np.zeros(len(engine.names.items), bool)
    had, marked = (_by_user(engine, table, users) for table in (platform, MARKS))
    for row, own in zip(top, map(np.concatenate, zip(had, marked, strict=True)), strict=True):
        held[own] = True
        head = popular[: n + len(own)]
        offered = head[~held[head]][:n]
        row[: len(offered)], held[own] = offered, False
    return top


def _by_user(engine: Engine, table: str | Table, users: Array) -> list[Array]:
    """`users` are sorted."""
    entries = engine.items.baskets(table, users)
    return np.split(entries.target, np.searchsorted(entries.user, users[1:]))


class Cases(NamedTuple):
    """The users of one platform who have a list and something held out. `wanted` has a row of items for each."""

    platform: str
    users: Array
    wanted: csr_matrix


class Holdout:
    """`engine` has seen the training events, and `hindsight` all events.

    A pair of the test events is wanted if it ends up in a basket, so dislikes, removals and erasures count as they
    do in production. What cannot be offered is left out: hidden items, and those had or disliked in training.
    """

    def __init__(self, split: Split, settings: ModelSettings, resources: ResourceSettings | None = None) -> None:
        train, test = split
        self.engine = train.engine(settings, resources)
        everything = History.joined(train, test)
        self.hindsight = everything.engine(
            settings.model_copy(update={"active_days": None, "retain_days": None}), resources
        )
        events = test.events[test.about_items() & ~self.engine.catalog.hidden[test.events.item]]
        shape = len(test.names.users), len(self.engine.names.items)
        tested = csr_matrix(
            (np.ones(len(events)), (self.hindsight.names.roots[events.user], events.item)), shape
        ).sign()
        found = (self._cases(platform, tested) for platform in self.engine.items.platforms)
        self.cases = [cases for cases in found if len(cases.users)]
        if not self.cases:
            raise InputError(
                f"no user has both an item among the {len(train.events):,} training events and a new one among the "
                f"{len(test.events):,} held out: give more events, or choose another --split"
            )

    def configure(self, settings: ModelSettings) -> None:
        self.engine.configure(settings)
        self.engine.update_baskets()
        self.engine.items.settle()

    def ranking(self, lister: Lister = recommended) -> metrics.Ranking:
        """Score the lists that `lister` gives. A user with lists on two platforms counts twice."""
        lists = [lister(self.engine, cases.platform, cases.users) for cases in self.cases]
        hits = [_hits(top, cases.wanted) for top, cases in zip(lists, self.cases, strict=True)]
        wanted = np.concatenate([cases.wanted.getnnz(axis=1) for cases in self.cases])
        in_use = np.any(list(map(self.engine.items.user_counts, self.engine.items.platforms)), axis=0)
        return metrics.ranking(np.concatenate(lists), np.concatenate(hits), wanted, int(in_use.sum()))

    def _cases(self, platform: str, tested: csr_matrix) -> Cases:
        held = as_matrix(self.engine, platform) + as_matrix(self.engine, MARKS)
        wanted = csr_matrix(as_matrix(self.hindsight, platform).multiply(tested) > held)
        listed = has_list(self.engine.items, platform, slice(wanted.shape[0]))
        users = np.flatnonzero(listed & (wanted.getnnz(axis=1) > 0))
        return Cases(platform, users, wanted[users])


def _hits(lists: Array, wanted: csr_matrix) -> Array:
    listed = pair_of(np.arange(len(lists))[:, None], lists)
    return np.asarray(np.isin(listed, pair_of(*wanted.nonzero())) & (lists != NONE))
