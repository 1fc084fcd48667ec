"""Past events in memory, and the ways to split them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from recsys_stream.core import Array, Engine, Entry, Named, Names, runs
from recsys_stream.core.batches import (
    ALIAS,
    CLAIM,
    DISMISS,
    MAX_IDS,
    NEVER,
    RATE,
    REMOVE,
    RETURN,
    USE,
    VIEW,
    EventBatch,
    among,
    pair_of,
)
from recsys_stream.errors import InputError
from recsys_stream.evaluation.settings import SplitSettings
from recsys_stream.files.catalog import read_catalog
from recsys_stream.files.events import EventFiles
from recsys_stream.files.misreads import check_window
from recsys_stream.files.rejects import open_rejects
from recsys_stream.files.settings import Loading
from recsys_stream.settings import ModelSettings, ResourceSettings


@dataclass(frozen=True)
class History:
    """Events in the numbers of `names`. `timed` says whether their times came with them."""

    names: Names
    events: EventBatch
    timed: bool
    catalog: Mapping[str, Entry] = field(default_factory=dict)

    @classmethod
    def of(cls, parts: Iterable[tuple[Named[EventBatch], bool]], names: Names | None = None) -> History:
        """Join batches, each with whether it is timed. Histories that are compared must share their `names`."""
        names = names or Names()
        numbered = [cls(names, names.numbered(batch), timed) for batch, timed in parts if len(batch)]
        if not numbered:
            raise InputError("there are no events to evaluate")
        return cls.joined(*numbered)

    @classmethod
    def joined(cls, *parts: History) -> History:
        events = EventBatch.join([part.events for part in parts])
        return replace(parts[0], events=events, timed=all(part.timed for part in parts))

    def __getitem__(self, selection: Array | slice) -> History:
        return replace(self, events=self.events[selection])

    def about_items(self) -> Array:
        return among(self.events.kind, (USE, VIEW, RETURN, RATE, DISMISS, REMOVE))

    def people(self) -> Array:
        """Each user's root, by all of these events."""
        aliases = self[among(self.events.kind, (ALIAS, CLAIM))]
        if not len(aliases.events):
            return np.arange(len(self.names.users))
        return replace(aliases, catalog={}).engine(ModelSettings()).names.roots

    def engine(self, settings: ModelSettings, resources: ResourceSettings | None = None) -> Engine:
        """An engine that has applied these events. It numbers users, items and platforms as `names` does."""
        engine = Engine(settings, resources)
        engine.names.adopt(self.names)
        engine.fit()
        engine.set_catalog(self.catalog)
        engine.apply(self.events)
        return engine

    def in_time_order(self, purpose: str) -> History:
        """Events of one time keep their order."""
        if not self.timed:
            raise InputError(f"{purpose} needs the time of each event: name its column with --time-field")
        return self[np.argsort(self.events.time_us, kind="stable")]

    def first_of_newest(self, share: float) -> int:
        """In time order, where the newest `share` of the events about items starts. It never parts equal times."""
        times_us = self.events.time_us[self.about_items()]
        if not len(times_us):
            raise InputError("no event is about an item, so there is nothing to predict")
        cutoff_us = times_us[-max(round(len(times_us) * share), 1)]
        return int(np.searchsorted(self.events.time_us, cutoff_us))


class Split(NamedTuple):
    train: History
    test: History


def split(history: History, settings: SplitSettings) -> Split:
    settings = settings.for_events(history.timed)
    if settings.split == "time":
        history = history.in_time_order("a split by time")
        first = history.first_of_newest(settings.test_share)
        return Split(history[:first], history[first:])
    # All events of a pair stay together, or a repeat would give the answer away. Follows and erasures are trained on.
    about_items = history.about_items()
    events, names = history.events[about_items], history.names
    by_id = pair_of(
        names.users.ranks()[history.people()[events.user]], names.items.ranks()[events.item]
    )  # whatever the rows' order
    pairs, pair_of_row = np.unique(by_id, return_inverse=True)
    if settings.split == "random":
        drawn = np.random.default_rng(settings.seed).permutation(len(pairs)) < round(len(pairs) * settings.test_share)
    else:
        first_us = np.full(len(pairs), -NEVER)
        np.minimum.at(first_us, pair_of_row, events.time_us)
        drawn = _last_of_each_user(pairs // MAX_IDS, first_us, settings)
    held_out = np.zeros(len(about_items), bool)
    held_out[about_items] = drawn[pair_of_row]
    return Split(history[~held_out], history[held_out])


def _last_of_each_user(users: Array, times_us: Array, settings: SplitSettings) -> Array:
    """Marks the newest one, or share, of each user's pairs, which are grouped by user. The oldest is never marked."""
    sizes = runs(users)[1]
    marked = 1 if settings.split == "last-item" else np.rint(sizes * settings.test_share)
    kept = np.maximum(sizes - marked, 1)
    last = np.empty(len(users), bool)
    last[np.lexsort((times_us, users))] = np.arange(len(users)) >= np.repeat(sizes.cumsum() - sizes + kept, sizes)
    return last


def read_histories(groups: Sequence[Sequence[Path]], loading: Loading) -> list[History]:
    """One history for each group of files. They share their names and catalog."""
    model, fields, files, _ = loading
    if files.as_of:
        raise InputError("--as-of does not apply here: the active window ends with the newest training event")
    with open_rejects(files.rejected, [*(path for paths in groups for path in paths), files.items]) as rejects:
        chunks = read_catalog(files.items, fields, files, rejects) if files.items else ()
        catalog = {item: entry for entries in chunks for item, entry in entries.items()}
        reader, names = EventFiles(model, fields, files, rejects), Names()
        histories = [
            History.of(((chunk.for_engine(), chunk.timed) for path in paths for chunk in reader.read(path)), names)
            for paths in groups
        ]
    check_window(model, not histories[0].events.undated.all())
    return [replace(history, catalog=catalog) for history in histories]
