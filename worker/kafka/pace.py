"""How much one transaction may hold, so that it takes a few seconds at most, whatever the brokers' speed or quota."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_TARGET_S = 2
_GROWTH = 1.25  # a quota allows a burst, so that doubling would overshoot it by far
_FIRST_SHARE, _LEAST_SHARE = 16, 1024


class Pace:
    """`budget` is in the unit of `most`. It starts low, grows while it is used, and falls after a slow commit."""

    def __init__(self, most: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._most, self.budget = clock, most, max(most // _FIRST_SHARE, 1)

    @contextmanager
    def committing(self, used: int) -> Iterator[None]:
        started = self._clock()
        try:
            yield
        finally:
            if (took_s := self._clock() - started) > _TARGET_S:
                self.budget = max(int(self.budget * _TARGET_S / took_s / 2), self._most // _LEAST_SHARE, 1)
            elif used >= self.budget // 2:
                self.budget = min(int(self.budget * _GROWTH) + 1, self._most)
