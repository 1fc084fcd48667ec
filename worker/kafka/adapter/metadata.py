"""Version 10 of Kafka's metadata request, which has what aiokafka's lacks: topic ids and leader epochs."""

from collections.abc import Collection
from types import SimpleNamespace
from typing import Any, NamedTuple

from aiokafka import errors
from aiokafka.protocol.api import RequestStruct, Response
from aiokafka.protocol.types import Boolean, CompactArray, Int16, Int32

from worker.kafka.adapter.protocol import TEXT, Uuid, entries, message, request_for

NO_ID = "0" * 32
_NODES = CompactArray(Int32)
_newest_epochs: dict[tuple[str, int], int] = {}  # by topic id and partition, for all clients of this process


class _Response(Response):
    API_KEY, API_VERSION = 3, 10
    _PARTITIONS = entries(
        ("error_code", Int16), ("partition", Int32), ("leader", Int32), ("leader_epoch", Int32),
        ("replicas", _NODES), ("in_sync", _NODES), ("offline", _NODES),
    )  # fmt: skip
    _TOPICS = entries(
        ("error_code", Int16), ("name", TEXT), ("id", Uuid), ("is_internal", Boolean), ("partitions", _PARTITIONS),
        ("operations", Int32),
    )  # fmt: skip
    SCHEMA = message(
        ("throttle_time_ms", Int32),
        ("brokers", entries(("node_id", Int32), ("host", TEXT), ("port", Int32), ("rack", TEXT))),
        ("cluster_id", TEXT),
        ("controller_id", Int32),
        ("topics", _TOPICS),
    )


class _RequestV10(RequestStruct):
    API_KEY, API_VERSION, RESPONSE_TYPE = 3, 10, _Response
    SCHEMA = message(
        ("topics", entries(("id", Uuid), ("name", TEXT))),
        ("allow_auto_topic_creation", Boolean),
        ("include_cluster_operations", Boolean),
        ("include_topic_operations", Boolean),
    )


_Request = request_for(_RequestV10)


class Partition(NamedTuple):
    """The first five fields are those that aiokafka expects."""

    error_code: int
    number: int
    leader: int
    replicas: list[int]
    in_sync: list[int]
    epoch: int


class Topic(NamedTuple):
    """A topic that is deleted and created again gets another `id`."""

    error_code: int
    id: str
    partitions: list[Partition]


class Metadata(NamedTuple):
    """`brokers` are those that the controller holds to be alive, as (id, host, port, rack)."""

    brokers: list[tuple[int, str, int, str | None]]
    controller: int
    topics: dict[str, Topic]

    def for_aiokafka(self) -> Any:
        topics = [(topic.error_code, name, False, topic.partitions) for name, topic in self.topics.items()]
        return SimpleNamespace(API_VERSION=5, brokers=self.brokers, controller_id=self.controller, topics=topics)


async def ask_for_metadata(connection: Any, topics: Collection[str] | None) -> Metadata:
    """About these topics, or with None about all. It never makes the broker create one."""
    wanted: Any = None if topics is None else [(NO_ID, topic) for topic in topics]
    response = await connection.send(_Request(wanted, False, False, False))
    described = {
        name: Topic(code, topic_id, [Partition._make((*row[:3], *row[4:6], row[3])) for row in partitions])
        for code, name, topic_id, _, partitions, _ in response.topics
    }
    if not response.brokers or not all(map(_is_current, described.values())):
        raise errors.StaleMetadata("a broker's view of the cluster is out of date")
    return Metadata(response.brokers, response.controller_id, described)


def _is_current(topic: Topic) -> bool:
    """A broker that wakes from a freeze still calls itself the leader, and would report ends that are long past."""
    for partition in topic.partitions:
        if 0 <= partition.epoch < _newest_epochs.get((topic.id, partition.number), 0):
            return False
        _newest_epochs[topic.id, partition.number] = partition.epoch
    return True
