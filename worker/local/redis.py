"""A local Redis server."""

import socket
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from worker.local.downloads import find_program
from worker.local.server import HOST, Server

REDIS_CONFIG = "save 3600 1"


@dataclass(eq=False, kw_only=True)
class RedisServer(Server):
    """Redis on loopback. `stop` saves its data for the next start; `kill` loses what came since.

    `arguments` go to `redis-server` (`["--requirepass", "secret"]`) and `config` into its file. A Sentinel is
    `arguments=["--sentinel"], config="sentinel monitor ..."`. For TLS add a `--tls-port`: `port` stays plain.
    """

    name = "Redis"
    arguments: Sequence[str] = ()
    config: str = ""

    @property
    def url(self) -> str:
        return f"redis://{self.address}"

    def _prepare(self) -> list[str | Path]:
        program = find_program("redis-server", "redis-server >=7", self.mirrors)
        config_file = self.data_dir / "redis.conf"
        config_file.write_text(f"bind {HOST}\nport {self.port}\n{REDIS_CONFIG}\n{self.config}\n")
        return [program, config_file, "--dir", self.data_dir, *self.arguments]

    def _is_ready(self) -> bool:
        # Any other reply will do, also the demand for a password.
        try:
            with socket.create_connection((HOST, self.port), timeout=1) as connection:
                connection.sendall(b"PING\r\n")
                reply = connection.recv(64)
        except OSError:
            return False
        return bool(reply) and not reply.startswith(b"-LOADING")
