"""What forking.py loads once."""

import gc

import recsys_cli
import worker.app  # noqa: F401
from recsys_stream.warmup import warm_up

recsys_cli.load_commands()
warm_up()
gc.freeze()
