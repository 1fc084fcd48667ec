"""Transactions that stand alone."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress

from aiokafka import TopicPartition
from aiokafka.errors import ProducerFenced

from worker.kafka.clients import FAILOVER_S, Producer
from worker.kafka.connection import Cluster
from worker.records import Outbox

TRANSACTION_TIMEOUT_S = 10  # a killed worker's open transaction blocks all readers for this long


async def commit_once(cluster: Cluster, outbox: Outbox) -> None:
    """One transaction, by a producer of its own."""
    async with _written(cluster, outbox, FAILOVER_S) as producer:
        await producer.commit_transaction()


async def write_nothing(cluster: Cluster, partitions: Iterable[TopicPartition]) -> None:
    """Make each partition's broker append a marker, by a transaction that is aborted, so that no reader sees it.

    It does hold a record: a marker alone would be left empty by the log cleaner, on which aiokafka's consumers fail.
    """
    outbox = Outbox(stamp_ms=-1)  # none, since a broker refuses those of a clock that is far ahead
    for partition in partitions:
        outbox.add(partition.topic, partition.partition, b"all:", None)
    with suppress(ProducerFenced):  # it timed out, and was aborted by that
        async with _written(cluster, outbox, TRANSACTION_TIMEOUT_S) as producer:
            await producer.abort_transaction()


@asynccontextmanager
async def _written(cluster: Cluster, outbox: Outbox, timeout_s: int) -> AsyncIterator[Producer]:
    name = f"{cluster.settings.name}-once-{secrets.token_hex(8)}"
    async with (
        asyncio.timeout(2 * FAILOVER_S),
        cluster.producer(transactional_id=name, transaction_timeout_ms=timeout_s * 1000) as producer,
    ):
        await producer.begin_transaction()
        await producer.send_outbox(outbox)
        yield producer
