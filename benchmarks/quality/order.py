"""The sections on order and time. With `validate`, each first drops what it would otherwise test on."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import polars as pl

from benchmarks.quality import datasets
from benchmarks.quality.sections import Figures
from recsys_stream.core import Array, Engine, runs
from recsys_stream.core.batches import pair_of
from recsys_stream.evaluation.history import History, Split, split
from recsys_stream.evaluation.holdout import Holdout, first_unseen
from recsys_stream.evaluation.settings import SplitSettings
from recsys_stream.evaluation.tuning import Search, Tuned, holdouts_for
from recsys_stream.settings import ModelSettings, TimeWeights

WITHOUT_TIME = ModelSettings(**TimeWeights()._asdict())  # the lists of release 0.1.0
_LAST_ITEM, _VISIT_US, _TEST_SHARE = SplitSettings(split="last-item"), 30 * 60 * 10**6, 0.1


def last_item(name: str, validate: bool, tune: bool = False) -> Figures:
    """As in the papers, each user's second-last item is given as history, and kept out of the counts."""
    history = datasets.history(datasets.timed(name))
    parts = split(split(history, _LAST_ITEM).train if validate else history, _LAST_ITEM)
    sides = {"without time": WITHOUT_TIME, "default": ModelSettings()}
    if tune:
        sides = _named(Search(Holdout(split(parts.train, _LAST_ITEM), ModelSettings()), "ndcg").run())
    holdout, counted = Holdout(parts, ModelSettings()), split(parts.train, _LAST_ITEM).train
    for side, settings in sides.items():
        model = _settled(counted, settings)
        measured = holdout.ranking(lambda live, on, users, model=model: model.ranker.lists(on, users, live.items))
        yield f"{side}: hit rate", measured.hit_rate
        yield f"{side}: nDCG", measured.ndcg
    if not tune:
        holdout.engine.items.settle()
        yield "default, with the second-last item counted: nDCG", holdout.ranking().ndcg


def visits(name: str, validate: bool, tune: bool = False) -> Figures:
    """Hit rate on each new item of the newest tenth. The counts end before it, and the baskets are live.

    An item is within a visit if its user's last event was up to 30 minutes before, and otherwise opens a later visit.
    All of a later visit is also predicted from before its start.
    """
    train, test = _by_time(name, validate)
    sides = {"without time": WITHOUT_TIME, "default": ModelSettings()}
    if tune:
        holdout, next_item = holdouts_for(train, SplitSettings(), ModelSettings())
        sides = _named(Search(holdout, "ndcg", (), next_item).run())
    models, live = {side: _settled(train, settings) for side, settings in sides.items()}, train.engine(ModelSettings())
    best_sellers, hits = _best_sellers(train), defaultdict(list)
    for questions in _questions(train, test, live):
        users, rows = np.unique(questions["user"], return_inverse=True)
        lists = {side: model.ranker.lists("all", users, live.items) for side, model in models.items()}
        for side, top in (lists | {"recent best sellers": first_unseen(live, "all", users, best_sellers)}).items():
            found = (top[rows] == questions["item"][:, None]).any(axis=1)
            for when, hit in zip(questions["when"], found, strict=True):
                hits[when, side].append(hit)
    for (when, side), found in sorted(hits.items()):
        yield f"{when}, {side} ({len(found):,} items)", np.mean(found)


def again(name: str, validate: bool) -> Figures:
    """Precision at 10 for each invoice of the newest tenth, among the items that its customer has ordered before."""
    train, test = _by_time(name, validate)
    model, live, events = _settled(train, ModelSettings()), train.engine(ModelSettings()), test.events
    lines = _frame(History.joined(train, test)).unique()
    by_user, popularity, precisions = lines.partition_by("user", as_dict=True), live.items.user_counts("all"), []
    for span in _times_in_turn(test):
        for user in np.unique(events.user[span]).tolist():
            own, now_us = by_user[user,], events.time_us[span.start]
            items, orders = np.unique(own.filter(pl.col("time") < now_us)["item"], return_counts=True)
            if len(items):
                ours = model.ranker.lists("all", np.array([user]), live.items, seen="only")[0]
                theirs = items[np.lexsort((-popularity[items], -orders))[:10]]
                bought = own.filter(time=now_us)["item"]
                precisions.append([np.isin(top, bought).sum() / 10 for top in (ours, theirs)])
        live.apply(events[span])
    ours, theirs = np.mean(precisions, axis=0)
    yield f"seen=only ({len(precisions):,} invoices)", ours
    yield "their most ordered, ties by popularity", theirs


def _questions(train: History, test: History, live: Engine) -> Iterator[dict[str, Array]]:
    """Those to be answered at each time, when `live` has learned all that came before."""
    history = History.joined(train, test)
    is_new = np.zeros(len(history.events), bool)
    is_new[np.unique(pair_of(history.events.user, history.events.item), return_index=True)[1]] = True
    table = _frame(history).with_columns(new=is_new)
    moments = (
        table.select("user", "time").unique(maintain_order=True).with_columns(gap=pl.col("time").diff().over("user"))
    )
    begins = pl.when(pl.col("gap").is_null() | (pl.col("gap") > _VISIT_US)).then("time").forward_fill().over("user")
    moments = moments.with_columns(start=begins, first=pl.col("time").min().over("user"))
    table = table.filter("new").join(moments, on=["user", "time"])
    kinds = {
        "within a visit": (pl.col("gap") <= _VISIT_US, "time"),
        "opening a later visit": (pl.col("gap") > _VISIT_US, "time"),
        "all of a later visit": (pl.col("start") > pl.col("first"), "start"),
    }
    parts = [table.filter(are).select("user", "item", time=at, when=pl.lit(when)) for when, (are, at) in kinds.items()]
    asked = pl.concat(parts).partition_by("time", as_dict=True)
    for span in _times_in_turn(test):
        if (now := asked.get((test.events.time_us[span.start],))) is not None:
            yield {column: now[column].to_numpy() for column in ("user", "item", "when")}
        live.apply(test.events[span])


def _best_sellers(train: History) -> Array:
    """By lines, each of which counts half for every 7 days of its age."""
    events = train.events
    weights = 0.5 ** ((events.time_us.max() - events.time_us) / (7 * 86_400e6))
    return np.argsort(-np.bincount(events.item, weights), kind="stable")


def _by_time(name: str, validate: bool) -> Split:
    parts = split(datasets.history(datasets.timed(name)), SplitSettings(test_share=_TEST_SHARE))
    return split(parts.train, SplitSettings(test_share=_TEST_SHARE / (1 - _TEST_SHARE))) if validate else parts


def _times_in_turn(history: History) -> Iterator[slice]:
    ends = runs(history.events.time_us)[1].cumsum().tolist()
    return map(slice, [0, *ends], ends, strict=False)


def _frame(history: History) -> pl.DataFrame:
    return pl.DataFrame({"user": history.events.user, "item": history.events.item, "time": history.events.time_us})


def _settled(history: History, settings: ModelSettings) -> Engine:
    (engine := history.engine(settings)).items.settle()
    return engine


def _named(tuned: Tuned) -> dict[str, ModelSettings]:
    return {"tuned to " + " ".join(f"{key}={value}" for key, value in tuned.chosen.items()): tuned.settings}
