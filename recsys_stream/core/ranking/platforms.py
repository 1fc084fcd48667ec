"""On which platforms a user has lists, and which platform answers when none is named."""

from collections.abc import Callable
from typing import Any

import numpy as np

from recsys_stream.core.arrays import Array
from recsys_stream.core.items.state import ItemState


def has_list(items: ItemState, platform: str, users: Any = slice(None)) -> Array:
    """An alias has its root's. `web` is for those with no operating system."""
    users = items.roots[users]
    listed = items.table(platform).size[users] > 0
    for other in items.platforms if platform == "web" else ():
        if other not in ("all", "web"):
            listed &= items.table(other).size[users] == 0
    return np.asarray(listed)


def platforms_of_user(items: ItemState, user: int) -> list[str]:
    return [platform for platform in items.platforms if has_list(items, platform, user)]


def main_platform_of_user(items: ItemState, user: int | None) -> str:
    """Where they have the most items. The web's count on each of their systems too, so it loses a tie."""
    if len(items.platforms) == 1:
        return items.platforms[0]
    return str(_largest(items, lambda on: 0 if user is None else 2 * items.table(on).size[user] - (on == "web")))


def main_platform_of_basket(items: ItemState, basket: list[int]) -> str:
    """Where these items together have the most users."""
    return str(_largest(items, lambda on: items.model(on).counts.holders.size[basket].sum()))


def main_platform_of_each(items: ItemState, numbers: Array) -> Array:
    """For each item, where it has the most users."""
    return np.broadcast_to(_largest(items, lambda on: items.model(on).counts.holders.size[numbers]), len(numbers))


def _largest(items: ItemState, size_on: Callable[[str], Any]) -> Any:
    """Ties go to the platform with the most pairs, and then by name."""
    platforms = sorted(items.platforms, key=lambda platform: -items.pairs(platform))
    if len(platforms) < 2:
        return platforms[0] if platforms else "all"
    return np.array(platforms)[np.argmax(list(map(size_on, platforms)), axis=0)]
