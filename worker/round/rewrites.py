"""Replaces the history in a shard's logs by its current rows, a part in each round.

That is also how a forgotten user leaves the logs. It costs a whole shard, so while input flows, erasures are gathered.
"""

import math
from collections.abc import Collection, Iterator

from recsys_stream.core.batches import NEVER, BasketDelta, ProfileDelta
from worker.formats.logs import ShardLog
from worker.records import Outbox, Record
from worker.round.boundary import Now
from worker.round.replica import Replica

MIN_REWRITE_ROWS = 200_000
_PART_BYTES, _PART_EVERY_S = 512 << 10, 0.1  # while input is flowing, that is about a twentieth of the time
GATHER_ERASURES_S, _PAUSE_S, _CHEAP_ROWS = 4 * 3600, 2, 2000
_ROW_BYTES, _DELETION_BYTES = 48, 24
Step = tuple[str, list[Record]]


class Rewrites:
    """`unerased` has the shards whose logs still name a forgotten user, each with the time since which they do.

    `applied_until_us` is the last time at which no input was waiting.
    """

    def __init__(self, replica: Replica, profile_logs: dict[int, ShardLog]) -> None:
        self._replica, self._engine, self._profile_logs = replica, replica.engine, profile_logs
        self.unerased: dict[int, float] = {}
        self._input_at = float("-inf")
        self.applied_until_us = NEVER
        self._weight_limits: dict[int, int] = {}
        self._running: tuple[int, Iterator[Step]] | None = None
        self._part_bytes, self._next_at, self._last_shard = _PART_BYTES, float("-inf"), -1

    @property
    def pending(self) -> bool:
        return bool(self._running or self.unerased)

    @property
    def is_running(self) -> bool:
        """If so, it holds the numbers of a shard's users."""
        return self._running is not None

    def wait_s(self, now_s: float) -> float:
        """Until there is something to write."""
        return 0 if self._running else max(min(map(self._erase_at, self.unerased), default=math.inf) - now_s, 0)

    def must_erase(self, now_s: float) -> bool:
        return any(self._erase_at(shard) <= now_s for shard in self.unerased)

    def release(self, shards: Collection[int]) -> None:
        """The next owner finds what is left to erase or to delete in the logs."""
        self.unerased = {shard: since_s for shard, since_s in self.unerased.items() if shard not in shards}
        if self._running and self._running[0] in shards:
            self._running = None

    def work(self, budget_bytes: int, idle: bool, now: Now, outbox: Outbox) -> None:
        """Call right after the round's changes were appended."""
        self._input_at = self._input_at if idle else now.steady_s
        if now.steady_s < self._next_at and not idle:
            return
        self._running = self._running or self._begin(now.steady_s)
        self._part_bytes = min(budget_bytes, _PART_BYTES)
        full_at = outbox.size + self._part_bytes
        while self._running and outbox.size < full_at:
            shard, steps = self._running
            if step := next(steps, None):
                outbox.extend(step[0], shard, step[1])
            else:
                self._running = None
            self._next_at = now.steady_s + _PART_EVERY_S

    def _begin(self, now_s: float) -> tuple[int, Iterator[Step]] | None:
        """The shards take turns. An erasure waits for the baskets, whose deletions name the user once more."""
        for shard in sorted(self._profile_logs, key=lambda shard: (shard <= self._last_shard, shard)):
            is_due = (shard in self.unerased and self._erase_at(shard) <= now_s) or self._is_overweight(shard)
            if is_due and not (shard in self.unerased and self._engine.users.has_due):
                self.unerased.pop(shard, None)
                self._last_shard = shard
                return shard, self._rewrite(shard)
            if any(log.has_obsolete for log in self._logs(shard).values()):
                return shard, self._deletions(shard)
        return None

    def _erase_at(self, shard: int) -> float:
        since_s = self.unerased[shard]
        is_cheap = self._weight(shard) <= _CHEAP_ROWS
        return since_s if is_cheap else min(since_s + GATHER_ERASURES_S, self._input_at + _PAUSE_S)

    def _rewrite(self, shard: int) -> Iterator[Step]:
        engine, topics, logs = self._engine, self._replica.topics, self._logs(shard)
        began_at = {topic: log.length for topic, log in logs.items()}
        users = self._replica.user_shards.members([shard])
        self._replica.mentions.begin_rewrite(shard)
        engine.users.drop_old_event_ids(users, self.applied_until_us)
        for topic, parts, are_copies in (
            (topics.profiles, engine.users.profile_pages(users, self._part_rows), False),
            (topics.baskets, engine.users.copy_pages(users, self._part_rows), True),
            (topics.baskets, engine.items.basket_pages(users, self._part_rows), False),
        ):
            for rows in parts:
                yield topic, logs[topic].append(engine.names, rows, repeats=True, copies=are_copies)
        # Baskets go first: until the profiles' log has moved on too, it tells a successor what is left to erase.
        for topic, nothing in ((topics.baskets, BasketDelta.join([])), (topics.profiles, ProfileDelta.join([]))):
            logs[topic].begin_at(began_at[topic])
            yield topic, logs[topic].append(engine.names, nothing, repeats=True, unerased=shard in self.unerased)
        self._replica.mentions.end_rewrite(shard)
        self._weight_limits[shard] = max(self._weight_limits.get(shard, MIN_REWRITE_ROWS), 2 * self._weight(shard))
        yield from self._deletions(shard)

    def _deletions(self, shard: int) -> Iterator[Step]:
        for topic, log in self._logs(shard).items():
            while log.has_obsolete:
                yield topic, log.deletions(self._part_bytes // _DELETION_BYTES)

    def _part_rows(self) -> int:
        return max(self._part_bytes // _ROW_BYTES, 1)

    def _is_overweight(self, shard: int) -> bool:
        """Whether a restore would read over three times the rows that it keeps."""
        weight = self._weight(shard)
        if weight > self._weight_limits.get(shard, MIN_REWRITE_ROWS):
            users = self._replica.user_shards.members([shard])
            self._engine.users.drop_old_event_ids(users, self.applied_until_us)
            shared_rows = self._engine.items.count_entries(users) + self._engine.users.count_copied_rows(users)
            rows = max(self._engine.users.count_rows(users), shared_rows)
            self._weight_limits[shard] = 3 * rows + MIN_REWRITE_ROWS
        return weight > self._weight_limits.get(shard, MIN_REWRITE_ROWS)

    def _weight(self, shard: int) -> int:
        return max(log.weight for log in self._logs(shard).values())

    def _logs(self, shard: int) -> dict[str, ShardLog]:
        topics = self._replica.topics
        return {topics.profiles: self._profile_logs[shard], topics.baskets: self._replica.basket_logs[shard]}
