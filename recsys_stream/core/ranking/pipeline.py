"""Runs the steps for one platform: signals, filter and boost, best M, pins and diversity."""

import threading
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from recsys_stream.core.arrays import Array, Best, kernel, new_best, pinned, prefetch
from recsys_stream.core.items.model import Ranked
from recsys_stream.core.ranking.cut import Stock
from recsys_stream.core.ranking.diversity import new_table
from recsys_stream.core.ranking.evidence import Evidence, clear_evidence, new_evidence, raw_score, scale_of
from recsys_stream.core.ranking.filters import Offer, Shelf
from recsys_stream.core.ranking.history import (
    BARRED,
    History,
    Reading,
    clear_history,
    new_history,
    note_history,
    note_tired,
    reading_of,
)
from recsys_stream.core.ranking.reasons import REASONS, Credits, new_credits, take_reasons
from recsys_stream.core.ranking.rerank import BECAUSE, COLUMNS, PICK, POPULAR, SOURCE, SPARE_CUT, TopLists, fill
from recsys_stream.core.ranking.rules import Rules
from recsys_stream.core.ranking.signal import Part, Scene
from recsys_stream.core.ranking.signals import SIGNALS, credit_all, gather_all
from recsys_stream.core.ranking.subjects import Subjects
from recsys_stream.core.ranking.trend import trend_factors

_threads = threading.local()
_NO_FILLERS, _FEW_LISTS = Ranked(np.zeros(0, np.int64), np.zeros(0, np.int64)), 16


class _Weights(NamedTuple):
    reading: Reading
    lanes: tuple[int, ...]
    divisors: tuple[Array, ...]


class _Scratch(NamedTuple):
    history: History
    evidence: Evidence
    credits: Credits
    best: Best


class Pipeline:
    """Valid until the baskets or rows change. Several threads may use it, once one of them has."""

    def __init__(self, scene: Scene) -> None:
        self.scene, self._catalog, self._room = scene, scene.catalog, len(scene.catalog.hidden)
        self.signals = [signal(scene) for signal in SIGNALS]
        _, recency_weight, trend_weight = scene.weights
        self.trend = trend_factors(scene.model, trend_weight, self._room) if trend_weight else np.zeros(0)
        commercial_weight = float(scene.settings.commercial_weight)
        top = float(self.trend.max(initial=1)) * max(commercial_weight, 1)
        self._fixed_shelf = self._catalog.hidden, self._catalog.commercial, commercial_weight, self.trend, top
        lanes = tuple(0 if signal.joins_first else lane for lane, signal in enumerate(self.signals))
        reading = reading_of(scene.settings, recency_weight, scene.seen)
        self._weights = _Weights(reading, lanes, tuple(signal.divisors for signal in self.signals))
        self.reads_ages = bool(scene.weights.sequence_weight or recency_weight)
        self._stocked: tuple[Any, ...] = (None,)

    def top(self, subjects: Subjects, n: int, rules: Rules, fillers: Ranked | None = None) -> TopLists:
        """`fillers` take the place of the popular items."""
        count, catalog = len(subjects.users), self._catalog
        if self._stocked[0] != (made_from := (catalog.version, len(self.scene.names.items))):
            self._stocked = made_from, Shelf(*self._fixed_shelf, catalog.attributes.lists), self._stock(_NO_FILLERS)
        _, shelf, stock = self._stocked
        lists = TopLists(subjects.users, np.empty(count, np.int64), np.empty((count, n, COLUMNS), np.int64))
        terms = shelf, rules, new_table(rules, n, catalog.attributes.most_values)
        rank = partial(_rank, self._inputs(subjects), self._weights, subjects, terms)
        if stock.popular is _NO_FILLERS:
            # Sorting the popular items costs more than a few lists do, and most lists are full without them.
            if 0 < count <= _FEW_LISTS and fillers is None and not rules.fatigue:
                rank(stock, self._scratch(n), lists)
                if lists.sizes.min() == n:
                    return lists
            self._stocked = made_from, shelf, (stock := self._stock())
        rank(stock if fillers is None else stock._replace(popular=fillers), self._scratch(n), lists)
        return lists

    def raw_scores(self, subject: Subjects, items: Array) -> Array:
        """In millionths, before any factor."""
        scratch = self._scratch(0)
        try:
            return self._gathered(subject, items, scratch)[:, -1]
        finally:
            _clear(subject, scratch)

    def factors(self, items: Array) -> tuple[Array, Array]:
        """By the catalog, and by the trend."""
        weights = np.where(self._catalog.commercial[items], self.scene.settings.commercial_weight, 1.0)
        return weights * ~self._catalog.hidden[items], self.trend[items] if len(self.trend) else np.ones(len(items))

    def parts(self, subject: Subjects, item: int) -> tuple[float, list[Part]]:
        """The raw score in millionths, and each signal's parts in it, from the sums that `top` goes by."""
        scratch, parts = self._scratch(0), list[Part]()
        try:
            *scales, raw = self._gathered(subject, np.array([item]), scratch)[0].tolist()
            for signal, total, scale in zip(self.signals, scratch.evidence.sums[:, item].tolist(), scales, strict=True):
                parts += signal.explain(scratch.history, item, total, scale)
        finally:
            _clear(subject, scratch)
        return raw, parts

    def _stock(self, popular: Ranked | None = None) -> Stock:
        scene, ranks, by_id = self.scene, self.scene.names.items.ranks(), self.scene.names.items.in_order()
        offers_unused = not popular and self._catalog and scene.seen != "only" and scene.settings.weight_of_content
        popular = popular or scene.model.popular(ranks, lately=len(self.trend) > 0)
        return Stock(ranks, popular, by_id if offers_unused else by_id[:0], self._catalog.listed, scene.users_anywhere)

    def _gathered(self, subject: Subjects, items: Array, scratch: _Scratch) -> Array:
        found = np.empty((len(items), len(SIGNALS) + 1))
        _score(self._inputs(subject), self._weights, subject, np.ascontiguousarray(items, np.int64), scratch, found)
        return found

    def _inputs(self, subjects: Subjects) -> tuple[Any, ...]:
        return tuple([signal.inputs_for(subjects) for signal in self.signals])

    def _scratch(self, n: int) -> _Scratch:
        """This thread's, large enough for all items and for lists of `n`."""
        (room, length, scratch), items = getattr(_threads, "kept", (None, 0, None)), self._room
        if room != items or length < n:
            evidence, best = new_evidence(len(SIGNALS), items), new_best(max(SPARE_CUT * n, REASONS))
            scratch = _Scratch(new_history(items), evidence, new_credits(items), best)
            _threads.kept = items, n, scratch
        return scratch  # type: ignore[return-value]


