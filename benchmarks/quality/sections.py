"""The parts of the benchmark. Each takes a data set's name, and yields figures by name."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

from benchmarks.quality import datasets, rivals
from recsys_stream.core.batches import MARKS
from recsys_stream.evaluation.comparison import RatingTest
from recsys_stream.evaluation.history import Split, split
from recsys_stream.evaluation.holdout import Holdout, Lister, as_matrix, most_popular, recommended
from recsys_stream.evaluation.settings import SplitSettings, StreamingSettings
from recsys_stream.evaluation.streaming import Nightly, Playback
from recsys_stream.evaluation.tuning import LADDERS, Search
from recsys_stream.settings import ModelSettings

Figures = Iterator[tuple[str, float]]
_TOO_BIG_FOR_EASE = "gowalla"  # a dense inverse with 29,858 rows
_WEIGHT_SEEDS = (1, 2, 3)  # defaults are not chosen on the split that is reported


def ranking(name: str) -> Figures:
    """Default settings beside the rivals. Each rival is reported at its best on the test split, which favors it."""
    parts, settings, metric = _task(name)
    holdout = Holdout(parts, settings)
    holdout.engine.items.settle()

    def measure(lister: Lister) -> float:
        return getattr(holdout.ranking(lister), metric)

    yield "default", (ours := measure(recommended))
    yield "popularity", measure(most_popular)
    scores = {model: measure(partial(rivals.implicit_lists, model)) for model in rivals.IMPLICIT_MODELS}
    yield _best("implicit", scores)
    yield "default / implicit", ours / max(scores.values())
    if name != _TOO_BIG_FOR_EASE:
        yield _best("EASE", {f"L2={l2}": measure(partial(rivals.ease_lists, l2)) for l2 in rivals.EASE_PENALTIES})


def tuned(name: str) -> Figures:
    """What `tune` picks from the training events alone, then measured on the test split."""
    parts, settings, metric = _task(name)
    holdout = Holdout(parts, settings)
    # citeulike-a's published split is not random: it trains on each user's first ten articles, by number.
    for kind in ("random", "last") if name == "citeulike-a" else ("random",):
        result = Search(Holdout(split(parts.train, SplitSettings(split=kind)), settings), metric).run()
        holdout.configure(result.settings)
        chosen = " ".join(f"{key}={value}" for key, value in result.chosen.items())
        yield f"--split {kind}: {chosen}", getattr(holdout.ranking(), metric)


def time_order(name: str, same_time: str = "in-order") -> Figures:
    """Hit rate at 10 on the newest fifth of the pairs."""
    history = datasets.history(datasets.pairs(name))
    playback = Playback(history, ModelSettings(), 0.2, StreamingSettings(same_time=same_time))
    result = playback.run([Nightly(), rivals.NightlyImplicit()])
    rates = {side: measures["hit_rate"] for side, measures in result["methods"].items()}
    yield "predictions", result["predictions"]
    yield from ((side, rate) for side, rate in rates.items() if not side.startswith("implicit"))
    for kind in ("implicit live basket", "implicit nightly lists"):
        side, rate = _best(kind, {side.split(": ")[1]: rate for side, rate in rates.items() if side.startswith(kind)})
        yield side, rate
        yield f"streaming / {kind}", rates["streaming"] / rate


def ratings(name: str) -> Figures:
    holdout = Holdout(split(datasets.history(_untimed(datasets.events(name))), SplitSettings()), ModelSettings())
    holdout.engine.items.settle()
    test = RatingTest(holdout)
    yield "RMSE of biases", test.of_biases()
    yield "RMSE of biases and neighbors", test.of_engine()


def weights(name: str) -> Figures:
    """nDCG@10 as each weight moves alone, with amounts, ratings and friendships; the mean of three splits."""
    friendships = [datasets.friendships()] if name == "lastfm-2k" else []
    history = datasets.history(_untimed(datasets.events(name)), *friendships)
    holdouts = [Holdout(split(history, SplitSettings(seed=seed)), ModelSettings()) for seed in _WEIGHT_SEEDS]
    own = {"lastfm-2k": ["contact_weight"], "ml-latest-small": ["dislike_weight"]}.get(name, [])
    for setting in (*own, "user_blend"):
        for value in LADDERS[setting]:
            for holdout in holdouts:
                holdout.configure(ModelSettings(**{setting: value}))
            yield f"{setting}={value}", np.mean([holdout.ranking().ndcg for holdout in holdouts])
            if setting == "dislike_weight":
                yield f"{setting}={value}, share disliked", np.mean([_share_disliked(one) for one in holdouts])


def _share_disliked(holdout: Holdout) -> float:
    """Of all recommendations, those that the user rated poorly in the test split."""
    [(platform, users, _)] = holdout.cases
    disliked = as_matrix(holdout.hindsight, MARKS)
    return disliked[users[:, None], recommended(holdout.engine, platform, users)].mean()


def _task(name: str) -> tuple[Split, ModelSettings, str]:
    if name in datasets.FIXED_SPLIT:
        return datasets.fixed_split(name), ModelSettings(n=datasets.FIXED_SPLIT[name]), "recall"
    return split(datasets.history(_untimed(datasets.pairs(name))), SplitSettings()), ModelSettings(), "ndcg"


def _untimed(table: pl.DataFrame) -> pl.DataFrame:
    """A random split asks what else a user has, and not what comes next."""
    return table.drop("time", strict=False)


def _best(rival: str, scores: dict[str, float]) -> tuple[str, float]:
    variant = max(scores, key=scores.__getitem__)
    return f"{rival} ({variant})", scores[variant]
