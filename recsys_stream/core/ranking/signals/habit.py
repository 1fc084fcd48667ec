"""Under `seen=only`, an item gains by each week in which the user has used it, and the more by the later ones."""

from collections.abc import Iterator

import numpy as np

from recsys_stream.core.arrays import Array, entries, step
from recsys_stream.core.batches import HELD, ONLY_VIEWED, UNIT, VIEWED
from recsys_stream.core.items.baskets import VISITS, entry_target, entry_value
from recsys_stream.core.ranking.evidence import Tally, add
from recsys_stream.core.ranking.history import History
from recsys_stream.core.ranking.reasons import Credits
from recsys_stream.core.ranking.signal import Part, Signal
from recsys_stream.core.ranking.subjects import Subjects
from recsys_stream.core.visits import WEEKS, has_week, week_of

_HALF_LIFE_WEEKS = 26
_BY_AGE = np.rint(UNIT * 0.5 ** (np.arange(8 * _HALF_LIFE_WEEKS) / _HALF_LIFE_WEEKS)).astype(np.int64)
_OUTSIDE_USAGE = UNIT // 2  # of what has expired, or was used on another platform


@step
def _gather(is_on: bool, subjects: Subjects, position: int, history: History, tally: Tally) -> float:
    user = subjects.users[position]
    if is_on:
        in_basket = entries(subjects.baskets, user), entries(subjects.times, user)
        marked = entries(subjects.marks, user), entries(subjects.mark_times, user)
        last_week = max(_last_week(in_basket, ONLY_VIEWED), _last_week(marked, VIEWED))
        _add_habits(in_basket, ONLY_VIEWED, last_week, history, tally)
        _add_habits(marked, VIEWED, last_week, history, tally)
    return is_on / UNIT


@step
def _add_habits(held: tuple[Array, Array], view: int, last_week: int, history: History, tally: Tally) -> None:
    """An item that is both in the basket and marked counts once. Entries with the value `view` do not."""
    packed, times = held
    for place, entry in enumerate(packed):
        item = entry_target(entry)
        if history.marks[item] == HELD and entry_value(entry) != view and not tally.sums[item]:
            usage = history.usage[item] if view == ONLY_VIEWED else _OUTSIDE_USAGE
            add(tally, item, _habit(times[place, VISITS], last_week) * usage)


@step
def _last_week(held: tuple[Array, Array], view: int) -> int:
    last, (packed, times) = 0, held
    for place, entry in enumerate(packed):
        last = max(last, week_of(times[place, VISITS]) * (entry_value(entry) != view))
    return last


@step
def _habit(visits: int, last_week: int) -> int:
    """In millionths. Ages count back from the user's own last week, and undated use counts as in that week."""
    habit = 0 if visits else UNIT
    for weeks_back in range(WEEKS):
        habit += has_week(visits, weeks_back) * _BY_AGE[min(last_week - week_of(visits) + weeks_back, len(_BY_AGE) - 1)]
    return habit


@step
def _give_credit(is_on: bool, item: int, total: int, history: History, credits: Credits) -> int:
    """No other signal outbids a habit."""
    return 1 << 62 if total else 0


class Habit(Signal):
    source, gather, give_credit = "habit", _gather, _give_credit

    def prepare(self) -> bool:
        return self.scene.seen == "only"

    def explain(self, history: History, item: int, total: int, scale: float) -> Iterator[Part]:
        if total:
            yield {"kind": "habit", "contribution": total * scale}
