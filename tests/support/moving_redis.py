"""A Redis primary and its replica behind one address, as a managed service has them."""

from contextlib import ExitStack

import redis

from tests.support.proxy import Proxy
from worker.local.redis import RedisServer


class MovingRedis(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.primary, self._spare = (self.enter_context(RedisServer(folder / f"redis-{name}")) for name in "ab")
        self._proxy = self.enter_context(Proxy(self.primary.port))
        self.url = f"redis://{self._proxy.address}"

    def fail_over(self):
        """To a server that has missed all writes. Open connections stay with the old one, now read-only."""
        self.primary, self._spare = self._spare, self.primary
        redis.Redis.from_url(self.primary.url).replicaof("NO", "ONE")
        self._proxy.target_port = self.primary.port
        demoted = redis.Redis.from_url(self._spare.url)
        demoted.config_set("masterauth", "wrong")  # so that it keeps its old data
        demoted.replicaof("127.0.0.1", self.primary.port)
