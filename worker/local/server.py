"""What the local Kafka and Redis share: a port on loopback, and a life cycle."""

import random
import socket
import time
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Self

from recsys_stream.errors import InputError, ServiceError
from worker.local.child import Child
from worker.local.settings import MirrorSettings

HOST = "127.0.0.1"
# Below the range of outgoing connections, one of which could take the port while its server restarts.
_PORTS = range(10_000, 32_768)
_claims: list[socket.socket] = []
_START_TIMEOUT_S = 180


def is_free(port: int) -> bool:
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        return False
    return True


def require_free(port: int, purpose: str) -> None:
    if not is_free(port):
        raise InputError(f"port {port} for {purpose} is taken or reserved: stop what uses it, or choose another")


def free_port() -> int:
    """A port that nothing listens on. Its UDP twin is held from then on, so no caller in any process gets it too."""
    claim = socket.socket(type=socket.SOCK_DGRAM)
    while True:
        with suppress(OSError):
            if is_free(port := random.SystemRandom().choice(_PORTS)):
                claim.bind((HOST, port))
                _claims.append(claim)
                return port


@dataclass(eq=False)
class Server(ABC):
    """A server on loopback that can be stopped, killed and started again on the same data and port."""

    name: ClassVar[str]
    data_dir: Path
    port: int = field(default_factory=free_port)
    mirrors: MirrorSettings = field(default_factory=MirrorSettings.from_environment)
    _child: Child | None = None

    def __post_init__(self) -> None:
        self.data_dir = self.data_dir.absolute()
        self.address, self.log = f"{HOST}:{self.port}", self.data_dir / "server.log"

    @abstractmethod
    def _prepare(self) -> list[str | Path]:
        """Fetch and write what the server needs, and return its command."""

    @abstractmethod
    def _is_ready(self) -> bool: ...

    @property
    def pid(self) -> int | None:
        """The server's process id, or None when it does not run."""
        return self._child.pid if self._child and self._child.poll() is None else None

    def start(self) -> Self:
        """Return once the server answers."""
        require_free(self.port, self.name)
        self.data_dir.mkdir(parents=True, exist_ok=True)
        if self.log.exists():
            self.log.replace(self.data_dir / "previous.log")
        self._child = Child(self._prepare(), self.log)
        try:
            self._wait_until_ready()
        except BaseException:
            self.kill()
            raise
        return self

    def _wait_until_ready(self) -> None:
        deadline = time.monotonic() + _START_TIMEOUT_S
        while not self._is_ready():
            self.require_running()
            if time.monotonic() > deadline:
                raise ServiceError(f"{self.name} did not answer within {_START_TIMEOUT_S} s: see {self.log}")
            time.sleep(0.05)

    def require_running(self) -> None:
        if self.pid is None:
            raise self._failure("has stopped")

    def _failure(self, what: str) -> ServiceError:
        lines = self.log.read_text(errors="replace").splitlines()
        # Indented lines are the frames of a stack trace.
        last = next((line for line in reversed(lines) if line[:1].strip()), "no output")
        return ServiceError(f"{self.name} {what}: {last[:300]} (see {self.log})")

    def stop(self) -> None:
        """Shut down in good order."""
        if self._child:
            self._child.stop()

    def kill(self) -> None:
        """Crash, by SIGKILL."""
        if self._child:
            self._child.kill()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()
