"""Building blocks for the requests that aiokafka lacks. Their layouts are those of Kafka's protocol guide."""

from io import BytesIO
from typing import Any

from aiokafka.protocol.api import Request
from aiokafka.protocol.types import CompactArray, CompactString, Schema

TEXT = CompactString("utf-8")


def message(*fields: tuple[str, Any]) -> Any:
    """In these versions, every message and every entry of a list ends in tagged fields. We need none of them."""
    return Schema(*fields, tagged_fields=())


def entries(*fields: tuple[str, Any]) -> Any:
    return CompactArray(message(*fields))


class Uuid:
    """As 32 hexadecimal digits."""

    @staticmethod
    def encode(value: str) -> bytes:
        return bytes.fromhex(value)

    @staticmethod
    def decode(data: BytesIO) -> str:
        return data.read(16).hex()


def request_for(layout: Any) -> Any:
    """A request that has only this version, and takes the fields of its schema in order."""

    class OneVersion(Request[layout]):
        API_KEY = layout.API_KEY

        def __init__(self, *fields: Any) -> None:
            self._fields = fields

        def build(self, version: Any) -> Any:
            return version(*self._fields)

    return OneVersion
