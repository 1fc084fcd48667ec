"""A list's `id` is the name of its arm and a hash of its items, so an event that quotes it needs no lookup.

An arm is a scenario, or one of its variants: `home`, or `home.trendy`.
"""

import re
from typing import Any

from recsys_stream.settings.scenarios import NAME_PATTERN

HASH_DIGITS = 16
_LIST_ID = re.compile(rf"({NAME_PATTERN}(?:\.{NAME_PATTERN})?)\.[0-9a-f]{{{HASH_DIGITS}}}")


def arm_named(scenario: str, variant: str | None) -> str:
    return scenario if variant is None else f"{scenario}.{variant}"


def parts_of_arm(arm: str) -> tuple[str, str | None]:
    scenario, _, variant = arm.partition(".")
    return scenario, variant or None


def arm_of(list_id: Any) -> str | None:
    """None if this is not the id of one of our lists."""
    match = isinstance(list_id, str) and _LIST_ID.fullmatch(list_id)
    return match[1] if match else None
