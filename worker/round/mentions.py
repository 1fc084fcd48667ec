"""Which former contacts each shard's log of baskets still names.

A root's basket also has the contacts of its aliases, whose profiles are in other shards. So when one of those contacts
is forgotten, no profile tells the root's shard that its log must be rewritten. The entry's deletion does.
"""

from collections import defaultdict
from collections.abc import Collection

from recsys_stream.core import Engine
from recsys_stream.core.batches import FOLLOW, NEVER, BasketDelta
from worker.round.shards import Shards


class Mentions:
    """Of another worker's shards it never forgets any, which at worst costs a rewrite after a takeover."""

    def __init__(self, engine: Engine, shards: Shards) -> None:
        self._engine, self._shards = engine, shards
        self._named = defaultdict[int, set[int]](set)
        self._being_replaced: dict[int, set[int]] = {}
        self._unchecked, self._checked_version = set[int](), 0

    def note(self, changes: BasketDelta) -> None:
        for shard, rows in self._shards.split(changes[(changes.kind == FOLLOW) & (changes.value == 0)]):
            self._named[shard].update(rows.contact.tolist())
            self._unchecked.add(shard)

    def gain(self, shard: int) -> None:
        self._named[shard] |= self._being_replaced.pop(shard, set())
        self._unchecked.add(shard)

    def take_unerased(self, owned: Collection[int]) -> list[int]:
        """The shards that name someone who is forgotten, of those that may have come to since the last call."""
        users, unchecked, self._unchecked = self._engine.users, self._unchecked, set()
        suspects = owned if users.erasure_version != self._checked_version else unchecked.intersection(owned)
        self._checked_version = users.erasure_version
        named = {shard: list(self._named[shard]) for shard in suspects if users.erasure_version}
        return [shard for shard, contacts in named.items() if (users.cutoffs_us()[contacts] > NEVER).any()]

    def contacts(self) -> set[int]:
        return set().union(*self._named.values(), *self._being_replaced.values())

    def begin_rewrite(self, shard: int) -> None:
        self._being_replaced[shard] = self._named.pop(shard, set())

    def end_rewrite(self, shard: int) -> None:
        del self._being_replaced[shard]
