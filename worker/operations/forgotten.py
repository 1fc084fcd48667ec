"""Finds out who was forgotten, so that `send` does not bring them back with rows that have no time."""

import numpy as np

from recsys_stream.core import Array
from recsys_stream.core.batches import FORGET
from recsys_stream.files.events import Chunk
from worker.kafka import Cluster
from worker.stored.erasures import ErasureSearch


class Forgotten:
    """A row without a time is stamped as it is read, which would put it after any `forget`."""

    def __init__(self, cluster: Cluster, erasure_secret: bytes) -> None:
        self._cluster, self._search, self._is_loaded = cluster, ErasureSearch(erasure_secret), False

    async def untimed_rows(self, chunk: Chunk) -> Array:
        """Which of the chunk's rows have no time, and are by or about a user who was forgotten before this run."""
        if not (untimed := chunk.batch.rows.undated > 0).any():
            return untimed
        if not self._is_loaded:
            await self._search.in_deployment(self._cluster)
            self._is_loaded = True
        return np.asarray(
            untimed & self._search.name_someone_forgotten(chunk.batch) & (chunk.batch.rows.kind != FORGET)
        )
