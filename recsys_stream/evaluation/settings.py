"""The settings of `evaluate` and `tune`."""

from typing import Literal, Self

from recsys_stream.settings import Settings, setting


class SplitSettings(Settings):
    """Which events are held out."""

    split: Literal["random", "time", "last", "last-item"] | None = setting(
        None,
        "Hold out random pairs, the newest events, each user's last items, or their very last. "
        "Unset: `time` if the events have times, and else `random`.",
    )
    test_share: float = setting(0.2, "The share that is held out.", gt=0, lt=1)
    seed: int = setting(0, "Seed of the random split.", ge=0)

    def for_events(self, timed: bool) -> Self:
        return self if self.split else self.model_copy(update={"split": "time" if timed else "random"})


class StreamingSettings(Settings):
    """How `evaluate --streaming` plays events back."""

    sweep_minutes: float = setting(60.0, "Streaming: event time between full sweeps.", ge=0, le=1440)
    same_time: Literal["in-order", "together"] = setting(
        "in-order", "Streaming: whether events of one time are predicted in turn or all at once."
    )


class TuneSettings(Settings):
    """What `tune` aims for."""

    metric: Literal["ndcg", "recall", "precision"] = setting("ndcg", "The measure to raise, at N.")
