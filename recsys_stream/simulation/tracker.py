"""Simulated users with tastes, the applications that they choose from, and the events that their trackers send."""

import asyncio
import csv
import itertools
import math
import random
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass, field
from importlib import resources
from typing import Any, NamedTuple

Event = dict[str, Any]
_SYSTEM_SHARES = {"windows": 32, "mac": 30, "linux": 16, "android": 10, "ios": 8, "web": 4}
_EVERYDAY = "everyday"
# How much an application draws a user: by their first taste, their second, everyone's needs, or chance.
_FIRST_PULL, _SECOND_PULL, _EVERYDAY_PULL, _CHANCE_PULL = 1.0, 0.3, 0.25, 0.006
_TICK_S = 0.1


class Application(NamedTuple):
    """`tastes` say who is drawn to it, and `appeal` how strongly. Both are made up, and hidden from the engine."""

    item: str
    title: str
    category: str
    commercial: bool
    platforms: list[str]
    tastes: frozenset[str]
    appeal: int

    def catalog_entry(self) -> dict[str, Any]:
        return {"item": self.item, "title": self.title, "categories": [self.category], "commercial": self.commercial}


def applications() -> list[Application]:
    table = (resources.files("recsys_stream.simulation") / "applications.csv").read_text(encoding="utf-8")
    return [
        Application(
            row["item"],
            row["title"],
            row["category"],
            row["commercial"] == "true",
            row["platforms"].split(),
            frozenset(row["tastes"].split()),
            int(row["appeal"]),
        )
        for row in csv.DictReader(table.splitlines())
    ]


@dataclass(slots=True)
class User:
    """`room` is how many applications they keep: at that number, one goes before another comes."""

    handle: str
    system: str
    tastes: tuple[str, str]
    room: int
    installed: list[Application] = field(default_factory=list)


class Tracker:
    """The same seed and calls give the same events. They carry no time, so they happen when they arrive."""

    def __init__(self, users: int, seed: int) -> None:
        self.applications, self._random = applications(), random.Random(seed)
        tastes = sorted({taste for application in self.applications for taste in application.tastes} - {_EVERYDAY})
        systems = self._random.choices(list(_SYSTEM_SHARES), list(_SYSTEM_SHARES.values()), k=users)
        self.users = []
        for number, system in enumerate(systems, 1):
            first, second = self._random.sample(tastes, 2)
            room = self._random.randint(*((9, 20) if system in ("windows", "mac", "linux") else (6, 11)))
            self.users.append(User(f"user-{number:04}", system, (first, second), room))
        self._on_offer = {
            system: [each for each in self.applications if {system, "web"}.intersection(each.platforms)]
            for system in _SYSTEM_SHARES
        }

    def catalog(self) -> list[dict[str, Any]]:
        return [application.catalog_entry() for application in self.applications]

    def history(self) -> Iterator[Event]:
        """What each user has when the feed starts."""
        for user in self.users:
            for _ in range(self._random.randint(2, user.room * 2 // 3)):
                yield self.adopt(user)

    def events(self, count: int) -> list[Event]:
        """Mostly repeat use; now and then a new application, a rating, a dismissal or a follow."""
        actions = [self._repeat, self.adopt, self._rate, self._dismiss, self._follow]
        return [
            (action if user.installed else self.adopt)(user)
            for action, user in zip(
                self._random.choices(actions, [86, 10, 2, 1, 1], k=count),
                self._random.choices(self.users, k=count),
                strict=True,
            )
        ]

    def adopt(self, user: User) -> Event:
        """The first use of a new application, or else the removal that makes room for one."""
        if len(user.installed) >= user.room:
            dropped = user.installed.pop(self._random.randrange(user.room // 2, user.room))
            return self._event(user, dropped, type="remove")
        user.installed.append(application := self._unused(user, liked=True))
        return self._use(user, application)

    def turn(self, user: User) -> str:
        """Give the user a new interest, with room to follow it: the taste with the most to offer that they lack."""
        had = {taste for application in user.installed for taste in application.tastes} | {*user.tastes, _EVERYDAY}
        offers = Counter(taste for application in self._on_offer[user.system] for taste in sorted(application.tastes))
        taste = max(offers, key=lambda taste: (taste not in had, offers[taste]))
        user.tastes, user.room = (taste, taste), max(user.room, len(user.installed) + 6)
        return taste

    def adopt_for(self, user: User, taste: str) -> Event:
        """The first use of the most appealing application for that taste, while any is left."""
        unused = [each for each in self._on_offer[user.system] if taste in each.tastes and each not in user.installed]
        if not unused or len(user.installed) >= user.room:
            return self.adopt(user)
        user.installed.append(application := max(unused, key=lambda each: each.appeal))
        return self._use(user, application)

    def _repeat(self, user: User) -> Event:
        # Squaring favors the first applications, which become the user's daily tools.
        return self._use(user, user.installed[int(self._random.random() ** 2 * len(user.installed))])

    def _use(self, user: User, application: Application) -> Event:
        return self._event(user, application, amount=math.ceil(self._random.lognormvariate(6, 1.2)))

    def _rate(self, user: User) -> Event:
        application = self._random.choice(user.installed)
        ratings = (4, 5, 5) if application.tastes.intersection(user.tastes) else (1, 2, 3, 4)
        return self._event(user, application, type="rate", rating=self._random.choice(ratings))

    def _dismiss(self, user: User) -> Event:
        return self._event(user, self._unused(user, liked=False), type="dismiss")

    def _follow(self, user: User) -> Event:
        met = [other for other in self._random.sample(self.users, 10) if other is not user]
        contact = max(met, key=lambda other: len(set(other.tastes) & set(user.tastes)))
        return {"user": user.handle, "type": "follow", "contact": contact.handle}

    def _unused(self, user: User, liked: bool) -> Application:
        unused = [application for application in self._on_offer[user.system] if application not in user.installed]
        pulls = [_pull(user, application) for application in unused]
        return self._random.choices(unused, pulls if liked else [1 / pull for pull in pulls])[0]

    def _event(self, user: User, application: Application, **fields: Any) -> Event:
        platform = user.system if user.system in application.platforms else "web"
        return {"user": user.handle, "item": application.item, **fields, "platform": platform}


def _pull(user: User, application: Application) -> float:
    (first, second), tastes = user.tastes, application.tastes
    fit = _FIRST_PULL * (first in tastes) + _SECOND_PULL * (second in tastes) + _EVERYDAY_PULL * (_EVERYDAY in tastes)
    return application.appeal * (fit + _CHANCE_PULL)


async def paced(tracker: Tracker, rate: float, seconds: float | None) -> AsyncIterator[list[Event]]:
    """`rate` events a second, in ten batches. A consumer that is too slow lowers the rate, and builds no backlog."""
    next_s = started_s = time.monotonic()
    for tick in itertools.count():
        if seconds is not None and next_s - started_s >= seconds - _TICK_S / 100:
            return
        yield tracker.events(int((tick + 1) * rate * _TICK_S) - int(tick * rate * _TICK_S))
        next_s = max(next_s + _TICK_S, time.monotonic())
        await asyncio.sleep(next_s - time.monotonic())
