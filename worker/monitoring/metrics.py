"""Every Prometheus metric. docs/operations.md lists them."""

from collections.abc import Mapping

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

from recsys_stream.core import Engine, hit_rate
from recsys_stream.settings import EVENT_FIELDS

disable_created_metrics()

EVENTS = Counter("recsys_events", "Events accepted from the input topic.")
SKIPPED = Counter("recsys_skipped_events", "Events that the table of event types leaves out, or that name nothing.")
DEAD_LETTERS = Counter("recsys_dead_letters", "Records rejected, by the field or rule at fault.", ["reason"])
REJECTED_POSTS = Counter("recsys_rejected_posts", "Posted events that were refused.")
LOST_RECORDS = Counter("recsys_lost_records", "Input that Kafka deleted before it was read.")
LAG = Gauge("recsys_lag_records", "Records in this pod's partitions that it has not applied.")
FRESHNESS = Histogram(
    "recsys_freshness_seconds",
    "From the timestamp of a round's oldest record to the round's commit.",
    buckets=(0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 30, 300),
)
STALEST_ROW = Gauge("recsys_stalest_row_seconds", "Age of the oldest change that some item's neighbors may lack.")
STALEST_LIST = Gauge("recsys_stalest_list_seconds", "Age of the oldest change that some user's list may lack.")
STALEST_ACTIVE_LIST = Gauge(
    "recsys_stalest_active_list_seconds", "Age of the oldest row that a list of the last hour's users may not follow."
)
PUBLISHED = Counter("recsys_published", "Result records written, deletions included.", ["kind"])
FIRST_USES = Counter("recsys_first_uses", "First uses of an item that were sampled for the live hit rate.")
HITS = Counter(
    "recsys_first_use_hits", "Those whose item was in a list just before: the user's, or popularity's.", ["list"]
)
TABLE_SIZE = Gauge("recsys_table_size", "Entries in this pod's tables.", ["table"])
SHARDS = Gauge("recsys_shards", "Shards that this worker owns.")
SETTLED = Gauge("recsys_settled", "1 if this worker has nothing left to do.")
RESTORE_PROGRESS = Gauge("recsys_restore_progress", "The share of stored state that has been read, from 0 to 1.")
RESTARTS = Counter("recsys_restarts", "Times that state was read again from Kafka after a failure.")
REDIS_ERRORS = Counter("recsys_redis_errors", "Failed attempts to write to Redis.")
REDIS_IN_SYNC = Gauge("recsys_redis_in_sync", "1 unless Redis is waiting to be refilled.")

# A series that first appears with a count hides that rise from `rate`.
for _cause in (*EVENT_FIELDS, "json", "size", "catalog"):
    DEAD_LETTERS.labels(_cause)
for _kind in ("neighbors", "next", "recommendations"):
    PUBLISHED.labels(_kind)
for _list in hit_rate.LISTS:
    HITS.labels(_list)


def count_hits(counts: Mapping[str, int]) -> None:
    FIRST_USES.inc(counts[hit_rate.FIRST_USES])
    for name in hit_rate.LISTS:
        HITS.labels(name).inc(counts[name])


def measure_tables(engine: Engine) -> None:
    TABLE_SIZE.labels("users").set(engine.names.users.in_use().sum())
    TABLE_SIZE.labels("items").set(len(engine.names.items))
    TABLE_SIZE.labels("pairs").set(sum(map(engine.items.pairs, engine.items.platforms)))
    TABLE_SIZE.labels("dense_rows").set(engine.items.dense_rows())


def value_of(metric: Counter | Gauge) -> float:
    """Summed over its labels."""
    return sum(sample.value for family in metric.collect() for sample in family.samples)
