"""Outside ids and the numbers that stand for them. Numbers differ between processes and never show in results."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from recsys_stream.core.arrays import Array, Vocabulary, kernel
from recsys_stream.core.batches import MAX_IDS, NONE, PLATFORM_SLOTS, Batch


@dataclass(slots=True)
class Named[Rows: Batch]:
    """A batch with the ids that its numbers index: the form in which it enters or leaves a process."""

    users: list[str]
    items: list[str]
    platforms: list[str]
    rows: Rows

    def __len__(self) -> int:
        return len(self.rows)

    def select(self, rows: Array | slice) -> Named[Rows]:
        """These rows, with only the ids that they mention."""
        return _compacted(self.users, self.items, self.platforms, self.rows[rows])

    def without_platforms(self, names: Collection[str]) -> Named[Rows]:
        numbers = [number for number, name in enumerate(self.platforms) if name in names]
        return self.select((self.rows.item == NONE) | ~np.isin(self.rows.platform, numbers))


class Names:
    """The three vocabularies of one engine. Contacts are among `users`.

    `roots` has, for each user, the one whose basket and list are theirs: they themselves, but for an alias.
    """

    def __init__(self) -> None:
        self.users, self.items = Vocabulary("users", MAX_IDS), Vocabulary("items", MAX_IDS)
        self.platforms = Vocabulary("platforms", PLATFORM_SLOTS, "; `configure --drop-platform` makes room")
        self.roots = np.zeros(0, np.int32)
        self.dropped_platforms: frozenset[str] = frozenset()
        self.platforms.numbers(["all", "web"])  # ALL and WEB

    def numbered[Rows: Batch](self, batch: Named[Rows]) -> Rows:
        """The rows in our numbers, but for those on a dropped platform."""
        if self.dropped_platforms and not self.dropped_platforms.isdisjoint(batch.platforms):
            batch = batch.without_platforms(self.dropped_platforms)
        rows, users = batch.rows, self.users.numbers(batch.users)
        user, item, contact, platform = np.array([rows.user, rows.item, rows.contact, rows.platform], np.int32)
        _renumber(user, users)
        _renumber(contact, users)
        _renumber(item, self.items.numbers(batch.items))
        _renumber(platform, self.platforms.numbers(batch.platforms))
        return rows.replace(user=user, item=item, contact=contact, platform=platform)

    def named[Rows: Batch](self, rows: Rows) -> Named[Rows]:
        """The reverse of `numbered`."""
        return _compacted(self.users.ids, self.items.ids, self.platforms.ids, rows)

    def adopt(self, other: Names) -> None:
        """Number all ids as the other does. Call it first."""
        for own, theirs in ((self.users, other.users), (self.items, other.items), (self.platforms, other.platforms)):
            own.numbers(theirs.ids)


def _compacted[Rows: Batch](users: list[str], items: list[str], platforms: list[str], rows: Rows) -> Named[Rows]:
    size = len(rows)
    numbers = np.concatenate([rows.user, rows.contact, rows.item, rows.platform], dtype=np.int32)
    people, item, platform = numbers[: 2 * size], numbers[2 * size : 3 * size], numbers[3 * size :]
    kept = _mentioned(users, people), _mentioned(items, item), _mentioned(platforms, platform)
    return Named(*kept, rows.replace(user=people[:size], contact=people[size:], item=item, platform=platform))


def _mentioned(ids: list[str], numbers: Array) -> list[str]:
    """Renumbers in place."""
    old_numbers = np.empty(len(numbers), np.int32)
    count = _number_by_first_use(numbers, np.empty(len(ids), np.uint32), old_numbers)
    return list(map(ids.__getitem__, old_numbers[:count].tolist()))


@kernel
def _number_by_first_use(numbers: Array, new_numbers: Array, old_numbers: Array) -> int:
    """`new_numbers` need not be cleared: an entry counts only if `old_numbers` points back to it."""
    count = 0
    for row, old in enumerate(numbers):
        if old != NONE:
            if new_numbers[old] >= count or old_numbers[new_numbers[old]] != old:
                new_numbers[old], old_numbers[count] = count, old
                count += 1
            numbers[row] = new_numbers[old]
    return count


@kernel
def _renumber(numbers: Array, new_numbers: Array) -> None:
    for row, old in enumerate(numbers):
        if old != NONE:
            numbers[row] = new_numbers[old]
