"""Tries other rules in a scenario, and stores nothing."""

from typing import Any

from recsys_stream.core.engine import Engine
from recsys_stream.core.ranking.ranker import Ranker
from recsys_stream.core.results.answers import Answers, Record
from recsys_stream.core.results.queries import Query, amended
from recsys_stream.settings import ModelSettings, Scenario

_RULES = ("where", "boost", "pin", "max_per", "seen", "n")


def preview(engine: Engine, user_id: Any, name: str, query: Query) -> Record:
    """The user's list `with_rules` of the query in place of the scenario's own, and `without_rules`.

    The scenario may be new. Its weights and variants stay, in both. `scenarios` has all, as they would be stored.
    """
    amended(engine.ranker.plans.plain, query, engine.catalog)  # refuses a misspelled attribute
    stored = engine.settings.scenarios
    kept = stored.get(name, Scenario()).model_dump(exclude=set(_RULES))
    rules = {rule: given for rule in _RULES if (given := getattr(query, rule))}
    drafted, bare = (stored | ModelSettings.checked(scenarios={name: one}).scenarios for one in (kept | rules, kept))

    def list_under(scenarios: dict[str, Scenario]) -> Record:
        settings = engine.settings.model_copy(update={"scenarios": scenarios})
        answers = Answers(engine, Ranker(engine.names, engine.catalog, engine.items, settings))
        return answers.recommendations(user_id, Query(platform=query.platform, scenario=name))

    return {"with_rules": list_under(drafted), "without_rules": list_under(bare), "scenarios": drafted}
