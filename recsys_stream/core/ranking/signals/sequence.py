"""An item gains by how often it comes after each of the user's latest items, and most after the very last."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from recsys_stream.core.arrays import Array, Lists, entries, prefetch, step
from recsys_stream.core.batches import UNIT
from recsys_stream.core.items.rows import item_of, weight_of
from recsys_stream.core.ranking.evidence import Tally, add
from recsys_stream.core.ranking.history import LATEST, History
from recsys_stream.core.ranking.reasons import Credits, credit
from recsys_stream.core.ranking.signal import Part, Signal, largest_first
from recsys_stream.core.ranking.subjects import Subjects

_QUARTER_AGE = 3  # at this age, an item has a quarter of the say of the newest
_SAY = _QUARTER_AGE**2 / (_QUARTER_AGE + np.arange(LATEST)) ** 2


class _Inputs(NamedTuple):
    """`strengths` is by age, in millionths."""

    rows: Lists
    hidden: Array
    strengths: Array
    scale: float


@step
def _strength(inputs: _Inputs, latest: Array) -> int:
    return 0 if inputs.hidden[latest[0]] else int(inputs.strengths[latest[1]] * latest[2] // UNIT)


@step
def _gather(inputs: _Inputs, subjects: Subjects, position: int, history: History, tally: Tally) -> float:
    for latest in history.latest[: history.latest_count[0]]:
        prefetch(inputs.rows, latest[0])
    for latest in history.latest[: history.latest_count[0]]:
        strength = _strength(inputs, latest)
        for pair in entries(inputs.rows, latest[0])[: inputs.rows.size[latest[0]] if strength else 0]:
            add(tally, item_of(pair), weight_of(pair) * strength)
    return inputs.scale


@step
def _give_credit(inputs: _Inputs, item: int, total: int, history: History, credits: Credits) -> int:
    claim = 0
    for latest in history.latest[: history.latest_count[0]]:
        row, weight = entries(inputs.rows, latest[0]), 0
        for place in range(len(row)):  # without a branch, so that it vectorizes
            weight |= weight_of(row[place]) if item_of(row[place]) == item else 0
        claim += credit(credits, latest[0], weight * _strength(inputs, latest))
    return claim


class Sequence(Signal):
    source, gather, give_credit = "sequence", _gather, _give_credit

    def prepare(self) -> _Inputs:
        strengths = np.rint(self.scene.weights.sequence_weight * _SAY * UNIT).astype(np.int64)
        self.joins_first = not self.settings.is_mean
        scale = (1.0 - self.settings.user_blend) / UNIT
        return _Inputs(self.model.next.rows.lists, self.scene.catalog.hidden, strengths, scale)

    def explain(self, history: History, item: int, total: int, scale: float) -> Iterator[Part]:
        if not history.latest_count[0]:
            return
        rows, (others, ages, factors), parts = self.model.next.rows, history.latest[: history.latest_count[0]].T, []
        pairs, places = rows.gather(others), np.repeat(np.arange(len(others)), rows.size[others])
        found = item_of(pairs) == item
        for place, weight in zip(places[found].tolist(), weight_of(pairs[found]).tolist(), strict=True):
            other, strength = others[place], int(self.inputs.strengths[ages[place]] * factors[place] // UNIT)
            if strength and not self.inputs.hidden[other]:
                shown = {"item": self.names.items.ids[other], "weight": weight / UNIT, "recency": strength / UNIT}
                parts.append({"kind": "sequence", **shown, "contribution": weight * strength * scale})
        yield from largest_first(parts)
