"""The Python interface and `replay`, beside libraries that do the same work."""

import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.speed.data import frame, timed_frame, usage
from benchmarks.speed.report import Row
from benchmarks.speed.rig import note, rival_command, run_rival, timed
from benchmarks.speed.rivals import implicit_batch
from recsys_stream import Recommender
from tests.support.workers import ROOT

_REPLAY_RIVALS = "pandas and implicit", "the same, with no imports timed"
_PATHWAY = "pathway==0.33.*", "opentelemetry-sdk<1.39"
_PATHWAY_PAIRS = 100_000  # its join holds a row for every two items of a user, 25 times as many at the small size


def pathway_rows(_sizes, repeats):
    with tempfile.TemporaryDirectory() as folder:
        np.save(pairs := Path(folder, "pairs.npy"), usage("small").history[: _PATHWAY_PAIRS + 5000])
        runs = [
            (run_rival("own_top_k", pairs), run_rival("pathway_top_k", pairs, packages=_PATHWAY))
            for _ in range(repeats)
        ]
    for ours, theirs in runs:
        np.testing.assert_allclose(ours["similarity_sum"], theirs["similarity_sum"], rtol=1e-5)
    for what, unit, name in (
        ("Top K after each 1,000 pairs", "s", "batch_s"),
        ("Memory for that", "MB", "peak_mb"),
    ):
        yield Row(what, unit, [ours[name] for ours, _ in runs], "Pathway", [theirs[name] for _, theirs in runs])


def rtrec_rows(_sizes, repeats):
    data = usage("small")
    with tempfile.TemporaryDirectory() as folder:
        np.save(pairs := Path(folder, "pairs.npy"), data.history)
        theirs = run_rival("rtrec_slim", pairs, repeats, packages=["rtrec==0.2.7"])
    recommender, first = Recommender(), len(data.history) - 1000 * repeats
    recommender.update(frame(data.history[:first]))
    recommender.recommend("user-0")

    def learn_and_list(batch):
        recommender.update(batch)
        return [recommender.recommend(user) for user in batch["user"].unique()]

    ours = [timed(lambda batch=batch: learn_and_list(batch)) for batch in frame(data.history[first:]).iter_slices(1000)]
    lists = {user: [pick["item"] for pick in recommender.recommend(user)] for user in theirs["lists"]}
    held_out = dict(frame(data.unseen[:125_000]).group_by("user").agg("item").rows())
    our_ndcg, their_ndcg = _ndcg(lists, held_out), _ndcg(theirs["lists"], held_out)
    assert our_ndcg >= their_ndcg, "the speed does not count"
    rival = f"rtrec's SLIM (nDCG@10 {their_ndcg:.3f}; ours {our_ndcg:.3f})"
    yield Row("Learning 1,000 pairs and their users' lists", "s", ours, rival, theirs["batch_s"])


def _ndcg(lists, held_out):
    gains = 1 / np.log2(np.arange(2, 12))
    scored = [
        (np.isin(items, held_out[user]), len(held_out[user])) for user, items in lists.items() if user in held_out
    ]
    return np.mean([gains[: len(hits)] @ hits / gains[:relevant].sum() for hits, relevant in scored])


def _data_sets(sizes):
    for size in sizes:
        yield size, frame(usage(size).history)
        yield f"{size}, with order", timed_frame(usage(size).history)
    if folder := os.environ.get("RECSYS_TEST_DATA"):
        ratings = pl.read_csv(Path(folder, "ml-latest-small/ratings.csv.gz"), infer_schema=False)
        yield "ml-latest-small", ratings.select(user="userId", item="movieId")


def recommend_rows(sizes, repeats):
    for name, events in _data_sets(sizes):
        ours, as_documented, presliced = zip(*_recommend_us(events, repeats), strict=True)
        yield Row(
            f"`recommend`, {name}", "µs", list(ours), "implicit's `recommend(user, matrix[user])`", list(as_documented)
        )
        yield Row(f"`recommend`, {name}", "µs", list(ours), "the same with rows sliced beforehand", list(presliced))


def _recommend_us(events, repeats):
    recommender = Recommender()
    recommender.update(events)
    model, matrix, user_ids, _ = implicit_batch.fit(events.to_pandas())
    users = np.random.default_rng(0).integers(0, len(user_ids), 5000).tolist()
    rows, ids = {user: matrix[user] for user in users}, user_ids.tolist()
    sides = (
        lambda user: recommender.recommend(ids[user]),
        lambda user: model.recommend(user, matrix[user])[0],
        lambda user: model.recommend(user, rows[user])[0],
    )
    assert all(len(side(users[0])) >= 5 for side in sides)
    for _ in range(repeats):
        yield [timed(lambda side=side: [len(side(user)) for user in users]) / len(users) * 1e6 for side in sides]


def recommend_all_rows(sizes, repeats):
    """Both sides have learned beforehand."""
    for name, events in _data_sets(sizes):
        recommender = Recommender()
        recommender.update(events)
        model, matrix, user_ids, _ = implicit_batch.fit(events.to_pandas())
        sides = (
            recommender.recommend_all,
            partial(model.recommend, np.arange(len(user_ids)), matrix, N=implicit_batch.N),
        )
        assert len(sides[0]()) == sides[1]()[0].size
        ours, theirs = zip(*([timed(side) for side in sides] for _ in range(repeats)), strict=True)
        yield Row(f"`recommend_all`, {name}", "s", list(ours), "implicit's `recommend` of all users", list(theirs))


def replay_rows(sizes, repeats):
    for name, events in _data_sets(sizes):
        with tempfile.TemporaryDirectory() as scratch:
            events.write_csv(source := Path(scratch, "events.csv"))
            replay = [sys.executable, "-m", "benchmarks.speed.alone", "replay", source, "--method"]
            commands = {
                method: [*replay, method, "--out", Path(scratch, method)] for method in ("cosine-sum", "learned")
            }
            commands["implicit"] = rival_command("implicit_batch", source, Path(scratch, "implicit"))
            runs = [{side: _seconds(command) for side, command in commands.items()} for _ in range(repeats)]
            _check_same_neighbors(Path(scratch, "cosine-sum"), Path(scratch, "implicit"))
        for method, (part, rival) in itertools.product(("cosine-sum", "learned"), enumerate(_REPLAY_RIVALS)):
            ours, theirs = ([run[side][part] for run in runs] for side in (method, "implicit"))
            yield Row(f"`replay --method {method}`, {name}", "s", ours, rival, theirs)


def _seconds(command):
    """Of the whole process, and after its imports."""
    started = time.perf_counter()
    done = subprocess.run(command, cwd=ROOT, check=True, capture_output=True)
    return time.perf_counter() - started, json.loads(done.stdout.splitlines()[-1])["after_imports"]


def _check_same_neighbors(*folders):
    """Ties may fall either way, so the similarities are compared and not the ids."""
    sums = []
    for folder in folders:
        with (folder / "neighbors.jsonl").open() as lines:
            sums.append(sum(entry["similarity"] for line in lines for entry in json.loads(line)["neighbors"]))
    note(f"sums of similarities: {sums}")
    np.testing.assert_allclose(*sums, rtol=1e-4)
    assert len({(folder / "recommendations.jsonl").read_bytes().count(b"\n") for folder in folders}) == 1
