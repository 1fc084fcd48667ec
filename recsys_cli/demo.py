"""`recsys-stream demo`"""

import click

from recsys_cli.options import with_settings
from recsys_stream.http.settings import HttpSettings
from recsys_stream.simulation.settings import SimulationSettings
lazy from recsys_stream.simulation.demo import run_demo


@click.command(short_help="Watch recommendations change on a simulated feed. Needs no services.")
@click.option("--keep-running", is_flag=True, help="Go on until Ctrl-C, to explore the page.")
@with_settings
def command(keep_running: bool, simulation: SimulationSettings, http: HttpSettings) -> None:
    """Run a simulated software tracker through the real engine, and show recommendations as they change.

    It needs no services and no network, serves the page while it runs, and ends by itself with a summary.
    """
    run_demo(simulation, http, keep_running)
