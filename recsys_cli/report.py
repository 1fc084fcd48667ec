"""`recsys-stream report`"""

import json
from pathlib import Path

import click
lazy from rich.console import Console

from recsys_cli.options import file_arguments, with_settings
from recsys_stream.files.settings import Loading
from recsys_stream.http.settings import ClientSettings
from worker.settings import KafkaSettings
lazy from recsys_stream import terminal
lazy from recsys_stream.core import report
lazy from recsys_stream.files.load import load_engine
lazy from recsys_stream.http.client import ask
lazy from worker.operations.report import read_report
lazy from worker.operations.running import run_on_kafka


@click.command(short_help="Show impressions, clicks and the click rate of each scenario and variant.")
@file_arguments(required=False)
@click.option("--json", "as_json", is_flag=True, help="Print the record as the HTTP API gives it.")
@with_settings
def command(
    paths: tuple[Path, ...], as_json: bool, client: ClientSettings, kafka: KafkaSettings, loading: Loading
) -> None:
    """Show impressions, clicks and the click rate of each scenario and variant, with a 95% interval.

    It reads FILEs, or else asks a running server. With a Kafka setting and no --url, it reads the topics.
    """
    if paths:
        record = report(load_engine(paths, loading))
    elif kafka.model_fields_set and "url" not in client.model_fields_set:
        record = run_on_kafka(kafka, read_report)
    else:
        record = ask(client, "/v1/report", {}, {})
    if as_json:
        click.echo(json.dumps(record))
    else:
        Console().print(terminal.report(record, 1))
