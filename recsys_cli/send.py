from pathlib import Path

import click

from recsys_cli.options import file_arguments, with_settings
from recsys_stream.files.settings import FileSettings
from recsys_stream.settings import FieldSettings, ModelSettings
from worker.settings import KafkaSettings
lazy from worker.operations.running import run_on_kafka
lazy from worker.operations.send import send


@click.command()
@file_arguments(required=False)
@click.option("--again", is_flag=True, help="Send a finished file once more, so that its events count twice.")
@with_settings
def command(
    paths: tuple[Path, ...],
    again: bool,
    kafka: KafkaSettings,
    fields: FieldSettings,
    files: FileSettings,
    model: ModelSettings,
) -> None:
    """Load history, or a catalog (--items), into Kafka.

    FILE is CSV, TSV, JSON Lines or Parquet, gzipped or not; `-` is stdin. Running it again counts nothing twice.
    Rows are checked by the deployment's model settings; those given here apply until it has some.
    """
    if not paths and not files.items:
        raise click.UsageError("give a FILE of events, or a catalog with --items")
    run_on_kafka(kafka, lambda cluster: send(cluster, paths, model, fields, files, again))
