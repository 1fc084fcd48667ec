"""Writes checked events as the records that a deployment's workers read."""

from functools import lru_cache, partial

import numpy as np

from recsys_stream.core import TYPE_OF_KIND, Array, Stated, distinct, readable_under
from recsys_stream.errors import InputError
from recsys_stream.settings import FieldSettings
from worker.records import Outbox, partition_for


class EventWriter:
    """`fields` are the deployment's own. Records are keyed by user."""

    def __init__(self, fields: FieldSettings, topic: str, partitions: int) -> None:
        self._fields, self._topic, self._partitions = fields, topic, partitions
        self._partition_of = lru_cache(1 << 20)(partial(partition_for, partitions=partitions))

    def outbox(self, events: Stated, rows: Array) -> Outbox:
        """The records for these rows, in their order."""
        batch, outbox, fixed = events.batch, Outbox(), self._fields.type
        if fixed and {TYPE_OF_KIND[kind] for kind in distinct(batch.rows.kind[rows]).tolist()} - {fixed, "forget"}:
            raise InputError(f"the workers treat every event as {fixed} (--type); this file has others")
        users, user = np.unique(batch.rows.user[rows], return_inverse=True)
        user_keys = np.array([batch.users[number].encode() for number in users.tolist()], object)
        partition = np.array(list(map(self._partition_of, user_keys)), np.int32)[user]
        order = np.argsort(partition, kind="stable")
        keys = user_keys[user[order]].tolist()
        values = readable_under(self._fields, events.select(rows[order]).records())
        bounds = np.searchsorted(partition[order], np.arange(self._partitions + 1))
        for number in range(self._partitions):
            part = slice(bounds[number], bounds[number + 1])
            outbox.extend(self._topic, number, zip(keys[part], values[part], strict=True))
        return outbox
