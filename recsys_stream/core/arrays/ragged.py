"""Many growing lists in one array."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic
from numba.types import ExternalFunction, intp, void

from recsys_stream.core.arrays.kernel import Array, inlined, kernel, step


class Lists(NamedTuple):
    """What a kernel sees of a `Ragged`: list `i` is `data[start[i] : start[i] + size[i]]`."""

    data: Array
    start: Array
    size: Array


@inlined
def entries(lists: Lists, owner: int) -> Array:
    start = lists.start[owner]
    return lists.data[start : start + lists.size[owner]]


@step
def prefetch(lists: Lists, owner: int) -> None:
    """Start loading a list that will be read soon, so that the waits for several lists overlap."""
    prefetch_array(entries(lists, owner))


@step
def prefetch_array(array: Array) -> None:
    for offset in range(0, min(array.size * array.itemsize, 1024), 64):
        _prefetch(array.ctypes.data + offset)


@intrinsic
def _prefetch(typing_context: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, word = builder.inttoptr(arguments[0], cgutils.voidptr_t), cgutils.int32_t
        function_type = ir.FunctionType(ir.VoidType(), [pointer.type, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        builder.call(function, [pointer, word(0), word(3), word(1)])  # to read, into every cache, as data

    return void(address), emit


@step
def zero(values: Array) -> None:
    for place in range(len(values)):
        values[place] = 0


def resized(array: Array, length: int, fill: Any = 0) -> Array:
    """The array with `fill` appended up to `length`."""
    if length <= len(array):
        return array
    grown = np.zeros(length, array.dtype) if fill == 0 else np.full(length, fill, array.dtype)  # zeros cost no time yet
    grown[: len(array)] = array
    return grown


class Ragged:
    """Kernels cannot allocate, so callers `reserve` room first; kernels then write entries and sizes in place."""

    def __init__(self, dtype: Any, width: int | None = None) -> None:
        data = np.empty((0, width) if width else 0, dtype)
        self.lists = Lists(data, np.zeros(0, np.int64), np.zeros(0, np.int32))
        self._capacity = np.zeros(0, np.int32)
        self._entry_bytes = data.itemsize * (width or 1)
        self._used = self._close_holes_at = 0

    @property
    def size(self) -> Array:
        return self.lists.size

    def __getitem__(self, owner: int) -> Array:
        data, start, size = self.lists
        return data[start[owner] : start[owner] + size[owner]]

    def fit(self, owners: int) -> None:
        """Have at least this many lists."""
        data, start, size = self.lists
        self.lists = Lists(data, resized(start, owners), resized(size, owners))
        self._capacity = resized(self._capacity, owners)

    def reserve(self, owners: Array, sizes: Array, *, exactly: bool = False) -> None:
        """Let each of these distinct lists grow to its size, and unless `exactly`, a little further."""
        cramped = sizes > self._capacity[owners]
        if not np.count_nonzero(cramped):
            return
        owners, sizes = owners[cramped].astype(np.int64), sizes[cramped]
        capacities = sizes if exactly else sizes + (sizes >> 3) + (sizes > 1)
        needed = int(capacities.sum())
        if self._used + needed > self._close_holes_at:
            self._close_holes(needed)
        self._capacity[owners] = capacities
        self._move_to(self.lists.data, owners)

    def _close_holes(self, needed: int) -> None:
        """Moved lists leave holes. Spare pages cost nothing until written, so a second array is seldom needed."""
        data, owners = self.lists.data, np.flatnonzero(self._capacity)
        self._used, self._close_holes_at = 0, (int(self._capacity.sum()) + needed) * 7 // 6 + 256
        if self._close_holes_at > len(data):
            data = np.empty((4 * self._close_holes_at, *data.shape[1:]), data.dtype)
        self._move_to(data, owners[np.argsort(self.lists.start[owners])])

    def _move_to(self, target: Array, owners: Array) -> None:
        data, start, size = self.lists
        self._used = _move(
            _bytes(data), _bytes(target), self._entry_bytes, start, size, self._capacity, owners, self._used
        )
        self.lists = Lists(target, start, size)

    def release(self, owners: Array) -> None:
        """Empty these lists and give up their room."""
        self.size[owners] = self._capacity[owners] = 0

    def gather(self, owners: Array) -> Array:
        """The entries of these lists, one list after another."""
        return self.spans(self.lists.start[owners], self.size[owners])

    def spans(self, starts: Array, sizes: Array) -> Array:
        """Parts of `data`, one after another. It overwrites `starts`."""
        data = self.lists.data
        gathered = np.empty((sizes.sum(), *data.shape[1:]), data.dtype)
        _move(_bytes(data), _bytes(gathered), self._entry_bytes, starts, sizes, sizes, np.arange(len(starts)), 0)
        return gathered

    def assign(self, owners: Array, sizes: Array, values: Array) -> None:
        """Replace these distinct lists by the values, which stand one list after another."""
        self.size[owners] = 0
        self.reserve(owners, sizes, exactly=True)
        self.size[owners] = sizes
        shifts = self.lists.start[owners] - (sizes.cumsum() - sizes)
        self.lists.data[np.repeat(shifts, sizes) + np.arange(len(values))] = values

    def pages(
        self, owners: Array, limit: Callable[[], int], key_of: Callable[[Array], Array]
    ) -> Iterator[tuple[Array, Array]]:
        """The entries of these sorted lists, `limit` at a time: the owner of each, and its place in the list.

        The lists may change between two pages, so the place in a long one is kept by the key that it is sorted by.
        """
        owners = owners[self.size[owners] > 0]
        ends, first, next_key = self.size[owners].cumsum(), 0, 0
        while first < len(owners):
            some = owners[first : np.searchsorted(ends, ends[first] + limit()) + 1]
            sizes = self.size[some]
            owner = np.repeat(some, sizes)
            place = np.arange(len(owner)) - np.repeat(sizes.cumsum() - sizes, sizes)
            start = int(np.searchsorted(key_of(self[some[0]]), next_key))
            if (end := start + limit()) < len(owner):
                first, next_key = int(np.searchsorted(owners, owner[end])), key_of(self[owner[end]])[place[end]]
            else:
                first, next_key = first + len(some), 0
            if start < len(owner):
                yield owner[start:end], place[start:end]

    def at(self, owners: Array, places: Array) -> Array:
        return self.lists.data.take(self.lists.start[owners] + places, axis=0)


def _bytes(data: Array) -> Array:
    return data.reshape(-1).view(np.uint8)


_memmove = ExternalFunction("memmove", intp(intp, intp, intp))


@kernel
def _move(
    source: Array, target: Array, entry_bytes: int, start: Array, size: Array, room: Array, owners: Array, used: int
) -> int:
    """Copy the owners' lists to `used` and on. The two arrays may be one."""
    for owner in owners:
        old, new = source[start[owner] * entry_bytes :], target[used * entry_bytes :]
        _memmove(new.ctypes.data, old.ctypes.data, size[owner] * entry_bytes)
        start[owner] = used
        used += room[owner]
    return used
