"""The weights of `learned`: a ridge regression of each item on its neighbors, from counts alone.

w = (G + diag(ridge + popularity_ridge * n(j)))^-1 c, where G holds the counts among the neighbors. It is EASE
(Steck, 2019, "Embarrassingly Shallow Autoencoders for Sparse Data") with each item's support cut down to K.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import intrinsic

from recsys_stream.core.arrays import Array, entries, kernel, step
from recsys_stream.core.batches import UNIT, NeighborDelta
from recsys_stream.core.items.counts import Counts
from recsys_stream.settings import ModelSettings

_MAX_WEIGHT = 1000.0
_LANES = 32


class _Scratch(NamedTuple):
    rare: Array
    marks: Array
    last_mark: Array
    bits: Array
    system: Array


def learn_weights(counts: Counts, rows: NeighborDelta, shared_users: Array, model: ModelSettings) -> None:
    """Fill in the rows' weights. `shared_users` holds c between each item and each of its neighbors."""
    users, system = len(counts.baskets.size), np.zeros((model.k + 1, model.k + _LANES + 8))
    bits = np.empty(model.k * (users // 64 + 2), np.int64)
    scratch = _Scratch(np.empty(model.k, np.uint32), np.zeros(users, np.int32), np.zeros(1, np.int64), bits, system)
    _learn(counts, rows, shared_users, (model.ridge, model.popularity_ridge), scratch)


@kernel
def _learn(
    counts: Counts, rows: NeighborDelta, shared_users: Array, ridges: tuple[float, float], scratch: _Scratch
) -> None:
    system, (ridge, popularity_ridge) = scratch.system, ridges
    solution = system[-1]
    for position in range(len(rows.item)):
        size = rows.size[position]
        neighbors = rows.neighbor[position, :size]
        _count_among(counts, neighbors, system, scratch)
        for place in range(size):
            system[place, place] = counts.holders.size[neighbors[place]] * (1 + popularity_ridge) + ridge
            solution[place] = shared_users[position, place]
        _solve(system, size, solution)
        for place in range(size):
            rows.weight[position, place] = np.rint(max(-_MAX_WEIGHT, min(solution[place], _MAX_WEIGHT)) * UNIT)


@step
def _count_among(counts: Counts, neighbors: Array, system: Array, scratch: _Scratch) -> None:
    """Fill the upper triangle with c: from a dense row where either item has one, and else from bits by user."""
    rare_count = 0
    for place in range(len(neighbors)):
        slot = counts.slot[neighbors[place]]
        if slot < 0:
            scratch.rare[rare_count] = place
            rare_count += 1
            continue
        row = counts.dense[slot]
        for other in range(place + 1, len(neighbors)):
            system[place, np.uint64(other)] = row[np.uint32(neighbors[np.uint64(other)])]
        for other in scratch.rare[:rare_count]:
            system[other, place] = row[np.uint32(neighbors[other])]
    rare = scratch.rare[:rare_count]
    words = _user_bits(counts, neighbors, rare, scratch)
    for index in range(rare_count):
        own, target = scratch.bits[index * words : (index + 1) * words], system[rare[index]]
        for later in range(index + 1, rare_count):
            theirs, both = scratch.bits[later * words :], 0
            for word in range(len(own)):
                both += _bit_count(own[word] & theirs[word])
            target[rare[later]] = both


@step
def _user_bits(counts: Counts, neighbors: Array, rare: Array, scratch: _Scratch) -> int:
    """Give each rare neighbor one bit for each of its users who has another of them. Returns the words each takes.

    A user's mark is below `once` if they have none, `once` if they have one, and else their bit's number above it.
    """
    once = next_mark = scratch.last_mark[0] + 1
    for place in rare:
        for user in entries(counts.holders, neighbors[place]):
            mark = scratch.marks[np.uint32(user)]
            next_mark += mark == once
            scratch.marks[np.uint32(user)] = next_mark if mark == once else max(mark, once)
    words = ((next_mark - once) >> 6) + 1
    for word in range(len(rare) * words):
        scratch.bits[word] = 0
    for index in range(len(rare)):
        own = scratch.bits[index * words :]
        for user in entries(counts.holders, neighbors[rare[index]]):
            bit = np.int64(scratch.marks[np.uint32(user)]) - once
            own[np.uint64(bit >> 6)] |= 1 << (bit & 63)
        own[0] &= ~1
    scratch.last_mark[0] = next_mark
    if next_mark > 1 << 30:
        for user in range(len(scratch.marks)):
            scratch.last_mark[0] = scratch.marks[user] = 0
    return int(words)


@intrinsic
def _bit_count(typing_context: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


@step
def _solve(system: Array, size: int, solution: Array) -> None:
    """Gaussian elimination on the upper triangle of a symmetric system, in place. Each pivot becomes its inverse.

    Only elementwise operations, in a fixed order, so every processor gives the same bits. Rows are worked on in
    whole stretches of `_LANES` cells, which vectorize; what that puts outside the triangle is never read.
    """
    end = (size + _LANES - 1) // _LANES * _LANES
    for row in range(size):
        first = row // _LANES * _LANES
        target = system[row, first:end]
        for pivot in range(0, row - 3, 4):  # four at a time, to store each cell less often
            a, b, c, d = system[pivot], system[pivot + 1], system[pivot + 2], system[pivot + 3]
            fa, fb, fc, fd = a[row] * a[pivot], b[row] * b[pivot + 1], c[row] * c[pivot + 2], d[row] * d[pivot + 3]
            a, b, c, d = a[first:], b[first:], c[first:], d[first:]
            for cell in range(len(target)):
                target[cell] -= (fa * a[cell] + fb * b[cell]) + (fc * c[cell] + fd * d[cell])
        for pivot in range(row // 4 * 4, row):
            a, fa = system[pivot, first:], system[pivot, row] * system[pivot, pivot]
            for cell in range(len(target)):
                target[cell] -= fa * a[cell]
        system[row, row] = 1 / system[row, row]
        factor, later, rest = solution[row] * system[row, row], system[row, row + 1 :], solution[row + 1 : size]
        for cell in range(len(rest)):
            rest[cell] -= factor * later[cell]
    for row in range(size - 1, -1, -1):
        solution[row] = value = solution[row] * system[row, row]
        for above in range(row):
            solution[above] -= system[above, np.uint64(row)] * value
