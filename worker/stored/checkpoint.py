"""Where the stored state stands in its input, and whether the input still leads on from there.

Bookmarks are committed with the state. The group's offsets only fence workers and show lag, so losing them is harmless.
"""

from collections.abc import Collection
from dataclasses import dataclass, field

from aiokafka import TopicPartition

from recsys_stream.errors import InputError, Unrecoverable
from worker.formats.control import Gap, Manifest
from worker.formats.status import Bookmark, Bookmarks, Statuses, bookmark_key, parse_statuses, shard_key
from worker.kafka import HOUR_MS, Cluster, latest_of, read_range, stable_offsets, through_failover
from worker.records import Offsets
from worker.stored.manifest import read_manifest, write_control
from worker.topics import Topics

WAY_OUT = (
    "So it is not known which of the records there were applied. Choose where to go on: "
    "`recsys-stream resume --from start` applies all of them, `--from end` none, and `--from stored` keeps the offsets"
)
_FIRST_WINDOW, _WIDENING = 2000, 8


@dataclass
class Checkpoint:
    """`bookmarks` and `ends` cover all that the group reads. `doubts` has why a bookmark cannot be trusted."""

    manifest: Manifest
    statuses: Statuses
    topic_ids: dict[str, str]
    ends: Offsets
    bookmarks: Bookmarks = field(default_factory=dict)
    doubts: dict[TopicPartition, str] = field(default_factory=dict)

    @property
    def doubt(self) -> str | None:
        return next((f"{reason}. {WAY_OUT}" for reason in self.doubts.values()), None)

    @property
    def loss(self) -> str | None:
        """Also at a first start, on input that is older than its retention."""
        lost = {partition: bookmark.lost for partition, bookmark in self.bookmarks.items() if bookmark.lost}
        if not lost:
            return None
        return (
            f"{min(lost).topic} had lost {sum(lost.values()):,} records before this deployment could read them, so its "
            "results lack those. `snapshot` and `restore` carry another deployment's history over"
        )

    def log_length(self, partition: TopicPartition) -> int | None:
        """Of a shard's profiles or baskets; None if its last owner kept no bookmarks."""
        if bookmark := self.statuses.bookmarks.get(partition):
            return bookmark.offset
        return None if partition.partition in self.statuses.shards else 0


async def read_checkpoint(cluster: Cluster) -> Checkpoint:
    """Bookmarks are read before ends, so none can lie past an end but by a loss."""
    manifest, topics = await read_manifest(cluster), Topics.of(cluster.settings)
    partitions = await cluster.partitions(*topics.consumed)
    logs = [TopicPartition(topic, shard) for topic in topics.logs for shard in range(manifest.shards)]
    statuses = await read_statuses(cluster, manifest.shards, [*partitions, *logs])
    inherited: Offsets = {}
    if manifest.began_at_version_1 and statuses.shards and not statuses.bookmarks.keys() >= set(partitions):
        inherited = await through_failover(lambda: stable_offsets(cluster.admin, cluster.settings.name, partitions))
    beginnings, ends = await cluster.beginnings(partitions), await cluster.ends(partitions)
    checkpoint = Checkpoint(manifest, statuses, await cluster.topic_ids(topics.consumed), ends)
    # By name, they have bookmarks. By id, they have none.
    same = {tp.topic for tp, mark in statuses.bookmarks.items() if mark.topic_id == checkpoint.topic_ids.get(tp.topic)}
    replaced = {tp.topic for tp in statuses.bookmarks} - same
    for partition in partitions:
        topic_id, bookmark = checkpoint.topic_ids.get(partition.topic, ""), statuses.bookmarks.get(partition)
        fresh = Bookmark(beginnings[partition], topic_id, beginnings[partition] * (partition.topic == topics.events))
        if bookmark is None or (bookmark.topic_id != topic_id and partition.topic not in replaced):
            bookmark = Bookmark(inherited[partition], topic_id) if partition in inherited else fresh
        checkpoint.bookmarks[partition] = bookmark
        if reason := _doubt_about(checkpoint, partition, partition.topic in replaced):
            if partition.topic == topics.items:  # it is only read for its bad records
                checkpoint.bookmarks[partition] = fresh
            else:
                checkpoint.doubts[partition] = reason
    placed = {topics.items, *(partition.topic for partition in (*statuses.bookmarks, *inherited))}
    unplaced = [partition for partition in partitions if partition.topic not in placed]
    checkpoint.doubts |= await _lost_inheritance(cluster, checkpoint, unplaced)
    return checkpoint


