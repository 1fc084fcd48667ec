"""Puts routes, guard and page together.

There is no middleware: each handler is wrapped once, which costs a request less.
"""

import logging
import re
from collections.abc import Callable

from aiohttp import web
from aiohttp.typedefs import Handler

from recsys_stream.errors import InputError, NotFound, ServiceError
from recsys_stream.http import openapi
from recsys_stream.http.guard import Guard
from recsys_stream.http.messages import Refusal, read_query, reply
from recsys_stream.http.page import page_files
from recsys_stream.http.routes import DataRoutes, Route
from recsys_stream.http.settings import HttpSettings
from recsys_stream.http.shapes import MAX_BODY_BYTES
from recsys_stream.http.source import Source
from recsys_stream.ids import show

_log = logging.getLogger(__name__)
_METRICS_TYPE = {"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}


def make_app(source: Source, settings: HttpSettings, simulated: bool = False) -> web.Application:
    guard, routes = Guard(settings), DataRoutes(source, simulated).table()

    def describe() -> web.Response:
        platforms = None if source.unready() else source.answers.engine.settings.platforms
        return reply(openapi.document(routes, platforms, needs_token=settings.http_token is not None))

    open_routes: dict[str, Callable[[], web.Response]] = {
        "/healthz": lambda: _probe(source.unhealthy()),
        "/readyz": lambda: _probe("stopping" if source.stopping else source.unready()),
        "/metrics": lambda: web.Response(body=source.metrics(), headers=_METRICS_TYPE),
        "/openapi.json": describe,
        **page_files(),
    }
    handlers = {path: {"GET": _open_handler(respond, guard)} for path, respond in open_routes.items()}
    for route in routes:
        handlers.setdefault(route.path, {})[route.method] = _data_handler(route, source, guard)

    app = web.Application(client_max_size=MAX_BODY_BYTES)
    for path, by_method in handlers.items():
        # By default a path segment cannot hold braces, and ids can.
        resource = app.router.add_resource(re.sub(r"{(\w+)}", r"{\1:[^/]+}", path))
        by_method |= {"HEAD": by_method["GET"]} if "GET" in by_method else {}
        for method, handler in by_method.items():
            resource.add_route(method, handler)
        resource.add_route("*", _wrong_method(list(by_method)))
    app.router.add_route("*", r"/{rest:[\s\S]*}", _no_route)
    return app


def _data_handler(route: Route, source: Source, guard: Guard) -> Handler:
    async def handle(request: web.Request) -> web.Response:
        try:
            guard.check_data_access(request)
            if route.needs_ready and (reason := source.unready()):
                raise ServiceError(f"not ready: {reason}")
            return reply(await route.handler(request, read_query(request, route.query)), route.status)
        except Exception as error:
            return _refusal_for(error).reply()

    return handle


def _open_handler(respond: Callable[[], web.Response], guard: Guard) -> Handler:
    async def handle(request: web.Request) -> web.Response:
        try:
            guard.check_host(request)
            return respond()
        except Exception as error:
            return _refusal_for(error).reply()

    return handle


def _refusal_for(error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, InputError):
        return Refusal(404 if isinstance(error, NotFound) else 400, str(error))
    if isinstance(error, ServiceError):
        return Refusal(503, str(error), {"Retry-After": "1"})
    _log.error("a request failed", exc_info=error)
    return Refusal(500, "the server has a bug; its log has the details")


def _probe(reason: str | None) -> web.Response:
    return Refusal(503, reason).reply() if reason else reply({"status": "ok"})


def _wrong_method(methods: list[str]) -> Handler:
    async def handle(request: web.Request) -> web.Response:
        reason = (
            f"this route takes {' or '.join(method for method in methods if method != 'HEAD')}, not {request.method}"
        )
        return Refusal(405, reason, {"Allow": ", ".join(methods)}).reply()

    return handle


async def _no_route(request: web.Request) -> web.Response:
    hint = "/openapi.json lists the routes, and a slash in an id is written %2F"
    return Refusal(404, f"there is no route {show(request.path)}; {hint}").reply()
