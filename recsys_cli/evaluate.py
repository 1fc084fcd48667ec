"""`recsys-stream evaluate`."""

from functools import partial
from pathlib import Path

import click
import msgspec
lazy from rich.console import Console

from recsys_cli.options import FILE, file_arguments, with_settings
from recsys_stream.errors import InputError
from recsys_stream.evaluation.settings import SplitSettings, StreamingSettings
from recsys_stream.files.settings import Loading
lazy from recsys_stream.evaluation import report
lazy from recsys_stream.evaluation.history import read_histories
lazy from recsys_stream.evaluation.runs import check_test, evaluation


@click.command()
@file_arguments()
@click.option("--test", type=FILE, help="Test on this file, and train on all of FILE.")
@click.option("--streaming", is_flag=True, help="Predict each new pair before learning it, beside a nightly model.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option("--chart", is_flag=True, help="Print bars.")
@with_settings
def command(
    paths: tuple[Path, ...],
    test: Path | None,
    streaming: bool,
    as_json: bool,
    chart: bool,
    splitting: SplitSettings,
    playback: StreamingSettings,
    loading: Loading,
) -> None:
    """Measure quality on your own events.

    Holds some out, and compares each method, or the one given by --method, with a popularity baseline.
    """
    if as_json and chart:
        raise InputError("choose either --json or --chart")

    check_test(test is not None, streaming)
    histories = read_histories([paths, [test]] if test else [paths], loading)
    track = partial(report.with_progress, "Predicting" if streaming else "Evaluating")
    result = evaluation(histories, loading.model, loading.resources, splitting, playback if streaming else None, track)
    if as_json:
        click.echo(msgspec.json.encode(result))
    else:
        Console(highlight=False).print(report.as_chart(result) if chart else report.as_table(result))
