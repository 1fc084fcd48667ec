"""What a round is told, and what it leaves for its caller to do."""

from collections import Counter
from typing import NamedTuple

from worker.records import Offsets, Outbox


class Now(NamedTuple):
    """`steady_s` never jumps, and has no fixed origin. `epoch_us` is the time by Kafka's clock."""

    steady_s: float
    epoch_us: int


class Conditions(NamedTuple):
    """`budget_bytes` is what each part of a round may read or write."""

    budget_bytes: int
    redis_in_sync: bool = True
    redis_problem: str | None = None


class RoundOutbox(Outbox):
    """To be committed in one transaction with the group's `offsets`, if the topics still have these `topic_ids`.

    The rest is for metrics and logs. `oldest_ms` is the oldest timestamp of the input, and `busy` what is left to do.
    """

    def __init__(self) -> None:
        super().__init__()
        self.offsets: Offsets = {}
        self.topic_ids: dict[str, str] = {}
        self.read_records = self.read_bytes = self.events = self.skipped = self.lost_records = 0
        self.rejected, self.published, self.hits = Counter[str](), Counter[str](), Counter[str]()
        self.oldest_ms: int | None = None
        self.busy: str | None = None
        self.warnings: list[str] = []
        self.errors: list[str] = []
