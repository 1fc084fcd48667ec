"""The files of the page."""

from collections.abc import Callable
from functools import partial
from importlib import resources
from pathlib import PurePath

from aiohttp import web

_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {
    # Trusted Types make the browser refuse any text that is handed to it as HTML.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


def page_files() -> dict[str, Callable[[], web.Response]]:
    """What answers at each path."""
    return {
        "/" if file.name == "index.html" else f"/static/{file.name}": partial(
            web.Response, body=file.read_bytes(), content_type=kind, charset="utf-8", headers=_HEADERS
        )
        for file in (resources.files("recsys_stream.http") / "static").iterdir()
        if (kind := _TYPES.get(PurePath(file.name).suffix))
    }
