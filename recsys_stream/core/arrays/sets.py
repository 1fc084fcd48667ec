"""Many sets of numbers, each in no order."""

import numpy as np

from recsys_stream.core.arrays.kernel import Array, kernel
from recsys_stream.core.arrays.ragged import Lists, Ragged, entries
from recsys_stream.core.arrays.runs import distinct, end_of_run, runs


class Sets(Ragged):
    """Both methods take pairs, as two int32 columns, and return the distinct owners."""

    def __init__(self) -> None:
        super().__init__(np.int32)

    def add(self, owners: Array, members: Array) -> Array:
        """None of the pairs is there yet."""
        gaining, counts = runs(np.sort(owners))
        self.reserve(gaining, self.size[gaining] + counts)
        _add(self.lists, owners, members)
        return gaining

    def remove(self, owners: Array, members: Array, member_room: int) -> Array:
        order = np.argsort(owners)
        _remove(self.lists, owners[order], members[order], np.zeros(member_room, bool))
        return distinct(owners)


@kernel
def _add(sets: Lists, owners: Array, members: Array) -> None:
    for pair, owner in enumerate(owners):
        sets.data[sets.start[owner] + sets.size[owner]] = members[pair]
        sets.size[owner] += 1


@kernel
def _remove(sets: Lists, owners: Array, members: Array, leaving: Array) -> None:
    """The pairs are grouped by owner, so that each set is read once."""
    first = 0
    while first < len(owners):
        end = end_of_run(owners, first)
        for member in members[first:end]:
            leaving[member] = True
        held, kept = entries(sets, owners[first]), 0
        for member in held:
            held[kept] = member
            kept += not leaving[member]
            leaving[member] = False
        sets.size[owners[first]] = kept
        first = end
