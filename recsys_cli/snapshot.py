from pathlib import Path

import click

from recsys_cli.options import with_settings
from worker.settings import KafkaSettings
lazy from worker.operations.running import run_on_kafka
lazy from worker.operations.snapshot import take_snapshot


@click.command()
@click.argument("path", metavar="FILE", type=click.Path(dir_okay=False, path_type=Path))
@with_settings
def command(path: Path, kafka: KafkaSettings) -> None:
    """Write a deployment's whole state to one file.

    It has profiles, the catalog, erasures, settings and the place in the input. Input may go on meanwhile.
    `restore`, `replay`, `serve`, `show` and `Recommender.load` read it.
    """
    run_on_kafka(kafka, lambda cluster: take_snapshot(cluster, path))
