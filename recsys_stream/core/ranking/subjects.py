"""Whom a list is for: users as their baskets have them, or someone whom a question describes."""

from typing import Any, NamedTuple

import numpy as np

from recsys_stream.core.arrays import Array, Lists
from recsys_stream.core.batches import CONTACTS, HELD, MARKS, NEVER, NONE, ONLY_VIEWED, UNCLICKED, VIEWED, Entries
from recsys_stream.core.items.baskets import make_entry
from recsys_stream.core.items.state import ItemState
from recsys_stream.core.items.timelines import UNDATED, ages_with

_ONE_USE = 2  # the value of an entry whose amount is 1
_FIRST, _NOBODY = np.zeros(1, np.int64), np.full(1, NONE, np.int64)
_NO_AGES = Lists(np.zeros(0, np.uint8), np.zeros(0, np.int64), np.zeros(0, np.int32))
Held = dict[int, tuple[int, int, int]]  # by item: its value, first time and visits


class Subjects(NamedTuple):
    """The users to rank for, and the tables that hold their baskets. `ages` has no lists if time plays no part.

    `itself` has, for each, the user who must not count as their own peer, or NONE.
    """

    users: Array
    itself: Array
    baskets: Lists
    ages: Lists
    times: Lists
    marks: Lists
    mark_times: Lists
    contacts: Lists
    unclicked: Lists


def members(state: ItemState, platform: str, users: Any, with_ages: bool) -> Subjects:
    model, marks = state.model(platform), state.table(MARKS)
    baskets, ages = model.baskets, model.timelines().ages.lists if with_ages else _NO_AGES
    tables = baskets.lists, ages, baskets.times.lists, marks.lists, marks.times.lists, state.table(CONTACTS).lists
    return Subjects(numbers := np.array(users, np.int64), numbers, *tables, state.table(UNCLICKED).lists)


def stranger(items: Array) -> Subjects:
    """Someone who has just these sorted items, in no order."""
    basket, times = _alone(make_entry(items, _ONE_USE).astype(np.uint32)), _alone(np.zeros((len(items), 2), np.int64))
    nothing, no_times = _alone(basket.data[:0]), _alone(times.data[:0])
    return Subjects(_FIRST, _NOBODY, basket, _NO_AGES, times, nothing, no_times, nothing, nothing)


def visitor(state: ItemState, platform: str, user: int | None, items: list[int], session: list[int]) -> Subjects:
    """A user, or nobody, who has also just used the `session`'s items in that order, and the other `items` in none.

    What they have on any other platform is marked. Their stored marks cover only their own lists.
    """
    own, unknown = np.array([] if user is None else [user], np.int64), (_ONE_USE, NEVER, 0)
    basket = _by_item(state.baskets(platform, own))
    for item in (given := {*items, *session}):
        value, *own_times = basket.get(item, unknown)
        basket[item] = _ONE_USE if value == ONLY_VIEWED else value, own_times[0], own_times[1]
    marks: Held = {}
    everywhere = [state.baskets(other, own) for other in state.platforms]
    everywhere = [one._replace(value=np.where(one.value == ONLY_VIEWED, VIEWED, HELD)) for one in everywhere]
    for held in (*everywhere, state.baskets(MARKS, own)):
        marks |= {item: mark for item, mark in _by_item(held).items() if mark[0] != VIEWED or item not in marks}
    targets, packed, times = _packed(basket)
    ages = ages_with(times, np.searchsorted(targets, session))
    ages[np.searchsorted(targets, list({*items} - {*session}))] = UNDATED
    _, packed_marks, mark_times = _packed({item: mark for item, mark in marks.items() if item not in given})
    columns = (
        packed,
        ages,
        times,
        packed_marks,
        mark_times,
        *(state.table(table).gather(own) for table in (CONTACTS, UNCLICKED)),
    )
    return Subjects(_FIRST, own if len(own) else _NOBODY, *map(_alone, columns))


def _by_item(held: Entries) -> Held:
    contents = zip(held.value.tolist(), held.first_us.tolist(), held.visits.tolist(), strict=True)
    return dict(zip(held.target.tolist(), contents, strict=True))


def _packed(held: Held) -> tuple[Array, Array, Array]:
    """The sorted items, their entries, and their times."""
    rows = np.array([(item, *held[item]) for item in sorted(held)], np.int64).reshape(-1, 4)
    return rows[:, 0], make_entry(rows[:, 0], rows[:, 1]).astype(np.uint32), rows[:, 2:].copy()


def _alone(data: Array) -> Lists:
    return Lists(data, _FIRST, np.array([len(data)], np.int32))
