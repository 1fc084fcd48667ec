import click

from recsys_cli.options import with_settings
from worker.settings import PodSettings
lazy from worker.app import run


@click.command()
@with_settings
def command(settings: PodSettings) -> None:
    """Run a Faust worker. Start more of them to scale.

    The first start stores its model and field settings. From then on all pods follow those; `configure` changes them.
    """
    run(settings)
