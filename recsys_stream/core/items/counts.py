"""Item counts n(i) and co-occurrence counts c(i, j) of one platform.

n(i) is the length of item i's list of users. The row c(i, .) is stored for the most popular items only, within a
memory budget. Any other row is counted when it is needed, by walking the item's users and their baskets.
"""

from typing import NamedTuple

import numpy as np

from recsys_stream.core.arrays import Array, Sets, end_of_run, kernel, step
from recsys_stream.core.arrays.ragged import Lists, entries, prefetch, resized, zero
from recsys_stream.core.batches import Entries
from recsys_stream.core.items.baskets import Baskets, entry_target

DENSE_FROM_USERS = 256  # below this, walking an item's users is quicker than reading its row from main memory


class Counts(NamedTuple):
    """What a kernel sees. Item i's dense row is `dense[slot[i]]`, if that slot is not -1."""

    baskets: Lists
    holders: Lists
    dense: Array
    slot: Array


class Cooccurrence:
    def __init__(self, baskets: Baskets) -> None:
        self.baskets, self.holders = baskets, Sets()
        self.pairs = self.pairs_ever = 0
        self._dense = np.zeros((0, 0), np.int32)
        self._slot, self._flagged = np.zeros(0, np.int32), np.zeros(0, bool)
        self._promotions: list[tuple[int, int]] = []
        self._flips_since_plan = 0

    @property
    def view(self) -> Counts:
        return Counts(self.baskets.lists, self.holders.lists, self._dense, self._slot)

    @property
    def dense_rows(self) -> int:
        return int(np.count_nonzero(self._slot >= 0))

    def fit(self, items: int) -> None:
        if items > len(self._slot):
            self.holders.fit(items)
            self._slot, self._flagged = resized(self._slot, items), resized(self._flagged, items)
            self._drop_dense_rows()

    def apply(self, changes: Entries, held: Array, stale: Array) -> tuple[Array, Array]:
        """Apply basket changes, of which some replace a `held` entry. Flag in `stale` each item whose counts moved.

        Returns the items that gained a user, and those that lost one.
        """
        wanted = changes.value > 0
        adds, removes = wanted > held, wanted < held
        added, removed = changes.target[adds], changes.target[removes]
        self.pairs_ever += len(added)
        self._flips_since_plan += len(added) + len(removed)
        if len(added) + len(removed) > self.pairs // 4 + 1000:  # counting afresh is quicker
            self._drop_dense_rows()
        if len(removed):
            users, self.pairs = changes.user[removes], self.pairs - len(removed)
            _count(self.view, users, removed, -1, self._flagged, stale)
            removed = self.holders.remove(removed, users, len(self.baskets.size))
        self.baskets.apply(changes)
        if len(added):
            users, self.pairs = changes.user[adds], self.pairs + len(added)
            _count(self.view, users, added, 1, self._flagged, stale)
            added = self.holders.add(added, users)
        return added, removed

    def promotions(self, budget_bytes: float, limit: int) -> Array:
        """Up to `limit` pairs of (item, slot) to pass to `promote`, for the popular items that lack a dense row."""
        if self._flips_since_plan > self.pairs // 50:
            self._plan(int(budget_bytes) // (4 * len(self._slot)))
        due, self._promotions = self._promotions[:limit], self._promotions[limit:]
        return np.array(due, np.int64).reshape(-1, 2)

    def promote(self, promotions: Array) -> None:
        _promote(self.view, promotions)

    def _plan(self, room: int) -> None:
        self._flips_since_plan, users = 0, self.holders.size
        popular = np.flatnonzero(users >= DENSE_FROM_USERS)
        wanted = popular[np.argsort(-users[popular])[:room]]
        if not len(wanted) <= len(self._dense) <= room * 5 // 4:
            self._slot[:] = -1
            self._dense = np.zeros((0, 0), np.int32)  # freed before its successor is made
            self._dense = np.empty((min(room, 2 * len(wanted)), len(users)), np.int32)
        kept = self._slot[wanted]
        self._slot[:] = -1
        self._slot[wanted] = kept
        free = np.setdiff1d(np.arange(len(self._dense)), kept)
        self._promotions = list(zip(wanted[kept < 0].tolist(), free.tolist(), strict=False))

    def _drop_dense_rows(self) -> None:
        self._slot[:] = -1
        self._dense, self._promotions, self._flips_since_plan = np.zeros((0, 0), np.int32), [], 1 << 60


@step
def walk(counts: Counts, item: int, row: Array) -> None:
    """Add c(item, .) to `row`."""
    users = entries(counts.holders, item)
    for place in range(len(users)):
        prefetch(counts.baskets, users[min(place + 4, len(users) - 1)])
        for entry in entries(counts.baskets, users[place]):
            row[np.uint32(entry_target(entry))] += 1


@kernel
def _promote(counts: Counts, promotions: Array) -> None:
    for promotion in promotions:
        item, slot = promotion[0], promotion[1]
        row = counts.dense[slot]
        zero(row)
        walk(counts, item, row)
        counts.slot[item] = slot


@kernel
def _count(counts: Counts, users: Array, items: Array, sign: int, flagged: Array, stale: Array) -> None:
    """Count in, or out, these pairs. They are grouped by user, and the baskets hold them."""
    first = 0
    while first < len(users):
        end = end_of_run(users, first)
        flipped, basket = items[first:end], entries(counts.baskets, users[first])
        for item in flipped:
            flagged[item] = True
        for entry in basket:
            item = entry_target(entry)
            stale[item] = True
            if counts.slot[item] >= 0:
                row = counts.dense[counts.slot[item]]
                if flagged[item]:
                    for other in basket:
                        row[entry_target(other)] += sign
                else:
                    for other_item in flipped:
                        row[np.uint32(other_item)] += sign
        for item in flipped:
            flagged[item] = False
        first = end
