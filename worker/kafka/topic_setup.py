"""How each topic is configured: creating those that are missing, and checking those that exist."""

import asyncio
import logging

from aiokafka import errors
from aiokafka.admin import NewTopic

from recsys_stream.errors import InputError, ServiceError
from worker.kafka.clients import through_failover
from worker.kafka.connection import Cluster
from worker.round.rewrites import GATHER_ERASURES_S
from worker.topics import DEFAULT_SHARDS, Topics

logger = logging.getLogger(__name__)
Config = dict[str, str]
HOUR_MS = 3_600_000
_ERASURE_DEADLINE_MS = 48 * HOUR_MS - GATHER_ERASURES_S * 1000  # what is left for the brokers
_BATCH_BYTES = 1_000_000
_REPLICAS = 3
_REFUSALS = (errors.PolicyViolationError.errno, errors.InvalidConfigurationError.errno)

_OWN = {"max.message.bytes": "1048588", "segment.bytes": str(64 << 20), "segment.ms": str(HOUR_MS)}
_COMPACTED = _OWN | {
    "cleanup.policy": "compact",
    "min.cleanable.dirty.ratio": "0.3",
    "max.compaction.lag.ms": str(6 * HOUR_MS),
    "delete.retention.ms": str(24 * HOUR_MS),
}
_DEAD_LETTERS = _OWN | {"cleanup.policy": "delete", "retention.ms": str(7 * 24 * HOUR_MS)}
# Workers delete forwards once they are applied, so that none can expire unread.
_FORWARDS = _OWN | {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}


async def create_topics(cluster: Cluster) -> None:
    topics = Topics.of(cluster.settings)
    counts = await cluster.partition_counts(topics.all)
    shards = counts.get(topics.profiles) or cluster.settings.shards or DEFAULT_SHARDS
    configs = dict.fromkeys(topics.compacted, _COMPACTED)
    configs |= {topics.events: {}, topics.dead_letters: _DEAD_LETTERS, topics.forwards: _FORWARDS}
    if not (missing := [name for name in configs if name not in counts]):
        return
    replicas = await _replication_factor(cluster)
    durable = {"unclean.leader.election.enable": "false"} | ({"min.insync.replicas": "2"} if replicas > 2 else {})
    wanted = [
        NewTopic(
            name, shards if name in (topics.events, *topics.sharded) else 1, replicas, None, configs[name] | durable
        )
        for name in missing
    ]
    if refused := await _create(cluster, wanted):
        accepted = [await _without_refused_settings(cluster, topic) for topic in wanted if topic.name in refused]
        for name, message in (await _create(cluster, accepted)).items():
            raise ServiceError(f"cannot create topic {name}: {message}")
    for _ in range(200):  # brokers learn of a new topic a moment later
        if len(await cluster.partition_counts(configs)) == len(configs):
            return
        await asyncio.sleep(0.05)
    raise ServiceError("Kafka accepted the new topics but does not list them")


async def _replication_factor(cluster: Cluster) -> int:
    return cluster.settings.replication_factor or min(_REPLICAS, await cluster.broker_count())


async def _create(cluster: Cluster, topics: list[NewTopic], validate_only: bool = False) -> dict[str, str]:
    """Returns the topics whose settings were refused, each with the reason."""
    refused = {}
    response = await through_failover(lambda: cluster.admin.create_topics(topics, validate_only=validate_only))
    for name, code, message in response.topic_errors:
        if code in _REFUSALS:
            refused[name] = message
        elif code not in (errors.NoError.errno, errors.TopicAlreadyExistsError.errno):
            raise ServiceError(f"cannot create topic {name}: {message or errors.for_code(code).__name__}")
    return refused


async def _without_refused_settings(cluster: Cluster, topic: NewTopic) -> NewTopic:
    """Managed clusters fix some settings, and refuse a topic that names them. Only the cleanup policy is a must."""

    def configured(config: Config) -> NewTopic:
        return NewTopic(topic.name, topic.num_partitions, topic.replication_factor, None, config)

    config = {name: value for name, value in topic.topic_configs.items() if name == "cleanup.policy"}
    for name, value in topic.topic_configs.items():
        if not await _create(cluster, [configured(config | {name: value})], validate_only=True):
            config[name] = value
    if left_out := sorted(topic.topic_configs.keys() - config):
        logger.warning("Topic %s keeps the cluster's own %s, as ours were refused", topic.name, ", ".join(left_out))
    return configured(config)


def roll_ms(config: Config) -> int:
    """A write closes the open segment once it is this old. The log cleaner leaves the open one alone."""
    age_ms = int(config.get("segment.ms", 7 * 24 * HOUR_MS))
    return min(age_ms, _compaction_lag_ms(config)) if _is_compacted(config) else age_ms


def deletions_kept_ms(config: Config) -> int:
    return int(config.get("delete.retention.ms", 24 * HOUR_MS))


async def check_topics(cluster: Cluster, shards: int) -> None:
    """Refuse topics on which state would be lost or misplaced."""
    topics = Topics.of(cluster.settings)
    if cluster.settings.shards not in (None, shards):
        raise InputError(
            f"this deployment has {shards} shards; leave out --shards, or restore a snapshot under another --name"
        )
    for name, count in (await cluster.partition_counts(topics.sharded)).items():
        if count != shards:
            raise ServiceError(
                f"topic {name} has {count} partitions, but this deployment has {shards} shards; "
                "restore a snapshot under another --name"
            )
    for name, config in (await cluster.topic_configs(*topics.compacted, topics.forwards, topics.dead_letters)).items():
        if name in topics.compacted and not _is_compacted(config):
            raise ServiceError(
                f"topic {name} has cleanup.policy={config.get('cleanup.policy')} and would lose state; "
                "set cleanup.policy=compact on it"
            )
        if name != topics.items and int(config.get("max.message.bytes", _BATCH_BYTES)) < _BATCH_BYTES:
            raise ServiceError(f"topic {name} takes too small records; set max.message.bytes={_BATCH_BYTES} on it")


async def topic_warnings(cluster: Cluster) -> list[str]:
    """Where topics that we did not create, or could not configure, fall short of what the docs promise."""
    topics, warnings = Topics.of(cluster.settings), []
    replicas = await _replication_factor(cluster)
    described = await cluster.describe(topics.all)
    if thin := [name for name, topic in described.items() if len(topic.partitions[0].replicas) < replicas]:
        warnings.append(f"fewer than {replicas} brokers hold {', '.join(sorted(thin))}; raise their replication factor")
    configs = await cluster.topic_configs(*topics.naming_users)
    if slow := [name for name, config in configs.items() if _erasure_ms(config) > _ERASURE_DEADLINE_MS]:
        advice = (
            f"{name}={_COMPACTED[name]}" for name in ("segment.ms", "max.compaction.lag.ms", "delete.retention.ms")
        )
        warnings.append(
            f"an erased user can stay on the brokers' disks for over 2 days in {', '.join(sorted(slow))}; "
            f"set {', '.join(advice)} there"
        )
    return warnings


def _erasure_ms(config: Config) -> int:
    """One cleaning removes a record. The deletion, which has the same key, goes with the first after it expires."""
    if not _is_compacted(config):
        return roll_ms(config) + HOUR_MS
    return 2 * (max(roll_ms(config) + HOUR_MS, _compaction_lag_ms(config))) + deletions_kept_ms(config)


def _compaction_lag_ms(config: Config) -> int:
    return int(config.get("max.compaction.lag.ms", 2**63 - 1))


def _is_compacted(config: Config) -> bool:
    return config.get("cleanup.policy") == "compact"
