"""`recsys-stream simulate`"""

import click

from recsys_cli.options import with_settings
from recsys_stream.simulation.settings import SimulationSettings
from worker.settings import KafkaSettings
lazy from worker.operations.simulate import simulate


@click.command(short_help="Send a simulated software tracker's catalog and events to Kafka.")
@click.option("--history/--no-history", default=True, help="Begin with what each user already has.  [default: history]")
@with_settings
def command(history: bool, simulation: SimulationSettings, kafka: KafkaSettings) -> None:
    """Send the simulated feed of `demo` to Kafka, until Ctrl-C or for --seconds.

    The made-up users join whatever the deployment holds, so use one that is meant for trying things.
    """
    simulate(kafka, simulation, history)
