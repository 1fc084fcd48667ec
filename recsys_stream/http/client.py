"""Asks a running server one question."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

import httpx

from recsys_stream.errors import InputError, ServiceError
from recsys_stream.http.settings import ClientSettings, is_loopback

_TIMEOUT_S = 15


def ask(
    settings: ClientSettings, path: str, ids: Mapping[str, str], parameters: Mapping[str, Any], post: bool = False
) -> dict[str, Any]:
    """Ask a route, with its `ids` filled in. The parameters of a `post` are its body."""
    # Dots are encoded too, or the ids `.` and `..` would be resolved as steps in the path.
    path = path.format_map({name: quote(value, safe="").replace(".", "%2E") for name, value in ids.items()})
    headers = {"Authorization": f"Bearer {settings.http_token.get_secret_value()}"} if settings.http_token else {}
    try:
        url = httpx.URL((settings.url if "://" in settings.url else f"http://{settings.url}").rstrip("/") + path)
        given: dict[str, Any] = {"json" if post else "params": parameters}
        response = httpx.request(
            "POST" if post else "GET",
            url,
            **given,
            headers=headers,
            timeout=_TIMEOUT_S,
            trust_env=not is_loopback(url.host),
        )
    except httpx.InvalidURL, httpx.UnsupportedProtocol, UnicodeError:
        raise InputError(f"--url must be like http://127.0.0.1:8080, not {settings.url!r}") from None
    except httpx.HTTPError as error:
        hint = "start `serve` or a worker, set --url, or name FILEs"
        raise ServiceError(f"nothing answers at {url.netloc.decode()} ({error}): {hint}") from None
    try:
        record = response.json()
        if response.is_success and not {"platform", "item", "variants"}.isdisjoint(record):
            return dict(record)
        reason = record["error"]
    except ValueError, KeyError, TypeError:
        status = f"status {response.status_code}"
        raise ServiceError(f"{url.netloc.decode()} does not answer like recsys-stream ({status})") from None
    raise (InputError if response.status_code in (400, 401, 404) else ServiceError)(reason)
