"""Makes this process go by Kafka's clock, so that a pod whose own is wrong changes no result."""

import asyncio
import logging
import time
from contextlib import suppress

from aiokafka import TopicPartition
from aiokafka.errors import KafkaError

from recsys_stream.clock import follow_clock, monotonic_us, now_us
from recsys_stream.errors import ServiceError
from worker.kafka.connection import Cluster
from worker.kafka.reading import read_range
from worker.kafka.writing import write_nothing
from worker.topics import Topics

logger = logging.getLogger(__name__)
_EVERY_S = 600


async def read_kafkas_clock(cluster: Cluster) -> None:
    """No request asks a broker for its time, but it stamps the marker of each transaction."""
    partition, asked_at_us = TopicPartition(Topics.of(cluster.settings).control, 0), monotonic_us()
    before = await cluster.ends([partition])
    await write_nothing(cluster, [partition])
    stamps_ms: list[int] = []
    while not stamps_ms:  # the marker comes a moment later
        fetches = read_range(cluster, before, await cluster.ends([partition]))
        stamps_ms = [fetch.marked_ms async for fetch in fetches if fetch.marked_ms]
    follow_clock(stamps_ms[-1] * 1000, asked_at_us)
    if abs(ahead_s := time.time() - now_us() / 1e6) > 1:
        logger.warning("This machine's clock differs from Kafka's by %+.0f s; going by Kafka's", ahead_s)


async def keep_reading_kafkas_clock(cluster: Cluster) -> None:
    while True:
        await asyncio.sleep(_EVERY_S)
        with suppress(KafkaError, OSError, ServiceError):  # the last reading stays good for long
            await read_kafkas_clock(cluster)
