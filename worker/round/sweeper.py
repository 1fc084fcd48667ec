"""Catches up with all that an event moved indirectly: every stale row, and then every list, in short slices."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from worker.round.active import ActiveLists
from worker.round.boundary import RoundOutbox
from worker.round.publisher import Publisher
from worker.round.replica import Replica
from worker.round.schedule import LEAST_BOUND_S, Backlog, Schedule, bound_s
from worker.round.slices import Pass, Slicer, Task


@dataclass
class _Sweep(Pass):
    is_second_try: bool = False
    is_whole: bool = True  # or it is only of the lists
    rows_are_done: bool = False


class Sweeper:
    def __init__(self, replica: Replica, publisher: Publisher) -> None:
        self._replica, self._engine, self._publisher = replica, replica.engine, publisher
        self._schedule = Schedule(backlog := Backlog())
        self.backlog, self.active, self._slicer = backlog, ActiveLists(self._engine, publisher), Slicer(publisher)
        self._sweep: _Sweep | None = None
        self._listed_version = self._noted_version = -1
        self._swept_pairs, self._settings = 0, self._engine.settings
        self._withdrawals, self._listed_rows = self._engine.withdrawals, replica.rows_taken
        self._changed_at: float | None = None  # when the oldest change came that no sweep has taken up
        self._rows_came_at: float | None = None  # likewise, of other workers' rows that no list follows

    @property
    def settled(self) -> bool:
        return self._sweep is None and not self._has_work()

    def staleness_s(self, now_s: float) -> tuple[float, float, float]:
        """Upper bounds: for rows, for lists, and for how far the lists of active users lag behind the rows."""
        waiting_s = 0.0 if self._changed_at is None else now_s - self._changed_at
        sweeping_s = now_s - self._sweep.changed_at if self._sweep else waiting_s
        rows_s = waiting_s if self._sweep and self._sweep.rows_are_done else sweeping_s
        return rows_s, sweeping_s, min(self.active.staleness_s(now_s), sweeping_s)

    def share(self, now_s: float) -> float:
        """The time that sweeping is owed, for each second that input takes."""
        running_s = now_s - self._sweep.began_at if self._sweep else 0
        return self._schedule.share(running_s, self.staleness_s(now_s)[1], self._pairs(), now_s)

    def start_over(self, relist: bool) -> None:
        """The shards or the settings have changed."""
        if relist or self._sweep:
            self._changed_at = self._sweep.changed_at if self._sweep else self._changed_at
            self._sweep, self._listed_version = None, -1
            self._schedule.skip_the_rest()

    def wait_s(self, now_s: float) -> float | None:
        """How long until there is something to sweep; None if nothing has changed."""
        if self._settings is not self._engine.settings:
            self._settings = self._engine.settings
            self.start_over(relist=True)
        if self._noted_version != self._engine.version:
            self._noted_version = self._engine.version
            self._schedule.note_change(now_s)
        if self._rows_came_at is None and self._listed_rows != self._replica.rows_taken:
            self._rows_came_at = now_s
        if self._engine.version != self._listed_version or (not self._sweep and self._has_work()):
            self._changed_at = now_s if self._changed_at is None else self._changed_at
        elif not self._sweep:
            self._changed_at = None
        if self._sweep or self._withdrawals != self._engine.withdrawals:
            return 0
        if self._changed_at is None:
            return None
        return max(min(*self._due_at(self._changed_at, now_s), self._active_due_at(now_s)) - now_s, 0)

    def work(self, budget_bytes: int, now_s: float, outbox: RoundOutbox) -> bool:
        """Do one slice, if one is due, and say so. Then tell `note_cost`."""
        if self.wait_s(now_s) != 0:
            return False
        if self._active_due_at(now_s) <= now_s:
            if not self._slicer.do_slice(
                active := self.active.running or self.active.begin(now_s), budget_bytes, outbox
            ):
                self.active.end(active, now_s)
            return True
        sweep, changed_at = self._sweep, now_s if self._changed_at is None else self._changed_at
        if sweep is None:
            is_whole = self._withdrawals != self._engine.withdrawals or self._due_at(changed_at, now_s)[0] <= now_s
            sweep = self._begin(changed_at, False, now_s) if is_whole else self._begin_lists(changed_at, now_s)
        elif self.backlog.was_seen and not self.backlog.lasts(now_s) and not sweep.is_second_try:
            sweep = self._begin(sweep.changed_at, True, now_s)  # a backlog has outdated it, so the rest would be wasted
        if not self._slicer.do_slice(sweep, budget_bytes, outbox):
            self._sweep = None
            if sweep.is_whole:
                self._schedule.note_sweep(sweep.cost_s, sweep.began_at, now_s)
                self.active.note_all_listed(self._listed_version, sweep.began_at)
        return True

    def note_cost(self, seconds: float) -> None:
        self._slicer.note_cost(seconds)

    def _begin(self, changed_at: float, is_second_try: bool, now_s: float) -> _Sweep:
        self._sweep, self._changed_at = _Sweep(self._tasks(), changed_at, now_s), None
        self._sweep.is_second_try, self._swept_pairs = is_second_try, self._engine.items.pairs_ever()
        self.backlog.was_seen = self.backlog.lasts(now_s)
        return self._sweep

    def _begin_lists(self, changed_at: float, now_s: float) -> _Sweep:
        self._sweep = _Sweep(self._list_tasks(), changed_at, now_s, is_whole=False, rows_are_done=True)
        return self._sweep

    def _due_at(self, changed_at: float, now_s: float) -> tuple[float, float]:
        """Of a whole sweep, and of one of the lists."""
        replica, pairs = self._replica, self._pairs()
        new_pairs = self._engine.items.pairs_ever() - self._swept_pairs
        is_alone = len(replica.owned) == replica.manifest.shards
        whole_at = self._schedule.sweep_at(changed_at, pairs, new_pairs, is_alone, now_s)
        return whole_at, math.inf if self._rows_came_at is None else self._schedule.relist_at(self._rows_came_at, pairs)

    def _active_due_at(self, now_s: float) -> float:
        """Where whole sweeps come nearly as often, or nothing is published at once, they are enough."""
        due_at = self.active.due_at(now_s)
        is_needed = bound_s(self._pairs()) > 2 * LEAST_BOUND_S and not self.backlog.lasts(now_s)
        return due_at if is_needed or self.active.running else math.inf

    def _pairs(self) -> int:
        return sum(map(self._engine.items.pairs, self._engine.items.platforms))

    def _has_work(self) -> bool:
        state = self._engine.items
        stale = (self._publisher.own_items(state.stale(*row_set)) for row_set in state.row_sets())
        return self._listed_version != self._engine.version or any(map(len, stale))

    def _tasks(self) -> Iterator[Task | None]:
        sweep, state, publisher = self._sweep, self._engine.items, self._publisher
        assert sweep
        if self._withdrawals != self._engine.withdrawals:  # taking an item off the lists does not wait for the rows
            self._withdrawals = self._engine.withdrawals
            yield from self._list_tasks()
        while state.promote(4):
            yield None
        for platform, kind in state.row_sets():
            if len(items := publisher.own_items(state.stale(platform, kind))):
                yield Task(kind, items, partial(publisher.publish_rows, platform, kind))
        sweep.rows_are_done, self._listed_version = True, self._engine.version
        yield from self._list_tasks()

    def _list_tasks(self) -> Iterator[Task]:
        self._listed_rows, self._rows_came_at = self._replica.rows_taken, None
        for platform in self._engine.items.platforms:
            if len(users := self._publisher.own_lists(platform)):
                yield Task("lists", users, partial(self._publisher.publish_lists, platform))
