"""Runs a command, or `load-and-save FILE COPY`, in a process of its own, and prints times and its peak memory."""

import importlib
import json
import sys
import time

from benchmarks.speed.memory import peak_mb
from recsys_cli import main

figures = {}
if sys.argv[1] == "load-and-save":
    from recsys_stream import Recommender

    started = time.perf_counter()
    recommender = Recommender.load(sys.argv[2])
    loaded = time.perf_counter()
    recommender.save(sys.argv[3])
    figures = {"load": loaded - started, "save": time.perf_counter() - loaded}
else:
    if sys.argv[1] == "replay":
        importlib.import_module("recsys_stream.files.replay")
    started = time.perf_counter()
    try:
        main()
    except SystemExit as end:
        assert not end.code
    figures = {"after_imports": time.perf_counter() - started}
print(json.dumps(figures | {"mb": peak_mb()}))
