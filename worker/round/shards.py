"""Which shard each user and item belongs to: the partition that Java's partitioner gives its id."""

from collections.abc import Collection, Iterator

import numpy as np

from recsys_stream.core import Array, NewIds, Vocabulary, resized, runs
from recsys_stream.core.batches import Batch
from worker.records import partition_for


class Shards:
    def __init__(self, vocabulary: Vocabulary, count: int) -> None:
        self._vocabulary, self.count = vocabulary, count
        self._shards, self._new = np.zeros(0, np.uint8), NewIds(vocabulary)

    def all(self) -> Array:
        """The shard of each number in the vocabulary."""
        ids, total = self._vocabulary.ids, len(self._vocabulary.ids)
        if self._new:
            new = self._new.take()
            self._shards = resized(self._shards, 2 * total if total > len(self._shards) else 0)
            self._shards[new] = [self.of_id(ids[number]) for number in new.tolist()]
        return self._shards[:total]

    def of_id(self, id_: str) -> int:
        return partition_for(id_.encode(), self.count)

    def among(self, shards: Collection[int], numbers: Array) -> Array:
        """Which of the numbers belong to these shards."""
        chosen = np.zeros(self.count, bool)
        chosen[list(shards)] = True
        return chosen.take(self.all().take(numbers))

    def members(self, shards: Collection[int]) -> Array:
        return np.flatnonzero(self.among(shards, np.arange(len(self._vocabulary))) & self._vocabulary.in_use())

    def split[Rows: Batch](self, rows: Rows) -> Iterator[tuple[int, Rows]]:
        """The rows of each shard that has any, by their user, in their order."""
        if not len(rows):
            return
        shards = self.all().take(rows.user)
        order = np.argsort(shards, kind="stable")
        rows, first = rows[order], 0
        for shard, length in zip(*(part.tolist() for part in runs(shards[order])), strict=True):
            yield shard, rows[first : first + length]
            first += length
