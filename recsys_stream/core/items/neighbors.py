"""Each item's row of neighbors as last selected, and the reverse index that ranking reads."""

import numpy as np

from recsys_stream.core.arrays import Array, Lists, Ragged, entries, kernel, resized, step
from recsys_stream.core.batches import NeighborDelta
from recsys_stream.core.items.rows import ITEM, SIMILARITY, WEIGHT, ItemRows, item_of, weighted

_POSTING = 3  # an entry's last column: the place of its posting
_ABSENT, _UNPOSTED = -1, 1 << 30


class Neighbors(ItemRows):
    """`rows` lists each item's neighbors. `postings` lists the rows that hold each item, with its weight there."""

    def __init__(self) -> None:
        super().__init__()
        self.rows, self.postings = Ragged(np.int32, 4), Ragged(np.int64)
        self.weight_sums, self._places = np.zeros(0, np.int64), np.zeros(0, np.int32)

    def fit(self, items: int) -> None:
        super().fit(items)
        self.rows.fit(items)
        self.postings.fit(items)
        self.weight_sums, self._places = resized(self.weight_sums, items), resized(self._places, items, _ABSENT)

    @property
    def table(self) -> Lists:
        return self.rows.lists

    def store(self, delta: NeighborDelta) -> Array:
        incoming = np.zeros(len(self.users), np.int32)
        _count_incoming(self.rows.lists, delta, self._places, incoming)
        gaining = np.flatnonzero(incoming > 0)
        self.postings.reserve(gaining, self.postings.size[gaining] + incoming[gaining])
        self.rows.reserve(delta.item, delta.size)
        changed = self._store_users(delta)
        _store(self.rows.lists, self.postings.lists, delta, self._places, self.weight_sums, changed)
        return np.asarray(delta.item[changed])

    def of(self, items: Array) -> NeighborDelta:
        """Padded with zeros."""
        sizes = self.rows.size[items]
        padded = np.zeros((len(items), sizes.max(initial=0), _POSTING + 1), np.int32)
        padded[np.arange(padded.shape[1]) < sizes[:, None]] = self.rows.gather(items)
        columns = (padded[:, :, column] for column in (ITEM, SIMILARITY, WEIGHT))
        return NeighborDelta(items, self.users[items], sizes, *columns)

    def flag_rows_with(self, items: Array, flags: Array) -> None:
        flags[item_of(self.postings.gather(items))] = True


@kernel
def _count_incoming(rows: Lists, delta: NeighborDelta, places: Array, incoming: Array) -> None:
    for position, item in enumerate(delta.item):
        for entry in entries(rows, item):
            places[entry[ITEM]] = 0
        for neighbor in delta.neighbor[position, : delta.size[position]]:
            incoming[neighbor] += places[neighbor] == _ABSENT
        for entry in entries(rows, item):
            places[entry[ITEM]] = _ABSENT


@kernel
def _store(rows: Lists, postings: Lists, delta: NeighborDelta, places: Array, sums: Array, changed: Array) -> None:
    """While a row is replaced, `places` has where each of its new neighbors holds its posting."""
    for position, item in enumerate(delta.item):
        if _is_unchanged(entries(rows, item), delta, position):
            continue
        changed[position] = True
        neighbors = delta.neighbor[position, : delta.size[position]]
        for neighbor in neighbors:
            places[neighbor] = _UNPOSTED
        for entry in entries(rows, item):
            if places[entry[ITEM]] == _UNPOSTED:
                places[entry[ITEM]] = entry[_POSTING]
            else:
                _unpost(rows, postings, entry[ITEM], entry[_POSTING])
        rows.size[item], sums[item] = len(neighbors), 0
        row = entries(rows, item)
        for place, neighbor in enumerate(neighbors):
            if places[neighbor] == _UNPOSTED:
                places[neighbor] = postings.size[neighbor]
                postings.size[neighbor] += 1
            entry, weight = row[place], delta.weight[position, place]
            postings.data[postings.start[neighbor] + places[neighbor]] = weighted(item, weight)
            entry[ITEM], entry[WEIGHT], entry[SIMILARITY] = neighbor, weight, delta.similarity[position, place]
            entry[_POSTING], places[neighbor] = places[neighbor], _ABSENT
            sums[item] += weight


@step
def _is_unchanged(row: Array, delta: NeighborDelta, position: int) -> bool:
    same = len(row) == delta.size[position]
    for place in range(len(row) if same else 0):
        same &= row[place, ITEM] == delta.neighbor[position, place]
        same &= row[place, WEIGHT] == delta.weight[position, place]
        same &= row[place, SIMILARITY] == delta.similarity[position, place]
    return bool(same)


@step
def _unpost(rows: Lists, postings: Lists, neighbor: int, place: int) -> None:
    """Delete a posting by moving the last one into its place."""
    posted = entries(postings, neighbor)
    posted[place] = posted[-1]
    postings.size[neighbor] -= 1
    for entry in entries(rows, item_of(posted[place])):
        if entry[ITEM] == neighbor:
            entry[_POSTING] = place
            break
