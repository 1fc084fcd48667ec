"""The consumer group in memory. Like Faust, it may drop, repeat and reorder fetches."""

import asyncio
import copy

from worker.kafka import Membership
from worker.records import Fetch

_SESSION_S = 1


class Coordinator:
    def __init__(self, broker, partitions, rng):
        self._broker, self._partitions, self._rng = broker, sorted(partitions), rng
        self.clients, self._is_due = [], asyncio.Event()

    def rebalance(self):
        self._is_due.set()

    async def run(self):
        """A member that does not rejoin in time is left out, and goes on until it learns of that."""
        revoking = {}
        while await self._is_due.wait():
            self._is_due.clear()
            self.clients = [client for client in self.clients if not client.link.is_dead]
            revoking = {client: revoking.get(client) or client.spawn(client.revoke()) for client in self.clients}
            if revoking:
                await asyncio.wait(revoking.values(), timeout=_SESSION_S)
            joined = [client for client, task in revoking.items() if task.done() and not client.link.is_dead]
            self._broker.generation += 1
            self._broker.members = {client.link.name for client in joined}
            owners = self._rng.choices(joined or [None], k=len(self._partitions))
            for client in joined:
                partitions = frozenset(p for p, owner in zip(self._partitions, owners, strict=True) if owner is client)
                await client.assign(Membership("group", client.link.name, self._broker.generation, partitions))
                del revoking[client]
            for task in revoking.values():
                task.add_done_callback(lambda _: self.rebalance())


class GroupClient:
    """Stands in for `FaustGroup`. `spawn` starts a task that ends with the worker's process."""

    def __init__(self, member, coordinator, broker, link, spawn):
        self._member, self._coordinator, self._broker, self.link, self.spawn = member, coordinator, broker, link, spawn
        self._positions = {}

    async def start(self):
        self._coordinator.clients.append(self)
        self._coordinator.rebalance()
        self.spawn(self._deliver())

    async def seek(self, partition, offset):
        if partition in self._positions:
            self._positions[partition] = offset
            self._broker.wake(self)

    async def revoke(self):
        await self.link.thaw()
        await asyncio.sleep(self.link.rng.choice([0, 0.001, 0.05]))
        await self._member.revoked()

    async def assign(self, membership):
        """The group's offsets are not to be relied on."""
        ends = {partition: self._broker.logs[partition].end for partition in sorted(membership.partitions)}
        self._positions = {partition: self.link.rng.randint(0, end) for partition, end in ends.items()}
        await self._member.assigned(membership)

    async def _deliver(self):
        held_back = []
        while True:
            await self._broker.wait_for_records(self, self._positions, 1)
            await self.link.before("deliver")
            fetches = self._broker.fetch(self._positions, self.link.rng.choice([3, 1000]))
            fault = self.link.mishandle() if fetches else None
            fetches = fetches or [Fetch(tp, at, at, self._broker.logs[tp].end) for tp, at in self._positions.items()]
            if fault in (None, "repeated fetch"):
                copies = [_copied(fetch) for fetch in fetches if fault == "repeated fetch"]
                await self._member.receive(fetches + held_back)
                held_back = copies
            elif fault == "overtaken fetch":
                held_back += fetches


def _copied(fetch):
    twin = copy.copy(fetch)
    twin.batches = fetch.batches.copy()
    return twin
