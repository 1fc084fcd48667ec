"""The names of a deployment's topics."""

from dataclasses import dataclass
from functools import cache

from recsys_stream.core.batches import NEIGHBORS, NEXT
from recsys_stream.errors import InputError
from worker.settings import DEFAULT_NAME, KafkaSettings

DEFAULT_SHARDS = 12


@dataclass(frozen=True)
class Topics:
    events: str
    items: str
    recommendations: str
    neighbors: str
    next: str
    dead_letters: str
    forwards: str
    profiles: str
    baskets: str
    control: str
    status: str
    sends: str

    @classmethod
    @cache
    def of(cls, settings: KafkaSettings) -> Topics:
        own = f"{settings.name}-"
        public = "" if settings.name == DEFAULT_NAME else own
        topics = cls(
            settings.events_topic or f"{public}usage-events",
            settings.items_topic or f"{public}items",
            settings.recommendations_topic or f"{public}recommendations",
            settings.neighbors_topic or f"{own}neighbors",
            settings.next_topic or f"{own}next",
            settings.dead_letters_topic or f"{own}dead-letters",
            *(own + part for part in ("forwards", "profiles", "baskets", "control", "status", "sends")),
        )
        if twice := [name for name in topics.all if topics.all.count(name) > 1]:
            raise InputError(f"topic {twice[0]} is named for two purposes; check the --*-topic settings")
        return topics

    @property
    def all(self) -> tuple[str, ...]:
        return tuple(vars(self).values())

    @property
    def sharded(self) -> tuple[str, ...]:
        return self.profiles, self.baskets, self.forwards, *self.rows, self.recommendations

    @property
    def rows(self) -> dict[str, str]:
        """The topics of items' rows, each with its kind."""
        return {self.neighbors: NEIGHBORS, self.next: NEXT}

    @property
    def replicated(self) -> tuple[str, ...]:
        """What each owner writes, and all other pods follow."""
        return self.baskets, self.neighbors, self.next

    @property
    def logs(self) -> tuple[str, ...]:
        return self.profiles, self.baskets

    @property
    def compacted(self) -> tuple[str, ...]:
        return tuple(name for name in self.all if name not in (self.events, self.dead_letters, self.forwards))

    @property
    def consumed(self) -> tuple[str, ...]:
        """What the consumer group reads. Whoever is assigned a partition of `forwards` owns that shard."""
        return self.events, self.forwards, self.items

    @property
    def naming_users(self) -> tuple[str, ...]:
        """What an erasure has to clear. Dead letters expire instead."""
        return self.profiles, self.baskets, self.forwards, self.recommendations
