"""Compresses single batches, by gzip, which every Kafka client reads with no extra library."""

from typing import Any

import cramjam
from aiokafka import AIOKafkaProducer
from aiokafka.producer.message_accumulator import BatchBuilder
from aiokafka.record._crecords import default_records

_GZIP = 1


def compressing_batch(producer: AIOKafkaProducer) -> Any:
    accumulator, is_transactional = producer._message_accumulator, producer._txn_manager.transactional_id is not None
    return BatchBuilder(accumulator._batch_size, _GZIP, is_transactional=is_transactional)


def _gzip(payload: Any) -> bytes:
    return bytes(cramjam.gzip.compress(payload, level=1))


default_records.gzip_encode = _gzip  # aiokafka's own is at level 9, and many times slower
