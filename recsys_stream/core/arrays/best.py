"""Keeps the best few of many candidates: the highest value first, and the lowest rank among equals."""

from typing import Any, NamedTuple

import numpy as np

from recsys_stream.core.arrays.kernel import Array, step


class Best(NamedTuple):
    """A heap with the worst entry at its root, until `sort_best`. The caller holds its size."""

    value: Array
    rank: Array
    number: Array


def new_best(capacity: int) -> Best:
    return Best(np.empty(capacity, np.float64), np.empty(capacity, np.int32), np.empty(capacity, np.int32))


@step
def offer(best: Best, size: int, capacity: int, value: float, rank: int, number: Any) -> int:
    """Add the candidate if it is good enough, and return the new size."""
    if size < capacity:
        place = size
        while place and _worse(value, rank, best.value[(place - 1) >> 1], best.rank[(place - 1) >> 1]):
            _copy(best, (place - 1) >> 1, place)
            place = (place - 1) >> 1
        best.value[place], best.rank[place], best.number[place] = value, rank, number
        return size + 1
    if _worse(best.value[0], best.rank[0], value, rank):
        _replace_root(best, size, value, rank, number)
    return size


@step
def would_take(best: Best, size: int, capacity: int, value: float, rank: int) -> bool:
    return size < capacity or _worse(best.value[0], best.rank[0], value, rank)


@step
def sort_best(best: Best, size: int) -> None:
    for last in range(size - 1, 0, -1):
        value, rank, number = best.value[last], best.rank[last], best.number[last]
        _copy(best, 0, last)
        _replace_root(best, last, value, rank, number)


@step
def _replace_root(best: Best, size: int, value: float, rank: int, number: int) -> None:
    place = 0
    while 2 * place + 1 < size:
        child = 2 * place + 1
        if child + 1 < size:
            child += _worse(best.value[child + 1], best.rank[child + 1], best.value[child], best.rank[child])
        if not _worse(best.value[child], best.rank[child], value, rank):
            break
        _copy(best, child, place)
        place = child
    best.value[place], best.rank[place], best.number[place] = value, rank, number


@step
def _worse(value: float, rank: int, other_value: float, other_rank: int) -> bool:
    return (value < other_value) | ((value == other_value) & (rank > other_rank))


@step
def _copy(best: Best, source: int, target: int) -> None:
    best.value[target], best.rank[target] = best.value[source], best.rank[source]
    best.number[target] = best.number[source]
