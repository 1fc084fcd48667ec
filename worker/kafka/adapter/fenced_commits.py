"""Transactions that the consumer group fences (KIP-447), which aiokafka lacks.

Each transaction commits offsets together with the member's generation, and the broker refuses those of a member
that the group has moved past. A new owner first waits until no such commit is pending. So a worker needs one
producer, and one transaction a round, however many shards it owns.
"""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from types import SimpleNamespace
from typing import Any, NamedTuple

from aiokafka import AIOKafkaProducer, TopicPartition, errors
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.producer import sender
from aiokafka.protocol.api import RequestStruct, Response
from aiokafka.protocol.types import Boolean, CompactArray, Int16, Int32, Int64

from worker.kafka.adapter.protocol import TEXT, entries, message, request_for

_FENCED = (errors.IllegalGenerationError.errno, errors.UnknownMemberIdError.errno)
_UNSTABLE_OFFSET_COMMIT = 88
_TRY_AGAIN = (
    _UNSTABLE_OFFSET_COMMIT,
    errors.CoordinatorLoadInProgressError.errno,
    errors.CoordinatorNotAvailableError.errno,
    errors.NotCoordinatorError.errno,
)
# The wait when the last transaction's markers are still being written; 20 ms by default, and it takes about 1.
sender.BACKOFF_OVERRIDE = 0.002


class Fenced(errors.KafkaError):
    """The group has moved on without this member."""


class Membership(NamedTuple):
    group: str
    member_id: str
    generation: int
    partitions: frozenset[TopicPartition]


def _topics(*partition_fields: tuple[str, Any]) -> tuple[str, Any]:
    return "topics", entries(("name", TEXT), ("partitions", entries(*partition_fields)))


class _CommitResponse(Response):
    API_KEY, API_VERSION = 28, 3
    SCHEMA = message(("throttle_time_ms", Int32), _topics(("partition", Int32), ("error_code", Int16)))


class _CommitV3(RequestStruct):
    API_KEY, API_VERSION, RESPONSE_TYPE = 28, 3, _CommitResponse
    SCHEMA = message(
        ("transactional_id", TEXT),
        ("group_id", TEXT),
        ("producer_id", Int64),
        ("producer_epoch", Int16),
        ("generation_id", Int32),
        ("member_id", TEXT),
        ("group_instance_id", TEXT),
        _topics(("partition", Int32), ("offset", Int64), ("leader_epoch", Int32), ("metadata", TEXT)),
    )


class _OffsetsResponse(Response):
    API_KEY, API_VERSION = 9, 7
    SCHEMA = message(
        ("throttle_time_ms", Int32),
        _topics(
            ("partition", Int32), ("offset", Int64), ("leader_epoch", Int32), ("metadata", TEXT), ("error_code", Int16)
        ),
        ("error_code", Int16),
    )


class _OffsetsV7(RequestStruct):
    API_KEY, API_VERSION, RESPONSE_TYPE = 9, 7, _OffsetsResponse
    SCHEMA = message(
        ("group_id", TEXT),
        ("topics", entries(("name", TEXT), ("partitions", CompactArray(Int32)))),
        ("require_stable", Boolean),
    )


_Commit, _Offsets = request_for(_CommitV3), request_for(_OffsetsV7)


def _by_topic(rows: Iterable[tuple[str, Any]]) -> list[tuple[str, list[Any]]]:
    grouped = defaultdict(list)
    for topic, row in rows:
        grouped[topic].append(row)
    return list(grouped.items())


class _CommitAsMember(sender.TxnOffsetCommitHandler):
    member: Membership

    def create_request(self) -> Any:
        transaction, member = self._sender._txn_manager, self.member
        offsets = _by_topic((tp.topic, (tp.partition, at.offset, -1, "")) for tp, at in self._offsets.items())
        producer = transaction.producer_id, transaction.producer_epoch
        identity = member.generation, member.member_id, None
        return _Commit(transaction.transactional_id, member.group, *producer, *identity, offsets)

    def handle_response(self, response: Any) -> Any:
        if any(code in _FENCED for _, outcomes in response.topics for _, code in outcomes):
            self._sender._txn_manager.error_transaction(Fenced("another worker has taken over these shards"))
            return None
        return super().handle_response(SimpleNamespace(errors=response.topics))


async def commit_offsets_as(producer: AIOKafkaProducer, member: Membership, offsets: dict[TopicPartition, int]) -> None:
    """Add offsets to the open transaction. Raises `Fenced`, after which only a new producer can end it."""

    async def commit(pending: Any, group: str) -> None:
        handler = _CommitAsMember(producer._sender, dict(pending), group)
        handler.member = member
        await handler.do(await producer._sender._find_coordinator(sender.CoordinationType.GROUP, group))

    producer._sender._do_txn_offset_commit = commit
    await producer.send_offsets_to_transaction(offsets, member.group)


async def stable_offsets(
    admin: AIOKafkaAdminClient, group: str, partitions: Collection[TopicPartition]
) -> dict[TopicPartition, int]:
    """The group's committed offsets, once no transaction that would change them is open."""
    request = _Offsets(group, _by_topic(partitions), True)
    while partitions:
        with suppress(errors.CoordinatorNotAvailableError):
            response = await admin._send_request(request, await admin.find_coordinator(group))
            rows = [(topic, row) for topic, listed in response.topics for row in listed]
            codes = {response.error_code, *(row[4] for _, row in rows)} - {0}
            if not codes:
                return {TopicPartition(topic, row[0]): row[1] for topic, row in rows if row[1] >= 0}
            if fatal := codes.difference(_TRY_AGAIN):
                raise errors.for_code(fatal.pop())(f"reading the offsets of group {group}")
        await asyncio.sleep(0.02)
    return {}


async def abandon(producer: AIOKafkaProducer) -> None:
    """Close a producer without waiting for what it has queued: `stop` would wait for ever on a dead broker."""
    producer._closed = True
    task = producer._sender.sender_task
    if task is not None and not task.done():
        producer._message_accumulator.fail_all(errors.ProducerClosed())
        while not task.done():  # the first cancellation only makes it wait for its requests
            task.cancel()
            await asyncio.wait([task], timeout=0.05)
    await producer.client.close()
