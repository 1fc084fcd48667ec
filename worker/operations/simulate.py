"""Sends the simulated tracker's catalog and events to Kafka."""

import asyncio
import itertools
import signal
from collections.abc import Iterable
from contextlib import suppress

import msgspec

from recsys_stream.errors import InputError
from recsys_stream.files.rejects import say
from recsys_stream.simulation.settings import SimulationSettings
from recsys_stream.simulation.tracker import Event, Tracker, paced
from worker.kafka import FAILOVER_S, Cluster, Producer
from worker.operations.running import run_on_kafka
from worker.records import Outbox, partition_for
from worker.settings import KafkaSettings
from worker.stored.manifest import open_deployment
from worker.topics import Topics

_HISTORY_BATCH = 10_000


def simulate(kafka: KafkaSettings, settings: SimulationSettings, with_history: bool) -> None:
    tracker, topics, sent = Tracker(settings.users, settings.seed), Topics.of(kafka), 0

    async def work(cluster: Cluster) -> None:
        fields = (await open_deployment(cluster)).fields
        if fields.mapped() or fields.rules() or fields.type:
            raise InputError("this deployment maps fields or fixes --type; simulate into another one, with --name")
        partitions = await cluster.partition_counts([topics.events, topics.items])
        async with cluster.producer() as producer:

            async def send_events(events: list[Event]) -> None:
                nonlocal sent
                await _send(producer, topics.events, partitions[topics.events], "user", events)
                sent += len(events)

            await _send(producer, topics.items, partitions[topics.items], "item", tracker.catalog())
            history = tracker.history()
            while with_history and (events := list(itertools.islice(history, _HISTORY_BATCH))):
                await send_events(events)
            say(f"Sent {len(tracker.applications)} applications to {topics.items}, and {sent:,} events of history.")
            say(f"Sending {settings.rate:g} simulated events a second to {topics.events}; Ctrl-C stops.")
            async for events in paced(tracker, settings.rate, settings.seconds):
                await send_events(events)

    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    with suppress(KeyboardInterrupt):
        run_on_kafka(kafka, work)
    print(f"Sent {sent:,} simulated events to {topics.events}.")


async def _send(producer: Producer, topic: str, partitions: int, key: str, records: Iterable[Event]) -> None:
    outbox = Outbox()
    for record in records:
        record_key = record[key].encode()
        outbox.add(topic, partition_for(record_key, partitions), record_key, msgspec.json.encode(record))
    async with asyncio.timeout(2 * FAILOVER_S):
        await producer.send_outbox(outbox)
