"""The time of this process, and arrival times, which stand in for the time of an event that states none."""

import time

import numpy as np

from recsys_stream.core import Array

_TOLERANCE_US = 2 * 10**6
_reference: tuple[int, int] | None = None  # how far a trusted clock is ahead of the monotonic one, at least and at most


def now_us() -> int:
    """The wall clock, unless it is off by the clock that `follow_clock` was given."""
    wall_us = time.time_ns() // 1000
    if _reference is None:
        return wall_us
    earliest_us, latest_us = (monotonic_us() + ahead_us for ahead_us in _reference)
    if earliest_us - _TOLERANCE_US <= wall_us <= latest_us + _TOLERANCE_US:
        return wall_us
    return (earliest_us + latest_us) // 2


def monotonic_us() -> int:
    return time.monotonic_ns() // 1000


def follow_clock(shown_us: int, asked_at_us: int) -> None:
    """A trusted clock showed this time at some moment since `asked_at_us`, which is by `monotonic_us`."""
    global _reference
    _reference = shown_us - monotonic_us(), shown_us - asked_at_us


class ArrivalClock:
    """Gives each event a later time than the one before, so that events without times apply in their order."""

    def __init__(self, next_us: int = 0) -> None:
        self.next_us = next_us

    def stamp(self, count: int) -> Array:
        first_us = max(self.next_us, now_us())
        self.next_us = first_us + count
        return np.arange(first_us, self.next_us)
