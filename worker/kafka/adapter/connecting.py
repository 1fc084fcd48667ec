"""Opening and closing aiokafka's connections."""

import asyncio
import ssl
from contextlib import closing
from typing import Any

from aiokafka import AIOKafkaConsumer, errors
from aiokafka.conn import AIOKafkaConnection, CloseReason, create_conn

from worker.kafka.adapter.metadata import ask_for_metadata

OLDEST_KAFKA = "3.3"
_TIMEOUT_S = 4
_close, _send = AIOKafkaConnection.close, AIOKafkaConnection.send


class NoToken(errors.KafkaConnectionError):
    """A client treats it as any failure to connect, and tries again."""


def _close_at_once(connection: Any, *args: Any, **kwargs: Any) -> Any:
    """With a fetch in flight, an orderly end of TLS waits 30 seconds for a goodbye that does not come."""
    writer, closed = connection._writer, connection._loop.create_future()
    _close(connection, *args, **kwargs)
    if writer is not None:
        writer.transport.abort()
    closed.set_result(None)  # aiokafka's own is shared, so one caller's cancellation would strike the next
    return closed


def _send_if_open(connection: Any, *args: Any, **kwargs: Any) -> Any:
    """On a connection that has just broken, uvloop raises a RuntimeError, which would end one of a client's tasks."""
    if connection._writer is not None and connection._writer.is_closing():
        connection.close(CloseReason.CONNECTION_BROKEN)
    return _send(connection, *args, **kwargs)


AIOKafkaConnection.close, AIOKafkaConnection.send = _close_at_once, _send_if_open


async def stop_consumer(consumer: AIOKafkaConsumer) -> None:
    """`stop` gives up with CancelledError if one of its tasks has not begun, or is waiting to retry."""
    stopping = asyncio.ensure_future(consumer.stop())
    await asyncio.wait([stopping], timeout=_TIMEOUT_S)
    fetcher = consumer._fetcher
    for task in (stopping, *((fetcher._fetch_task, *fetcher._pending_tasks) if fetcher else ())):
        task.cancel()
    await consumer._client.close()


async def why_unreachable(options: dict[str, Any]) -> str:
    """aiokafka reports every failure alike, so try the first broker once more, and say what to fix."""
    host, _, port = options["bootstrap_servers"][0].rpartition(":")
    security = {name: value for name, value in options.items() if name.startswith(("s", "client_id"))}
    try:
        async with asyncio.timeout(_TIMEOUT_S):
            connection = await create_conn(host.strip("[]"), int(port), **security)
            with closing(connection):
                await ask_for_metadata(connection, [])
    except NoToken as error:
        return str(error.args[0])
    except NotImplementedError:
        return f"it is too old to know topic ids; Kafka {OLDEST_KAFKA} or later is needed"
    except ssl.SSLCertVerificationError as error:
        return f"its certificate is not trusted ({error.verify_message}); check --kafka-ca-file and the host name"
    except errors.UnsupportedSaslMechanismError:
        return "it does not offer this SASL mechanism; check --kafka-sasl"
    except errors.SaslAuthenticationFailed, errors.AuthenticationFailedError, ValueError:
        return "it refused the login; check --kafka-username and --kafka-password"
    except ConnectionRefusedError:
        return "nothing listens there; check --kafka, or start one with `recsys-stream dev`"
    except TimeoutError:
        return "it did not answer; check --kafka and --kafka-tls"
    except (errors.KafkaError, OSError, OverflowError) as error:
        if options.get("sasl_mechanism") == "OAUTHBEARER":  # aiokafka takes the broker's refusal for consent
            return f"{error}; check --kafka-tls, and that the broker accepts the token"
        return f"{error}; check --kafka, --kafka-tls, --kafka-cert-file and --kafka-sasl"
    return "it answers only now and then; try again"
