"""Chooses each item's K neighbors, by the four methods."""

import math
from typing import NamedTuple

import numpy as np

from recsys_stream.core.arrays import Array, Best, entries, kernel, new_best, offer, sort_best, step, zero
from recsys_stream.core.batches import UNIT, NeighborDelta
from recsys_stream.core.items.baskets import entry_target
from recsys_stream.core.items.counts import Counts, walk
from recsys_stream.core.items.regression import learn_weights
from recsys_stream.settings import ModelSettings

_GROUPS = 1024  # more than the largest K


class _Sieve(NamedTuple):
    """Scratch space. `terms` has each item's part in a quick estimate of its value: 0 if it cannot be a neighbor."""

    terms: Array
    group_tops: Array
    walked: Array
    candidates: Array
    best: Best


class _Rule(NamedTuple):
    """`lift` makes every estimate by distance positive."""

    by_distance: bool
    shrink: int
    lift: int
    ranks: Array


def select_neighbors(counts: Counts, items: Array, ranks: Array, hidden: Array, model: ModelSettings) -> NeighborDelta:
    """Reads `counts` only, so several threads may call it at once."""
    room, learned = len(counts.slot), model.method == "learned"
    neighbor, similarity, weight, shared_users = np.empty((4, len(items), model.k), np.int32)
    users, sizes = counts.holders.size[items], np.empty(len(items), np.int32)
    rows = NeighborDelta(items, users, sizes, neighbor, similarity, weight)
    rule = _Rule(model.method == "euclidean-mean", model.shrink * learned, len(counts.baskets.size) + 1, ranks)
    terms, group_tops = np.empty(len(ranks), np.float32), np.empty(_GROUPS, np.float32)
    sieve = _Sieve(terms, group_tops, np.zeros(room, np.int32), np.empty(room + 1, np.int32), new_best(model.k))
    _select(counts, rows, shared_users, hidden, rule, sieve)
    if learned:
        learn_weights(counts, rows, shared_users, model)
    return rows


@kernel
def _select(
    counts: Counts, rows: NeighborDelta, shared_users: Array, hidden: Array, rule: _Rule, sieve: _Sieve
) -> None:
    users, ranks, best = counts.holders.size, rule.ranks, sieve.best
    _fill_terms(users, hidden, rule, sieve.terms)
    for position, item in enumerate(rows.item):
        is_dense = counts.slot[item] >= 0
        together = counts.dense[counts.slot[item]] if is_dense else sieve.walked
        is_short = not is_dense and not rule.by_distance and _walk_is_short(counts, item, len(ranks) // 16)
        if is_short:
            floor, listed = 0.0, _walk_and_list(counts, item, sieve)
        else:
            if not is_dense:
                walk(counts, item, together)
            floor = _estimate_floor(together, rule.by_distance, len(best.value), sieve)
            listed = _list_promising(floor, sieve)
        candidates = sieve.candidates[: listed if users[item] else 0]
        rows.size[position] = _best_of(item, candidates, floor, together, users, rule, sieve)
        for place in range(rows.size[position]):
            neighbor, similarity = best.number[place], _similarity(best.value[place], users[item], rule)
            rows.neighbor[position, place], rows.similarity[position, place] = neighbor, similarity
            rows.weight[position, place] = UNIT if rule.by_distance else similarity
            shared_users[position, place] = together[neighbor]
        if is_short:
            for other in candidates:
                sieve.walked[np.uint32(other)] = 0
        elif not is_dense:
            zero(sieve.walked[: len(ranks)])


@step
def _fill_terms(users: Array, hidden: Array, rule: _Rule, terms: Array) -> None:
    for item in range(len(terms)):
        if rule.by_distance:
            term = np.float32(rule.lift - users[item])
        else:
            term = np.float32(1) / np.float32(users[item] + rule.shrink)
        terms[item] = term if (users[item] > 0) & (not hidden[item]) else 0


@step
def _best_of(
    item: int, candidates: Array, estimated_floor: float, together: Array, users: Array, rule: _Rule, sieve: _Sieve
) -> int:
    """Sort the best candidates into `best`, by a value that rises with the similarity, and return how many."""
    best, found, k = sieve.best, 0, len(sieve.best.value)
    floor = estimated_floor * 0.9999 - rule.lift if rule.by_distance else max(estimated_floor * 0.9999, 1e-300)
    for candidate in candidates:
        other = np.uint32(candidate)
        both = float(together[other])
        # One division of whole numbers, so that equal similarities really tie.
        value = 2 * both - users[other] if rule.by_distance else both * both / (users[other] + rule.shrink)
        if value >= floor and other != item and sieve.terms[other]:
            found = offer(best, found, k, value, rule.ranks[other], candidate)
            if found == k:
                floor = best.value[0]
    sort_best(best, found)
    return found


@step
def _similarity(value: float, users: int, rule: _Rule) -> int:
    if rule.by_distance:
        return int(np.rint(1 / (1 + math.sqrt(users - value)) * UNIT))
    return int(np.rint(math.sqrt(value / (users + rule.shrink)) * UNIT))


@step
def _walk_is_short(counts: Counts, item: int, limit: int) -> bool:
    for user in entries(counts.holders, item):
        limit -= counts.baskets.size[user]
        if limit < 0:
            return False
    return True


@step
def _walk_and_list(counts: Counts, item: int, sieve: _Sieve) -> int:
    """Count c(item, .) and list where it is not 0, so that a rare item's row costs no pass over all items."""
    size = 0
    for user in entries(counts.holders, item):
        for entry in entries(counts.baskets, user):
            other = np.uint32(entry_target(entry))
            sieve.candidates[np.uint64(size)] = other
            size += sieve.walked[other] == 0
            sieve.walked[other] += 1
    return size


@step
def _estimate_floor(together: Array, by_distance: bool, k: int, sieve: _Sieve) -> float:
    """A value that K items other than this one reach: the K + 1 best groups each have one. All of it vectorizes."""
    tops = sieve.group_tops
    for group in range(len(tops)):
        tops[group] = 0
    for first in range(0, len(sieve.terms), _GROUPS):
        both, terms = together[first:], sieve.terms[first : first + _GROUPS]
        for group in range(len(terms)):
            count = np.float32(both[group])
            estimate = count + count + terms[group] if by_distance else count * count * terms[group]
            tops[group] = max(tops[group], estimate if terms[group] else np.float32(0))
    low, high = np.float32(0), np.float32(1)
    while _reaching(tops, high) > k:
        low, high = high, high * np.float32(8)
    for _ in range(20):
        middle = (low + high) * np.float32(0.5)
        low, high = (middle, high) if _reaching(tops, middle) > k else (low, middle)
    return float(np.float64(low))


@step
def _reaching(values: Array, threshold: np.floating) -> int:
    count = 0
    for place in range(len(values)):
        count += values[place] >= threshold
    return count


@step
def _list_promising(floor: float, sieve: _Sieve) -> int:
    """The members of every group that may hold a neighbor. The margin covers the rounding of the estimates."""
    size = 0
    for group in range(_GROUPS):
        if sieve.group_tops[group] > floor * 0.9998:
            for other in range(group, len(sieve.terms), _GROUPS):
                sieve.candidates[np.uint64(size)] = other
                size += 1
    return size
