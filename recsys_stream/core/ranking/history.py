"""What a user's own items bring to a list: how much each was used, how lately, and whether it may be offered."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from recsys_stream.core.arrays import Array, entries, kernel, shared, step
from recsys_stream.core.batches import DISLIKED, HELD, ONLY_VIEWED, UNIT, VIEWED
from recsys_stream.core.items.baskets import entry_target, entry_value
from recsys_stream.core.items.timelines import MAX_AGE, UNDATED
from recsys_stream.core.ranking.subjects import Subjects
from recsys_stream.settings import ModelSettings, Seen

LATEST = 20  # so many of a user's newest items lead on to the next
_HALF_AGE = 4  # at this age, an item has lost half of what it can lose
_UNSEEN = 0
TIRED, BARRED = 4, 8  # flags beside a mark, while a list is filled
_OFFERED: dict[Seen, int] = {
    "exclude": 1 << _UNSEEN,
    "include": 1 << _UNSEEN | 1 << HELD | 1 << VIEWED,
    "only": 1 << HELD,
}


class History(NamedTuple):
    """Scratch space. The first three are by item, and `usage` and `marks` are 0 for all but the user's own.

    `usage` is below 0 for a dislike, and `recency` is a factor on it; both are in millionths. `marks` has HELD, VIEWED
    or DISLIKED. `latest` has `latest_count[0]` rows: the newest items, each with its age and a factor
    in millionths, which is below 1 for a view.
    """

    usage: Array
    recency: Array
    marks: Array
    latest: Array
    latest_count: Array


class Reading(NamedTuple):
    """How a history is read. `recency` is by age. `offered` has a bit for each mark, or none, that may be listed."""

    usage_weights: tuple[float, float]
    dislike_weight: float
    recency: Array
    offered: int


def new_history(items: int) -> History:
    by_item = np.zeros(items, np.int32), np.zeros(items, np.int32), np.zeros(items, np.uint8)
    return History(*by_item, np.zeros((LATEST, 3), np.int64), np.zeros(1, np.int64))


def usage_weights_of(settings: ModelSettings) -> tuple[float, float]:
    """Of the amount, and of a view."""
    return 0.0 if settings.method == "euclidean-mean" else float(settings.usage_weight), float(settings.view_weight)


def reading_of(settings: ModelSettings, recency_weight: float, seen: Seen) -> Reading:
    return Reading(usage_weights_of(settings), float(settings.dislike_weight), _by_age(recency_weight), _OFFERED[seen])


@lru_cache(256)
def _by_age(recency_weight: float) -> Array:
    recency = 1 - recency_weight + recency_weight * _HALF_AGE / (_HALF_AGE + np.arange(MAX_AGE + 1))
    return np.rint(recency * UNIT).astype(np.int32)


@shared
def strength_of(history: History, item: Any) -> int:
    """Usage by recency, in millionths."""
    return int(np.int64(history.usage[item]) * history.recency[item] // UNIT)


@step
def top_value(basket: Array) -> int:
    top = 1
    for entry in basket:
        top = max(top, entry_value(entry) % ONLY_VIEWED)
    return top


@step
def usage_of(entry: int, top: int, weights: tuple[float, float]) -> int:
    """In millionths: from 1 - usage_weight for the least use, up to 1 for the user's most used item."""
    usage_weight, view_weight = weights
    usage = 1 - usage_weight + usage_weight * entry_value(entry) / top
    return int(np.rint((view_weight if entry_value(entry) == ONLY_VIEWED else usage) * UNIT))


@kernel
def usages(basket: Array, weights: tuple[float, float], out: Array) -> None:
    top = top_value(basket)
    for place in range(len(basket)):
        out[place] = usage_of(basket[place], top, weights)


@step
def note_history(subjects: Subjects, user: int, reading: Reading, history: History) -> None:
    """A dislike is as recent as an undated item, so that it keeps its proportion to the bulk of a long history."""
    basket, dated, latest = entries(subjects.baskets, user), 0, 0
    top, ages = top_value(basket), subjects.ages
    for place, entry in enumerate(basket):
        item, age = entry_target(entry), ages.data[ages.start[user] + place] if len(ages.start) else np.uint8(UNDATED)
        is_view = entry_value(entry) == ONLY_VIEWED
        history.usage[item], history.marks[item] = (
            usage_of(entry, top, reading.usage_weights),
            VIEWED if is_view else HELD,
        )
        history.recency[item] = reading.recency[age & MAX_AGE]
        dated += int(age < UNDATED)
        if age < LATEST:
            history.latest[latest, 0], history.latest[latest, 1] = item, age
            history.latest[latest, 2] = history.usage[item] if is_view else UNIT
            latest += 1
    history.latest_count[0] = latest
    for entry in entries(subjects.marks, user):
        item = entry_target(entry)
        if entry_value(entry) != VIEWED or not history.marks[item]:
            history.marks[item] = entry_value(entry)
        if entry_value(entry) == DISLIKED:
            history.usage[item] = -np.rint(reading.dislike_weight * UNIT)
            history.recency[item] = reading.recency[min(dated, MAX_AGE)]


@step
def clear_history(subjects: Subjects, user: int, history: History) -> None:
    for entry in entries(subjects.baskets, user):
        history.usage[entry_target(entry)] = history.marks[entry_target(entry)] = 0
    for entry in entries(subjects.marks, user):
        history.usage[entry_target(entry)] = history.marks[entry_target(entry)] = 0
    for entry in entries(subjects.unclicked, user):
        history.marks[entry_target(entry)] = 0


@step
def note_tired(subjects: Subjects, user: int, fatigue: int, history: History) -> None:
    for entry in entries(subjects.unclicked, user)[: subjects.unclicked.size[user] if fatigue else 0]:
        history.marks[entry_target(entry)] |= TIRED * (entry_value(entry) >= fatigue)
