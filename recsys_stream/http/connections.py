"""Keeps clients that never finish a request from using up the process's files."""

import asyncio
import resource
import time
from collections import OrderedDict
from typing import Any

from aiohttp import web

REQUEST_TIMEOUT_S = 10
_MOST_CONNECTIONS = 10_000


class Connections:
    """A protocol factory around aiohttp's. At the limit a new connection replaces the one that has waited longest."""

    def __init__(self, server: web.Server) -> None:
        self._server, self._make_request = server, server.request_factory
        server.request_factory = self._note_request
        files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        self._limit = min(files // 2, _MOST_CONNECTIONS) if files > 0 else _MOST_CONNECTIONS
        self._open = OrderedDict[web.RequestHandler, _Connection]()  # by the start of their latest request

    def __call__(self) -> asyncio.Protocol:
        if len(self._open) >= self._limit:
            unfinished = (connection for connection in self._open.values() if connection.is_unfinished)
            next(unfinished, next(iter(self._open.values()))).abort()
        return _Connection(self._server(), self._open)

    async def close_slow_ones(self) -> None:
        while True:
            await asyncio.sleep(1)
            deadline = time.monotonic() - REQUEST_TIMEOUT_S
            for connection in list(self._open.values()):
                if connection.is_unfinished and connection.since < deadline:
                    connection.abort()

    def _note_request(self, message: Any, body: Any, handler: web.RequestHandler, *rest: Any) -> web.BaseRequest:
        if connection := self._open.get(handler):
            connection.body = body
        return self._make_request(message, body, handler, *rest)


class _Connection(asyncio.Protocol):
    """`body` is that of its latest request, and None until that request's headers are in."""

    def __init__(self, handler: web.RequestHandler, open_ones: OrderedDict[web.RequestHandler, _Connection]) -> None:
        self._handler, self._open = handler, open_ones
        self.since = time.monotonic()
        self.body: Any = None

    @property
    def is_unfinished(self) -> bool:
        return self.body is None or not self.body.is_eof()

    def abort(self) -> None:
        del self._open[self._handler]
        self._transport.abort()

    def connection_made(self, transport: Any) -> None:
        self._transport, self._open[self._handler] = transport, self
        self._handler.connection_made(transport)

    def data_received(self, data: bytes) -> None:
        if not self.is_unfinished:
            self.body, self.since = None, time.monotonic()
            self._open.move_to_end(self._handler)
        self._handler.data_received(data)

    def connection_lost(self, error: Exception | None) -> None:
        self._open.pop(self._handler, None)
        self._handler.connection_lost(error)

    def pause_writing(self) -> None:
        self._handler.pause_writing()

    def resume_writing(self) -> None:
        self._handler.resume_writing()
