"""Paths that have no rival and are not in `doors.py`, timed so that none is left slow."""

import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial

import polars as pl

from benchmarks.speed.data import frame, timed_frame, usage
from benchmarks.speed.report import Row
from benchmarks.speed.rig import note, timed
from recsys_stream import Recommender
from recsys_stream.warmup import warm_up


def _each_ms(work, arguments):
    return timed(lambda: [work(argument) and 0 for argument in arguments]) / len(arguments) * 1000


def changed_rows_ms(recommender, events):
    """A floor for an exact answer: the rows whose numbers an event really moves, if those were known beforehand."""
    state, spent, counts = recommender.engine.items, [], []
    state.settle()
    for event in itertools.islice(events, 100):
        recommender.update(event)
        changed = {
            row_set: state.refresh(row_set[0], state.stale(*row_set), row_set[1]) for row_set in state.row_sets()
        }
        counts.append(sum(map(len, changed.values())))
        spent.append(sum(timed(partial(state.select, *row_set, items)) for row_set, items in changed.items()))
    note(f"a new pair changes {statistics.mean(counts):.0f} rows")
    return 1000 * statistics.mean(spent)


def python_figures(size):
    warm_up()
    data, recommender, now = usage(size), Recommender(active_days=30), time.time()
    events, users = frame(data.history), [f"user-{user}" for user in range(1000)]
    events = events.with_row_index("time").with_columns(
        time=now - 29 * 86400 + events.with_row_index()["index"] / len(events) * 86400 * 28
    )
    table = events.to_pandas()
    yield "`update` with the history as a DataFrame", timed(lambda: recommender.update(table)) * 1000
    yield "The first answer after that", timed(lambda: recommender.recommend("user-0")) * 1000
    recommender.update_catalog({"item": f"app-{item}", "categories": [f"c{item % 20}"]} for item in range(data.items))
    recommender.similar_users("user-0")
    yield "`similar_users`", _each_ms(recommender.similar_users, users)
    yield "`explain`", _each_ms(lambda user: recommender.explain(user, "app-3"), users)
    yield (
        "`recommend` with filters",
        _each_ms(lambda user: recommender.recommend(user, category="c3", exclude=["app-3"]), users),
    )
    basket = [f"app-{item * 7}" for item in range(20)]
    yield "`recommend_for` 20 items", _each_ms(recommender.recommend_for, [basket] * 1000)
    yield "The first `trending` in an hour", _each_ms(recommender.trending, [7])
    singles = iter(frame(data.unseen[:2000]).with_columns(time=now - 86_400 + pl.int_range(2000) / 100).to_dicts())
    for settle, count in ((True, 100), (False, 500)):

        def learn_and_answer(event, settle=settle):
            recommender.update(event)
            recommender.recommend(event["user"], settle=settle)

        yield (
            f"`update` with one event, then `recommend(settle={settle})`",
            _each_ms(learn_and_answer, list(itertools.islice(singles, count))),
        )
    yield "Ranking anew just the rows that one new pair changes", changed_rows_ms(recommender, singles)
    yield "`update` with one event", _each_ms(recommender.update, list(singles))
    yield "`forget`", _each_ms(recommender.update, [{"user": user, "type": "forget"} for user in users[:100]])
    yield "Expiry of a tenth of the pairs", timed(lambda: recommender.advance(now + 3.8 * 86400)) * 1000
    recommender.update([{"user": "bot", "item": f"app-{item}"} for item in range(5000)])
    recommender.recommend("bot")
    yield "`recommend` for a user with 5,000 items", _each_ms(recommender.recommend, ["bot"] * 50)
    yield (
        "`update` with a new item of that user",
        _each_ms(recommender.update, [{"user": "bot", "item": f"app-{n}"} for n in range(5000, 5100)]),
    )
    recommender.configure(method="euclidean-mean")
    yield "Ranking all rows by `euclidean-mean`", timed(recommender.engine.items.settle) * 1000


def command_figures():
    def seconds(*arguments):
        command = [sys.executable, "-m", "recsys_cli", *arguments]
        return timed(lambda: subprocess.run(command, check=True, capture_output=True))

    with tempfile.TemporaryDirectory() as folder:
        timed_frame(usage("small").history).write_csv(source := f"{folder}/events.csv")
        yield "`--help`", seconds("--help")
        yield "`evaluate`, small", seconds("evaluate", source)
        yield "`tune`, small", seconds("tune", source, "--out", f"{folder}/tuned.toml")


def rows(sizes, _repeats):
    for size in sizes:
        yield from (Row(f"{what}, {size}", "ms", [ms]) for what, ms in python_figures(size))
    yield from (Row(what, "s", [seconds]) for what, seconds in command_figures())
    with tempfile.TemporaryDirectory() as cache:
        command, environment = [sys.executable, "-m", "recsys_stream.warmup"], os.environ | {"RECSYS_CACHE_DIR": cache}
        for what in ("The first start, which compiles the kernels", "The second start"):
            yield Row(what, "s", [timed(lambda: subprocess.run(command, env=environment, check=True))])
