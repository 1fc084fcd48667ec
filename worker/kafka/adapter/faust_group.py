"""The Faust app: it holds the group membership, and its agent gets a whole fetch as one event.

Faust commits nothing and is not trusted to deliver everything: it drops fetches around a rebalance. Every fetch
states its offsets, and quiet partitions state their position each second, so the receiver sees any gap and seeks.
"""

import asyncio
import itertools
import logging
import time
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, Protocol

import faust
import mode
from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.errors import KafkaConnectionError
from faust.transport.drivers import aiokafka as driver

from worker.kafka.adapter.connecting import stop_consumer
from worker.kafka.adapter.fenced_commits import Membership
from worker.kafka.adapter.whole_fetches import standstills, take_fetches
from worker.records import Fetch

_LOGGER = logging.getLogger("faust.app")  # or the subclasses would log under our name
_FETCH_EVERY_S = 0.004  # a trickle is gathered for this long, since each event of Faust's costs about 0.2 ms


class Member(Protocol):
    async def assigned(self, membership: Membership) -> None: ...
    async def revoked(self) -> None: ...
    async def receive(self, fetches: list[Fetch]) -> None: ...


class _PatientConsumer(AIOKafkaConsumer):
    async def start(self) -> None:
        """Faust cannot be started twice, so its one start outlasts an outage. The pod's watchdog sets the limit."""
        while True:
            with suppress(KafkaConnectionError):
                return await super().start()
            await asyncio.sleep(0.5)


class _Thread(driver.AIOKafkaConsumerThread):
    logger = _LOGGER
    # Faust drops an event whose offset is below its last one, which would undo our seeks.
    _event_numbers = itertools.count(1 << 62)
    _taken_at = _reported_at = 0.0

    def _create_worker_consumer(self, transport: Any) -> AIOKafkaConsumer:
        """Faust's own reads aborted records, and can send a SASL password unencrypted."""
        self._assignor = self.app.assignor
        return _PatientConsumer(**self.app.consumer_options, partition_assignment_strategy=[self._assignor])

    async def _fetch_records(self, consumer: Any, active_partitions: Any, timeout: Any, max_records: Any) -> Any:
        await asyncio.sleep(max(self._taken_at + _FETCH_EVERY_S - time.monotonic(), 0))
        with consumer._subscription.fetch_context():
            fetches = await take_fetches(consumer, 0.25) if self.consumer.flow_active else []
        self._taken_at = time.monotonic()
        if self._taken_at - self._reported_at > 1:
            fetches += standstills(consumer)
            self._reported_at = self._taken_at
        if not (carriers := [fetch.partition for fetch in fetches if fetch.partition in active_partitions]):
            return {}
        event = ConsumerRecord(*carriers[0], next(self._event_numbers), 0, 0, None, fetches, None, 0, 0, ())
        return {carriers[0]: [event]}

    async def seek_to(self, partition: TopicPartition, offset: int) -> None:
        if partition in self._consumer.assignment():
            self._consumer.seek(partition, offset)

    def set_shutdown(self) -> None:
        """The process is ending, and Faust would report that to an event loop that may be closed."""

    def verify_event_path(self, now: float, tp: Any) -> None:
        """Faust would warn that it never commits."""


class _Consumer(driver.Consumer):
    logger = _LOGGER

    def _new_consumer_thread(self) -> _Thread:
        return _Thread(self, loop=self.loop, beacon=self.beacon)

    def on_buffer_full(self, tp: Any) -> None:
        """Switching partitions off would starve them; the full queue already holds the fetcher back."""

    def highwater(self, tp: Any) -> int:
        """Faust asks only for its monitor, and would crash on a partition that a rebalance has just taken."""
        return 0

    async def perform_seek(self) -> None:
        """The receiver knows where to read."""


class _App(faust.App):
    logger = _LOGGER
    consumer_options: dict[str, Any]

    class BootStrategy(faust.App.BootStrategy):
        enable_kafka_producer = enable_sensors = False

    def _create_directories(self) -> None:
        """Pods have no disk."""

    def _new_transport(self) -> Any:
        transport = super()._new_transport()
        transport.Consumer = _Consumer
        return transport


class FaustGroup:
    """Create it inside the running event loop."""

    def __init__(
        self, member: Member, group: str, topics: tuple[str, ...], session_timeout_s: float, options: dict[str, Any]
    ) -> None:
        self._app = app = _App(
            group,
            broker="aiokafka://",  # the real address is in `options`
            loop=asyncio.get_running_loop(),
            web_enabled=False,
            topic_allow_declare=False,
            topic_disable_leader=True,
            stream_buffer_maxsize=1,
            stream_wait_empty=False,
            stream_recovery_delay=0,
        )
        app.tables.sleep = lambda _: asyncio.sleep(0)  # Faust waits a second for tables, and we have none
        app.consumer_options = options | {
            "group_id": group,
            "session_timeout_ms": int(session_timeout_s * 1000),
            "heartbeat_interval_ms": int(min(session_timeout_s / 4, 0.5) * 1000),
            "rebalance_timeout_ms": 30_000,
            "request_timeout_ms": 40_000,  # a join can take the whole rebalance timeout
        }

        @app.agent(app.topic(*topics, value_serializer="raw", acks=False), supervisor_strategy=mode.CrashingSupervisor)
        async def receive_fetches(stream: Any) -> None:
            async for event in stream.events():
                await member.receive(event.value)

        @app.on_partitions_assigned.connect
        async def on_assigned(_: Any, partitions: Any, **__: Any) -> None:
            coordinator = self._consumer._coordinator
            assigned = frozenset(TopicPartition(*partition) for partition in partitions)
            await member.assigned(Membership(group, coordinator.member_id, coordinator.generation, assigned))

        @app.on_partitions_revoked.connect
        async def on_revoked(*_: Any, **__: Any) -> None:
            await member.revoked()

    @property
    def _consumer(self) -> Any:
        return self._app.consumer._thread._consumer

    async def start(self) -> None:
        await self._app.start()

    async def seek(self, partition: TopicPartition, offset: int) -> None:
        await self._in_thread(self._app.consumer._thread.seek_to(partition, offset))

    def failure(self) -> BaseException | None:
        """Faust only logs a fatal group error, and then idles."""
        coordinator = self._consumer and self._consumer._coordinator
        if coordinator and coordinator._coordination_task and coordinator._coordination_task.done():
            return coordinator._coordination_task.exception() or RuntimeError("the group coordinator has stopped")
        return self._app.crash_reason or (coordinator and coordinator._pending_exception) or None

    async def leave(self) -> None:
        """Tell the group at once, so that the others need not wait for the session to time out."""
        if self._consumer is not None and not self._app.consumer._thread.thread_loop.is_closed():
            await self._app._stop_consumer()
            await asyncio.wait([self._in_thread(stop_consumer(self._consumer))])  # the thread may end first

    def _in_thread(self, call: Coroutine[Any, Any, None]) -> asyncio.Future[None]:
        return asyncio.wrap_future(asyncio.run_coroutine_threadsafe(call, self._app.consumer._thread.thread_loop))
