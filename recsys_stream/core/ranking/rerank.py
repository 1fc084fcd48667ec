"""Step 4: a list takes its pins, and then from each cut what `max_per` allows, until it is full.

It draws on the items with a score, then on popular ones, on those that nobody has used, and on those that a dislike has
lowered. What the user is tired of comes after all of that.
"""

from typing import Any, NamedTuple

import numpy as np

from recsys_stream.core.arrays import Array, Best, step
from recsys_stream.core.ranking.cut import POOLS, SCORED, Stock, best_scored, best_unscored
from recsys_stream.core.ranking.diversity import clear_table, count_in, is_crowded
from recsys_stream.core.ranking.evidence import Evidence, raw_score
from recsys_stream.core.ranking.filters import Offer, boost_of, own_factor
from recsys_stream.core.ranking.history import BARRED, TIRED
from recsys_stream.core.ranking.reasons import REASONS
from recsys_stream.core.ranking.signals import SIGNALS

SOURCES = (*(signal.source for signal in SIGNALS), "popular", "pinned")
POPULAR, PINNED = len(SIGNALS), len(SIGNALS) + 1
PICK, SCORE, SOURCE, BECAUSE = range(4)
COLUMNS = BECAUSE + REASONS
SPARE_CUT = 2  # under `max_per`, a cut is so many times what the list lacks, and another seldom follows


class TopLists(NamedTuple):
    """`picks[position, :sizes[position]]` is that user's list. Missing reasons are NONE."""

    users: Array
    sizes: Array
    picks: Array


@step
def fill(picks: Array, evidence: Evidence, divisors: Any, fresh: Offer, stock: Stock, best: Best) -> int:
    """Returns the size. A scored pick's source is left to the caller. The picks stay marked as barred."""
    clear_table(fresh.taken)
    size, offered = 0, fresh.offered
    for item in fresh.rules.pins:
        boost = boost_of(_offering(fresh, offered | offered << TIRED), item)
        if boost and size < len(picks):
            score = np.rint(raw_score(evidence, divisors, item) * own_factor(fresh.shelf, item) * boost)
            size = _put(picks, size, fresh, item, max(score, 0.0), PINNED)
    for turn in range(2 * POOLS if fresh.rules.fatigue else POOLS):
        offer, pool = _offering(fresh, offered << TIRED if turn >= POOLS else offered), turn % POOLS
        while size < len(picks):
            count = (len(picks) - size) * (SPARE_CUT if len(offer.rules.caps) else 1)
            if pool == SCORED:
                found = best_scored(evidence, divisors, offer, stock.ranks, best, count)
            else:
                found = best_unscored(evidence, divisors, offer, stock, pool, best, count)
            for place in range(found):
                if size < len(picks) and not is_crowded(offer, best.number[place]):
                    score = best.value[place] if pool == SCORED else 0.0
                    size = _put(picks, size, offer, np.int64(best.number[place]), score, POPULAR * (pool != SCORED))
            if found < count:
                break
    return size


@step
def _offering(offer: Offer, offered: int) -> Offer:
    return Offer(offer.shelf, offer.rules, offer.marks, offered, offer.taken)


@step
def _put(picks: Array, size: int, offer: Offer, item: Any, score: float, source: int) -> int:
    picks[size, PICK], picks[size, SCORE], picks[size, SOURCE] = item, score, source
    offer.marks[item] |= BARRED
    count_in(offer, item)
    return size + 1
