"""`recsys-stream dev`"""

import click

from recsys_cli.options import with_settings
from worker.local.settings import DevSettings, ForWorkers, MirrorSettings
lazy from worker.local.stack import run_stack


@click.command(short_help="Run Kafka, Redis and workers on this machine, without Docker.")
@with_settings
def command(dev: DevSettings, for_workers: ForWorkers, mirrors: MirrorSettings) -> None:
    """Run real Kafka and Redis on loopback, and workers on them, until Ctrl-C.

    Downloads what is missing into the user's cache, keeps its data between runs, and prints a line that starts
    with `ready` once everything answers.
    """
    run_stack(dev, mirrors, for_workers)
