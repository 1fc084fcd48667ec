"""What the mirror uses of Redis, in memory."""

from types import SimpleNamespace


class MemoryRedis:
    """One worker's client of the shared `store`. It fails the run if a record comes that Kafka has not committed."""

    def __init__(self, store, broker, link):
        self._store, self._broker, self._link = store, broker, link
        self.connection_pool = SimpleNamespace(disconnect=self.info)

    async def info(self):
        return {}

    async def mset(self, values):
        await self._link.before("redis")
        self._store |= values

    async def scan_iter(self, match, count):
        await self._link.before("redis")
        for key in [key for key in self._store if key.startswith(match.removesuffix(b"*"))]:
            yield key

    def register_script(self, _):
        return self._write

    async def _write(self, keys, arguments):
        """As the mirror's script does."""
        fences, toggled = arguments[0], []
        await self._link.before("redis" if len(keys) > fences else "redis check")
        if [self._store.get(key) for key in keys[:fences]] != arguments[1 : 2 * fences + 1 : 2]:
            return None
        self._store.update(zip(keys[:fences], arguments[2 : 2 * fences + 1 : 2], strict=True))
        for key, value in zip(keys[fences:], arguments[2 * fences + 1 :], strict=True):
            assert not value or value in self._broker.committed_values, "Redis got a record that is not committed"
            toggled += [key] * (bool(self._store.pop(key, None)) != bool(value))
            self._store.update({key: value} if value else {})
        await self._link.after("redis")
        return toggled
