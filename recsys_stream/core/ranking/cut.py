"""Step 3: the best M of the items that may be offered: by their scores, or in a given order."""

from typing import Any, NamedTuple

import numpy as np

from recsys_stream.core.arrays import Array, Best, offer, sort_best, step
from recsys_stream.core.items.model import Ranked
from recsys_stream.core.ranking.diversity import is_crowded
from recsys_stream.core.ranking.evidence import BLOCK_BITS, Evidence, raw_score
from recsys_stream.core.ranking.filters import Offer, boost_of, own_factor

_HUGE = 1 << 62
SCORED, _IN_USE, _UNUSED, _LOWERED = range(POOLS := 4)


class Stock(NamedTuple):
    """`ranks` breaks ties. Those of the items `by_id` that are `listed` in the catalog and have no users are unused."""

    ranks: Array
    popular: Ranked
    by_id: Array
    listed: Array
    users_anywhere: Array


@step
def best_scored(evidence: Evidence, divisors: Any, on_offer: Offer, ranks: Array, best: Best, count: int) -> int:
    """Sort up to `count` of them into `best`, and return how many."""
    top_factor = on_offer.shelf.top * on_offer.rules.top_boost
    size, floor, sums, scale = 0, 1.0, evidence.sums[0], evidence.scales[0]
    for block in range(len(evidence.blocks)):
        first, signals, from_others = block << BLOCK_BITS, evidence.blocks[block], 0.0
        if not signals:
            continue
        for signal in range(1, len(divisors)):
            if signals >> signal & 1:
                from_others += _highest(evidence.sums[signal], first) * evidence.scales[signal]
        hopeless = _hopeless_sum((floor - 1) / top_factor - from_others, scale)
        if _highest(sums, first) <= hopeless:
            continue
        for item in range(first, min(first + (1 << BLOCK_BITS), len(ranks))):
            if sums[np.uint64(item)] > hopeless:
                unboosted = raw_score(evidence, divisors, item) * own_factor(on_offer.shelf, item)
                if unboosted * on_offer.rules.top_boost < floor - 0.5:
                    continue
                score = np.rint(unboosted * boost_of(on_offer, item))
                if score >= floor and not is_crowded(on_offer, item):
                    size = offer(best, size, count, score, ranks[item], np.int32(item))
                    if size == count:
                        floor = best.value[0]
                        hopeless = _hopeless_sum((floor - 1) / top_factor - from_others, scale)
    sort_best(best, size)
    return size


@step
def best_unscored(
    evidence: Evidence, divisors: Any, on_offer: Offer, stock: Stock, pool: int, best: Best, count: int
) -> int:
    """Like `best_scored`, by weight and boost, of the items whose score is 0 or, in the last pool, below it."""
    size = 0
    for place in range(len(stock.by_id) if pool == _UNUSED else len(stock.popular.items)):
        if pool == _UNUSED:
            item, weight = np.int64(stock.by_id[place]), 1
            if stock.users_anywhere[item] or not stock.listed[item]:
                continue
        else:
            item, weight = stock.popular.items[place], stock.popular.weights[place]
        if size == count and weight * on_offer.rules.top_boost <= best.value[0]:
            break
        boost = boost_of(on_offer, item)
        if boost and not is_crowded(on_offer, item):
            score = np.rint(raw_score(evidence, divisors, item) * own_factor(on_offer.shelf, item) * boost)
            if score < 0 if pool == _LOWERED else score == 0:
                size = offer(best, size, count, weight * boost, place, np.int32(item))
    sort_best(best, size)
    return size


@step
def _hopeless_sum(missing: float, scale: float) -> int:
    """With no more than this from the first signal, an item cannot make up what is `missing` to the cut."""
    return -_HUGE if missing < 0 else int(min(missing / scale, _HUGE)) if scale else _HUGE


@step
def _highest(sums: Array, first: int) -> int:
    """Of the block that starts here, and at least 0."""
    block, highest = sums[first : first + (1 << BLOCK_BITS)], 0
    for offset in range(len(block)):
        highest = max(highest, block[offset])
    return highest
