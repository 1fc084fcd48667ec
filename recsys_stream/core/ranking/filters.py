"""Step 2: filter and boost. Both come to one factor on each item's score, which is 0 if it may not be offered.

Rules are tested on the items that could make the cut, so a request costs no pass over the catalog.
"""

from typing import Any, NamedTuple

import numpy as np

from recsys_stream.core.arrays import Array, Lists, entries, kernel, step
from recsys_stream.core.catalog.attributes import KEY, VALUE
from recsys_stream.core.ranking.rules import HIGH, HIGH_KEY, IF_MATCHED, IS_LAST, LOW, LOW_KEY, OTHERWISE, Rules


class Shelf(NamedTuple):
    """What holds of each item for every user. `trend` is empty if it plays no part. No `own_factor` is above `top`."""

    hidden: Array
    commercial: Array
    commercial_weight: float
    trend: Array
    top: float
    attributes: Lists


class Offer(NamedTuple):
    """`offered` has a bit for each of the user's `marks` that passes. `taken` is for diversity.py."""

    shelf: Shelf
    rules: Rules
    marks: Array
    offered: int
    taken: Array


@step
def own_factor(shelf: Shelf, item: Any) -> float:
    factor = 0.0 if shelf.hidden[item] else shelf.commercial_weight if shelf.commercial[item] else 1.0
    return float(factor * shelf.trend[item] if len(shelf.trend) else factor)


@step
def boost_of(offer: Offer, item: Any) -> float:
    """0 if the item may not be offered."""
    if not offer.offered >> offer.marks[item] & 1 or offer.shelf.hidden[item]:
        return 0.0
    return factor_by_rules(offer.rules, offer.shelf.attributes, item)


@step
def factor_by_rules(rules: Rules, attributes: Lists, item: Any) -> float:
    factor, matched = 1.0, False
    for test in rules.tests:
        for pair in entries(attributes, item):
            key, value = pair[KEY], pair[VALUE]  # with no branch, since none could be predicted
            matched |= (test[LOW_KEY] <= key) & (key <= test[HIGH_KEY]) & (test[LOW] <= value) & (value <= test[HIGH])
        if test[IS_LAST]:
            factor, matched = factor * (test[IF_MATCHED] if matched else test[OTHERWISE]), False
            if not factor:
                break
    return min(factor, rules.top_boost)


def factors_by_rules(rules: Rules, attributes: Lists, items: Array) -> Array:
    _fill_factors(rules, attributes, items.astype(np.int64), factors := np.empty(len(items)))
    return factors


@kernel
def _fill_factors(rules: Rules, attributes: Lists, items: Array, factors: Array) -> None:
    for place, item in enumerate(items):
        factors[place] = factor_by_rules(rules, attributes, item)
