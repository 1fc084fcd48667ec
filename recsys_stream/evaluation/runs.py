"""`evaluate` and `tune` from start to end, as the commands and the Python functions both run them."""

from collections.abc import Callable, Iterable
from typing import Any, get_args

from recsys_stream.errors import InputError
from recsys_stream.evaluation.comparison import compare_methods
from recsys_stream.evaluation.history import History, Split, split
from recsys_stream.evaluation.holdout import Holdout, most_popular
from recsys_stream.evaluation.settings import SplitSettings, StreamingSettings, TuneSettings
from recsys_stream.evaluation.streaming import Nightly, Playback
from recsys_stream.evaluation.tuning import Search, holdouts_for
from recsys_stream.settings import Method, ModelSettings, ResourceSettings

Track = Callable[[Any], Iterable[Any]]  # shows the progress through some steps


def check_test(has_test: bool, streaming: bool) -> None:
    if has_test and streaming:
        raise InputError("--streaming takes no --test file: it tests on the newest --test-share of all events")


def evaluation(
    histories: list[History],
    model: ModelSettings,
    resources: ResourceSettings,
    splitting: SplitSettings,
    playback: StreamingSettings | None,
    track: Track = iter,
) -> dict[str, Any]:
    """A second history is the one to test on. With `playback`, the evaluation is streaming."""
    if playback:
        return Playback(histories[0], model, splitting.test_share, playback, resources).run([Nightly()], track)
    is_given = len(histories) > 1
    holdout = Holdout(Split(*histories) if is_given else split(histories[0], splitting), model, resources)
    methods = [model.method] if "method" in model.model_fields_set else get_args(Method)
    result = {"split": "given"} if is_given else splitting.for_events(histories[0].timed).model_dump()
    return result | compare_methods(holdout, track(methods), splitting.seed)


def tuning(
    history: History,
    model: ModelSettings,
    resources: ResourceSettings,
    splitting: SplitSettings,
    aim: TuneSettings,
    track: Track = iter,
) -> dict[str, Any]:
    """The `settings`, given and chosen, and the `metric` `before` and `after`, and of `popularity`."""
    holdout, next_item = holdouts_for(history, splitting, model, resources)
    tuned = Search(holdout, aim.metric, model.model_fields_set, next_item).run(track)
    return {
        "settings": model.model_dump(exclude_unset=True, exclude_none=True) | tuned.chosen,
        "metric": aim.metric,
        "n": model.n,
        "trials": tuned.trials,
        "before": tuned.before,
        "after": tuned.after,
        "popularity": getattr(holdout.ranking(most_popular), aim.metric),
    }
