"""Events and erasures that are posted to `serve`, beside the released main."""

import contextlib
import re
import statistics
import subprocess
import sys
import tempfile
from functools import partial

import httpx

from benchmarks.speed.data import tracker_records, usage
from benchmarks.speed.report import Row
from benchmarks.speed.rig import release, timed
from tests.support.workers import ROOT

_BATCH, _EVENTS = 1000, 500_000


@contextlib.contextmanager
def serving(is_released):
    with tempfile.TemporaryDirectory() as name:
        module, cwd, python = ("worker", *release()) if is_released else ("recsys_cli", ROOT, sys.executable)
        command = [python, "-m", module, "serve", "--http-port=0", f"--journal={name}/journal"]
        with subprocess.Popen(command, cwd=cwd, stdout=subprocess.PIPE, text=True) as server:
            try:
                url = re.search(r"http://\S+", server.stdout.readline())[0]
                with httpx.Client(base_url=url, timeout=600, trust_env=False) as client:
                    yield client
            finally:
                server.kill()


def bodies_of(pairs):
    records = tracker_records(pairs)["value"].to_list()
    return [b"[" + b",".join(records[first : first + _BATCH]) + b"]" for first in range(0, len(records), _BATCH)]


def measure(is_released):
    """One client, who waits for each reply. The history goes first, and then a tracker's mix."""
    data = usage("small")
    with serving(is_released) as client:

        def post(bodies):
            for body in bodies:
                reply = client.post("/v1/events", content=body, headers={"Content-Type": "application/json"})
                assert reply.json()["accepted"] == _BATCH

        def forget_ms(users):
            client.get("/v1/users/user-0/recommendations").raise_for_status()
            ask = lambda user: client.delete(f"/v1/users/user-{user}").raise_for_status()  # noqa: E731
            return 1000 * statistics.median(timed(partial(ask, user)) for user in users)

        new, mix = bodies_of(data.history), bodies_of(data.mix(_EVENTS))
        figures = {"new": len(data.history) / timed(lambda: post(new)), "early": forget_ms([1, 2, 3])}
        return figures | {"mix": _EVENTS / timed(lambda: post(mix)), "late": forget_ms([4, 5, 6])}


def rows(_sizes, repeats):
    ours, theirs = zip(*((measure(False), measure(True)) for _ in range(repeats)), strict=True)
    for name, what, unit in (
        ("new", "All-new pairs posted to `serve`, small", "events/s"),
        ("mix", "Tracker mix posted to `serve`, small", "events/s"),
        ("early", "A `forget` in `serve`, after the first half million events", "ms"),
        ("late", "A `forget` in `serve`, after the whole million", "ms"),
    ):
        yield Row(what, unit, [run[name] for run in ours], "release 0.1.0", [run[name] for run in theirs])
