"""Gets what was erased off the brokers' disks."""

import asyncio
import logging
from collections.abc import Callable

from aiokafka.errors import KafkaError

from worker.kafka import HOUR_MS, Cluster, roll_ms, write_nothing
from worker.records import Offsets
from worker.topics import Topics

logger = logging.getLogger(__name__)
EVERY_S = 15


async def keep_house(cluster: Cluster, committed: Callable[[], Offsets]) -> None:
    """Applied forwards name users, so they are deleted. And quiet partitions get markers, because a broker never
    cleans a partition's open segment, and only a write closes it."""
    topics, now_s = Topics.of(cluster.settings), asyncio.get_running_loop().time
    mark_every_s, marked_at = HOUR_MS / 2000, float("-inf")
    while True:
        try:
            configs = await cluster.topic_configs(*topics.naming_users)
            mark_every_s = max(min(HOUR_MS, *map(roll_ms, configs.values())) / 2000, 2)
            forwards = {tp: offset for tp, offset in committed().items() if tp.topic == topics.forwards}
            beginnings = await cluster.beginnings(forwards)
            if applied := {tp: offset for tp, offset in forwards.items() if beginnings[tp] < offset}:
                await cluster.delete_before(applied)
            if forwards and now_s() >= marked_at + mark_every_s:
                quiet = [partition._replace(topic=topic) for topic in topics.naming_users for partition in forwards]
                await write_nothing(cluster, quiet)
                marked_at = now_s()
        except (KafkaError, TimeoutError) as error:
            logger.warning("Cannot clear what was erased off the brokers' disks for now: %s", error)
        await asyncio.sleep(min(mark_every_s, EVERY_S))
