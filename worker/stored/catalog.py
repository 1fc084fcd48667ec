"""Reads the catalog back from its topic."""

from recsys_stream.core import Engine
from worker.formats.catalog import CatalogLog
from worker.kafka import Cluster, read_range
from worker.topics import Topics


async def restore_catalog(cluster: Cluster, engine: Engine) -> None:
    partitions, log = await cluster.partitions(Topics.of(cluster.settings).items), CatalogLog(engine)
    async for fetch in read_range(
        cluster, await cluster.beginnings(partitions), await cluster.readable_ends(partitions)
    ):
        log.read(fetch.partition.partition, fetch.records())
