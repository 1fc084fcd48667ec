"""Decides who gets in: the token, and the defenses against another site's page in the user's browser."""

import functools
import hmac

from aiohttp import hdrs, web

from recsys_stream.http.messages import Refusal
from recsys_stream.http.settings import HttpSettings, is_loopback

_TOKEN_SETTING = "--http-token or RECSYS_HTTP_TOKEN"


@functools.lru_cache(maxsize=64)
def _names_loopback(host_header: str) -> bool:
    return is_loopback(host_header[1:].partition("]")[0] if host_header[:1] == "[" else host_header.partition(":")[0])


class Guard:
    """Each check raises `Refusal`."""

    def __init__(self, settings: HttpSettings) -> None:
        self._token = settings.http_token.get_secret_value().encode() if settings.http_token else None
        self._trusts_loopback = self._token is None and is_loopback(settings.http_host)

    def check_host(self, request: web.Request) -> None:
        """A site can point its own name at 127.0.0.1, and then only that name gives it away."""
        if self._trusts_loopback and not _names_loopback(host := request.headers.get(hdrs.HOST, "localhost")):
            raise Refusal(403, f"the Host {host!r} is not a loopback name; to serve other names, set {_TOKEN_SETTING}")

    def check_data_access(self, request: web.Request) -> None:
        headers = request.headers
        # Browsers set both headers, and pages cannot. The first stays true behind a proxy that rewrites Host.
        if (site := headers.get("Sec-Fetch-Site")) != "same-origin":
            origin = headers.get(hdrs.ORIGIN)
            foreign = origin is not None and origin.partition("://")[2].lower() != headers.get(hdrs.HOST, "?").lower()
            if foreign or site not in (None, "none"):
                raise Refusal(403, "requests from another site's page are refused")
        if self._trusts_loopback:
            return self.check_host(request)
        if self._token is None:
            raise Refusal(403, f"data routes are off: this server is not on loopback, so it needs {_TOKEN_SETTING}")
        scheme, _, given = headers.get(hdrs.AUTHORIZATION, "").partition(" ")
        if scheme.lower() != "bearer" or not hmac.compare_digest(given.strip().encode(errors="replace"), self._token):
            reason = "the token is wrong" if given else "a token is needed"
            challenge = {"WWW-Authenticate": "Bearer"}
            raise Refusal(401, f"{reason}: send the server's {_TOKEN_SETTING} as `Authorization: Bearer`", challenge)
