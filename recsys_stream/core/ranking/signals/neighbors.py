"""An item gains by each of its neighbors that the user has, and loses by each that they dislike."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from recsys_stream.core.arrays import Lists, entries, prefetch, step
from recsys_stream.core.batches import DISLIKED, UNIT
from recsys_stream.core.items.baskets import entry_target, entry_value
from recsys_stream.core.items.rows import ITEM, SIMILARITY, WEIGHT, item_of, weight_of
from recsys_stream.core.ranking.evidence import Tally, add, flag_all_blocks
from recsys_stream.core.ranking.history import History, strength_of
from recsys_stream.core.ranking.reasons import Credits, credit
from recsys_stream.core.ranking.signal import Part, Signal, largest_first
from recsys_stream.core.ranking.subjects import Subjects


class _Inputs(NamedTuple):
    rows: Lists
    postings: Lists
    scale: float


@step
def _gather(inputs: _Inputs, subjects: Subjects, position: int, history: History, tally: Tally) -> float:
    basket, postings = entries(subjects.baskets, subjects.users[position]), 0
    for entry in basket:
        prefetch(inputs.postings, entry_target(entry))
        postings += inputs.postings.size[entry_target(entry)]
    for entry in basket:
        strength = strength_of(history, entry_target(entry))
        for posting in entries(inputs.postings, entry_target(entry)):
            tally.sums[item_of(posting)] += weight_of(posting) * strength
    if postings > 4 * len(tally.blocks):
        flag_all_blocks(tally)
    else:
        for entry in basket:
            for posting in entries(inputs.postings, entry_target(entry)):
                add(tally, item_of(posting), 0)
    for entry in entries(subjects.marks, subjects.users[position]):
        if entry_value(entry) == DISLIKED:
            strength = strength_of(history, entry_target(entry))
            for posting in entries(inputs.postings, entry_target(entry)):
                add(tally, item_of(posting), max(weight_of(posting), 0) * strength)
    return inputs.scale


@step
def _give_credit(inputs: _Inputs, item: int, total: int, history: History, credits: Credits) -> int:
    claim = 0
    for entry in entries(inputs.rows, item):
        other = np.uint32(entry[ITEM])
        if history.usage[other] > 0:
            claim += credit(credits, other, entry[WEIGHT] * strength_of(history, other))
    return claim


class Neighbors(Signal):
    source, gather, give_credit = "neighbors", _gather, _give_credit

    def prepare(self) -> _Inputs:
        neighbors, share = self.model.neighbors, 1.0 - self.settings.user_blend
        if self.scene.seen == "only" and self.settings.method != "learned":
            share = 0.0  # only learned weights are on the scale of a habit
        if is_mean := self.settings.is_mean:
            self.divisors = neighbors.weight_sums
        return _Inputs(neighbors.rows.lists, neighbors.postings.lists, share if is_mean else share / UNIT)

    def explain(self, history: History, item: int, total: int, scale: float) -> Iterator[Part]:
        row, ids, had, disliked = self.model.neighbors.rows[item], self.names.items.ids, [], []
        for entry in row[history.usage[row[:, ITEM]] != 0].tolist():
            other, weight = entry[ITEM], entry[WEIGHT]
            usage, recency = int(history.usage[other]), int(history.recency[other])
            part = {"contribution": weight * strength_of(history, other) * scale}
            if usage > 0:
                shown = {"similarity": entry[SIMILARITY] / UNIT, "weight": weight / UNIT, "usage": usage / UNIT}
                shown |= {"recency": recency / UNIT} if recency != UNIT else {}
                had.append({"item": ids[other], **shown, **part})
            elif weight > 0:
                disliked.append({"kind": "dislike", "item": ids[other], **part})
        yield from largest_first(had)
        yield from disliked
