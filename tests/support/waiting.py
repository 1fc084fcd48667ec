"""Waiting on a condition with a deadline, in place of a sleep."""

import time
from collections.abc import Callable

from worker.local.server import free_port

__all__ = ["free_port", "wait_until"]


def wait_until[Result](
    condition: Callable[[], Result], timeout_s: float = 30, what: str = "the condition", interval_s: float = 0.05
) -> Result:
    """Return the first true result of `condition`, or fail the test."""
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout_s} s in vain for {what}; the last result was {result!r}")
        time.sleep(interval_s)
    return result
