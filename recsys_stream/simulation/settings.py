"""The size and pace of the simulated tracker."""

from recsys_stream.settings import Settings, setting


class SimulationSettings(Settings):
    """The simulated tracker of `demo` and `simulate`."""

    seed: int = setting(0, "The same seed gives the same users and events.", ge=0)
    users: int = setting(3000, "Simulated users.", ge=10, le=200_000)
    rate: float = setting(200.0, "Simulated events a second.", gt=0, le=100_000)
    seconds: float | None = setting(
        None, "How long the feed runs. Otherwise `demo` takes 15, and `simulate` goes on.", gt=0
    )
