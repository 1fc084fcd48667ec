"""This process as a member of the consumer group. It outlives the state, which is rebuilt after a failure."""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import suppress

from aiokafka.errors import KafkaError

from worker.kafka import Membership
from worker.kafka.adapter.faust_group import FaustGroup
from worker.records import Fetch, Offsets

_LEAVE_S = 5
_WAITING_RECORDS, _WAITING_BYTES = 120_000, 16 << 20


class GroupMember:
    """`membership` is None during a rebalance. A round holds `turn`, so a rebalance waits for its commit.

    While its feed is open it keeps what is fetched for the next round, and holds the fetcher back if that is much.
    """

    def __init__(self, make_group: Callable[[GroupMember], FaustGroup]) -> None:
        self.group = make_group(self)
        self.membership: Membership | None = None
        self.turn, self.wake, self._has_room = asyncio.Lock(), asyncio.Event(), asyncio.Event()
        self._fetches: list[Fetch] | None = None
        self._positions: Offsets = {}
        self._unread_records = self._unread_bytes = 0
        self._has_room.set()
        self._joining: asyncio.Future[None] | None = None
        self._retired = False

    async def join(self) -> None:
        """Start Faust, the first time. It then runs for as long as the process does."""
        self._joining = self._joining or asyncio.ensure_future(self.group.start())
        await asyncio.shield(self._joining)
        await asyncio.Future()

    async def retire(self) -> None:
        """Let the round in flight commit, and begin no other."""
        self._retired = True
        await self.revoked()

    async def leave(self) -> None:
        self.close_feed()
        if self._joining is None:
            return
        with suppress(TimeoutError, KafkaError):
            async with asyncio.timeout(_LEAVE_S):
                await self.group.leave()

    def open_feed(self, membership: Membership) -> None:
        self._fetches = [] if self.membership is membership else None

    def close_feed(self) -> None:
        """Drop what waits, and all that comes until it is opened."""
        self._fetches, self._positions = None, {}
        self.note_unread(())

    @property
    def has_input(self) -> bool:
        return any(fetch.end > fetch.start for fetch in self._fetches or ())

    def take_fetches(self) -> list[Fetch]:
        if not (fetches := self._fetches):
            return []
        self._fetches = []
        return fetches

    def note_unread(self, left_over: Iterable[Fetch]) -> None:
        """Call after `take_fetches`, with what rounds have yet to read of them."""
        self._unread_records = self._unread_bytes = 0
        self._count(left_over)

    def lost(self, membership: Membership) -> None:
        """The broker has refused it; the next heartbeat will rejoin."""
        if self.membership is membership:
            self.membership = None

    async def assigned(self, membership: Membership) -> None:
        self.membership = None if self._retired else membership
        self.wake.set()

    async def revoked(self) -> None:
        self.membership = None
        async with self.turn:
            self.close_feed()

    async def receive(self, fetches: list[Fetch]) -> None:
        await self._has_room.wait()
        if self._fetches is not None:
            self._fetches += fetches
            self._count(fetches)
            # A partition that stands still says so every second, which is no reason for a round.
            if any(fetch.end > fetch.start or fetch.end != self._positions.get(fetch.partition) for fetch in fetches):
                self._positions |= {fetch.partition: fetch.end for fetch in fetches}
                self.wake.set()

    def _count(self, fetches: Iterable[Fetch]) -> None:
        for fetch in fetches:
            self._unread_records += fetch.end - fetch.start
            self._unread_bytes += fetch.size
        is_full = self._unread_records >= _WAITING_RECORDS or self._unread_bytes >= _WAITING_BYTES
        self._has_room.clear() if is_full else self._has_room.set()
