"""One owner of one shard, whose rounds are stepped by hand."""

import json
from collections import deque
from types import SimpleNamespace

from aiokafka import TopicPartition

from recsys_stream.settings import ResourceSettings
from tests.in_memory.simulation import TOPICS
from tests.support.streams import START
from worker.formats.control import Manifest
from worker.formats.logs import ShardLog
from worker.formats.status import Bookmark
from worker.records import Fetch
from worker.round.boundary import Conditions, Now
from worker.round.owner import Owner
from worker.round.replica import Replica
from worker.round.reporter import WorkerFacts

INPUT, BUDGET = TopicPartition(TOPICS.events, 0), 1 << 20


def new_owner():
    replica = Replica(Manifest(shards=1), TOPICS, {}, ResourceSettings())
    list(replica.restore())
    return load_the_shard(Owner(replica, WorkerFacts("worker", "test")))


def load_the_shard(owner):
    owner.replica.owned = frozenset([0])
    owner.changelog.gain(0, ShardLog())
    owner.begin_term("term", {INPUT: Bookmark(0, "id")}, {TopicPartition(topic, 0): 0 for topic in TOPICS.sharded})
    owner.inbox.realign({INPUT: 0}, {INPUT: 0})
    return owner


def take(owner, at_s, *events):
    """An event is a dict, or a user and an item."""
    now, start = Now(at_s, int((START + at_s) * 1e6)), owner.inbox.taken[INPUT]
    values = (json.dumps(one if isinstance(one, dict) else {"user": one[0], "item": one[1]}).encode() for one in events)
    records = [SimpleNamespace(offset=at, timestamp=START * 1000, value=v) for at, v in enumerate(values, start)]
    owner.take([Fetch(INPUT, start, start + len(events), -1, deque([records]))], now, BUDGET)
    return now


def run_round(owner, at_s, *events, slice_cost_s=0):
    while owner.sweep(Now(at_s, 0), BUDGET):
        owner.sweeper.note_cost(slice_cost_s)
    outbox = owner.close(now := take(owner, at_s, *events), Conditions(BUDGET))
    owner.committed({}, now)
    return outbox


def lists_in(outbox):
    records = (json.loads(value) for _, value in outbox.records.get((TOPICS.recommendations, 0), []))
    return {record["user"]: [pick["item"] for pick in record["items"]] for record in records}
