"""A small model behind a real HTTP server, in a thread of the test process."""

import asyncio
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager

import httpx

from recsys_stream import Recommender
from recsys_stream.http.server import serving
from recsys_stream.http.settings import HttpSettings
from recsys_stream.standalone.source import LocalSource
from tests.support.streams import START

SCRIPT_TITLE = "<script>window.broken = true</script>"
BASKETS = {
    "ada": "vim git",
    "bo": "vim git tmux",
    "cy": "vim git tmux odd",
    "di": "vim tmux sublime odd",
    "ed": "gimp inkscape photoshop",
    "fay": "gimp inkscape krita",
    "gus": "gimp photoshop krita vim",
}
CATALOG = [
    {"item": "vim", "title": "Vim", "categories": ["editors"]},
    {"item": "git", "title": "Git"},
    {"item": "sublime", "title": "Sublime Text", "categories": ["Editors"], "commercial": True},
    {"item": "photoshop", "title": "Photoshop", "categories": ["graphics"], "commercial": True},
    {"item": "gimp", "title": "GIMP", "categories": ["graphics"]},
    {"item": "odd", "title": SCRIPT_TITLE},
]


def small_events(in_turn: bool = False) -> list[dict]:
    events = [{"user": user, "item": item} for user, items in BASKETS.items() for item in items.split()]
    return [event | {"time": START + place} for place, event in enumerate(events)] if in_turn else events


def small_recommender(in_turn: bool = False) -> Recommender:
    recommender = Recommender()
    recommender.update(small_events(in_turn))
    recommender.update_catalog(CATALOG)
    recommender.engine.items.settle()
    return recommender


def small_source(in_turn: bool = False, **options) -> LocalSource:
    return LocalSource(small_recommender(in_turn).engine, **options)


@contextmanager
def served(source: LocalSource, **settings) -> Iterator[httpx.Client]:
    """A client of a server on a free port."""
    started: Future = Future()

    async def serve() -> None:
        upkeep, stop = asyncio.create_task(source.run()), asyncio.Event()
        try:
            async with serving(source, HttpSettings.checked(**{"http_port": 0} | settings)) as url:
                started.set_result((url, asyncio.get_running_loop(), stop))
                await stop.wait()
        except Exception as error:
            started.set_exception(error)
        upkeep.cancel()

    thread = threading.Thread(target=asyncio.run, args=[serve()])
    thread.start()
    url, loop, stop = started.result()
    try:
        # Nothing here uses TLS, and loading the certificates is most of a short test's time.
        with httpx.Client(base_url=url, timeout=120, trust_env=False, verify=False) as client:
            yield client
    finally:
        loop.call_soon_threadsafe(stop.set)
        thread.join()


def ids(entries: list[dict], key: str = "item") -> list[str]:
    return [entry[key] for entry in entries]


def usage_of(client: httpx.Client, user: str) -> list[str]:
    return ids(client.get(f"/v1/users/{user}/usage").json()["items"])
