"""Searches for better settings on a holdout, one setting at a time."""

from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from typing import Any, NamedTuple, get_args

import numpy as np

from recsys_stream.core import Engine
from recsys_stream.core.batches import CONTACTS, DISLIKED, MARKS
from recsys_stream.errors import InputError
from recsys_stream.evaluation.history import History, split
from recsys_stream.evaluation.holdout import Holdout
from recsys_stream.evaluation.settings import SplitSettings
from recsys_stream.settings import Method, ModelSettings, ResourceSettings, TimeWeights

LADDERS: dict[str, tuple[float, ...]] = {
    "shrink": (0, 3, 10, 30, 100, 300),
    "ridge": (5.0, 15.0, 50.0, 150.0, 500.0, 1500.0),
    "popularity_ridge": (0.0, 0.3, 1.0, 3.0, 10.0),
    "k": (8, 16, 32, 64, 128, 256),
    "trend_weight": (0.0, 0.25, 0.5, 0.75, 1.0, 1.3, 1.6, 2.0),
    "sequence_weight": (0.0, 0.2, 0.4, 0.7, 1.1, 1.7, 2.6, 4.0),
    "recency_weight": (0.0, 0.5, 0.7, 0.82, 0.92, 1.0),
    "usage_weight": (0.0, 0.25, 0.5, 0.75, 1.0),
    "dislike_weight": (0.0, 0.1, 0.25, 0.5, 1.0, 2.0),
    "contact_weight": (0.0, 0.05, 0.1, 0.2, 0.5, 1.0, 2.0, 5.0),
    "user_blend": (0.0, 0.2, 0.4, 0.6, 0.8, 0.9, 0.97),
    "peers": (20, 50, 100, 200),
}
_LEARNED_ONLY = ("shrink", "ridge", "popularity_ridge")
_OF_ROWS = (*_LEARNED_ONLY, "k")
_FINALISTS = 2  # the runner-up may win once it has its own K
_MIN_GAIN = 0.002  # relative; less is noise
_MIN_GAIN_IF_SLOWER = 0.01  # a larger K, or a blend, makes every worker several times slower


class Tuned(NamedTuple):
    """`chosen` has the settings that were open to the search and matter to the result."""

    settings: ModelSettings
    chosen: dict[str, Any]
    before: float
    after: float
    trials: int


class Search:
    """Tries each method, then moves each setting along its ladder for as long as the measure rises.

    A split by time asks only about later visits. So with it comes a holdout of each user's `next_item`, and no step may
    lose a larger share there than it gains.
    """

    def __init__(
        self, holdout: Holdout, metric: str, fixed: Collection[str] = (), next_item: Holdout | None = None
    ) -> None:
        self._holdout, self._metric, self._next_item = holdout, metric, next_item
        self._closed = {*fixed, *_idle_settings(holdout.engine)}
        self._scores: dict[tuple[ModelSettings, Holdout], float] = {}

    def run(self, track: Callable[[list[Any]], Iterable[Any]] = iter) -> Tuned:
        start = self._holdout.engine.settings
        leaders = [start]
        steps = [
            *((0, "method") for _ in range("method" not in self._closed)),
            *((place, name) for place in range(_FINALISTS) for name in _OF_ROWS),
            *((None, name) for name in (*LADDERS, "user_blend")),
        ]
        for place, name in track(steps):
            if name == "method":
                methods = dict.fromkeys((start.method, *get_args(Method)))
                tried = [start.model_copy(update={"method": method}) for method in methods]
                leaders = sorted(tried, key=self._merit, reverse=True)[:_FINALISTS]
            elif place is None:
                leaders = [self._climb(max(leaders, key=self._merit), name)]
            elif place < len(leaders):
                leaders[place] = self._climb(leaders[place], name)
        best = max(leaders[0], start, key=self._score)
        chosen = {name: _value_of(best, name) for name in ("method", *LADDERS) if self._is_open(best, name)}
        return Tuned(
            best, chosen, self._score(start), self._score(best), len({settings for settings, _ in self._scores})
        )

    def _climb(self, start: ModelSettings, name: str) -> ModelSettings:
        if not self._is_open(start, name):
            return start
        best, value, ladder = start, _value_of(start, name), LADDERS[name]
        for rungs in ([rung for rung in ladder if rung > value], [rung for rung in ladder[::-1] if rung < value]):
            for rung in rungs:
                trial = start.model_copy(update={name: rung})
                slower = trial.k > best.k or trial.user_blend > best.user_blend == 0
                enough = self._score(best) * (1 + (_MIN_GAIN_IF_SLOWER if slower else _MIN_GAIN))
                if self._score(trial) <= enough or self._merit(trial) < self._merit(best):
                    break
                best = trial
            if best is not start:
                break
        return best

    def _is_open(self, settings: ModelSettings, name: str) -> bool:
        unused = (name in _LEARNED_ONLY and settings.method != "learned") or (
            name == "peers" and not settings.user_blend
        )
        return not unused and name not in self._closed

    def _merit(self, settings: ModelSettings) -> float:
        return self._score(settings) * (self._score(settings, self._next_item) if self._next_item else 1)

    def _score(self, settings: ModelSettings, holdout: Holdout | None = None) -> float:
        if (settings, holdout := holdout or self._holdout) not in self._scores:
            holdout.configure(settings)
            self._scores[settings, holdout] = getattr(holdout.ranking(), self._metric)
        return self._scores[settings, holdout]


def holdouts_for(
    history: History, splitting: SplitSettings, model: ModelSettings, resources: ResourceSettings | None = None
) -> tuple[Holdout, Holdout | None]:
    """The one to search on, and the one for `next_item`."""
    holdout, next_item = Holdout(split(history, splitting), model, resources), None
    if splitting.for_events(history.timed).split == "time":
        with suppress(InputError):  # nobody's last item is one to recommend
            next_item = Holdout(split(history, SplitSettings(split="last-item")), model, resources)
    return holdout, next_item


def _value_of(settings: ModelSettings, name: str) -> Any:
    return getattr(settings.time_weights if name in TimeWeights._fields else settings, name)


def _idle_settings(engine: Engine) -> list[str]:
    """The weights of things that the training events lack."""
    baskets = engine.items.baskets
    present = {
        "usage_weight": any(np.diff(baskets(platform).value).any() for platform in engine.items.platforms),
        "dislike_weight": DISLIKED in baskets(MARKS).value,
        "contact_weight": len(baskets(CONTACTS).user) > 0,
    }
    is_dated = any(baskets(platform).visits.any() for platform in engine.items.platforms)
    return [name for name, found in (present | dict.fromkeys(TimeWeights._fields, is_dated)).items() if not found]
