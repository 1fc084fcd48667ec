"""Talking to Kafka: connections, topics, reading and transactions."""

from worker.kafka.adapter.fenced_commits import Fenced, Membership, stable_offsets
from worker.kafka.clients import FAILOVER_S, FETCH_OPTIONS, Consumer, Producer, through_failover
from worker.kafka.clock import keep_reading_kafkas_clock, read_kafkas_clock
from worker.kafka.connection import Cluster, connect
from worker.kafka.pace import Pace
from worker.kafka.reading import OnProgress, latest_of, read_range, read_whole
from worker.kafka.topic_setup import HOUR_MS, check_topics, create_topics, deletions_kept_ms, roll_ms, topic_warnings
from worker.kafka.writing import TRANSACTION_TIMEOUT_S, commit_once, write_nothing
