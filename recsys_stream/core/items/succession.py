"""Chooses each item's row of what comes next, from the sequences of its users.

The counts s(j -> i) are not stored, as there are about 24 for each pair. docs/methods.md has the formula.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from recsys_stream.core.arrays import (
    Array,
    Best,
    Lists,
    entries,
    kernel,
    new_best,
    offer,
    prefetch,
    shared,
    sort_best,
    step,
)
from recsys_stream.core.batches import UNIT, NeighborDelta
from recsys_stream.core.items.timelines import REACH, is_tied, link_item

# Whole numbers, so that sums are exact. What follows counts 0.75 ** (distance - 1), and what went before 1 / 32.
_ONE = 4 ** (REACH - 1)
_FOLLOWING, _PRECEDING = np.array([0, *(_ONE * 3**gap // 4**gap for gap in range(REACH))]), _ONE // 32
_SOURCE_SHRINK, _TARGET_SHRINK, _POPULARITY_POWER = 20, 4, 0.2
# A target's users count in four steps to each doubling, so that a new user seldom moves the rows that hold it.
_STEP_SHIFT, _FIRST_STEP = 50, 1023 * 4
_DISCOUNTS = np.round([((1 + rung % 4 / 4) * 2 ** (rung // 4)) ** -_POPULARITY_POWER for rung in range(28 * 4)], 6)


class _Scratch(NamedTuple):
    """`counts` is 0 but for the items that are `listed`."""

    counts: Array
    listed: Array
    best: Best


@shared
def popularity_step(users: Any) -> Any:
    """The leading bits of a float. The rows that hold an item stay as they are for as long as these do."""
    return (np.float64(users + _TARGET_SHRINK).view(np.int64) >> _STEP_SHIFT) - _FIRST_STEP


def select_next(holders: Lists, sequences: Lists, items: Array, ranks: Array, hidden: Array, k: int) -> NeighborDelta:
    """Only reads, so several threads may call it at once. An item that nothing comes after or before has no row."""
    neighbor, weight = np.empty((2, len(items), k), np.int32)
    rows = NeighborDelta(items, holders.size[items], np.empty(len(items), np.int32), neighbor, weight, weight)
    scratch = _Scratch(np.zeros(len(ranks), np.int64), np.empty(len(ranks) + 1, np.int32), new_best(k))
    _select(holders, sequences, rows, ranks, hidden, scratch)
    return rows


@kernel
def _select(
    holders: Lists, sequences: Lists, rows: NeighborDelta, ranks: Array, hidden: Array, scratch: _Scratch
) -> None:
    best, k = scratch.best, len(scratch.best.value)
    for position, item in enumerate(rows.item):
        users, listed, found, floor = entries(holders, item), 0, 0, 0.0
        for place in range(len(users)):
            prefetch(sequences, users[min(place + 4, len(users) - 1)])
            listed = _count_around(item, entries(sequences, users[place]), scratch, listed)
        for other in scratch.listed[:listed]:
            value, scratch.counts[other] = scratch.counts[other] * _DISCOUNTS[popularity_step(holders.size[other])], 0
            if value >= floor and other != item and not hidden[other]:
                found = offer(best, found, k, value, ranks[other], other)
                floor = best.value[0] if found == k else 0.0
        sort_best(best, found)
        rows.size[position], rows.users[position] = found, len(users) if found else 0
        for place in range(found):
            weight = min(_five_eighths_power(best.value[place] / _ONE) / math.sqrt(len(users) + _SOURCE_SHRINK), 1.0)
            rows.neighbor[position, place], rows.weight[position, place] = best.number[place], np.rint(weight * UNIT)


@step
def _five_eighths_power(value: float) -> float:
    """By square roots, which every processor rounds alike."""
    return math.sqrt(value * math.sqrt(math.sqrt(value)))


@step
def _count_around(item: int, sequence: Array, scratch: _Scratch, listed: int) -> int:
    """The distance of two links reaches from the first that has the earlier one's time to the last of the later's."""
    first = -1
    for place in range(len(sequence)):  # without a branch, so that it vectorizes
        first = max(first, place if link_item(sequence[place]) == item else -1)
    if first < 0:
        return listed
    last, own = first, first
    while is_tied(sequence[first]) and own - first <= REACH:
        first -= 1
    while not _ends_its_time(sequence, last) and last - own <= REACH:
        last += 1
    if last - first > REACH:
        return listed
    start = first
    for end in range(first, min(first + REACH + 1, len(sequence))):
        if _ends_its_time(sequence, end):
            listed, start = _add(sequence, start, end, _FOLLOWING[end - first], scratch, listed), end + 1
    end = last
    for start in range(last, max(last - REACH, 0) - 1, -1):
        if not is_tied(sequence[start]):
            listed, end = _add(sequence, start, end, _PRECEDING, scratch, listed), start - 1
    return listed


@step
def _ends_its_time(sequence: Array, place: int) -> Any:
    return place + 1 == len(sequence) or not is_tied(sequence[np.uint64(place + 1)])


@step
def _add(sequence: Array, first: int, last: int, amount: int, scratch: _Scratch, listed: int) -> int:
    for place in range(first, last + 1 if amount else first):
        other = np.uint32(link_item(sequence[np.uint64(place)]))
        scratch.listed[np.uint64(listed)] = other
        listed += scratch.counts[other] == 0
        scratch.counts[other] += amount
    return listed
