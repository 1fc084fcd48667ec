"""Writes settings as a file for `--config`."""

import json
from collections.abc import Iterator, Mapping
from typing import Any


def as_toml(settings: Mapping[str, Any]) -> str:
    """No key may need quotes."""
    return "\n".join(_tables(settings, ""))


def _tables(table: Mapping[str, Any], name: str) -> Iterator[str]:
    inner = {key: value for key, value in table.items() if isinstance(value, dict)}
    # Texts, numbers and lists of them read alike in JSON.
    lines = [f"{key} = {json.dumps(table[key], ensure_ascii=False)}\n" for key in table if key not in inner]
    if lines or not inner:
        yield (f"[{name}]\n" if name else "") + "".join(lines).replace("\x7f", r"\u007f")
    for key, value in inner.items():
        yield from _tables(value, f"{name}.{key}" if name else key)
