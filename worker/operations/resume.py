"""Stores where to go on in input that no longer leads on from the stored state."""

from typing import Literal

from worker.formats.control import Gap
from worker.formats.status import Bookmark
from worker.kafka import Cluster, commit_once
from worker.records import Outbox
from worker.stored.checkpoint import read_checkpoint
from worker.topics import Topics

Start = Literal["start", "end", "stored"]


async def resume(cluster: Cluster, start: Start) -> list[str]:
    """Touches only the partitions that are in doubt. Returns what it did."""
    checkpoint, topics, outbox, done = await read_checkpoint(cluster), Topics.of(cluster.settings), Outbox(), []
    beginnings = await cluster.beginnings(checkpoint.doubts)
    for partition, reason in checkpoint.doubts.items():
        bookmark, end = checkpoint.bookmarks[partition], checkpoint.ends[partition]
        offset = {"start": beginnings[partition], "end": end, "stored": min(bookmark.offset, end)}[start]
        resumed = Bookmark(offset, checkpoint.topic_ids[partition.topic], bookmark.lost)
        outbox.add(topics.status, 0, *resumed.record(partition))
        outbox.add(topics.control, 0, *Gap(partition.topic, partition.partition, reason, resumed=True).record())
        done.append(f"{partition.topic}[{partition.partition}] goes on at offset {offset}")
    if outbox:
        await commit_once(cluster, outbox)
    return done
