"""Keeps the lists of the last hour's users in step with the rows, where a whole sweep takes minutes to come."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from recsys_stream.core import Array, Engine, has_list, resized
from worker.round.publisher import Publisher
from worker.round.schedule import LEAST_BOUND_S, USABLE
from worker.round.slices import Pass, Task

_ACTIVE_S = 3600
_REST = 3  # as a multiple of the last pass's cost, which leaves whole sweeps their time


class ActiveLists:
    """`running` is the pass under way."""

    def __init__(self, engine: Engine, publisher: Publisher) -> None:
        self._engine, self._publisher, self._seen_at = engine, publisher, np.zeros(0)
        self.running: Pass | None = None
        self._listed_version, self._changed_at = engine.version, math.inf
        self._duration_s, self._rested_at = 0.0, -math.inf

    def note(self, users: Array, now_s: float) -> None:
        if (known := len(self._engine.names.users)) > len(self._seen_at):
            self._seen_at = resized(self._seen_at, known * 5 // 4, -math.inf)
        self._seen_at[users] = now_s

    def staleness_s(self, now_s: float) -> float:
        return max(now_s - (self.running.changed_at if self.running else self._changed_at), 0)

    def due_at(self, now_s: float) -> float:
        if self._listed_version != self._engine.version:
            self._changed_at = min(self._changed_at, now_s)
        latest_at = self._changed_at + USABLE * LEAST_BOUND_S - 2 * self._duration_s
        return now_s if self.running else max(latest_at, self._rested_at)

    def begin(self, now_s: float) -> Pass:
        self.running = Pass(self._tasks(now_s), self._changed_at, now_s)
        self._listed_version, self._changed_at = self._engine.version, math.inf
        return self.running

    def end(self, done: Pass, now_s: float) -> None:
        self.running, self._duration_s, self._rested_at = None, now_s - done.began_at, now_s + _REST * done.cost_s

    def note_all_listed(self, version: int, since_s: float) -> None:
        """A pass over all lists has ended, which began at this version and time."""
        if version >= self._listed_version:
            self._listed_version = version
            self._changed_at = math.inf if version == self._engine.version else since_s

    def _tasks(self, now_s: float) -> Iterator[Task]:
        """Those who acted last go first."""
        users = np.flatnonzero(self._seen_at > now_s - _ACTIVE_S)
        users = users[np.argsort(-self._seen_at[users], kind="stable")]
        for platform in self._engine.items.platforms:
            if len(listed := users[has_list(self._engine.items, platform, users)]):
                yield Task("lists", listed, partial(self._publisher.publish_lists, platform))
