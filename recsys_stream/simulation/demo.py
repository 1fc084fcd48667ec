"""The demo: the simulated feed goes through the engine, while a few users' lists are watched."""

import statistics
import time
from collections import deque

from rich.console import Console

from recsys_stream.clock import ArrivalClock
from recsys_stream.core import Engine, EventReader, Query, parse_entry
from recsys_stream.http import lookups
from recsys_stream.http.settings import HttpSettings
from recsys_stream.http.shapes import ListQuery
from recsys_stream.settings import ModelSettings
from recsys_stream.simulation.screen import Screen, Watched
from recsys_stream.simulation.settings import SimulationSettings
from recsys_stream.simulation.tracker import Event, Tracker, paced
from recsys_stream.standalone.serve import run_local
from recsys_stream.standalone.source import LocalSource
from recsys_stream.warmup import warm_up

_SECONDS, _LEAST_SECONDS, _BUDGET_S = 15.0, 5.0, 45.0  # a slow first start shortens the feed
_TURN_S = 1.5  # between the new applications of the watched users
_SHOWN, _QUIZ_LENGTH, _QUIZZED_PER_BATCH = 5, 10, 30


def run_demo(settings: SimulationSettings, http: HttpSettings, keep_running: bool) -> None:
    started_s, progress = time.monotonic(), Console(stderr=True, highlight=False)
    progress.print("Loading the kernels. A first start compiles them, which takes about a minute.")
    with progress.status("Loading"):
        warm_up()
        demo = Demo(Tracker(settings.users, settings.seed))
    left_s = min(max(_BUDGET_S - (time.monotonic() - started_s), _LEAST_SECONDS), _SECONDS)
    seconds = None if keep_running else settings.seconds or left_s

    async def feed(url: str) -> None:
        with Screen(url, demo.introduction(), seconds) as screen:
            async for events in paced(demo.tracker, settings.rate, seconds):
                await demo.step(events)
                screen.show(demo.watched, demo.source.activity())

    run_local(demo.source, http, feed, demo=True)
    print(demo.summary())
    if not keep_running:
        print("\nNext: `recsys-stream demo --keep-running` for the page, or `recsys-stream serve FILE` for your data.")


class Demo:
    def __init__(self, tracker: Tracker) -> None:
        self.tracker, engine = tracker, Engine(ModelSettings())
        history = list(tracker.history())
        engine.set_catalog({entry["item"]: entry for entry in map(parse_entry, tracker.catalog())})
        engine.apply(EventReader(engine.settings).read_dicts(history, ArrivalClock().stamp(len(history))).batch)
        engine.items.settle()
        self.source, self._history_events = LocalSource(engine), len(history)
        # Those with the fewest applications, whose lists a new one moves the most.
        newcomers = sorted(tracker.users, key=lambda user: (len(user.installed), -user.room))
        by_system = {user.system: user for user in reversed(newcomers)}
        self.watched = [Watched(by_system[system]) for system in ("mac", "windows", "linux") if system in by_system]
        self._turns, self._next_turn_s = deque(self.watched), time.monotonic() + _TURN_S
        self._latencies_ms: deque[float] = deque(maxlen=10_000)
        self._reader, self._arrivals = EventReader(engine.settings), ArrivalClock()
        self._quizzed = self._foreseen = self._popular = 0
        self._look()
        self._turning = self.watched[0]
        self._turning.interest = tracker.turn(self._turning.user)
        self._fitted_before = self._fitting()

    def introduction(self) -> str:
        sizes = f"{len(self.tracker.users):,} made-up users and {len(self.tracker.applications)} applications"
        return f"A simulated software tracker: {sizes}, through the real engine."

    async def step(self, events: list[Event]) -> None:
        if self._turns and time.monotonic() >= self._next_turn_s:
            user, interest = self._turns[0].user, self._turns[0].interest
            events.append(self.tracker.adopt_for(user, interest) if interest else self.tracker.adopt(user))
            self._turns.rotate(-1)
            self._next_turn_s = time.monotonic() + _TURN_S
        if events:
            self._quiz(events)
            started_s = time.perf_counter()
            await self.source.submit(self._reader.read_dicts(events, self._arrivals.stamp(len(events))))
        self._look()
        if events:
            self._latencies_ms.append((time.perf_counter() - started_s) * 1000)

    def summary(self) -> str:
        events, changes = self.source.activity().events, sum(watched.changes for watched in self.watched)
        lines = [
            "\nSummary, all on simulated data",
            f"  {events:,} live events came on top of {self._history_events:,} of history.",
            f"  The top {_SHOWN} of the {len(self.watched)} watched users changed {changes} times.",
            f"  {self._turning.user.handle} turned to {self._turning.interest}: "
            f"{self._fitted_before} of their top {_SHOWN} were for that before, and {self._fitting()} are now.",
        ]
        if self._latencies_ms:
            median_ms = statistics.median(self._latencies_ms)
            lines.append(f"  An event showed in its user's list after {median_ms:.1f} ms (median).")
        if self._quizzed:
            foreseen, popular = self._foreseen / self._quizzed, self._popular / self._quizzed
            lines += [
                f"  Of {self._quizzed:,} first uses, {foreseen:.0%} were in the user's top {_QUIZ_LENGTH} just before;",
                f"  a list of the most popular applications held {popular:.0%}.",
            ]
        return "\n".join(lines)

    def _fitting(self) -> int:
        """How many picks are for the new interest."""
        fitting = {each.item for each in self.tracker.applications if self._turning.interest in each.tastes}
        return sum(pick["item"] in fitting for pick in self._turning.record["items"])

    def _look(self) -> None:
        for watched in self.watched:
            query = ListQuery(n=_SHOWN, platform=watched.user.system)
            watched.see(lookups.recommendations(self.source.answers, query, watched.user.handle))

    def _quiz(self, events: list[Event]) -> None:
        """Before the engine learns of a first use: was the application on the user's list?"""
        answers = self.source.answers
        for event in [event for event in events if "amount" in event][:_QUIZZED_PER_BATCH]:
            usage = answers.usage(event["user"])
            if event["item"] in (held := [used["item"] for used in usage["items"]]):
                continue
            query = Query(_QUIZ_LENGTH, platform=usage["platform"], exclude=held)
            personal, popular = answers.recommendations(event["user"], query), answers.recommendations_for([], query)
            self._quizzed += 1
            self._foreseen += any(pick["item"] == event["item"] for pick in personal["items"])
            self._popular += any(pick["item"] == event["item"] for pick in popular["items"])
