"""An event loop whose clock jumps to the next timer, so that waiting costs nothing."""

import asyncio
import selectors

from tests.support.streams import START
from worker.round.boundary import Now


class _Selector(selectors.SelectSelector):
    now_s = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "every task waits for another"
        self.now_s += timeout
        return []


class FakeTimeLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        self.selector = _Selector()
        super().__init__(self.selector)

    def time(self):
        return self.selector.now_s


def clock():
    """It starts a little after the simulated events."""
    steady_s = asyncio.get_running_loop().time()
    return Now(steady_s, int((START + 1000 + steady_s) * 1e6))
