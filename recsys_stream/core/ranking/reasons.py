"""Finds the user's items that speak the most for a pick, over all signals."""

from typing import Any, NamedTuple

import numpy as np

from recsys_stream.core.arrays import Array, Best, offer, sort_best, step
from recsys_stream.core.batches import NONE

REASONS = 3


class Credits(NamedTuple):
    """Scratch space. `amounts` is by item, and 0 but for the `size[0]` items that are `listed`."""

    amounts: Array
    listed: Array
    size: Array


def new_credits(items: int) -> Credits:
    return Credits(np.zeros(items, np.int64), np.empty(items + 1, np.int32), np.zeros(1, np.int64))


@step
def credit(credits: Credits, item: Any, amount: int) -> int:
    """The amount is in millionths of millionths, and counts only if it is above 0. Returns what counted."""
    amount = max(amount, 0)
    credits.listed[credits.size[0]] = item
    credits.size[0] += (credits.amounts[item] == 0) & (amount > 0)
    credits.amounts[item] += amount
    return amount


@step
def take_reasons(credits: Credits, ranks: Array, best: Best, reasons: Array) -> None:
    """Write the items with the most credit, and then NONE. It clears the credits."""
    found = 0
    for item in credits.listed[: credits.size[0]]:
        found = offer(best, found, REASONS, float(credits.amounts[item]), ranks[item], item)
        credits.amounts[item] = 0
    credits.size[0] = 0
    sort_best(best, found)
    for place in range(REASONS):
        reasons[place] = best.number[place] if place < found else NONE
