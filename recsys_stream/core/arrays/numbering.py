"""Numbers for hashes. Millions of them take a tenth of the room of a dict."""

import numpy as np

from recsys_stream.core.arrays.kernel import Array, kernel
from recsys_stream.core.arrays.ragged import resized


class Numbering:
    """Gives each new int64 the next number."""

    def __init__(self) -> None:
        self.count = 0
        self._hashes, self._slots = np.zeros(0, np.int64), np.zeros(0, np.int32)

    def numbers(self, hashes: Array) -> Array:
        if (needed := self.count + len(hashes)) > len(self._hashes):
            self._hashes = resized(self._hashes, needed * 5 // 4)
        if 3 * needed > 2 * len(self._slots):
            self._slots = np.full(1 << (3 * needed // 2).bit_length(), -1, np.int32)
            _number(self._hashes[: self.count], self._slots, self._hashes, 0, np.empty(self.count, np.int32))
        numbers = np.empty(len(hashes), np.int32)
        self.count = _number(hashes, self._slots, self._hashes, self.count, numbers)
        return numbers


@kernel
def _number(hashes: Array, slots: Array, known: Array, count: int, numbers: Array) -> int:
    for place, value in enumerate(hashes):
        slot = value & (len(slots) - 1)
        while slots[slot] >= 0 and known[slots[slot]] != value:
            slot = (slot + 1) & (len(slots) - 1)
        if slots[slot] < 0:
            slots[slot], known[count] = count, value
            count += 1
        numbers[place] = slots[slot]
    return count
