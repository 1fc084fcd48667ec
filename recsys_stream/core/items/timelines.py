"""Each user's items in time: their sequence by first use, and the age of each by how lately it was used.

Both follow from the basket, and are worked out only when they are next read.
"""

from typing import Any, NamedTuple

import numpy as np

from recsys_stream.core.arrays import (
    Array,
    Best,
    Lists,
    Ragged,
    entries,
    kernel,
    new_best,
    offer,
    resized,
    shared,
    sort_best,
    step,
)
from recsys_stream.core.batches import NEVER
from recsys_stream.core.items.baskets import FIRST, VISITS, Baskets, entry_target
from recsys_stream.core.visits import latest_us

REACH = 12  # how far apart two items of a sequence can be, and still count as one after the other
# An age is the number of the user's other items that are as recent or more. Undated items are older than all others.
MAX_AGE, UNDATED = 127, 128  # the second is a flag beside the age
_FEW_USERS = 256  # one more user hardly moves the row of an item that has more


@shared
def link_item(link: Any) -> Any:
    return link >> 1


@shared
def is_tied(link: Any) -> Any:
    """Whether it has the time of the link before it."""
    return link & 1


class Flags(NamedTuple):
    """By item. A change of a sequence makes the rows near it `stale`, and the nearest `touched` if `users` are few."""

    stale: Array
    touched: Array
    users: Array


class Timelines:
    """`sequences` has each user's dated items as links, oldest first. `ages` has the order of the baskets."""

    def __init__(self, baskets: Baskets) -> None:
        self._baskets, self.sequences, self.ages = baskets, Ragged(np.uint32), Ragged(np.uint8)
        self._outdated, self._is_current = np.zeros(0, bool), True

    def fit(self, users: int) -> None:
        self.sequences.fit(users)
        self.ages.fit(users)
        self._outdated = resized(self._outdated, users)

    def note_changed(self, users: Array) -> None:
        self._outdated[users], self._is_current = True, False

    def catch_up(self, flags: Flags) -> None:
        if self._is_current:
            return
        baskets, users = self._baskets, self._outdated.nonzero()[0]
        sizes = baskets.size[users]
        self.sequences.reserve(users, sizes)
        self.ages.reserve(users, sizes)
        scratch = new_best(longest := int(sizes.max())), np.empty(longest, np.int64), np.empty(longest, np.uint32)
        _catch_up(users, baskets.lists, baskets.times.lists, self.sequences.lists, self.ages.lists, flags, scratch)
        self._outdated[users], self._is_current = False, True


def ages_with(times: Array, session: Array) -> Array:
    """The ages in a basket with these times, if its entries at the places `session` were now used, in that order."""
    ages = np.empty(len(times), np.uint8)
    _ages_with(times, session, ages, new_best(len(times)), np.empty(len(times), np.int64))
    return ages


@kernel
def _ages_with(times: Array, session: Array, ages: Array, best: Best, times_us: Array) -> None:
    _read_latest(times, times_us)
    after_us = 0
    for time_us in times_us:
        after_us = max(after_us, time_us)
    for position, place in enumerate(session):
        times_us[place] = after_us + 1 + position
    _write_ages(times_us, best, _sort_newest_first(times_us, best), ages)


@kernel
def _catch_up(
    users: Array, baskets: Lists, times: Lists, sequences: Lists, ages: Lists, flags: Flags, scratch: Any
) -> None:
    best, all_times_us, links = scratch
    for user in users:
        basket, own_times = entries(baskets, user), entries(times, user)
        times_us = all_times_us[: len(basket)]
        for place in range(len(basket)):
            times_us[place] = own_times[place, FIRST]
        dated = _sort_newest_first(times_us, best)
        for place in range(dated):
            tied = place + 1 < dated and best.value[place] == best.value[place + 1]
            links[dated - 1 - place] = entry_target(basket[best.number[place]]) << 1 | tied
        _replace_sequence(sequences, user, links[:dated], flags)
        if _read_latest(own_times, times_us):
            dated = _sort_newest_first(times_us, best)
        ages.size[user] = len(basket)
        _write_ages(times_us, best, dated, entries(ages, user))


@step
def _read_latest(times: Array, times_us: Array) -> bool:
    """Returns whether the user has come back to any item."""
    came_back = False
    for place in range(len(times)):
        times_us[place] = latest_us(times[place, FIRST], times[place, VISITS])
        came_back |= times_us[place] != times[place, FIRST]
    return came_back


@step
def _sort_newest_first(times_us: Array, best: Best) -> int:
    """Sort the places that have a time into `best`, and return how many. A float holds any such time exactly."""
    dated = 0
    for place, time_us in enumerate(times_us):
        if time_us != NEVER:
            dated = offer(best, dated, len(times_us), float(time_us), place, place)
    sort_best(best, dated)
    return dated


@step
def _write_ages(times_us: Array, newest_first: Best, dated: int, ages: Array) -> None:
    for place in range(len(times_us)):
        ages[place] = min(dated, MAX_AGE) | UNDATED
    age = dated - 1
    for place in range(dated - 1, -1, -1):
        if newest_first.value[place] != newest_first.value[age]:
            age = place
        ages[newest_first.number[place]] = min(age, MAX_AGE)


@step
def _replace_sequence(sequences: Lists, user: int, new: Array, flags: Flags) -> None:
    """What differs lies between a common beginning and a common end."""
    old, first, common_end = entries(sequences, user), 0, 0
    shorter = min(len(old), len(new))
    while first < shorter and old[first] == new[first]:
        first += 1
    if first == len(old) == len(new):
        return
    while first + common_end < shorter and old[len(old) - 1 - common_end] == new[len(new) - 1 - common_end]:
        common_end += 1
    for link in old[first : len(old) - common_end]:
        flags.stale[link_item(link)] = True
    end = len(new) - common_end
    for link in new[max(first - REACH - 1, 0) : end + REACH + 1]:
        flags.stale[link_item(link)] = True
    for link in new[max(first - 1, 0) : end]:
        flags.touched[link_item(link)] |= flags.users[link_item(link)] <= _FEW_USERS
    sequences.size[user] = len(new)
    for place in range(first, len(new)):
        sequences.data[sequences.start[user] + place] = new[place]
