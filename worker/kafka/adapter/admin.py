"""Questions to the cluster that aiokafka's admin client cannot ask."""

import asyncio
from collections import defaultdict
from collections.abc import Collection

from aiokafka import TopicPartition, errors
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.protocol.offset import OffsetRequest

from worker.kafka.adapter.failover import refresh
from worker.kafka.adapter.metadata import Metadata

BEGINNING, END = -2, -1


async def describe(admin: AIOKafkaAdminClient, topics: Collection[str]) -> Metadata:
    return await refresh(admin._client, topics)


async def list_offsets(
    admin: AIOKafkaAdminClient, partitions: Collection[TopicPartition], time_ms: int, committed: bool = False
) -> dict[TopicPartition, int]:
    """The offset of each partition's first record from this time on (-1 if none), or its `BEGINNING` or `END`."""
    topics = (await describe(admin, {partition.topic for partition in partitions})).topics
    leaders = {(name, part.number): part.leader for name, topic in topics.items() for part in topic.partitions}
    by_leader: dict[int, dict[str, list[tuple[int, int]]]] = defaultdict(lambda: defaultdict(list))
    for partition in partitions:
        if leaders.get(partition, -1) < 0:
            raise errors.LeaderNotAvailableError(f"{partition.topic}[{partition.partition}] is missing or offline")
        by_leader[leaders[partition]][partition.topic].append((partition.partition, time_ms))
    asked = (
        admin._send_request(OffsetRequest(-1, int(committed), list(wanted.items())), leader)
        for leader, wanted in by_leader.items()
    )
    offsets = {}
    for response in await asyncio.gather(*asked):
        for topic, listed in response.topics:
            for number, code, _, offset in listed:
                if code:
                    raise errors.for_code(code)(f"{topic}[{number}]")
                offsets[TopicPartition(topic, number)] = offset
    return offsets
