"""Keeps the worker processes of `recsys-stream dev` running."""

import os
import sys
import time
from collections.abc import Iterable, Mapping, Sequence

import httpx

from recsys_stream.errors import ServiceError
from recsys_stream.settings import Settings, variable_of
from worker.local.child import Child
from worker.local.server import HOST
from worker.settings import KafkaSettings, RedisSettings

WORKER_COMMAND = (sys.executable, "-P", "-m", "recsys_cli", "worker")
_FIRST_PAUSE_S = 0.5
_LONGEST_PAUSE_S = 30
_STARTS_BEFORE_GIVING_UP = 3


def worker_environment(groups: Iterable[Settings]) -> dict[str, str]:
    """Our environment with the given settings, and without what points at other servers or their credentials."""
    connection = {"config", *KafkaSettings.model_fields, *RedisSettings.model_fields} - {"redis_prefix"}
    dropped = set(map(variable_of, connection))
    environment = {name: value for name, value in os.environ.items() if name not in dropped}
    for group in groups:
        for name, value in group.model_dump(exclude_unset=True, exclude_none=True).items():
            if not isinstance(value, dict):  # tables reach them as stored settings
                environment[variable_of(name)] = ",".join(value) if isinstance(value, tuple) else str(value)
    return environment


class SupervisedWorker:
    """One worker, started again whenever it ends: after a pause that doubles until it has been ready."""

    def __init__(self, command: Sequence[str], http_port: int, environment: Mapping[str, str]) -> None:
        self.url = f"http://{HOST}:{http_port}"
        self.ready = False
        self._command = [*command, "--http-port", str(http_port)]
        self._environment = environment
        self._child: Child | None = None
        self._was_ever_ready = False
        self._failures = 0
        self._start_at = 0.0

    def tend(self, http: httpx.Client) -> None:
        """Take the step that is due, without waiting. Raises `ServiceError` if the worker cannot start at all."""
        if self._child is None:
            if time.monotonic() >= self._start_at:
                self._child = Child(self._command, environment=self._environment)
        elif (code := self._child.poll()) is not None:
            self._plan_restart(code)
        elif not self.ready and self._answers_ready(http):
            self.ready = self._was_ever_ready = True
            self._failures = 0

    def _plan_restart(self, code: int) -> None:
        self._child, self.ready = None, False
        self._failures += 1
        ended = f"the worker at {self.url} " + (f"exited with code {code}" if code >= 0 else f"got signal {-code}")
        refused_its_settings = code == 2
        if not self._was_ever_ready and (refused_its_settings or self._failures >= _STARTS_BEFORE_GIVING_UP):
            raise ServiceError(f"{ended} and has never been ready; its own message is above")
        pause_s = min(_FIRST_PAUSE_S * 2 ** min(self._failures - 1, 10), _LONGEST_PAUSE_S)
        print(f"{ended}; starting it again in {pause_s:g} s", file=sys.stderr)
        self._start_at = time.monotonic() + pause_s

    def _answers_ready(self, http: httpx.Client) -> bool:
        try:
            return http.get(f"{self.url}/readyz").status_code == 200
        except httpx.HTTPError:
            return False

    def terminate(self) -> None:
        if self._child:
            self._child.terminate()

    def wait(self, timeout_s: float) -> None:
        if self._child:
            self._child.wait(timeout_s)