@pinned
@kernel
def _rank(
    inputs: Any, weights: _Weights, subjects: Subjects, terms: Any, stock: Stock, scratch: _Scratch, lists: TopLists
) -> None:
    (shelf, rules, taken), (history, evidence, credits, best) = terms, scratch
    on_offer = Offer(shelf, rules, history.marks, weights.reading.offered, taken)
    for position, user in enumerate(subjects.users):
        picks = lists.picks[position]
        note_history(subjects, user, weights.reading, history)
        gather_all(inputs, weights.lanes, subjects, position, history, evidence)
        note_tired(subjects, user, rules.fatigue, history)
        for item in rules.barred:
            history.marks[item] |= BARRED
        size = lists.sizes[position] = fill(picks, evidence, weights.divisors, on_offer, stock, best)
        for pick in picks[:size]:
            prefetch(inputs[0].rows, pick[PICK])  # where the first signal finds its reasons
        for pick in picks[:size]:
            if pick[SOURCE] < POPULAR:
                pick[SOURCE] = credit_all(inputs, pick[PICK], history, evidence, credits)[1]
            take_reasons(credits, stock.ranks, best, pick[BECAUSE:])
            history.marks[pick[PICK]] = 0
        for item in rules.barred:
            history.marks[item] = 0
        clear_history(subjects, user, history)
        clear_evidence(evidence)


@pinned
@kernel
def _score(inputs: Any, weights: _Weights, subject: Subjects, items: Array, scratch: _Scratch, found: Array) -> None:
    """For each item: each signal's scale, and then the raw score. The history and the evidence stay."""
    note_history(subject, subject.users[0], weights.reading, scratch.history)
    gather_all(inputs, weights.lanes, subject, 0, scratch.history, scratch.evidence)
    for place, item in enumerate(items):
        for signal in range(len(inputs)):
            found[place, signal] = scale_of(scratch.evidence, weights.divisors, signal, item)
        found[place, len(inputs)] = raw_score(scratch.evidence, weights.divisors, item)


@pinned
@kernel
def _clear(subject: Subjects, scratch: _Scratch) -> None:
    clear_history(subject, subject.users[0], scratch.history)
    clear_evidence(scratch.evidence)
