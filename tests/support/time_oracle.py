"""The oracle's part on order and time, straight from docs/methods.md.

A basket maps each item to the set of its times, in epoch seconds, in which None stands for an undated event.
"""

import math
from collections import Counter, defaultdict

import numpy as np
from scipy import sparse

DAY = 86_400


def dated(times):
    return times - {None}


def latest_visit(times):
    """The first use on the latest day of use. A return counts to the second."""
    last_day = max(dated(times)) // DAY
    first_that_day = min(time for time in dated(times) if time // DAY == last_day)
    return first_that_day if None not in times and first_that_day == min(times) else math.floor(first_that_day)


def next_rows(baskets, hidden, k, by_id):
    users = Counter(item for basket in baskets.values() for item in basket)
    items = sorted(users, key=by_id)
    number, cells = {item: place for place, item in enumerate(items)}, []
    for basket in baskets.values():
        firsts = {item: min(times) for item, times in basket.items() if None not in times}
        ordered = np.sort(list(firsts.values()))
        for j, start in firsts.items():
            distances = np.searchsorted(ordered, list(firsts.values()), "right") - np.searchsorted(ordered, start) - 1
            for (i, end), distance in zip(firsts.items(), distances.tolist(), strict=True):
                if i != j and end >= start and distance <= 12:
                    cells += [(0.75 ** (distance - 1), number[j], number[i]), (1 / 32, number[i], number[j])]  # exact
    weights, sources, targets = zip(*cells, strict=True) if cells else ((), (), ())
    s = sparse.coo_array((weights, (sources, targets)), (len(items), len(items)), float).toarray()
    rows = {}
    for j, counts in zip(items, s, strict=True):
        values = {items[i]: counts[i] * _discount(users[items[i]]) for i in counts.nonzero()[0]}
        best = sorted(values.keys() - hidden, key=lambda i, values=values: (-values[i], by_id(i)))[:k]
        if best:
            rows[j] = [(i, round(min(values[i] ** (5 / 8) / math.sqrt(users[j] + 20), 1), 6)) for i in best]
    return rows


def _discount(users):
    dropped_bits = (users + 4).bit_length() - 3
    return round(((users + 4) >> dropped_bits << dropped_bits) ** -0.2, 6)


def ages(basket):
    """Of the dated items, and the age of all others."""
    visits = {item: latest_visit(times) for item, times in basket.items() if dated(times)}
    return {j: sum(other >= time for other in visits.values()) - 1 for j, time in visits.items()}, len(visits)


def recency(age, weight):
    return round((1 - weight + weight * 4 / (4 + min(age, 127))) * 1e6)


def _visits(baskets):
    return [
        (item, latest_visit(times)) for basket in baskets.values() for item, times in basket.items() if dated(times)
    ]


def faded_users(baskets):
    """In 1,024ths."""
    visits, faded = _visits(baskets), defaultdict(int)
    today = max((time // DAY for _, time in visits), default=0)
    for item, time in visits:
        faded[item] += round(1024 * 0.5 ** ((today - time // DAY) / 7))
    return faded


def trending(baskets, days):
    visits = _visits(baskets)
    this_hour = max((time // 3600 for _, time in visits), default=0)
    return Counter(item for item, time in visits if this_hour - time // 3600 < 24 * days)


def trends(faded, users, weight):
    share = sum(faded.values()) / sum(users.values())
    steps = {item: round(4 * math.log2((faded[item] + 5 * 1024) / (n * share + 5 * 1024))) for item, n in users.items()}
    return {item: round(2 ** (weight * max(-12, min(step, 12)) / 4), 6) for item, step in steps.items()}


def habits(basket, other_times):
    week = lambda time: int(time // DAY + 3) // 7  # noqa: E731 (1970 began on a Thursday)
    last = max((week(time) for times in (*basket.values(), *other_times) for time in dated(times)), default=0)
    found = {}
    for item, times in basket.items():
        weeks = set(map(week, dated(times))) or {last}
        found[item] = sum(round(0.5 ** ((last - one) / 26), 6) for one in weeks if one > max(weeks) - 29)
    return found
