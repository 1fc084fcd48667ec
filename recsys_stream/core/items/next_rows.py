"""Each item's row of what comes next, as last selected. Ranking reads the rows themselves, so there is no index."""

import numpy as np

from recsys_stream.core.arrays import Array, Lists, Ragged, entries, kernel, resized
from recsys_stream.core.batches import NeighborDelta
from recsys_stream.core.items.rows import ItemRows, item_of, weighted


class NextRows(ItemRows):
    """`rows` has `weighted` items."""

    def __init__(self) -> None:
        super().__init__()
        self.rows, self._outdated = Ragged(np.int64), np.zeros(0, bool)

    def fit(self, items: int) -> None:
        super().fit(items)
        self.rows.fit(items)
        self._outdated = resized(self._outdated, items)

    @property
    def table(self) -> Lists:
        return self.rows.lists._replace(data=self.rows.lists.data.view(np.int32).reshape(-1, 2))

    def store(self, delta: NeighborDelta) -> Array:
        self.rows.reserve(delta.item, delta.size)
        _store(self.rows.lists, delta, changed := self._store_users(delta))
        return np.asarray(delta.item[changed])

    def flag_rows_with(self, items: Array, flags: Array) -> None:
        wanted = np.zeros(len(flags), bool)
        wanted[items] = True
        _flag_rows_with(self.rows.lists, wanted, flags)

    def outdate_rows_with(self, items: Array) -> None:
        """Finding them takes a pass over all rows, so that waits until the stale ones are asked for."""
        self._outdated[items] = True

    def stale_items(self) -> Array:
        if len(outdated := self._outdated.nonzero()[0]):
            self.flag_rows_with(outdated, self.stale)
            self._outdated[outdated] = False
        return super().stale_items()


@kernel
def _store(rows: Lists, delta: NeighborDelta, changed: Array) -> None:
    for position, item in enumerate(delta.item):
        changed[position] |= rows.size[item] != delta.size[position]
        rows.size[item] = delta.size[position]
        row = entries(rows, item)
        for place in range(len(row)):
            pair = weighted(delta.neighbor[position, place], delta.weight[position, place])
            changed[position] |= row[place] != pair
            row[place] = pair


@kernel
def _flag_rows_with(rows: Lists, wanted: Array, flags: Array) -> None:
    for item in range(len(flags)):
        holds = flags[item]
        for pair in entries(rows, item)[: 0 if holds else rows.size[item]]:
            holds |= wanted[item_of(pair)]
        flags[item] = holds
