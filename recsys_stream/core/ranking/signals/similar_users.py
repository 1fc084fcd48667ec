"""An item gains by how much the most similar users use it.

Likeness is the cosine between baskets, with each item weighted by log(users / users of the item).
"""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from recsys_stream.core.arrays import Array, Best, Lists, entries, kernel, new_best, offer, sort_best, step
from recsys_stream.core.batches import NONE, UNIT
from recsys_stream.core.items.baskets import entry_target
from recsys_stream.core.items.counts import Counts
from recsys_stream.core.ranking.evidence import Tally, add
from recsys_stream.core.ranking.history import History, top_value, usage_of, usage_weights_of
from recsys_stream.core.ranking.signal import Part, Signal
from recsys_stream.core.ranking.subjects import Subjects

_SQUARE_UNIT = 1 << 32
_NO_PEERS = np.zeros((0, 0, 2), np.int64)


class Rarity(NamedTuple):
    """Each item's squared weight as a whole number, and each user's sum of them; -1 until it is needed."""

    squares: Array
    norms: Array


class _Inputs(NamedTuple):
    peers: Array
    baskets: Lists
    blend: float
    usage_weights: tuple[float, float]


@step
def _gather(inputs: _Inputs, subjects: Subjects, position: int, history: History, tally: Tally) -> float:
    similarity_sum = 0
    for place in range(inputs.peers.shape[1]):
        peer, similarity = inputs.peers[position, place, 0], inputs.peers[position, place, 1]
        if peer != NONE:
            theirs = entries(inputs.baskets, peer)
            top = top_value(theirs)
            similarity_sum += similarity
            for entry in theirs:
                add(tally, entry_target(entry), similarity * usage_of(entry, top, inputs.usage_weights))
    return inputs.blend / max(similarity_sum, 1)


class SimilarUsers(Signal):
    source, gather = "similar-users", _gather

    def prepare(self) -> _Inputs:
        weights = float(self.settings.user_blend), usage_weights_of(self.settings)
        return _Inputs(_NO_PEERS, self.model.baskets.lists, *weights)

    def inputs_for(self, subjects: Subjects) -> _Inputs:
        if not self.inputs.blend:
            return self.inputs
        return self.inputs._replace(peers=self.find(subjects, self.settings.peers))

    def explain(self, history: History, item: int, total: int, scale: float) -> Iterator[Part]:
        if total * scale:
            yield {"kind": "similar-users", "contribution": total * scale}

    def find(self, subjects: Subjects, n: int) -> Array:
        """For each subject, `n` rows of (other user, similarity in millionths), best first; then rows of NONE."""
        counts, ranks = self.model.counts.view, self.names.users.ranks()
        peers, overlap = np.full((len(subjects.users), n, 2), NONE, np.int64), np.zeros(len(ranks), np.int64)
        _find(counts, self.rarity, subjects, ranks, overlap, new_best(n), peers)
        return peers

    @cached_property
    def rarity(self) -> Rarity:
        users, sizes = self.model.counts.holders.size, self.model.baskets.size
        weights = np.log(max(np.count_nonzero(sizes), 1) / np.maximum(users, 1)) * (users > 0)
        return Rarity(np.rint(weights**2 * _SQUARE_UNIT).astype(np.int64), np.full(len(sizes), -1, np.int64))


@kernel
def _find(
    counts: Counts,
    weights: Rarity,
    subjects: Subjects,
    ranks: Array,
    overlap: Array,
    best: Best,
    peers: Array,
) -> None:
    n, baskets, users = len(best.value), subjects.baskets, subjects.users
    for position in range(len(users)):
        norm, found, floor = 0, 0, 1.0
        for entry in entries(baskets, users[position]):
            square = weights.squares[entry_target(entry)]
            norm += square
            for other in entries(counts.holders, entry_target(entry)):
                overlap[np.uint32(other)] += square
        if subjects.itself[position] != NONE:
            overlap[subjects.itself[position]] = 0
        hopeless = 0.0  # another's norm is at least the overlap, which bounds the similarity without it
        for other in range(len(overlap)):
            shared_weight = overlap[other]
            overlap[other] = 0
            if shared_weight <= hopeless:
                continue
            if weights.norms[other] < 0:
                total = 0
                for entry in entries(counts.baskets, other):
                    total += weights.squares[entry_target(entry)]
                weights.norms[other] = total
            similarity = np.rint(shared_weight / math.sqrt(float(norm) * weights.norms[other]) * UNIT)
            if similarity >= floor:
                found = offer(best, found, n, similarity, ranks[other], np.int32(other))
                if found == n:
                    floor = best.value[0]
                    hopeless = ((floor - 1) / UNIT) ** 2 * norm
        sort_best(best, found)
        for place in range(found):
            peers[position, place, 0], peers[position, place, 1] = best.number[place], best.value[place]
