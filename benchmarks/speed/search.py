"""Search among a million users and a million titles, as a server runs it. All data is simulated."""

import gc
import itertools
import time
import uuid

import numpy as np
import polars as pl

from benchmarks.speed.report import Row
from benchmarks.speed.shop import catalog_entries
from recsys_stream import Recommender
from recsys_stream.core import search
from recsys_stream.warmup import warm_up

_COUNT, _TYPED = 1_000_000, 20


def step_ms(steps):
    moments = [time.perf_counter(), *(time.perf_counter() for _ in steps)]
    return 1000 * np.diff(moments)


def rows(_sizes, _repeats):
    warm_up()
    rng, recommender, entries = np.random.default_rng(5), Recommender(), list(catalog_entries(_COUNT))
    users = [str(uuid.UUID(bytes=rng.bytes(16))) for _ in range(_COUNT)]
    recommender.update(
        pl.DataFrame({"user": users, "item": [f"app-{item}" for item in rng.integers(0, _COUNT, _COUNT)]})
    )
    recommender.update_catalog([{"item": entry["item"], "title": entry["title"]} for entry in entries])
    gc.freeze()  # as servers do
    finder, titles = search.Search(recommender.engine), [entry["title"] for entry in entries[:_TYPED]]
    for what, find, names in (("users", finder.users, users[:_TYPED]), ("items", finder.items, titles)):
        first = step_ms(find("no such name", 7))
        typed = itertools.chain.from_iterable(itertools.accumulate(name[:16]) for name in names)
        later = [step_ms(find(query, 7)) for query in (*typed, "", "z", "o", "d w", "app-99")]
        totals = [steps.sum() for steps in later]
        for label, ms in (
            ("The first search, which builds the index", first.sum()),
            ("Its longest step", first.max()),
            ("A later search, median", np.median(totals)),
            ("The 99th percentile", np.percentile(totals, 99)),
            ("The slowest", max(totals)),
            ("The longest step of those", max(map(max, later))),
        ):
            yield Row(label, "ms", [float(ms)], column=f"A million {what}", data="simulated")
