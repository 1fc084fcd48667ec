"""Serves files, and the events that are posted on top of them, until a signal comes."""

import asyncio
import gc
import signal
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack
from pathlib import Path

import uvloop

from recsys_stream.files.load import load_engine
from recsys_stream.files.rejects import counted, say
from recsys_stream.files.settings import Loading
from recsys_stream.http.server import PortTaken, serving
from recsys_stream.http.settings import HttpSettings
from recsys_stream.standalone.journal import Journal
from recsys_stream.standalone.source import LocalSource
from recsys_stream.warmup import warm_up


def serve_files(paths: Sequence[Path], journal_path: Path, http: HttpSettings, loading: Loading) -> None:
    with Journal(journal_path) as journal:
        # Stamped with the present, rows without a time would undo every posted `remove` and rating at a restart.
        engine = load_engine(paths, loading, untimed_before_us=journal.created_us, hash_of=journal.hash_of)
        # `--type` describes the files: posted events keep their own, or no user could be forgotten.
        source = LocalSource(engine, loading.fields.model_copy(update={"type": None}), journal)
        rejections = source.restore()
        say(f"journal {journal.path}: {counted(source.activity().events, 'event')}")
        if rejections:
            say(f"  {len(rejections):,} more stay in it but do not pass these settings: {rejections[0].reason}")
        warm_up()
        run_local(source, http, _announce)


async def _announce(url: str) -> None:
    print(f"ready: the page and the API are at {url}", flush=True)
    await asyncio.Future()


def run_local(
    source: LocalSource, http: HttpSettings, job: Callable[[str], Awaitable[None]], *, demo: bool = False
) -> None:
    """`job` gets the base URL. A `demo` says that its data is simulated, and gives way if the default port is taken."""
    gc.freeze()  # or each full collection walks all that was loaded, while requests wait
    uvloop.run(_run(source, http, job, demo))


async def _run(source: LocalSource, http: HttpSettings, job: Callable[[str], Awaitable[None]], demo: bool) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    upkeep = asyncio.create_task(source.run())
    async with AsyncExitStack() as stack:
        stack.callback(upkeep.cancel)  # last, so that requests under way are still stored
        try:
            url = await stack.enter_async_context(serving(source, http, simulated=demo))
        except PortTaken:
            if not demo or "http_port" in http.model_fields_set:
                raise
            any_port = http.model_copy(update={"http_port": 0})
            url = await stack.enter_async_context(serving(source, any_port, simulated=demo))
        tasks = [asyncio.ensure_future(job(url)), asyncio.ensure_future(stop.wait())]
        ended, _ = await asyncio.wait([upkeep, *tasks], return_when=asyncio.FIRST_COMPLETED)
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        for task in ended:
            task.result()
