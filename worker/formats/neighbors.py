"""Reads the topics of items' rows. Their records are public, and `core/results/records.py` writes them."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from operator import attrgetter

import msgspec
import numpy as np

from recsys_stream.core import Names
from recsys_stream.core.batches import UNIT, NeighborDelta
from recsys_stream.formats.versions import Versioned, decode

_CHUNK_ROWS = 256


class _Neighbor(msgspec.Struct, gc=False):
    item: str
    similarity: float
    weight: float = float("nan")


class Neighbors(Versioned):
    users: int = 0
    neighbors: list[_Neighbor] = []  # noqa: RUF012 (msgspec copies it)


def read_neighbors(names: Names, records: dict[bytes, bytes | None]) -> Iterator[tuple[str, NeighborDelta]]:
    """By platform, in chunks."""
    by_platform = defaultdict(list)
    for key, value in records.items():
        platform, _, item_id = key.decode().partition(":")
        if platform not in names.dropped_platforms:
            by_platform[platform].append((item_id, value))
    for platform, listed in by_platform.items():
        for first in range(0, len(listed), _CHUNK_ROWS):
            yield platform, _delta(names, listed[first : first + _CHUNK_ROWS])


def _delta(names: Names, listed: list[tuple[str, bytes | None]]) -> NeighborDelta:
    records = [Neighbors() if value is None else decode(value, Neighbors) for _, value in listed]
    sizes = np.array([len(record.neighbors) for record in records], np.int32)
    flat = list(itertools.chain.from_iterable(record.neighbors for record in records))
    similarity, weight = (
        np.fromiter(map(attrgetter(name), flat), float, len(flat)) for name in ("similarity", "weight")
    )
    columns, filled = np.empty((3, len(records), sizes.max()), np.int32), np.arange(sizes.max()) < sizes[:, None]
    columns[0][filled] = names.items.numbers(list(map(attrgetter("item"), flat)))
    columns[1][filled] = np.rint(similarity * UNIT)
    columns[2][filled] = np.rint(np.where(np.isnan(weight), similarity, weight) * UNIT)
    items = names.items.numbers([item_id for item_id, _ in listed]).astype(np.int64)
    return NeighborDelta(items, np.array([record.users for record in records], np.int32), sizes, *columns)