async def trusted_checkpoint(cluster: Cluster) -> Checkpoint:
    """Raises `Unrecoverable` if there is any doubt."""
    checkpoint = await read_checkpoint(cluster)
    for partition in checkpoint.doubts:
        bookmark, end = checkpoint.bookmarks[partition], checkpoint.ends[partition]
        if bookmark.topic_id == checkpoint.topic_ids.get(partition.topic) and bookmark.offset > end:
            await remember_shrinking(cluster, checkpoint.manifest, partition, bookmark.offset, end)
    if checkpoint.doubt:
        raise Unrecoverable(checkpoint.doubt)
    return checkpoint


async def remember_shrinking(
    cluster: Cluster, manifest: Manifest, partition: TopicPartition, offset: int, end: int
) -> None:
    """New records would soon fill the partition up to the bookmark again, and hide that it shrank."""
    if partition not in manifest.gaps or manifest.gaps[partition].resumed:
        await write_control(
            cluster, Gap(partition.topic, partition.partition, _shrunk(partition, offset, end)).record()
        )


def _doubt_about(checkpoint: Checkpoint, partition: TopicPartition, is_replaced: bool) -> str | None:
    bookmark, gap = checkpoint.bookmarks[partition], checkpoint.manifest.gaps.get(partition)
    if is_replaced:
        return f"topic {partition.topic} was deleted and created again"
    if gap and not gap.resumed:
        return gap.reason
    if bookmark.offset > checkpoint.ends[partition]:
        return _shrunk(partition, bookmark.offset, checkpoint.ends[partition])
    return None


def _shrunk(partition: TopicPartition, offset: int, end: int) -> str:
    return f"{partition.topic}[{partition.partition}] was read up to offset {offset}, and then ended at {end}"


async def _lost_inheritance(
    cluster: Cluster, checkpoint: Checkpoint, unplaced: Collection[TopicPartition]
) -> dict[TopicPartition, str]:
    """Version 1 went by the group's offsets alone. It cannot have read what came long after it last worked."""
    worked_us = [status.time_us for status in checkpoint.statuses.shards.values() if status.version == 1]
    filled = [partition for partition in unplaced if checkpoint.ends[partition]]
    if not worked_us or not filled:
        return {}
    later = await cluster.offsets_at(filled, max(worked_us) // 1000 + HOUR_MS)
    doubted = {partition.topic for partition in filled if later[partition] != 0}
    reason = "release 0.1.0 kept its place in topic {} only in the offsets of its group, and they are gone"
    return {partition: reason.format(partition.topic) for partition in unplaced if partition.topic in doubted}


async def read_statuses(cluster: Cluster, shards: int, marked: Collection[TopicPartition] | None) -> Statuses:
    """Reads back from the end until it has all shards and the `marked` partitions, or with None to the beginning.

    Each round adds records, and each heartbeat repeats all of a worker's, so the last few seconds are enough.
    """
    partition = TopicPartition(Topics.of(cluster.settings).status, 0)
    wanted = {*map(shard_key, range(shards)), *map(bookmark_key, marked or ())}
    beginning, ends = (await cluster.beginnings([partition]))[partition], await cluster.ends([partition])
    window = ends[partition] if marked is None else _FIRST_WINDOW
    while True:
        start = max(ends[partition] - window, beginning)
        latest = await latest_of(read_range(cluster, {partition: start}, ends, to_the_present=True))
        if start == beginning or wanted <= latest.keys():
            return parse_statuses(latest, shards)
        window *= _WIDENING


async def with_the_workers_topics(cluster: Cluster) -> Cluster:
    """Where workers or `restore` have run, their topics of events and items hold, whatever a command was given."""
    manifest = await read_manifest(cluster)
    statuses = (await read_statuses(cluster, manifest.shards, ())).shards.values()
    if statuses and (reads := max(statuses, key=lambda status: status.time_us).reads):
        return cluster.with_settings(events_topic=reads[0], items_topic=reads[1])
    if restored := manifest.restored:
        return cluster.with_settings(events_topic=restored.events_topics[0], items_topic=restored.items_topics[0])
    return cluster


async def check_first_start(cluster: Cluster, manifest: Manifest) -> None:
    """After a restore, a flag that is left out must not give the deployment an empty catalog, or no input."""
    if (restored := manifest.restored) and not (await read_statuses(cluster, manifest.shards, ())).shards:
        topics = Topics.of(cluster.settings)
        if topics.events not in restored.events_topics or topics.items not in restored.items_topics:
            raise InputError(
                f"{cluster.settings.name} was restored for other topics; start its workers with "
                f"--events-topic {restored.events_topics[0]} --items-topic {restored.items_topics[0]}"
            )
