"""What both kinds of an item's rows have: the entries as last selected, and which are out of date."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from recsys_stream.core.arrays import Array, Lists, resized, shared
from recsys_stream.core.batches import NeighborDelta

ITEM, SIMILARITY, WEIGHT = range(3)  # the columns of an entry, as far as it has them


@shared
def weighted(item: Any, weight: Any) -> Any:
    """An item and a weight in one int64."""
    return np.int64(weight) << 32 | item


@shared
def item_of(pair: Any) -> Any:
    return np.uint32(pair)


@shared
def weight_of(pair: Any) -> Any:
    return pair >> 32


class ItemRows(ABC):
    """`users` is each row's count of users, or 0 where there is no row.

    `stale` flags every row that may differ from a fresh selection, and `touched` those of them that should not wait.
    """

    def __init__(self) -> None:
        self.users, self.stale, self.touched = np.zeros(0, np.int32), np.zeros(0, bool), np.zeros(0, bool)
        self._cursor = 0

    def fit(self, items: int) -> None:
        self.users, self.stale, self.touched = (resized(one, items) for one in (self.users, self.stale, self.touched))

    @property
    @abstractmethod
    def table(self) -> Lists:
        """Each item's entries, as rows of int32."""

    @abstractmethod
    def store(self, delta: NeighborDelta) -> Array:
        """Replace these distinct items' rows, and return the items whose row is now different."""

    @abstractmethod
    def flag_rows_with(self, items: Array, flags: Array) -> None: ...

    def mark_all_stale(self, in_use: Array) -> None:
        self.stale |= in_use | (self.users > 0)

    def stale_items(self) -> Array:
        return self.stale.nonzero()[0]

    def next_stale(self, limit: int) -> Array:
        """Up to `limit` stale rows. It goes round, so that steady input starves none."""
        stale = self.stale_items()
        if len(stale) > limit:
            stale = np.roll(stale, -np.searchsorted(stale, self._cursor))[:limit]
            self._cursor = stale[-1] + 1
        return stale

    def _store_users(self, delta: NeighborDelta) -> Array:
        """Returns for which items the count is new."""
        changed = self.users[delta.item] != delta.users
        self.users[delta.item] = delta.users
        return np.asarray(changed)
