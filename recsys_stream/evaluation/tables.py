"""`evaluate` and `tune` for events in memory."""

from dataclasses import replace
from typing import Any

from recsys_stream.core import Names
from recsys_stream.evaluation.history import History
from recsys_stream.evaluation.runs import check_test, evaluation, tuning
from recsys_stream.evaluation.settings import SplitSettings, StreamingSettings, TuneSettings
from recsys_stream.files.misreads import check_window
from recsys_stream.given import Given
from recsys_stream.settings import FieldSettings, ModelSettings, ResourceSettings


def evaluate(
    events: Any,
    *,
    test: Any = None,
    catalog: Any = (),
    streaming: bool = False,
    skip_bad: bool = False,
    **settings: Any,
) -> dict[str, Any]:
    """What `recsys-stream evaluate --json` prints, for whatever `Recommender.update` takes.

    Keywords are the settings of docs/settings.md, such as `split` and `method`.
    """
    check_test(test is not None, streaming)
    splitting, playback = SplitSettings.taken_from(settings), StreamingSettings.taken_from(settings)
    fields, resources = FieldSettings.taken_from(settings), ResourceSettings.taken_from(settings)
    model = ModelSettings.checked(**settings)
    histories = _histories([events] if test is None else [events, test], catalog, Given(model, fields), skip_bad)
    return evaluation(histories, model, resources, splitting, playback if streaming else None)


def tune(events: Any, *, catalog: Any = (), skip_bad: bool = False, **settings: Any) -> dict[str, Any]:
    """What `recsys-stream tune --json` prints. Its `settings` are keywords for `Recommender`."""
    splitting, aim = SplitSettings.taken_from(settings), TuneSettings.taken_from(settings)
    fields, resources = FieldSettings.taken_from(settings), ResourceSettings.taken_from(settings)
    model = ModelSettings.checked(**settings)
    [history] = _histories([events], catalog, Given(model, fields), skip_bad)
    return tuning(history, model, resources, splitting, aim)


def _histories(tables: list[Any], catalog: Any, given: Given, skip_bad: bool) -> list[History]:
    names, histories = Names(), list[History]()
    entries = {entry["item"]: entry for entry in given.entries(catalog)}
    for table in tables:
        chunks = given.events(table, skip_bad, is_first=not histories).chunks
        history = History.of(((one.for_engine(), not one.batch.rows.undated.all()) for one in chunks), names)
        histories.append(replace(history, catalog=entries))
    check_window(given.model, histories[0].timed)
    return histories
