"""Refreshes the rows and lists of this worker's shards, and publishes those that changed."""

from collections import defaultdict
from collections.abc import Collection

import numpy as np
from aiokafka import TopicPartition

from recsys_stream.core import Array, distinct, has_list, item_lines, resized, user_lines
from recsys_stream.core.batches import ROW_KINDS, BasketDelta
from worker.round.boundary import RoundOutbox
from worker.round.replica import Replica

_FRESH_ROWS = 500
_ROW_ENTRY_BYTES, _LIST_ENTRY_BYTES = 70, 130  # with ids of usual length; the budget adapts to others
_KEY_BYTES = 50


class Publisher:
    def __init__(self, replica: Replica) -> None:
        self._replica, self._engine, self._topics = replica, replica.engine, replica.topics
        # By platform and user: the fingerprint of the list on the topic, or 0 if there is none.
        self._published: dict[str, Array] = defaultdict(lambda: np.zeros(0, np.uint64))
        self._dropped: list[tuple[TopicPartition, bytes]] = []

    def topics_to_learn(self) -> list[str]:
        return [self._topics.recommendations, *(self._topics.rows if self._engine.names.dropped_platforms else ())]

    def learn(self, topic: str, fingerprints: dict[bytes, int]) -> None:
        """Learn what gained shards have on a topic, so that no list is sent again and no deletion is missed."""
        names, by_platform = self._engine.names, defaultdict[str, dict[int, int]](dict)
        for key, fingerprint in fingerprints.items():
            platform, _, subject = (key or b"").decode(errors="replace").partition(":")
            if platform in names.dropped_platforms:
                self._dropped.append((TopicPartition(topic, self._replica.user_shards.of_id(subject)), key))
            elif topic == self._topics.recommendations and (
                platform in names.platforms or platform in self._engine.settings.platforms
            ):
                by_platform[platform][names.users[subject]] = fingerprint
        self._engine.fit()
        for platform, lists in by_platform.items():
            self._engine.items.add_platform(platform)
            self._fingerprints(platform)[list(lists)] = np.array(list(lists.values()), np.uint64)

    def release(self, shards: Collection[int]) -> None:
        users = self._replica.user_shards.members(shards)
        self._dropped = [(partition, key) for partition, key in self._dropped if partition.partition not in shards]
        for platform in self._engine.items.platforms:
            self._fingerprints(platform)[users] = 0

    def own_items(self, items: Array) -> Array:
        return np.asarray(items[self._replica.item_shards.among(self._replica.owned, items)])

    def own_lists(self, platform: str) -> Array:
        """This worker's users who have, or had, a list on the platform."""
        known = slice(len(self._engine.names.users))
        had_list = self._fingerprints(platform)[known] > 0
        return self.own_users(np.flatnonzero(has_list(self._engine.items, platform, known) | had_list))

    def own_users(self, users: Array) -> Array:
        return np.asarray(users[self._replica.user_shards.among(self._replica.owned, users)])

    def listed_users(self) -> list[int]:
        return [user for published in self._published.values() for user in np.flatnonzero(published).tolist()]

    def fitting(self, kind: str, budget_bytes: int) -> int:
        """About how many `lists`, or else rows, take this much room."""
        n, k = max(plan.n for plan in self._engine.ranker.plans.served()), self._engine.settings.k
        each_bytes = (n + 1) * _LIST_ENTRY_BYTES if kind == "lists" else (k + 1) * _ROW_ENTRY_BYTES
        return max(budget_bytes // each_bytes, 1)

    def publish_fresh(self, changes: BasketDelta, budget_bytes: int, outbox: RoundOutbox) -> None:
        """The rows of the items that gained or lost a user, and then the lists of the users who acted.

        What does not fit is left to the sweep.
        """
        state, row_limit = self._engine.items, min(_FRESH_ROWS, self.fitting("rows", budget_bytes))
        for platform, kind in state.row_sets():
            if len(items := state.touched(platform, kind)) and len(items := self.own_items(items)[:row_limit]):
                self.publish_rows(platform, kind, items, outbox)
        for platform in state.platforms if len(changes) else ():
            self.publish_lists(platform, distinct(changes.user)[: self.fitting("lists", budget_bytes)], outbox)

    def delete_dropped(self, budget_bytes: int, outbox: RoundOutbox) -> None:
        """The records of the platforms that `configure` has dropped."""
        for _ in range(min(len(self._dropped), budget_bytes // _KEY_BYTES)):
            partition, key = self._dropped.pop()
            outbox.add(partition.topic, partition.partition, key, None)

    def publish_rows(self, platform: str, kind: str, items: Array, outbox: RoundOutbox) -> None:
        if len(changed := self._engine.items.refresh(platform, items, kind)):
            present = self._engine.items.has_row(platform, changed, kind)
            values = item_lines(self._engine, platform, kind, changed[present]).records()
            self._write(kind, platform, changed[present], values, changed[~present], outbox)

    def publish_lists(self, platform: str, users: Array, outbox: RoundOutbox) -> None:
        users = self.own_users(users)  # since a sweep began, a number may have gone to someone else
        published, listed = self._fingerprints(platform), has_list(self._engine.items, platform, users)
        gone, users = users[~listed & (published[users] > 0)], users[listed]
        values: list[bytes] = []
        if len(users):
            lines = user_lines(self._engine, platform, users)
            fingerprints = lines.fingerprints()
            changed = np.flatnonzero(fingerprints != published[users])
            published[users] = fingerprints
            users, values = users[changed], lines.records(changed)
        published[gone] = 0
        self._write("recommendations", platform, users, values, gone, outbox)

    def _write(
        self, kind: str, platform: str, kept: Array, values: list[bytes], gone: Array, outbox: RoundOutbox
    ) -> None:
        if not len(numbers := np.concatenate([kept, gone])):
            return
        replica, names = self._replica, self._engine.names
        ids, shards = (
            (names.items.ids, replica.item_shards) if kind in ROW_KINDS else (names.users.ids, replica.user_shards)
        )
        topic, prefix = getattr(self._topics, kind), f"{platform}:"
        partitions = [TopicPartition(topic, shard) for shard in range(shards.count)]
        for number, shard, value in zip(
            numbers.tolist(), shards.all()[numbers].tolist(), [*values, *[None] * len(gone)], strict=True
        ):
            outbox.records[partitions[shard]].append(((prefix + ids[number]).encode(), value))
        outbox.size += sum(map(len, values)) + _KEY_BYTES * len(numbers)
        outbox.wordy_topics.add(topic)
        outbox.published[kind] += len(numbers)

    def _fingerprints(self, platform: str) -> Array:
        if (users := len(self._engine.names.users)) > len(self._published[platform]):
            self._published[platform] = resized(self._published[platform], users * 5 // 4)
        return self._published[platform]
