"""Decides, at each step of each worker, whether a fault strikes."""

import asyncio

import redis
from aiokafka.errors import KafkaConnectionError

# The chance of a fault at a step. Those of a commit are few, and matter most.
CHANCES = {"metadata": 0.008, "fetch": 0.008, "deliver": 0.002, "redis check": 0.002, "delete": 0.05, "redis": 0.04}
CHANCES |= dict.fromkeys(["send", "offsets", "commit"], 0.08)
WEIGHTS = {"crash": 2, "freeze": 3, "rebalance": 2, "failed request": 4, "flushed Redis": 2, "compaction": 4}
FETCH_FAULTS, FETCH_FAULT_CHANCE = ("dropped fetch", "repeated fetch", "overtaken fetch"), 0.5


class Link:
    """Between one worker process and the servers of its `simulation`."""

    def __init__(self, simulation, name):
        self._simulation, self.name, self.rng = simulation, name, simulation.rng
        self.is_dead, self._frozen_until_s = False, 0.0

    async def before(self, step):
        """Requests take a random time, so those of different workers and tasks overtake each other."""
        if self.rng.random() < CHANCES[step] and not self.is_dead:
            self._strike(step)
        if self.rng.random() < 0.1:
            await asyncio.sleep(self.rng.random() ** 4 * 0.02)
        await self.thaw()

    async def after(self, step):
        """A request that fails now has had its effect."""
        await self.before(step)

    async def thaw(self):
        if (left_s := self._frozen_until_s - asyncio.get_running_loop().time()) > 0:
            await asyncio.sleep(left_s)
        if self.is_dead:
            await asyncio.Future()

    def mishandle(self):
        """What becomes of some fetches."""
        return self._simulation.allow(self.rng.choice(FETCH_FAULTS)) if self.rng.random() < FETCH_FAULT_CHANCE else None

    def _strike(self, step):
        simulation = self._simulation
        kinds = [kind for kind in WEIGHTS if (kind, step) != ("failed request", "deliver")]
        match simulation.allow(self.rng.choices(kinds, list(map(WEIGHTS.get, kinds)))[0]):
            case "crash":
                simulation.crash(self)
            case "freeze":  # for less than a session, for longer, or past the timeout of a transaction
                self._frozen_until_s = asyncio.get_running_loop().time() + self.rng.choice([0.1, 1.2, 2, 3, 11])
                simulation.coordinator.rebalance()
            case "rebalance":
                simulation.coordinator.rebalance()
            case "failed request":
                raise (redis.ConnectionError if step.startswith("redis") else KafkaConnectionError)("cut")
            case "flushed Redis":
                simulation.redis.clear()
            case "compaction":
                simulation.compact()


class SlowLink(Link):
    """Of a reader that no fault strikes, and that the workers overtake."""

    async def before(self, step):
        await asyncio.sleep(self.rng.random() ** 4 * 0.3)
