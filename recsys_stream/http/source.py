"""What the HTTP API needs from the process that it runs in."""

from dataclasses import dataclass
from typing import Protocol

from recsys_stream.core import Answers, Entry, Named, Stated
from recsys_stream.core.batches import ProfileDelta
from recsys_stream.settings import FieldSettings, ModelSettings


@dataclass
class Activity:
    """Of the process that answers. `events`, `dead_letters` and `rejected_posts` are totals.

    `lag` is in records. Of a sample of `first_uses`, so many were `hits` of their user's list, and `popular_hits`
    of popularity's.
    """

    events: int
    dead_letters: int
    rejected_posts: int
    lag: int
    freshness_ms: float | None
    first_uses: int = 0
    hits: int = 0
    popular_hits: int = 0


class Source(Protocol):
    """Called on the event loop. The properties may be replaced at any time, and are only read when ready."""

    stopping: bool  # it still answers, but should be sent no more

    @property
    def answers(self) -> Answers: ...

    @property
    def model(self) -> ModelSettings: ...

    @property
    def fields(self) -> FieldSettings: ...

    async def submit(self, events: Stated) -> None:
        """Returns once they are durable, or raises `ServiceError`."""

    def count_rejected(self, events: int) -> None:
        """So many posted events were refused. They become no dead letters, as their sender is told."""

    async def change_item(self, item_id: str, entry: Entry | None, partial: bool = False) -> None:
        """Store a checked catalog entry or a part of one, or with None delete it. Returns as `submit` does."""

    async def stored_profile(self, user_id: str) -> Named[ProfileDelta] | None:
        """The user's deltas, oldest first; or None if the engine holds every profile."""

    def unhealthy(self) -> str | None:
        """Why the process should be restarted, if it should."""

    def unready(self) -> str | None:
        """Why it cannot answer yet, if it cannot."""

    def activity(self) -> Activity: ...

    def metrics(self) -> bytes:
        """In the Prometheus text format."""
