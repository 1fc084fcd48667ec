"""Commits a worker's rounds, at whatever speed the brokers allow."""

import asyncio
import logging
import secrets
from contextlib import AsyncExitStack

from aiokafka.errors import KafkaError

from worker.kafka import FAILOVER_S, TRANSACTION_TIMEOUT_S, Cluster, Fenced, Membership, Pace, Producer
from worker.records import Offsets
from worker.round.boundary import RoundOutbox

logger = logging.getLogger(__name__)
_SECOND_TIMEOUT_S = 45
_MOST_BYTES = 16 << 20


class Committer:
    """`pace` has the bytes that each part of a round may read or write.

    It outlives a restore, or a round that was too large would be tried again.
    """

    def __init__(self, cluster: Cluster, pace: Pace | None = None) -> None:
        self._cluster, self._id = cluster, f"{cluster.settings.name}-worker-{secrets.token_hex(8)}"
        self._open = AsyncExitStack()
        self.producer: Producer
        self.pace = pace or Pace(_MOST_BYTES)

    async def reopen(self, timeout_s: int = TRANSACTION_TIMEOUT_S) -> None:
        """A new producer under the same id makes the broker abort what the last one left open."""
        await self.close()
        opening = self._cluster.producer(transactional_id=self._id, transaction_timeout_ms=timeout_s * 1000)
        self.producer = await self._open.enter_async_context(opening)

    async def close(self) -> None:
        await self._open.aclose()

    async def commit(self, membership: Membership, outbox: RoundOutbox) -> Offsets:
        """Write the outbox, if the group still has this member. Returns where it ends.

        After an error the outcome is unknown: call `reopen`, and restore.
        """
        with self.pace.committing(max(outbox.read_bytes, outbox.size)):
            try:
                async with asyncio.timeout(TRANSACTION_TIMEOUT_S):
                    written, retried = await self.write(membership, outbox), False
            except Fenced:
                raise
            except (KafkaError, TimeoutError) as error:
                # No commit was asked for, so the round can be written again, which spares a restore.
                logger.warning("Writing a round again after: %s", str(error) or "a timeout")
                await self.reopen(_SECOND_TIMEOUT_S)
                async with asyncio.timeout(_SECOND_TIMEOUT_S):
                    written, retried = await self.write(membership, outbox), True
            async with asyncio.timeout(FAILOVER_S):
                await self.producer.commit_transaction()
        if retried:
            await self.reopen()
        return written

    async def write(self, membership: Membership, outbox: RoundOutbox) -> Offsets:
        """The offsets go last: once the group has accepted them, a successor finds the records and waits for them.

        Every transaction carries all of them, since the broker fences it by them.
        """
        checking = asyncio.ensure_future(self._cluster.check_topic_ids(outbox.topic_ids))
        try:
            await self.producer.begin_transaction()
            written = await self.producer.send_outbox(outbox)
            await checking
            if outbox.offsets:  # a worker with no partition writes only its own status
                await self.producer.send_offsets(membership, outbox.offsets)
        finally:
            checking.cancel()
        return written
