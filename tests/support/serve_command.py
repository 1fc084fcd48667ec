"""Runs `recsys-stream` commands that serve HTTP, as real processes."""

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import httpx

COMMAND = [sys.executable, "-m", "recsys_cli"]


@contextmanager
def running(*arguments, **variables: str) -> Iterator[tuple[subprocess.Popen, httpx.Client]]:
    """The process, and a client of the address that it printed. It ends by SIGKILL, if it has not before."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*COMMAND, *map(str, arguments)], env=os.environ | variables, **pipes) as process:
        try:
            found = next(filter(None, (re.search(r"http://\S+", line) for line in process.stdout)), None)
            assert found, process.stderr.read()
            with httpx.Client(base_url=found[0], timeout=30, trust_env=False) as client:
                yield process, client
        finally:
            process.kill()
