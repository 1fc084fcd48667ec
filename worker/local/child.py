"""A child process that cannot outlive this one."""

import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path


class Child:
    """Runs `command`, with its output appended to `log`, or on our stderr without one.

    The child has a session of its own, so Ctrl-C reaches only us and we choose the order of stopping.
    """

    def __init__(
        self, command: Sequence[str | Path], log: Path | None = None, environment: Mapping[str, str] | None = None
    ) -> None:
        with log.open("ab") if log else open(2, "wb", closefd=False) as output:
            self._process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=environment, start_new_session=True
            )
        self.pid = self._process.pid
        # The system closes this pipe however we end, even by SIGKILL, and the guard then kills the child.
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", f"read _; kill -KILL {self.pid}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def poll(self) -> int | None:
        """The exit code, or None while it runs."""
        code = self._process.poll()
        if code is not None and self._guard.returncode is None:
            # The id is free for reuse now, so the guard must not fire.
            self._guard.kill()
            self._guard.communicate()
        return code

    def terminate(self) -> None:
        self._process.terminate()

    def wait(self, timeout_s: float | None = None) -> int:
        """Wait for the exit code, and kill the child if that takes longer than `timeout_s`."""
        try:
            self._process.wait(timeout_s)
        except subprocess.TimeoutExpired:
            self._process.kill()
        code = self._process.wait()
        self.poll()
        return code

    def stop(self, timeout_s: float = 30) -> int:
        self.terminate()
        return self.wait(timeout_s)

    def kill(self) -> int:
        return self.wait(timeout_s=0)
