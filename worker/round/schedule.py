"""When a sweep may begin.

A few new pairs move most rows a little, so a sweep costs nearly the same however long it has waited. While input flows,
it therefore waits for as long as the bound on staleness allows, unless it is cheap or much is new. Once input
pauses, it comes soon.
"""

LEAST_BOUND_S, _MOST_BOUND_S, _BOUND_S_PER_PAIR = 30, 300, 30 / 500_000
# Shares of the bound. Lists follow other workers' rows in a pass of their own, which needs some of it.
USABLE, _FOR_RELISTING = 0.9, 0.2
_REST_IN_FLOW, _REST_IN_PAUSE = 50, 3  # as multiples of the last sweep's cost
_NOTICEABLE_SHARE = 0.002  # of the pairs
_SHARE, _SHARE_WHEN_LATE = 0.5, 3  # of the time that input takes, so that neither starves the other
_STRETCH_WHEN_BUSY = 4  # of a sweep, which then has a third of what the active users' lists leave
_SHORTEST_PAUSE_S, _LONGEST_PAUSE_S = 0.1, 3.0
_BACKLOG_RECORDS, _BACKLOG_ECHO_S = 2000, 0.25
_BACKLOG_WAIT_S, _BACKLOG_WAIT_SWEEPS = 10.0, 8
_LONG_AGO = float("-inf")


def bound_s(pairs: int) -> float:
    """How long a row or a list may lag, at this size."""
    return min(max(pairs * _BOUND_S_PER_PAIR, LEAST_BOUND_S), _MOST_BOUND_S)


class Backlog:
    """Whether input comes in bulk. It does from a heavy round on, and for a moment after that was committed."""

    def __init__(self) -> None:
        self.ends_at, self.in_this_round = _LONG_AGO, False
        self.was_seen = False  # since a sweep last began

    def lasts(self, now_s: float) -> bool:
        return self.in_this_round or now_s < self.ends_at

    def note(self, records: int, more_waits: bool, now_s: float) -> None:
        if more_waits or records > (_BACKLOG_RECORDS // 4 if self.lasts(now_s) else _BACKLOG_RECORDS):
            self.in_this_round = self.was_seen = True

    def end_round(self, now_s: float) -> None:
        if self.in_this_round:
            self.ends_at, self.in_this_round = now_s + _BACKLOG_ECHO_S, False


class Schedule:
    """Goes by the last whole sweep: the time that its slices took, and the time from its start to its end."""

    def __init__(self, backlog: Backlog) -> None:
        self._backlog, self._cost_s, self._duration_s = backlog, 0.0, 0.0
        self._swept_at = self._moved_at = _LONG_AGO

    def note_change(self, now_s: float) -> None:
        self._moved_at = now_s

    def note_sweep(self, cost_s: float, began_at: float, now_s: float) -> None:
        self._cost_s, self._duration_s, self._swept_at = cost_s, now_s - began_at, now_s

    def skip_the_rest(self) -> None:
        self._swept_at = _LONG_AGO

    def share(self, running_s: float, stalest_s: float, pairs: int, now_s: float) -> float:
        """A change may wait for two sweeps. Where the bound is at risk, rounds of input come less often."""
        is_late = max(2 * self._duration_s, 2 * running_s, stalest_s) > USABLE * bound_s(pairs)
        return _SHARE_WHEN_LATE if is_late and not self._backlog.lasts(now_s) else _SHARE

    def sweep_at(self, changed_at: float, pairs: int, new_pairs: int, is_alone: bool, now_s: float) -> float:
        """`changed_at` is when the oldest change came that waits, and `new_pairs` have come since."""
        share = USABLE if is_alone else USABLE - _FOR_RELISTING
        longest_s = max(2 * self._duration_s, _STRETCH_WHEN_BUSY * self._cost_s)  # the last may have had a core alone
        overdue_at = changed_at + share * bound_s(pairs) - longest_s
        if self._backlog.was_seen:  # what a backlog left behind is not a trickle
            ended_at = now_s + _BACKLOG_ECHO_S if self._backlog.in_this_round else self._backlog.ends_at
            return min(overdue_at, ended_at, changed_at + max(_BACKLOG_WAIT_S, _BACKLOG_WAIT_SWEEPS * self._cost_s))
        paused_at = self._moved_at + min(max(2 * self._cost_s, _SHORTEST_PAUSE_S), _LONGEST_PAUSE_S)
        in_pause_at = max(paused_at, self._swept_at + _REST_IN_PAUSE * self._cost_s)
        rest = _REST_IN_PAUSE if new_pairs > _NOTICEABLE_SHARE * pairs else _REST_IN_FLOW
        return min(overdue_at, in_pause_at, self._swept_at + rest * self._cost_s)

    @staticmethod
    def relist_at(rows_came_at: float, pairs: int) -> float:
        return rows_came_at + _FOR_RELISTING * bound_s(pairs)
