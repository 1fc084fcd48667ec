"""Where the HTTP API listens, and who may use it."""

import ipaddress

from pydantic import SecretStr, field_validator

from recsys_stream.settings import Settings, setting


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower().removesuffix(".").rpartition(".")[2] == "localhost"


class TokenSettings(Settings):
    """The secret that servers ask for and clients send."""

    http_token: SecretStr | None = setting(
        None, "The bearer token of the data routes. Needed off loopback.", repr=False
    )

    @field_validator("http_token")
    @classmethod
    def _check_token(cls, token: SecretStr | None) -> SecretStr | None:
        text = token.get_secret_value().strip() if token else ""  # a mounted secret often ends in a newline
        if not (text.isascii() and text.isprintable()):
            raise ValueError("a token must be printable ASCII, to fit in a header")
        return SecretStr(text) if text else None


class HttpSettings(TokenSettings):
    """Where the HTTP API listens."""

    http_host: str = setting("127.0.0.1", "The address of the HTTP API and the page.", min_length=1)
    http_port: int = setting(8080, "Their port; 0 picks a free one.", ge=0, le=65_535)


class ClientSettings(TokenSettings):
    """How `show` reaches a server."""

    url: str = setting("http://127.0.0.1:8080", "The worker or `serve` to ask, if no FILE is given.")
