"""Takes what aiokafka has fetched as whole batches, without building a `ConsumerRecord` for each record.

It also reports progress that holds no record (transaction markers, aborted and compacted batches), which
`getmany` hides and which is needed to know that a partition has been read to its end.
"""

import asyncio
from collections import deque
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.consumer.fetcher import FetchResult

from worker.records import Fetch

_ABORT_MARKER = SimpleNamespace(key=bytes(4))


async def take_fetches(consumer: AIOKafkaConsumer, timeout_s: float) -> list[Fetch]:
    fetcher = consumer._fetcher
    if fetcher.error_future.done():
        fetcher.error_future.result()
    if not fetcher._records:
        waiter = fetcher._create_fetch_waiter()
        try:
            await asyncio.wait([waiter], timeout=timeout_s)
        finally:
            waiter.cancel()
        if not waiter.cancelled():
            waiter.result()
    fetches = []
    while fetcher._records:
        partition, result = fetcher._records.popitem(last=False)
        fetcher._notify(fetcher._wait_consume_future)
        if not isinstance(result, FetchResult):
            result.check_raise()
        elif result.has_more() and result.check_assignment(partition):
            unpacker = result._partition_records
            start, collector = unpacker.next_fetch_offset, _Collector(unpacker._records)
            unpacker._records = collector
            result.getall()
            span = start, unpacker.next_fetch_offset, _highwater(consumer, partition)
            stable = consumer.last_stable_offset(partition) or 0
            fetches.append(Fetch(partition, *span, collector.kept, collector.size, collector.marked_ms, stable))
    return fetches


def standstills(consumer: AIOKafkaConsumer) -> list[Fetch]:
    """An empty fetch at each partition's position."""
    subscription = consumer._subscription.subscription
    assignment = subscription and subscription.assignment
    states = {partition: assignment.state_value(partition) for partition in assignment.tps} if assignment else {}
    return [
        Fetch(partition, state.position, state.position, _highwater(consumer, partition))
        for partition, state in states.items()
        if state.has_valid_position
    ]


def _highwater(consumer: AIOKafkaConsumer, partition: TopicPartition) -> int:
    highwater = consumer.highwater(partition)
    return -1 if highwater is None else int(highwater)


class _Collector:
    """Stands in for a fetch's batches. aiokafka decides which are committed; those it would unpack are kept."""

    def __init__(self, batches: Any) -> None:
        self.has_next, self._batches = batches.has_next, batches
        self.kept, self.size = deque[Any](), batches.size_in_bytes()
        self.marked_ms: int | None = None

    def next_batch(self) -> _Collector:
        self._batch = self._batches.next_batch()
        return self

    def __getattr__(self, name: str) -> Any:
        return getattr(self._batch, name)

    def __next__(self) -> Any:
        """Asked of markers only. One that the log cleaner has emptied still ends its producer's transaction."""
        self.marked_ms = self._batch.max_timestamp
        return next(self._batch, _ABORT_MARKER)

    def __iter__(self) -> Iterator[Any]:
        self.kept.append(self._batch)
        return iter(())
