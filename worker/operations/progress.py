"""How far the workers are, and whether all has settled."""

import asyncio
import time
from dataclasses import dataclass

from recsys_stream.clock import now_us
from recsys_stream.errors import ServiceError, Unrecoverable
from worker.formats.control import Manifest
from worker.formats.status import Bookmarks, ShardStatus
from worker.kafka import Cluster
from worker.records import Offsets
from worker.stored.checkpoint import read_checkpoint
from worker.topics import Topics

SILENT_S = 15
_POLL_S = 0.1


@dataclass(frozen=True)
class Progress:
    """`ends` and `applied` cover what the group consumes. With a `doubt`, no worker can go on."""

    manifest: Manifest
    topics: Topics
    ends: Offsets
    applied: Bookmarks
    statuses: dict[int, ShardStatus]
    spare: list[ShardStatus]
    doubt: str | None
    loss: str | None

    def lag(self, topic: str) -> int:
        return sum(max(end - self.applied[tp].offset, 0) for tp, end in self.ends.items() if tp.topic == topic)

    def silent_s(self, shard: int) -> float:
        return (now_us() - self.statuses[shard].time_us) / 1e6

    @property
    def fingerprint(self) -> object:
        """Differs between two moments if any input came, or any result was written, between them.

        Forwards are left out: they follow from input, and idle workers' commits can move their ends.
        """
        ends = {partition: end for partition, end in self.ends.items() if partition.topic != self.topics.forwards}
        return ends, self.manifest.revision, {shard: status.written for shard, status in self.statuses.items()}

    def unsettled(self) -> str | None:
        """Why not, or None if every shard has applied all topics to their ends, swept since, and written all."""
        if self.doubt:
            return self.doubt
        if missing := set(range(self.manifest.shards)) - self.statuses.keys():
            return f"no worker has taken up shard {min(missing)}"
        reason = self._unsettled()
        silent = max(self.statuses, key=self.silent_s)
        if reason and self.silent_s(silent) > SILENT_S:
            return f"{reason}, and the owner of shard {silent} has been silent for {self.silent_s(silent):.0f} s"
        return reason

    def _unsettled(self) -> str | None:
        topics = self.topics
        for topic in topics.consumed:
            if lag := self.lag(topic):
                return f"{lag:,} records of {topic} are not applied yet"
        for shard, status in sorted(self.statuses.items()):
            if status.busy:
                return f"shard {shard} is {status.busy}" + (f" ({status.problem})" if status.problem else "")
        written = {
            topic: [status.written[topic] for _, status in sorted(self.statuses.items())]
            for topic in topics.replicated
            if all(topic in status.written for status in self.statuses.values())  # 0.1.0 has fewer
        }
        written[topics.items] = [end for tp, end in sorted(self.ends.items()) if tp.topic == topics.items]
        for shard, status in sorted(self.statuses.items()):
            if (status.revision, status.clock_us) != (self.manifest.revision, self.statuses[0].clock_us):
                return f"shard {shard} has not read the newest settings or clock"
            for topic, ends in written.items():
                if len(status.seen[topic]) < len(ends) or any(map(int.__lt__, status.seen[topic], ends, strict=False)):
                    return f"shard {shard} has not read all of {topic}"
        return None


async def read_progress(cluster: Cluster) -> Progress:
    """Ends are read after the statuses, so that work in flight shows in at least one of them."""
    stored, topics = await read_checkpoint(cluster), Topics.of(cluster.settings)
    spare = [status for status in stored.statuses.spare if now_us() - status.time_us < SILENT_S * 1e6]
    shards = stored.statuses.shards
    return Progress(stored.manifest, topics, stored.ends, stored.bookmarks, shards, spare, stored.doubt, stored.loss)


async def wait_until_settled(cluster: Cluster, timeout_s: float) -> Progress:
    deadline = time.monotonic() + timeout_s
    while reason := (progress := await read_progress(cluster)).unsettled():
        if progress.doubt:
            raise Unrecoverable(progress.doubt)
        if time.monotonic() > deadline:
            raise ServiceError(f"not settled after {timeout_s:g} s: {reason}")
        await asyncio.sleep(_POLL_S)
    return progress
