"""The parts of the worker that decide what counts, without a broker."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
from aiokafka import TopicPartition

from recsys_stream import Recommender
from recsys_stream.core import Names
from recsys_stream.core.batches import USE, BasketDelta, Entries, Table
from recsys_stream.formats.segments import MAX_VALUE_BYTES, pack, unpack
from worker.formats.catalog import CatalogLog
from worker.formats.logs import FellBehind, ShardLog
from worker.kafka import Pace
from worker.records import Fetch
from worker.round.inbox import Inbox


def rows_of(names, count, value=1, id_length=4):
    ids = [f"{number:0{id_length}d}" for number in range(count)]
    entries = Entries(names.users.numbers(ids), names.items.numbers(ids), *np.full((3, count), value))
    return BasketDelta.of(Table(USE), entries)


def test_segments_fit_a_record_whatever_the_ids():
    names = Names()
    rows = rows_of(names, 20_000, id_length=256)
    values = [value for _, value in pack(names, rows)]
    assert max(map(len, values)) <= MAX_VALUE_BYTES
    read = BasketDelta.join([names.numbered(unpack(value).batch(BasketDelta)) for value in values])
    assert all(np.array_equal(getattr(read, column), getattr(rows, column)) for column in rows.__struct_fields__)


@pytest.fixture
def written():
    """Two rounds, a rewrite, and another round."""
    names, log = Names(), ShardLog()
    records = log.append(names, rows_of(names, 1, value=1)) + log.append(names, rows_of(names, 1, value=2))
    records += log.append(names, rows_of(names, 1, value=2), repeats=True)
    log.begin_at(2)
    return records + log.append(names, rows_of(names, 1, value=3)) + log.deletions(1) + log.deletions(5)


def values_read(restored_from, followed=()):
    log = ShardLog()
    assert not any(log.read(*record) for record in restored_from)
    segments = [*log.restored(), *(log.read(*record) for record in followed)]
    return [segment.batch(BasketDelta).rows.value[0] for segment in segments if segment]


def test_a_log_reads_the_same_before_and_after_compaction(written):
    assert [key for key, value in dict(written).items() if value] == [b"0:2", b"0:3"]
    assert values_read(written) == values_read(written[1:]) == values_read(written[2:]) == [2, 3]
    assert values_read(written[:1], written[1:]) == [1, 2, 3]


def test_a_reader_notices_what_compaction_took_from_under_it(written):
    for restored_from, followed in (
        (written[:1], written[2:]),
        (written[1:2], []),
        (written[1:3], []),
        ([], written[1:]),
    ):
        with pytest.raises(FellBehind):
            values_read(restored_from, followed)


def test_deletions_that_a_crash_cut_short_are_taken_up(written):
    log = ShardLog()
    for record in written[:-1]:
        log.read(*record)
    assert len(list(log.restored())) == 2
    assert log.deletions(5) == written[-1:] and not log.has_obsolete


def test_the_catalog_does_not_depend_on_the_order_of_partitions():
    def record(timestamp, title):
        value = title and json.dumps({"item": "vim", "title": title}).encode()
        return [SimpleNamespace(key=b"vim", value=value, timestamp=timestamp, offset=timestamp)]

    for order in ([(0, record(1, "old")), (1, record(2, "new"))], [(1, record(2, "new")), (0, record(1, "old"))]):
        log = CatalogLog(engine := Recommender().engine)
        for read in order:
            log.read(*read)
        assert engine.catalog.title("vim") == "new"
        log.read(0, record(3, None))
        log.read(1, record(4, None))
        assert engine.catalog.entry("vim") is None


def test_the_inbox_trims_repeats_and_asks_to_seek_over_gaps():
    partition, seeks = TopicPartition("events", 0), []
    inbox = Inbox({partition: 10}, "items")
    for start, end in ((0, 5), (5, 20), (30, 40), (10, 20), (20, 30), (40, 40)):
        inbox.put([Fetch(partition, start, end, 100)])
        if inbox.astray:
            seeks += inbox.realign({partition: 0}, {partition: 100}).values()
    for end in (20, 30):
        inbox.take(1000)
        assert inbox.taken == {partition: end}
    assert not inbox.waiting
    assert (seeks, inbox.taken, inbox.lag) == ([10, 20, 30], {partition: 30}, 70)
    assert (inbox.shrunk({partition: 30}), inbox.shrunk({partition: 29})) == ([], [partition])


def test_transactions_settle_at_what_the_broker_can_take():
    clock, durations_s = SimpleNamespace(now=0), []
    pace = Pace(16_000_000, lambda: clock.now)
    for bytes_per_s in [10**9] * 20 + [50_000] * 30:
        durations_s.append(pace.budget / bytes_per_s)
        with pace.committing(pace.budget):
            clock.now += durations_s[-1]
    assert durations_s[20] == 320 and all(0.9 < duration_s < 2.6 for duration_s in durations_s[21:])
