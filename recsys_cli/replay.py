from pathlib import Path

import click

from recsys_cli.options import file_arguments, result_options, with_settings
from recsys_stream.files.settings import Loading
lazy from recsys_stream.files.replay import replay


@click.command()
@file_arguments()
@result_options
@with_settings
def command(paths: tuple[Path, ...], out: Path, format: str, loading: Loading) -> None:
    """Compute neighbors and recommendations from files.

    FILE is CSV, TSV, JSON Lines or Parquet, gzipped or not; `-` is stdin. One may be a snapshot.
    """
    replay(paths, out, format, loading)
