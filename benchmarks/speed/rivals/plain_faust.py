"""A Faust `async for` agent that only decodes."""

import sys

from benchmarks.speed.rivals.faust_runner import run_agent

run_agent(*sys.argv[1:], lambda app: None)
