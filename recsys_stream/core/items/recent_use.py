"""How many users each item has had lately. Each user counts once, by their latest visit to it.

The present is the hour of the platform's newest visit. So it needs no clock, and follows from the baskets alone.
"""

from typing import NamedTuple

import numpy as np

from recsys_stream.core.arrays import Array, Lists, entries, kernel, resized, step
from recsys_stream.core.batches import Entries
from recsys_stream.core.items.baskets import VISITS, Baskets, entry_target
from recsys_stream.core.visits import hour_of

FADED_UNIT = 1024
_HALF_LIFE_DAYS = 7
_FADING = np.rint(FADED_UNIT * 0.5 ** (np.arange(11 * _HALF_LIFE_DAYS) / _HALF_LIFE_DAYS)).astype(np.int64)
_KEPT_TALLIES = 8


class _Tally(NamedTuple):
    """A visit adds to its item's sum the weight for its age in hours, and nothing if it is older than all of them."""

    weights: Array
    sums: Array


class RecentUse:
    """A tally is counted when it is first read, and then follows the changes until the hour moves."""

    def __init__(self, baskets: Baskets) -> None:
        self._baskets, self._room = baskets, 0
        self._hour = self._visits_in_hour = 0
        self._tallies: dict[int | None, _Tally] = {}

    def fit(self, items: int) -> None:
        self._room = items
        self._tallies = {days: tally._replace(sums=resized(tally.sums, items)) for days, tally in self._tallies.items()}

    def apply(self, changes: Entries, old_visits: Array) -> None:
        if self._tallies:
            self._visits_in_hour = _follow_hour(changes.visits, old_visits, self._hour, self._visits_in_hour)
            if self._visits_in_hour <= 0:
                self._tallies.clear()
            for tally in self._tallies.values():
                _follow(changes, old_visits, self._hour, tally)

    def faded(self) -> Array:
        """In FADED_UNITs, where a user counts half for each week since."""
        return self._sums(None)

    def within(self, days: int) -> Array:
        return self._sums(days)

    def _sums(self, days: int | None) -> Array:
        if days not in self._tallies:
            if not self._tallies:
                self._hour, self._visits_in_hour = _find_hour(self._baskets.times.lists)
            elif len(self._tallies) == _KEPT_TALLIES:
                del self._tallies[next(kept for kept in self._tallies if kept is not None)]
            weights = np.repeat(_FADING, 24)[23 - self._hour % 24 :] if days is None else np.ones(24 * days, np.int64)
            self._tallies[days] = tally = _Tally(weights, np.zeros(self._room, np.int64))
            _count(self._baskets.lists, self._baskets.times.lists, self._hour, tally)
        return self._tallies[days].sums


@kernel
def _find_hour(times: Lists) -> tuple[int, int]:
    """The newest, and how many entries have it."""
    newest = count = 0
    for user in range(len(times.size)):
        for entry in entries(times, user):
            hour = hour_of(entry[VISITS])
            count = 1 if hour > newest else count + (hour == newest)
            newest = max(newest, hour)
    return newest, count


@kernel
def _follow_hour(new_visits: Array, old_visits: Array, hour: int, count: int) -> int:
    """How many entries have the hour now, or 0 if a later one has come. With no times at all, it stays above 0."""
    for row in range(len(new_visits)):
        if hour_of(new_visits[row]) > hour:
            return 0
        count += int(hour_of(new_visits[row]) == hour) - int(hour_of(old_visits[row]) == hour)
    return count if hour else 1


@kernel
def _count(baskets: Lists, times: Lists, hour: int, tally: _Tally) -> None:
    for user in range(len(baskets.size)):
        own_times = entries(times, user)
        for place, entry in enumerate(entries(baskets, user)):
            tally.sums[entry_target(entry)] += _weight(own_times[place, VISITS], hour, tally)


@kernel
def _follow(changes: Entries, old_visits: Array, hour: int, tally: _Tally) -> None:
    for row, item in enumerate(changes.target):
        tally.sums[item] += _weight(changes.visits[row], hour, tally) - _weight(old_visits[row], hour, tally)


@step
def _weight(visits: int, hour: int, tally: _Tally) -> int:
    age = hour - hour_of(visits)
    return tally.weights[age] if visits and age < len(tally.weights) else 0
