"""Restores a pod's state from Kafka, and again after each failure."""

import asyncio
import gc
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from aiokafka.errors import KafkaError

from recsys_stream.errors import ServiceError, Unrecoverable
from recsys_stream.settings import ResourceSettings
from worker.kafka import Cluster, keep_reading_kafkas_clock
from worker.monitoring import metrics
from worker.monitoring.health import Health
from worker.round.boundary import Now
from worker.runtime.follower import Follower
from worker.topics import Topics

logger = logging.getLogger(__name__)
_OUTAGES = (KafkaError, OSError, ServiceError)
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.1, 5


class Recovery:
    """`follower` is the last that was restored, so HTTP can answer from it while the next is."""

    def __init__(self, cluster: Cluster, resources: ResourceSettings, health: Health, clock: Callable[[], Now]) -> None:
        self._cluster, self._resources, self._health, self._clock = cluster, resources, health, clock
        self.follower: Follower | None = None

    async def run(
        self, work: Callable[[Follower], Awaitable[None]], prepare: Callable[[], Awaitable[None]] | None = None
    ) -> None:
        while True:
            self._health.beat("reading Kafka")
            try:
                if prepare:
                    await prepare()
                self.follower = await Follower.restored(self._cluster, self._resources, self._health)
                gc.collect()  # the last one
                jobs = work(self.follower), self.follower.follow(self._clock), self.follower.watch()
                await until_one_ends(*jobs, keep_reading_kafkas_clock(self._cluster))
            except Unrecoverable:
                raise
            except _OUTAGES as error:
                self._failed(str(error) or type(error).__name__)
            await self._wait_for_kafka()

    def _failed(self, reason: str) -> None:
        logger.warning("Restoring state from Kafka after: %s", reason)
        self._health.failed(reason)
        metrics.RESTARTS.inc()
        metrics.SETTLED.set(0)
        if self.follower:
            self.follower.replica.engine.users.drop_profiles()  # answers do not need them, and the next needs the room

    async def _wait_for_kafka(self) -> None:
        while True:
            await asyncio.sleep(min(_FIRST_PAUSE_S * 2 ** min(self._health.failures, 10), _LONGEST_PAUSE_S))
            with suppress(*_OUTAGES):
                await self._cluster.ends(await self._cluster.partitions(Topics.of(self._cluster.settings).control))
                return


async def until_one_ends(*jobs: Awaitable[Any]) -> None:
    """Raise what the first job to end raises, after stopping the others."""
    tasks = [asyncio.ensure_future(job) for job in jobs]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        done.pop().result()
    finally:
        while running := [task for task in tasks if task.cancel()]:  # `wait_for` can swallow a cancellation
            await asyncio.wait(running, timeout=2)
