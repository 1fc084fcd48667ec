"""Makes every aiokafka client outlive a broker that is frozen, or that accepts connections and stays silent.

As it comes, a client asks one broker at a time, opens one connection at a time, and waits out the full timeout of
each. Here it asks the next broker after a moment, and hangs up on one that the cluster has declared dead.
"""

import asyncio
import random
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Iterable
from functools import partial
from typing import Any

from aiokafka import errors
from aiokafka.client import AIOKafkaClient, ConnectionGroup
from aiokafka.conn import AIOKafkaConnection, create_conn

from worker.kafka.adapter.metadata import Metadata, ask_for_metadata

Address = tuple[str, int]
_FAILURES = (errors.KafkaError, OSError, RuntimeError)  # uvloop's word for a connection that has just closed
_PATIENCE_S, _TIMEOUT_S = 0.5, 5
_BROKERS_AGE_S, _TOPICS_AGE_S = 1, 5
_last_seen: dict[Any, tuple[float, set[Any]]] = {}  # by bootstrap address: when any client here saw which brokers
_OPTIONS = (
    "client_id", "request_timeout_ms", "ssl_context", "security_protocol", "sasl_mechanism", "sasl_plain_username",
    "sasl_plain_password", "sasl_oauth_token_provider",
)  # fmt: skip


async def refresh(client: Any, topics: Collection[str] | None, view: Any = None) -> Metadata:
    """Ask whichever broker answers first, and update the client's view of the cluster, or the given one."""
    known = [(broker.host, broker.port) for broker in client.cluster.brokers()]
    random.shuffle(known)
    addresses = dict.fromkeys([*client._answered_last, *known, *(host[:2] for host in client.hosts)])
    address, metadata = await _first_answer(partial(_ask, client, address, topics) for address in addresses)
    client._answered_last = [address]
    (view or client.cluster).update_metadata(metadata.for_aiokafka())
    alive = {broker[:3] for broker in metadata.brokers}
    _last_seen[frozenset(client.hosts)] = time.monotonic(), alive
    for (node, _), connection in list(client._conns.items()):
        if isinstance(node, int) and (node, connection.host, connection.port) not in alive:
            connection.close()  # its requests fail now, and are sent again to the new leaders
    return metadata


async def _first_answer[Result](attempts: Iterable[Callable[[], Awaitable[Result]]]) -> Result:
    """Each attempt begins when the one before has failed or is slow."""
    waiting, running = list(attempts), set[asyncio.Future[Result]]()
    try:
        while waiting or running:
            if waiting:
                running.add(asyncio.ensure_future(waiting.pop(0)()))
            done, running = await asyncio.wait(running, timeout=_PATIENCE_S, return_when=asyncio.FIRST_COMPLETED)
            for attempt in done:
                if not isinstance(attempt.exception(), _FAILURES):
                    return attempt.result()
        raise errors.KafkaConnectionError("no broker answers")
    finally:
        for attempt in running:
            attempt.cancel()


async def _ask(client: Any, address: Address, topics: Collection[str] | None) -> tuple[Address, Metadata]:
    """On a connection of its own: a broker answers in order, so this would wait behind a fetch or a quota."""
    connection = await _connection(client, (address, None), address)
    try:
        async with asyncio.timeout(_TIMEOUT_S):
            return address, await ask_for_metadata(connection, topics)
    except TimeoutError:
        connection.close()
        raise


async def _connection(client: Any, key: Any, address: Address) -> AIOKafkaConnection:
    async with client._connecting[key]:
        if key not in client._conns or not client._conns[key].connected():
            options = {name: getattr(client, f"_{name}") for name in _OPTIONS}
            async with asyncio.timeout(_TIMEOUT_S):
                client._conns[key] = await create_conn(
                    *address, on_close=client._on_connection_closed, max_idle_ms=client._connections_max_idle_ms,
                    **options,
                )  # fmt: skip
        return client._conns[key]


async def _bootstrap(client: Any) -> None:
    client._answered_last, client._connecting, client._updated_at = [], defaultdict(asyncio.Lock), 0.0
    await refresh(client, [])
    client._sync_task = client._sync_task or asyncio.ensure_future(client._md_synchronizer())


async def _metadata_update(client: Any, view: Any, topics: Collection[str] | None) -> bool:
    """A client's timer fires every second, to notice a lost broker. One client's look at the brokers serves all."""
    (seen_at, alive), now = _last_seen[frozenset(client.hosts)], time.monotonic()
    is_current = now < min(seen_at + _BROKERS_AGE_S, client._updated_at + _TOPICS_AGE_S)
    is_routine = view is client.cluster and not client._md_update_waiter.done()
    if is_routine and is_current and alive == {broker[:3] for broker in view.brokers()}:
        return True
    try:
        await refresh(client, topics, view)
    except errors.KafkaError:
        return False
    client._updated_at = now
    return True


async def _get_conn(client: Any, node: int, *, group: int = ConnectionGroup.DEFAULT, **_: Any) -> Any:
    try:
        if broker := client.cluster.broker_metadata(node):
            return await _connection(client, (node, group), (broker.host, broker.port))
    except _FAILURES:
        pass
    client.force_metadata_update()
    return None


def _answering_node(client: Any) -> int:
    """In place of a random one, which may be the frozen one."""
    brokers = list(client.cluster.brokers())
    answering = [broker for broker in brokers if (broker.host, broker.port) in client._answered_last]
    return int(random.choice(answering or brokers).nodeId)


AIOKafkaClient.bootstrap, AIOKafkaClient._metadata_update = _bootstrap, _metadata_update
AIOKafkaClient._get_conn, AIOKafkaClient.get_random_node = _get_conn, _answering_node
