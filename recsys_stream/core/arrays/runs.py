"""Runs of equal numbers."""

import numpy as np

from recsys_stream.core.arrays.kernel import Array, step


def runs(grouped: Array) -> tuple[Array, Array]:
    """The value and the length of each run."""
    edges = np.empty(len(grouped) + 1, bool)
    edges[0] = edges[-1] = True
    np.not_equal(grouped[1:], grouped[:-1], out=edges[1:-1])
    starts = edges.nonzero()[0]
    return grouped[starts[:-1]], starts[1:] - starts[:-1]


def distinct(numbers: Array) -> Array:
    """The sorted distinct numbers; several times quicker than `np.unique`."""
    return runs(np.sort(numbers))[0] if len(numbers) > 1 else numbers


def last_of_each(numbers: Array) -> Array:
    """The position of the last of each distinct number, in the order of the numbers."""
    order = np.argsort(numbers)
    lengths = runs(numbers[order])[1]
    return np.maximum.reduceat(order, lengths.cumsum() - lengths) if len(lengths) < len(order) else order


@step
def end_of_run(grouped: Array, first: int) -> int:
    end = first + 1
    while end < len(grouped) and grouped[end] == grouped[first]:
        end += 1
    return end
