"""Numbers for ids."""

import bisect
from array import array
from collections.abc import Sequence

import msgspec
import numpy as np

from recsys_stream.core.arrays.kernel import Array
from recsys_stream.core.arrays.ragged import Lists, resized
from recsys_stream.errors import InputError

_QUOTED_AT_ONCE = 1 << 16
_NONE = np.zeros(0, np.int64)


class Vocabulary(dict[str, int]):
    """Maps an id to its number. Indexing adds an unknown id; `get` does not.

    A number that is free has the empty id, and goes to the next new one. The length counts those too.
    """

    def __init__(self, noun: str, limit: int, advice: str = "") -> None:
        self.ids: list[str] = []
        self._noun, self._limit, self._advice = noun, limit, advice
        self.free_numbers, self.renamed, self.renamed_before = array("i"), array("i"), 0
        self._order = self._ranks = np.zeros(0, np.int32)
        self._quoted = Lists(np.zeros(0, np.uint8), np.zeros(0, np.int64), np.zeros(0, np.int32))
        self._unranked, self._unquoted = NewIds(self), NewIds(self)
        self._quoted_bytes = self.longest_quoted = 0

    def __len__(self) -> int:
        return len(self.ids)

    def __missing__(self, name: str) -> int:
        if self.free_numbers:
            self[name] = number = self.free_numbers.pop()
            self.ids[number] = name
            self.renamed.append(number)
            return number
        if len(self.ids) == self._limit:
            raise InputError(f"there are more than {self._limit:,} {self._noun}, which is the limit{self._advice}")
        self[name] = number = len(self.ids)
        self.ids.append(name)
        return number

    def numbers(self, ids: Sequence[str]) -> Array:
        return np.fromiter(map(self.__getitem__, ids), np.int32, len(ids))

    def in_use(self) -> Array:
        """A flag for each number."""
        (flags := np.ones(len(self.ids), bool))[self.free_numbers] = False
        return flags

    def free(self, numbers: list[int]) -> None:
        """Forget these ids. Nothing may hold their numbers any more."""
        for number in numbers:
            del self[self.ids[number]]
            self.ids[number] = ""
        if (excess := len(self.renamed) - len(self.ids)) > 0:
            del self.renamed[:excess]
            self.renamed_before += excess
            self._unquoted, self._quoted_bytes = NewIds(self), 0  # by now, most of those bytes are of former ids
        self.free_numbers.extend(numbers)
        self.renamed.extend(numbers)

    def ranks(self) -> Array:
        """Each id's place in the order that breaks ties: by `(id.casefold(), id)`."""
        if not self._unranked:
            return self._ranks
        new, total = self._unranked.take(), len(self.ids)
        if len(new) * 32 > total:
            in_order = sorted(range(total), key=self.ids.__getitem__)  # two plain sorts beat one by pairs
            in_order.sort(key=list(map(_folded, self.ids)).__getitem__)
            self._set_order(np.array(in_order, np.int32))
            return self._ranks
        if len(renamed := new[new < len(self._order)]):
            self._set_order(np.delete(self._order, self._ranks[renamed]))
        self._insert(sorted(new.tolist(), key=self._sort_key))
        return self._ranks

    def in_order(self) -> Array:
        """The numbers, by their ranks."""
        self.ranks()
        return self._order

    def quoted(self) -> Lists:
        """Each id as the bytes of a JSON string."""
        new = self._unquoted.take() if self._unquoted else _NONE
        for first in range(0, len(new), _QUOTED_AT_ONCE):
            some, total = new[first : first + _QUOTED_AT_ONCE], len(self.ids)
            texts = list(map(msgspec.json.encode, map(self.ids.__getitem__, some.tolist())))
            sizes = np.fromiter(map(len, texts), np.int32, len(texts))
            end = self._quoted_bytes + int(sizes.sum())
            data, start, size = (
                resized(held, need * 5 // 4) if need > len(held) else held
                for held, need in zip(self._quoted, (end, total, total), strict=True)
            )
            data[self._quoted_bytes : end] = np.frombuffer(b"".join(texts), np.uint8)
            start[some], size[some] = self._quoted_bytes + sizes.cumsum() - sizes, sizes
            self._quoted, self._quoted_bytes = Lists(data, start, size), end
            self.longest_quoted = max(self.longest_quoted, int(sizes.max()))
        return self._quoted

    def _set_order(self, order: Array) -> None:
        self._order, self._ranks = order, np.zeros(len(self.ids), np.int32)
        self._ranks[order] = np.arange(len(order), dtype=np.int32)

    def _insert(self, new: list[int]) -> None:
        """Give ranks to these numbers, which are in order."""
        places = np.array([bisect.bisect(self._order.data, self._sort_key(one), key=self._sort_key) for one in new])
        if len(new) == 1:
            moved = self._ranks + (self._ranks >= int(places[0]))  # ten times quicker than a lookup
        else:
            moved = self._ranks + np.bincount(places, minlength=len(self._order)).cumsum(dtype=np.int32)[self._ranks]
        self._order, self._ranks = np.insert(self._order, places, new), resized(moved, len(self.ids))
        self._ranks[new] = places + np.arange(len(new))

    def _sort_key(self, number: int) -> tuple[str, str]:
        return self.ids[number].casefold(), self.ids[number]


class NewIds:
    """For whoever derives something from each id: the numbers that have had a new one since the last `take`."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary, self._length, self._renamings = vocabulary, 0, 0

    def __bool__(self) -> bool:
        names = self._vocabulary
        return self._length < len(names.ids) or self._renamings < names.renamed_before + len(names.renamed)

    def take(self) -> Array:
        """Sorted."""
        names, known = self._vocabulary, self._length
        unread = self._renamings - names.renamed_before
        self._length, self._renamings = len(names.ids), names.renamed_before + len(names.renamed)
        added = np.arange(known if unread >= 0 else 0, self._length)
        if not 0 <= unread < len(names.renamed):
            return added
        return np.union1d(added, names.renamed[unread:])


def _folded(name: str) -> str:
    """With no second copy of an id that is folded already."""
    return name if (folded := name.casefold()) == name else folded
