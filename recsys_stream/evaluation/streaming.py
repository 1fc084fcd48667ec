"""Plays events in time order, and predicts each new user-item pair before learning it."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol

import numpy as np

from recsys_stream.core import Array, Engine, Ranker, distinct, main_platform_of_user, platforms_of_user
from recsys_stream.core.batches import DAY_US, RATE, USE, VALUE_SCALE, VIEW, pair_of
from recsys_stream.errors import InputError
from recsys_stream.evaluation.history import History
from recsys_stream.evaluation.holdout import most_popular, recommended
from recsys_stream.evaluation.settings import StreamingSettings
from recsys_stream.settings import ModelSettings, ResourceSettings


class Rival(Protocol):
    """A recommender that learns once a night."""

    def refresh(self, engine: Engine) -> None:
        """Learn from the engine, which is settled and has seen all events up to midnight."""

    def lists(self, engine: Engine, platform: str, user: int) -> dict[str, Array]:
        """Its lists for the user, by name. It may read the user's live basket."""


class Nightly:
    """The same model as it stood at midnight: with the baskets of that time, and with the live ones."""

    def refresh(self, engine: Engine) -> None:
        self._ranker = Ranker(engine.names, engine.catalog, engine.items.frozen(), engine.settings)

    def lists(self, engine: Engine, platform: str, user: int) -> dict[str, Array]:
        users = np.array([user])
        return {
            "nightly model, live basket": self._ranker.lists(platform, users, engine.items)[0],
            "nightly lists": self._ranker.lists(platform, users)[0],
        }


class Playback:
    """Learns the older events at once, and tests on the newest `test_share`.

    Before each prediction the live engine has applied all earlier events, and ranked the rows of the items that
    gained or lost a user. All other rows follow every `sweep_minutes` of event time, and at midnight UTC.
    """

    def __init__(
        self,
        history: History,
        model: ModelSettings,
        test_share: float,
        settings: StreamingSettings,
        resources: ResourceSettings | None = None,
    ) -> None:
        self._history = history = history.in_time_order("--streaming")
        self._settings, self._times_us = settings, history.events.time_us
        new_pairs = _new_pairs(history, model)
        self._questions = new_pairs[new_pairs >= history.first_of_newest(test_share)]
        if not len(self._questions):
            raise InputError(f"the newest {test_share:.0%} of the events hold no new user-item pair to predict")
        first_us = self._times_us[self._questions[0]]
        self._learned = self._first_at(first_us - first_us % DAY_US)
        self.engine = history[: self._learned].engine(model, resources)
        for platform in distinct(history.events.platform).tolist():
            self.engine.items.add_platform(history.names.platforms.ids[platform])

    def run(self, rivals: Sequence[Rival], track: Callable[[list[int]], Iterable[int]] = iter) -> dict[str, Any]:
        """Once only. `methods` in the result has each side's hit rate and mean reciprocal rank."""
        engine, sweep_us = self.engine, round(self._settings.sweep_minutes * 60e6)
        hits: Counter[str] = Counter()
        reciprocal_ranks: dict[str, float] = {}
        last_day = last_sweep = None
        for row in track(self._questions.tolist()):
            time_us = int(self._times_us[row])
            if (day := time_us // DAY_US) != last_day:
                self._learn(self._first_at(day * DAY_US), day * DAY_US)
                engine.items.settle()
                for rival in rivals:
                    rival.refresh(engine)
            sweep = time_us // sweep_us if sweep_us else row
            self._learn(row if self._settings.same_time == "in-order" else self._first_at(time_us), time_us)
            engine.items.settle() if sweep != last_sweep else engine.items.refresh_touched()
            last_day, last_sweep = day, sweep
            for name, top in self._lists(row, rivals).items():
                places = np.flatnonzero(top == self._history.events.item[row]) + 1
                hits[name] += len(places)
                reciprocal_ranks[name] = reciprocal_ranks.get(name, 0.0) + float((1 / places).sum())
        asked = len(self._questions)
        measured = {name: {"hit_rate": hits[name] / asked, "mrr": reciprocal_ranks[name] / asked} for name in hits}
        return {"n": engine.settings.n, "predictions": asked, **self._settings.model_dump(), "methods": measured}

    def _lists(self, row: int, rivals: Sequence[Rival]) -> dict[str, Array]:
        engine, events = self.engine, self._history.events
        user, platform = int(engine.names.roots[events.user[row]]), engine.names.platforms.ids[events.platform[row]]
        if platform == "web" and platforms_of_user(engine.items, user):  # there they see their main platform's list
            platform = main_platform_of_user(engine.items, user)
        lists = {"streaming": recommended(engine, platform, users := np.array([user]))[0]}
        for rival in rivals:
            lists |= rival.lists(engine, platform, user)
        return lists | {"popularity": most_popular(engine, platform, users)[0]}

    def _first_at(self, time_us: int) -> int:
        return int(np.searchsorted(self._times_us, time_us))

    def _learn(self, end: int, clock_us: int) -> None:
        self.engine.apply(self._history.events[self._learned : end], clock_us)
        self._learned = max(self._learned, end)


def _new_pairs(history: History, model: ModelSettings) -> Array:
    """The rows that are the first of their user and item, and are a use, a view or a good rating."""
    events, about_items = history.events, np.flatnonzero(history.about_items())
    first = np.sort(
        about_items[np.unique(pair_of(history.people()[events.user], events.item)[about_items], return_index=True)[1]]
    )
    kind, good = events.kind[first], events.value[first] / VALUE_SCALE > (model.rating_min + model.rating_max) / 2
    return np.asarray(first[(kind == USE) | (kind == VIEW) | ((kind == RATE) & good)])
