"""Simulated usage: Zipf item popularity, log-normal user activity, and 50 groups of taste."""

import functools
import itertools
import time
from dataclasses import dataclass

import numpy as np
import polars as pl

SIZES = {"small": (9_000, 10_000, 500_000), "large": (90_000, 30_000, 5_000_000), "huge": (10**6, 10**5, 50 * 10**6)}
_TASTES = 50
_times_ms = itertools.count((int(time.time()) // 86_400 - 30) * 86_400_000)


@dataclass
class Usage:
    """Distinct (user, item) pairs in random order: `history`, and more that are `unseen`."""

    users: int
    items: int
    history: np.ndarray
    unseen: np.ndarray

    def of_users(self, count):
        return Usage(count, self.items, *(pairs[pairs[:, 0] < count] for pairs in (self.history, self.unseen)))

    def mix(self, events, new_share=0.1, seed=1):
        """Repeats of the history, among which `new_share` of the events are pairs that were not seen before."""
        rng = np.random.default_rng(seed)
        pairs = self.history[rng.integers(0, len(self.history), events)]
        new = rng.permutation(events)[: int(events * new_share)]
        pairs[np.sort(new)] = self.unseen[: len(new)]
        return pairs


@functools.lru_cache(maxsize=1)
def usage(size):
    users, items, pairs = SIZES[size]
    rng, wanted = np.random.default_rng(0), pairs + 2_000_000 if size == "huge" else 2 * pairs
    activity, popularity = rng.lognormal(0, 0.8, users), 1 / (np.arange(items) + 10.0)
    draws = int(wanted * (1.4 if size == "huge" else 1.9))  # many are repeats
    user = np.repeat(np.arange(users), rng.multinomial(draws, activity / activity.sum()))
    item = rng.permutation(np.repeat(np.arange(items), rng.multinomial(draws, popularity / popularity.sum())))
    item = np.where(rng.random(draws) < 0.5, item, item // _TASTES * _TASTES + user % _TASTES)
    keys = pl.Series(user * items + item).unique().sort().to_numpy()
    keys = rng.permutation(keys)[:wanted]
    assert len(keys) == wanted
    found = np.column_stack(np.divmod(keys, items)).astype(np.int32)
    return Usage(users, items, found[:pairs], found[pairs:])


def frame(pairs):
    named = pl.DataFrame({"user": pairs[:, 0], "item": pairs[:, 1]})
    return named.select(user=pl.format("user-{}", "user"), item=pl.format("app-{}", "item"))


def timed_frame(pairs):
    """Over four weeks, so that order, recency and trends count."""
    return frame(pairs).with_columns(time=1_700_000_000 + pl.int_range(len(pairs)) * (28 * 86_400 / len(pairs)))


def tracker_records(pairs, seed=2):
    """(user, JSON) as a tracker sends them: seconds of use, a platform and an ISO 8601 time.

    Each comes a millisecond after the one before, also from call to call, so a mix follows its history.
    """
    seconds = np.random.default_rng(seed).lognormal(5.5, 1.2, len(pairs)).astype(np.int64) + 1  # 0 would be no use
    moments = pl.Series(np.fromiter(_times_ms, np.int64, len(pairs))).cast(pl.Datetime("ms"))
    events = frame(pairs).with_columns(
        amount=seconds, platform=pl.lit("mac"), time=moments.dt.strftime("%Y-%m-%dT%H:%M:%S%.3fZ")
    )
    return events.select(
        key=pl.col("user").cast(pl.Binary), value=pl.struct(pl.all()).struct.json_encode().cast(pl.Binary)
    )
