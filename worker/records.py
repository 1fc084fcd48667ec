"""Records on their way from Kafka and to it. Nothing here does I/O."""

import itertools
from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

from aiokafka import TopicPartition
from aiokafka.partitioner import murmur2

Record = tuple[bytes | None, bytes | None]
Offsets = dict[TopicPartition, int]
_RECORD_OVERHEAD_BYTES, _SAMPLED_RECORDS = 32, 256
_value = attrgetter("value")


@dataclass(slots=True)
class Fetch:
    """All committed records of one partition with `start <= offset < end`. `highwater` is -1 until it is known.

    `size` is in bytes, as fetched. `marked_ms` is the broker's time in the last transaction marker, if there is one.
    `stable` is how far the partition could be read when the broker answered.
    """

    partition: TopicPartition
    start: int
    end: int
    highwater: int
    batches: deque[Any] = field(default_factory=deque)
    size: int = 0
    marked_ms: int | None = None
    stable: int = 0

    def records(self) -> list[Any]:
        """Each has `offset`, `timestamp`, `key` and `value`. Can be called once."""
        return self._from_start(list(itertools.chain.from_iterable(self.batches)))

    def take(self, room_bytes: int) -> tuple[list[Any], int]:
        """Remove the first records, up to about this size once unpacked, and move `start`. Returns their size too."""
        taken: list[Any] = []
        size = 0
        while self.batches and size < room_bytes:
            records = self._from_start(list(self.batches.popleft()))
            while (batch_size := _size_of(records)) > 2 * room_bytes and len(records) > 1:
                self.batches.appendleft(records[len(records) // 2 :])
                records = records[: len(records) // 2]
            taken += records
            size += batch_size
        self.start = taken[-1].offset + 1 if self.batches else self.end
        return taken, size

    def _from_start(self, records: list[Any]) -> list[Any]:
        if records and records[0].offset < self.start:
            return [record for record in records if record.offset >= self.start]
        return records


def _size_of(records: list[Any]) -> int:
    """Of a long batch, by a sample."""
    stride = len(records) // _SAMPLED_RECORDS + 1
    return stride * sum(map(len, filter(None, map(_value, records[::stride])))) + _RECORD_OVERHEAD_BYTES * len(records)


def partition_for(key: bytes, partitions: int) -> int:
    """As Java's default partitioner."""
    return int(murmur2(key) & 0x7FFFFFFF) % partitions if partitions > 1 else 0


class Outbox:
    """Records to be written, in order within each partition, and their `size` in bytes.

    They are stamped with the time of sending, unless `stamp_ms` is given.
    """

    def __init__(self, stamp_ms: int | None = None) -> None:
        self.stamp_ms = stamp_ms
        self.records: dict[TopicPartition, list[Record]] = defaultdict(list)
        self.size = 0
        self.wordy_topics = set[str]()  # their records are JSON, and worth compressing

    def __bool__(self) -> bool:
        return bool(self.records)

    def is_compressed(self, partition: TopicPartition) -> bool:
        """A lone record is not: someone is waiting for it."""
        return partition.topic in self.wordy_topics and len(self.records[partition]) > 1

    def add(self, topic: str, partition: int, key: bytes | None, value: bytes | None) -> None:
        self.records[TopicPartition(topic, partition)].append((key, value))
        self.size += len(key or b"") + len(value or b"")

    def extend(self, topic: str, partition: int, records: Iterable[Record], *, first: bool = False) -> None:
        if records := list(records):
            held = self.records[TopicPartition(topic, partition)]
            held[slice(0) if first else slice(len(held), None)] = records
            self.size += sum(map(len, filter(None, itertools.chain.from_iterable(records))))
