"""A factor on each item's score, by its share of recent use against its share of all use."""

import math

import numpy as np

from recsys_stream.core.arrays import Array, kernel
from recsys_stream.core.items.model import Model
from recsys_stream.core.items.recent_use import FADED_UNIT

_PRIOR_USERS = 5  # on both sides of the ratio, so that a few users make no trend
_STEPS = 12  # each way. Four double the ratio: a factor that moved with every event would keep changing every list.


def trend_factors(model: Model, weight: float, room: int) -> Array:
    faded, factors = model.recent_use.faded(), np.ones(room)
    by_step = np.round(2 ** (weight * np.arange(-_STEPS, _STEPS + 1) / 4), 6)
    _fill(faded, model.counts.holders.size, int(faded.sum()) / max(model.counts.pairs, 1), by_step, factors)
    return factors


@kernel
def _fill(faded: Array, users: Array, faded_per_user: float, by_step: Array, factors: Array) -> None:
    prior = _PRIOR_USERS * FADED_UNIT
    for item in range(min(len(factors), len(faded))):
        ratio = (faded[item] + prior) / (users[item] * faded_per_user + prior)
        # The float's exponent is the nearest step, and the same on every processor, as a logarithm need not be.
        step = int(np.float64((ratio * ratio) * (ratio * ratio) * math.sqrt(2.0)).view(np.int64) >> 52) - 1023
        factors[item] = by_step[min(max(step, -_STEPS), _STEPS) + _STEPS]
