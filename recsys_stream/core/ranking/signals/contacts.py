"""An item gains by the share of the user's contacts who have it."""

from collections.abc import Iterator
from typing import NamedTuple

from recsys_stream.core.arrays import Array, Lists, entries, step
from recsys_stream.core.batches import UNIT
from recsys_stream.core.items.baskets import entry_target
from recsys_stream.core.ranking.evidence import Tally, add
from recsys_stream.core.ranking.history import History
from recsys_stream.core.ranking.signal import Part, Signal
from recsys_stream.core.ranking.subjects import Subjects

_SHRINK = 5  # keeps the taste of a single contact from counting in full


class _Inputs(NamedTuple):
    baskets: Lists
    roots: Array
    weight: float


@step
def _gather(inputs: _Inputs, subjects: Subjects, position: int, history: History, tally: Tally) -> float:
    active, contacts = 0, entries(subjects.contacts, subjects.users[position])
    for place, contact in enumerate(contacts):
        person = inputs.roots[entry_target(contact)]
        if person == subjects.itself[position] or (
            person != entry_target(contact) and _is_twice(inputs, contacts, place)
        ):
            continue
        theirs = entries(inputs.baskets, person)
        active += len(theirs) > 0
        for entry in theirs:
            add(tally, entry_target(entry), 1)
    return inputs.weight * UNIT / (active + _SHRINK)


@step
def _is_twice(inputs: _Inputs, contacts: Array, place: int) -> bool:
    """Whether the person behind this alias is also followed under their own id, or under an earlier alias."""
    person = inputs.roots[entry_target(contacts[place])]
    for other, contact in enumerate(contacts):
        if entry_target(contact) == person or (other < place and inputs.roots[entry_target(contact)] == person):
            return True
    return False


class Contacts(Signal):
    source, gather = "contacts", _gather

    def prepare(self) -> _Inputs:
        return _Inputs(self.model.baskets.lists, self.names.roots, float(self.settings.contact_weight))

    def explain(self, history: History, item: int, total: int, scale: float) -> Iterator[Part]:
        if total:
            yield {"kind": "contacts", "count": total, "contribution": total * scale}
