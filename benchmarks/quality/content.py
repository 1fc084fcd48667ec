"""The sections on the catalog's text. With `validate`, they use other random draws, or drop what is tested on."""

from dataclasses import replace

import numpy as np
import polars as pl

from benchmarks.quality import datasets
from benchmarks.quality.sections import Figures
from recsys_stream import Recommender
from recsys_stream.evaluation.history import split
from recsys_stream.evaluation.holdout import Holdout
from recsys_stream.evaluation.settings import SplitSettings
from recsys_stream.settings import ModelSettings


def new_items(name: str, validate: bool) -> Figures:
    """A random tenth of the items loses all use. How many of a user's such items are in their top 10 of them?"""
    catalog, events, shares = datasets.catalog(name), datasets.events(name), []
    for seed in range(101, 106) if validate else range(5):
        new = set(np.random.default_rng(seed).choice(list(catalog), len(catalog) // 10, replace=False).tolist())
        is_new, recommender = pl.col("item").is_in(new), Recommender()
        recommender.update_catalog(entry | {"new": item in new} for item, entry in catalog.items())
        recommender.update(known := events.filter(~is_new))
        wanted = (
            events.filter(is_new, pl.col("user").is_in(set(known["user"])))
            .group_by("user")
            .agg(pl.col("item").unique())
        )
        found = [
            len({pick["item"] for pick in recommender.recommend(user, where="new=true")} & {*items}) / len(items)
            for user, items in wanted.iter_rows()
        ]
        shares.append(np.mean(found))
    yield f"share found, from {min(shares):.3f} to {max(shares):.3f} in five draws", float(np.mean(shares))
    yield "by chance", 10 / len(new)


def content_cost(name: str, validate: bool) -> Figures:
    """nDCG with and without content: on a random split and, where there are times, on two splits by them."""
    pairs = datasets.pairs(name)
    for kind in ("random", "last-item", "time") if "time" in pairs.columns else ("random",):
        history = datasets.history(pairs if kind != "random" else pairs.drop("time", strict=False))
        history, settings = replace(history, catalog=datasets.catalog(name)), SplitSettings(split=kind)
        holdout = Holdout(split(split(history, settings).train if validate else history, settings), ModelSettings())
        scores = []
        for model in (ModelSettings(content_weight=0), ModelSettings()):
            holdout.configure(model)
            scores.append(holdout.ranking().ndcg)
        yield (
            f"{kind} split: nDCG with content, beside {scores[0]:.4f} without ({scores[1] / scores[0] - 1:+.2%})",
            scores[1],
        )
