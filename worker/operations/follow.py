"""Follows the output topic."""

from collections.abc import AsyncGenerator

import click

from worker.kafka import Cluster, latest_of, read_range
from worker.stored.manifest import read_manifest
from worker.topics import Topics


async def published_lists(cluster: Cluster, current_first: bool) -> AsyncGenerator[tuple[str, str, bytes | None]]:
    """(platform, user, record) for each list that is published from now on. The record of a deletion is None."""
    await read_manifest(cluster)
    topic = Topics.of(cluster.settings).recommendations
    partitions = await cluster.partitions(topic)
    ends = await cluster.ends(partitions)
    current = await latest_of(read_range(cluster, await cluster.beginnings(partitions), ends)) if current_first else {}
    async with cluster.consumer(ends) as consumer:
        click.echo(f"Following {topic}; Ctrl-C stops.", err=True)
        records = list(current.items())
        while True:
            for key, value in records:
                platform, _, user_id = key.decode().partition(":")
                yield platform, user_id, value
            records = [(record.key, record.value) for fetch in await consumer.poll() for record in fetch.records()]
