"""The measures themselves. They know nothing of the engine, so other recommenders can be scored by them too."""

from typing import NamedTuple

import numpy as np

from recsys_stream.core import Array
from recsys_stream.core.batches import NONE


class Ranking(NamedTuple):
    """`coverage` is the share of the catalog that is in any list. The others are means over lists."""

    precision: float
    recall: float
    ndcg: float
    coverage: float
    hit_rate: float


def ranking(lists: Array, hits: Array, wanted: Array, catalog_size: int) -> Ranking:
    """`lists` has each user's items, padded with NONE. `hits` marks the held-out ones; `wanted` counts all of those.

    nDCG has gains of 0 and 1, and discounts place p by log2(p + 1).
    """
    n = lists.shape[1]
    discounts = 1 / np.log2(np.arange(n) + 2)
    ideal = discounts.cumsum()[np.minimum(wanted, n) - 1]
    return Ranking(
        precision=float(hits.mean()),
        recall=float((hits.sum(axis=1) / wanted).mean()),
        ndcg=float((hits @ discounts / ideal).mean()),
        coverage=int(np.count_nonzero(np.bincount(lists[lists != NONE]))) / catalog_size,
        hit_rate=float(hits.any(axis=1).mean()),
    )


def rmse(predicted: Array, actual: Array) -> float:
    return float(np.sqrt(np.mean((predicted - actual) ** 2)))
