"""Whether a pod is ready, and whether each of its jobs is still making progress."""

import time

from worker.monitoring import metrics

_UNHEALTHY_SHARE = 0.5  # of the stall timeout: the probe fails first, and the process exits later
_LOOPING_FAILURES = 4
_RECOVERED_S = 10


class Health:
    """A pod is ready from its first work on, also while it restores again: it answers from its last state."""

    def __init__(self, stall_timeout_s: float) -> None:
        self._stall_timeout_s = stall_timeout_s
        self._beats: dict[str, float] = {}
        self._working_since: float | None = None
        self._first_failure_at, self._last_failure = 0.0, ""
        self.failures = 0  # in a row
        self.has_worked = False

    def beat(self, job: str) -> None:
        """From its first beat on, a job must keep beating."""
        self._beats[job] = time.monotonic()

    def restoring(self, share: float | None = None) -> None:
        """A restore that is moving counts as progress of every job, since they all wait for it."""
        if share is not None:
            metrics.RESTORE_PROGRESS.set(share)
        for job in self._beats:
            self.beat(job)

    def working(self) -> None:
        """Work that lasts ends a run of failures."""
        self.has_worked, self._working_since = True, self._working_since or time.monotonic()
        if time.monotonic() > self._working_since + _RECOVERED_S:
            self.failures = 0

    def failed(self, reason: str) -> None:
        self._first_failure_at = self._first_failure_at if self.failures else time.monotonic()
        self.failures, self._last_failure, self._working_since = self.failures + 1, reason, None

    def stalled(self, share: float = 1) -> str | None:
        limit_s = self._stall_timeout_s * share
        for job, beat_at in self._beats.items():
            if (silent_s := time.monotonic() - beat_at) > limit_s:
                return f"no progress in {job} for {silent_s:.0f} s"
        if self._is_looping and time.monotonic() - self._first_failure_at > limit_s:
            return self._loop_report
        return None

    def unhealthy(self) -> str | None:
        return self._loop_report if self._is_looping else self.stalled(_UNHEALTHY_SHARE)

    @property
    def _is_looping(self) -> bool:
        return self.failures >= _LOOPING_FAILURES

    @property
    def _loop_report(self) -> str:
        return f"failed {self.failures} times in a row, last after: {self._last_failure}"
