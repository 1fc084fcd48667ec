"""Our producer and consumer, which move records in large batches, and outlast the replacement of a broker."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition, errors

from recsys_stream.clock import now_us
from worker.kafka.adapter.compression import compressing_batch
from worker.kafka.adapter.connecting import stop_consumer
from worker.kafka.adapter.fenced_commits import Membership, abandon, commit_offsets_as
from worker.kafka.adapter.whole_fetches import take_fetches
from worker.records import Fetch, Offsets, Outbox, Record

FAILOVER_S = 30  # by default a cluster gives a broker up after 9 seconds, and may first have to elect a controller
_BATCH_BYTES = 512 << 10
# One fetch at a time is open to a broker, so a long wait on quiet partitions would hold up the others.
FETCH_OPTIONS: dict[str, Any] = {
    "isolation_level": "read_committed",
    "auto_offset_reset": "earliest",
    "enable_auto_commit": False,
    "fetch_max_wait_ms": 200,
}


async def through_failover[Result](ask: Callable[[], Awaitable[Result]]) -> Result:
    deadline = time.monotonic() + FAILOVER_S
    while True:
        try:
            return await ask()
        except errors.KafkaError as error:
            if not error.retriable or time.monotonic() > deadline:
                raise
        await asyncio.sleep(0.1)


class Producer(AIOKafkaProducer):
    """Idempotent, and transactional if given a `transactional_id`. It retries for ever: await it with a timeout."""

    async def send_outbox(self, outbox: Outbox) -> Offsets:
        """Returns, once all is acknowledged, the offset after the last record in each partition."""
        stamp_ms = outbox.stamp_ms or now_us() // 1000
        sends = [
            asyncio.ensure_future(_send(self, *entry, stamp_ms, outbox.is_compressed(entry[0])))
            for entry in outbox.records.items()
        ]
        try:
            return dict(zip(outbox.records, await asyncio.gather(*sends), strict=True))
        finally:
            for send in sends:
                send.cancel()

    async def commit_outbox(self, outbox: Outbox) -> None:
        """As one transaction."""
        await self.begin_transaction()
        await self.send_outbox(outbox)
        await self.commit_transaction()

    async def send_offsets(self, member: Membership, offsets: Offsets) -> None:
        """Raises `Fenced` if the group has moved on without this member."""
        await commit_offsets_as(self, member, offsets)


async def _send(
    producer: AIOKafkaProducer, partition: TopicPartition, records: list[Record], stamp_ms: int, compressed: bool
) -> int:
    new_batch = partial(compressing_batch, producer) if compressed else producer.create_batch
    batch = new_batch()
    for key, value in records:
        if batch.append(timestamp=stamp_ms, key=key, value=value) is None:
            await (await producer.send_batch(batch, partition.topic, partition=partition.partition))
            batch = new_batch()
            batch.append(timestamp=stamp_ms, key=key, value=value)  # an empty batch takes a record of any size
    written = await (await producer.send_batch(batch, partition.topic, partition=partition.partition))
    return int(written.offset + batch.record_count())


@asynccontextmanager
async def open_producer(options: dict[str, Any]) -> AsyncIterator[Producer]:
    client = Producer(**options, acks="all", enable_idempotence=True, max_batch_size=_BATCH_BYTES, retry_backoff_ms=20)
    try:
        await through_failover(client.start)
        yield client
    finally:
        await abandon(client)


class Consumer(AIOKafkaConsumer):
    """Of committed records, outside any consumer group."""

    def read_from(self, positions: Offsets) -> None:
        """Just these partitions."""
        self.assign(list(positions))
        for partition, offset in positions.items():
            self.seek(partition, offset)

    async def poll(self) -> list[Fetch]:
        return await take_fetches(self, timeout_s=1)


@asynccontextmanager
async def open_consumer(options: dict[str, Any], positions: Offsets) -> AsyncIterator[Consumer]:
    client = Consumer(**options, **FETCH_OPTIONS)
    try:
        await through_failover(client.start)
        client.read_from(positions)
        yield client
    finally:
        await stop_consumer(client)
