"""Runs the HTTP API on the current event loop."""

import asyncio
import errno
import logging
import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from aiohttp import web
from aiohttp.http import HttpProcessingError

from recsys_stream.errors import ServiceError
from recsys_stream.http.app import make_app
from recsys_stream.http.connections import Connections
from recsys_stream.http.settings import HttpSettings, is_loopback
from recsys_stream.http.shapes import MAX_URL_BYTES
from recsys_stream.http.source import Source

_log = logging.getLogger(__name__)
# aiohttp logs a traceback for each malformed request, which is the client's mistake and gets its own reply.
_log.addFilter(lambda record: not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError)))
_SHUTDOWN_S = 5


class PortTaken(ServiceError):
    pass


@asynccontextmanager
async def serving(source: Source, settings: HttpSettings, *, simulated: bool = False) -> AsyncIterator[str]:
    """Serve until the block ends, and yield the base URL. With `simulated`, the page says that its data is."""
    app = make_app(source, settings, simulated)
    runner = web.AppRunner(app, access_log=None, logger=_log, shutdown_timeout=_SHUTDOWN_S, max_line_size=MAX_URL_BYTES)
    await runner.setup()
    assert runner.server
    async with AsyncExitStack() as stack:
        stack.push_async_callback(runner.cleanup)
        connections = Connections(runner.server)
        listener = await _listen(connections, settings.http_host, settings.http_port)
        stack.callback(listener.close)
        stack.callback(asyncio.create_task(connections.close_slow_ones()).cancel)
        if settings.http_token is None and not is_loopback(settings.http_host):
            _log.warning("only probes and metrics are served on %s: data routes need --http-token", settings.http_host)
        host, port = listener.sockets[0].getsockname()[:2]
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        yield f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


async def _listen(connections: Connections, host: str, port: int) -> asyncio.Server:
    try:
        return await asyncio.get_running_loop().create_server(connections, host, port, backlog=1024)
    except (OSError, UnicodeError) as error:
        code = getattr(error, "errno", None) or 0
        if code == errno.EADDRINUSE:
            raise PortTaken(f"port {port} on {host} is taken: choose another with --http-port") from None
        cause = os.strerror(code) if code > 0 else error
        raise ServiceError(f"cannot listen on {host}:{port} ({cause}): check --http-host and --http-port") from None
