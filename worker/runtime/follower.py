"""Feeds a replica from the topics."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing, suppress

from aiokafka.errors import KafkaError

from recsys_stream.core import Answers
from recsys_stream.errors import ServiceError
from recsys_stream.settings import ResourceSettings
from worker.formats.logs import FellBehind
from worker.kafka import Cluster, Consumer, deletions_kept_ms, read_range
from worker.monitoring.health import Health
from worker.round.boundary import Now
from worker.round.replica import Replica
from worker.stored.manifest import read_manifest
from worker.topics import Topics

_CHECK_EVERY_S = 5
_GATHER_S = 0.01
_MIN_PATIENCE_S = 30


class Follower:
    """`on_change` is called when the replica has applied something."""

    def __init__(self, cluster: Cluster, replica: Replica, health: Health, topic_ids: dict[str, str]) -> None:
        self._cluster, self.replica, self._health, self._topic_ids = cluster, replica, health, topic_ids
        self.answers = Answers(replica.engine)
        self._consumer: Consumer | None = None
        self.on_change: Callable[[], None] = lambda: None

    @classmethod
    async def restored(cls, cluster: Cluster, resources: ResourceSettings, health: Health) -> Follower:
        manifest, topics = await read_manifest(cluster), Topics.of(cluster.settings)
        topic_ids = await cluster.topic_ids([*topics.sharded, topics.items, topics.control])
        if missing := set(topics.replicated) - topic_ids.keys():
            raise ServiceError(f"topic {min(missing)} does not exist; a worker of this release creates it")
        partitions = await cluster.partitions(topics.control, topics.items, *topics.replicated)
        replica = Replica(manifest, topics, await cluster.beginnings(partitions), resources)
        follower = cls(cluster, replica, health, topic_ids)
        while await follower.read_to_the_end() and not all(log.is_whole for log in replica.basket_logs):
            pass
        for _ in replica.restore():
            health.restoring(1)
            await asyncio.sleep(0)
        return follower

    @property
    def lag(self) -> int:
        return self.replica.short_of(self.replica.highwaters)

    async def catch_up(self) -> None:
        """Apply all that is written now."""
        await self.read_to_the_end()
        self.replica.apply()

    async def wait_for_catalog(self) -> None:
        """Until `follow` has read all of the catalog that can be read now."""
        replica = self.replica
        ends = await self._cluster.readable_ends([tp for tp in replica.positions if tp.topic == replica.topics.items])
        while replica.short_of(ends):  # noqa: ASYNC110 (a restore replaces whatever could signal it)
            await asyncio.sleep(_GATHER_S / 5)

    def reassign(self) -> None:
        """Call when the shards that the replica owns have changed."""
        if self._consumer:
            self._consumer.read_from(self.replica.followed())

    async def follow(self, clock: Callable[[], Now]) -> None:
        replica = self.replica
        configs = await self._cluster.topic_configs(*replica.topics.rows, replica.topics.items)
        patience_s = max(min(map(deletions_kept_ms, configs.values())) / 2000, _MIN_PATIENCE_S)
        current_us, passing = clock().epoch_us, dict(replica.highwaters)
        async with self._cluster.consumer(replica.followed()) as self._consumer:
            self.reassign()  # shards may have moved while it started
            while True:
                if fetches := await self._consumer.poll():
                    for fetch in fetches:
                        replica.take(fetch)
                    replica.apply()
                    self.on_change()
                if clock().epoch_us - current_us > patience_s * 1e6:
                    raise FellBehind("this pod has lagged for so long that it may have missed deletions")
                if not replica.short_of(passing):
                    current_us, passing = clock().epoch_us, dict(replica.highwaters)
                if not self.lag:
                    await asyncio.sleep(_GATHER_S)

    async def watch(self) -> None:
        """Notice replaced topics and new partitions of the catalog, which also shows that Kafka still answers."""
        cluster, replica = self._cluster, self.replica
        while True:
            await asyncio.sleep(_CHECK_EVERY_S)
            with suppress(KafkaError):  # the missing beats tell of an outage that lasts
                await cluster.check_topic_ids(self._topic_ids)
                if new := set(await cluster.partitions(replica.topics.items)) - replica.positions.keys():
                    beginnings = await cluster.beginnings(new)
                    replica.positions |= beginnings
                    self.reassign()
                self._health.beat("reading Kafka")

    async def read_to_the_end(self) -> bool:
        """Returns whether there was anything to read."""
        cluster, replica, followed = self._cluster, self.replica, self.replica.followed().keys()
        catalog = {partition for partition in followed if partition.topic == replica.topics.items}
        ends = await cluster.ends(followed - catalog) | await cluster.readable_ends(catalog)
        starts, was_behind = {tp: replica.positions[tp] for tp in ends}, replica.short_of(ends) > 0
        async with aclosing(read_range(cluster, starts, ends, self._health.restoring)) as fetches:
            async for fetch in fetches:
                replica.take(fetch)
        return was_behind
