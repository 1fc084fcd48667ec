from pathlib import Path

import click

from recsys_cli.options import result_options, with_settings
from worker.settings import KafkaSettings
lazy from worker.operations.export import export
lazy from worker.operations.running import run_on_kafka


@click.command()
@result_options
@with_settings
def command(out: Path, format: str, kafka: KafkaSettings) -> None:
    """Write a deployment's lists and neighbors to files.

    They are those of one moment, in the form that `replay` writes. Input may go on meanwhile.
    """
    run_on_kafka(kafka, lambda cluster: export(cluster, out, format))
