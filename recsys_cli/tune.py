"""`recsys-stream tune`."""

import json
from functools import partial
from pathlib import Path

import click

from recsys_cli.options import file_arguments, with_settings
from recsys_stream.errors import InputError
from recsys_stream.evaluation.settings import SplitSettings, TuneSettings
from recsys_stream.files.settings import Loading
from recsys_stream.settings.as_toml import as_toml
lazy from recsys_stream.evaluation.history import read_histories
lazy from recsys_stream.evaluation.report import LABELS, with_progress
lazy from recsys_stream.evaluation.runs import tuning

_HEADER = "# Chosen by recsys-stream tune."


@click.command()
@file_arguments()
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    default="tuned.toml",
    show_default=True,
    help="The settings file to write, for --config.",
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@with_settings
def command(
    paths: tuple[Path, ...], out: Path, as_json: bool, aim: TuneSettings, splitting: SplitSettings, loading: Loading
) -> None:
    """Pick the method, K and weights for your own events.

    Searches on a validation split, and writes a settings file. A model setting that you give stays as it is.
    """
    _check_writable(out)

    [history] = read_histories([paths], loading)
    result = tuning(history, loading.model, loading.resources, splitting, aim, partial(with_progress, "Tuning"))
    figures = ", ".join(f"{name} {result[name]:.4f}" for name in ("before", "after", "popularity"))
    outcome = f"Validation {LABELS[aim.metric]}@{result['n']}: {figures}."
    settings = as_toml(result["settings"])
    out.write_text(f"{_HEADER} {outcome}\n{settings}", encoding="utf-8")
    if as_json:
        click.echo(json.dumps(result | {"out": str(out)}))
    else:
        click.echo(f"{settings}\n{outcome}\nUse these settings with --config {out}")


def _check_writable(out: Path) -> None:
    """Before the search, which may be long."""
    if not out.parent.is_dir():
        raise InputError(f"--out: there is no folder {out.parent}")
    if out.is_file() and out.stat().st_size:
        with out.open(errors="replace") as file:
            if file.read(len(_HEADER)) != _HEADER:
                raise InputError(f"--out: {out} exists and was not written by tune; choose another name, or delete it")
