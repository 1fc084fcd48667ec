"""Takes over an assignment of the consumer group. Only the shards that another worker has had are loaded."""

import secrets
from collections.abc import AsyncIterator

from aiokafka import TopicPartition

from recsys_stream.core import Lines
from recsys_stream.errors import ServiceError, Unrecoverable
from worker.kafka import Cluster, Membership, read_whole
from worker.monitoring.health import Health
from worker.records import Fetch, Offsets
from worker.round.owner import Owner
from worker.runtime.follower import Follower
from worker.stored.checkpoint import Checkpoint, read_checkpoint, trusted_checkpoint
from worker.stored.profiles import restore_profiles
from worker.topics import Topics


async def take_over(
    cluster: Cluster, owner: Owner, follower: Follower, membership: Membership, health: Health
) -> tuple[Checkpoint, frozenset[int]]:
    """Returns where the stored state stands, and the shards that were loaded."""
    replica, topics = follower.replica, follower.replica.topics
    shards, checkpoint = shards_of(membership, topics), await trusted_checkpoint(cluster)
    if not checkpoint.bookmarks.keys() >= membership.partitions:
        raise ServiceError("a topic that the group reads was deleted")
    gained, ends = shards - owner.keep(shards, checkpoint.statuses.shards), Offsets()
    follower.reassign()
    if gained:
        await follower.catch_up()
        replica.owned = shards
        follower.reassign()
        ends = await cluster.ends([TopicPartition(topic, shard) for topic in topics.sharded for shard in gained])
        async for shard, log in restore_profiles(cluster, replica.engine, gained, health.restoring):
            owner.changelog.gain(shard, log)
            health.restoring()
        for topic in owner.publisher.topics_to_learn():
            published = read_whole(cluster, [TopicPartition(topic, shard) for shard in gained], health.restoring)
            owner.publisher.learn(topic, await _fingerprints(published))
    await _check_logs(cluster, checkpoint, owner.changelog.lengths())
    owner.begin_term(secrets.token_hex(8), {tp: checkpoint.bookmarks[tp] for tp in sorted(membership.partitions)}, ends)
    return checkpoint, gained


def shards_of(membership: Membership, topics: Topics) -> frozenset[int]:
    return frozenset(partition.partition for partition in membership.partitions if partition.topic == topics.forwards)


async def _fingerprints(fetches: AsyncIterator[Fetch]) -> dict[bytes, int]:
    """Of each key's latest record. The records themselves would take more room than the profiles do."""
    found: dict[bytes, int] = {}
    async for fetch in fetches:
        latest = {record.key: record.value for record in fetch.records()}
        kept = {key: value for key, value in latest.items() if value is not None}
        found.update(zip(kept, Lines.of(list(kept.values())).fingerprints().tolist(), strict=True))
        for key in latest.keys() - kept.keys():
            found.pop(key, None)
    return found


async def _check_logs(cluster: Cluster, checkpoint: Checkpoint, lengths: Offsets) -> None:
    """The logs that were loaded must be those that the bookmarks belong to."""
    for partition, length in lengths.items():
        if (stored := checkpoint.log_length(partition)) in (None, length):
            continue
        if (await read_checkpoint(cluster)).log_length(partition) != stored:
            raise ServiceError("another worker has taken over these shards")
        raise Unrecoverable(
            f"{partition.topic}[{partition.partition}] has {length} segments, where "
            f"{Topics.of(cluster.settings).status} has noted {stored}, so one of the two has lost records; "
            "restore a snapshot, or start anew, under another --name"
        )
