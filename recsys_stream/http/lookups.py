"""The answers as HTTP and `show` give them: filtered, cut and with titles."""

from collections.abc import Callable

from recsys_stream.core import Answers, Catalog, Query, Record, checked_id
from recsys_stream.core import export as export_of
from recsys_stream.core import preview as preview_of
from recsys_stream.core import report as report_of
from recsys_stream.core.batches import ProfileDelta
from recsys_stream.errors import InputError, NotFound
from recsys_stream.http.shapes import (
    Basket,
    Draft,
    ExplanationQuery,
    LengthQuery,
    ListQuery,
    NeighborsQuery,
    NoQuery,
    PlatformQuery,
    TrendingQuery,
)
from recsys_stream.ids import show
from recsys_stream.settings import Scenario
from recsys_stream.settings.as_toml import as_toml


def recommendations(answers: Answers, query: ListQuery, user: str) -> Record:
    """A user's best items. An unknown user gets popular ones."""
    record = answers.recommendations(user, _query(query))
    return with_titles(record, answers.engine.catalog, "items", mentions="because")


def basket_recommendations(answers: Answers, basket: Basket) -> Record:
    """The best items for a basket or a session."""
    if basket.items is basket.session is basket.user is None:
        raise InputError("give the field `items`, `session` or `user`")
    record = answers.recommendations_for(basket.items or (), _query(basket), basket.session or (), basket.user)
    return with_titles(record, answers.engine.catalog, "items", mentions="because")


def neighbors(answers: Answers, query: NeighborsQuery, item: str) -> Record:
    """An item's nearest neighbors, what comes after it, or what is described like it."""
    return with_titles(answers.neighbors(item, _query(query), query.by), answers.engine.catalog, "neighbors")


def trending(answers: Answers, query: TrendingQuery) -> Record:
    """The items with the most users in the last days."""
    return with_titles(answers.trending(query.days, _query(query)), answers.engine.catalog, "items")


def similar_users(answers: Answers, query: LengthQuery, user: str) -> Record:
    """The users who are most alike."""
    record = answers.similar_users(user, query.n, query.platform)
    return with_titles(record, answers.engine.catalog, "users", mentions="shared")


def explanation(answers: Answers, query: ExplanationQuery, user: str, item: str) -> Record:
    """The parts of one score."""
    record = answers.explanation(user, item, _query(query))
    return with_titles(record, answers.engine.catalog, "neighbors", "adjustments")


def usage(answers: Answers, query: PlatformQuery, user: str) -> Record:
    """What a user has, most used first."""
    return with_titles(answers.usage(user, query.platform), answers.engine.catalog, "items")


def timeline(answers: Answers, query: LengthQuery, user: str) -> Record:
    """What a user has, newest first, and what they have dismissed."""
    return with_titles(answers.timeline(user, query.n, query.platform), answers.engine.catalog, "items", "dismissed")


def export(answers: Answers, query: NoQuery, user: str, stored: ProfileDelta | None = None) -> Record:
    """All that is stored about a user."""
    return with_titles(export_of(answers, user, stored), answers.engine.catalog, "history")


def item(answers: Answers, query: NoQuery, item: str) -> Record:
    """An item's catalog entry."""
    if (entry := answers.engine.catalog.entry(checked_id("item", item))) is None:
        raise NotFound(f"the catalog has no entry for {show(item)}")
    return entry


def report(answers: Answers, query: NoQuery) -> Record:
    """Impressions, clicks and the click rate of each scenario and variant."""
    return report_of(answers.engine)


def scenarios(answers: Answers, query: NoQuery) -> Record:
    """The rules, weights and variants of each scenario."""
    return _as_stored(answers.engine.settings.scenarios)


def preview(answers: Answers, draft: Draft) -> Record:
    """A user's list with and without some rules, and the settings that would store them."""
    lists = preview_of(answers.engine, draft.user, draft.scenario, _query(draft))
    toml = as_toml(_as_stored(lists.pop("scenarios")))
    for record in lists.values():
        with_titles(record, answers.engine.catalog, "items", mentions="because")
    return lists | {"toml": toml}


def _as_stored(scenarios: dict[str, Scenario]) -> Record:
    return {"scenarios": {name: scenario.model_dump() for name, scenario in scenarios.items()}}


def _query(query: PlatformQuery) -> Query:
    return Query(**{name: value for name in Query._fields if (value := getattr(query, name, None)) not in (None, [])})


# By the name of its question. Each takes the answers, a query and the ids in the path. Its docstring is the summary.
LOOKUPS: dict[str, Callable[..., Record]] = {
    lookup.__name__: lookup
    for lookup in (
        recommendations,
        similar_users,
        explanation,
        usage,
        timeline,
        export,
        neighbors,
        item,
        trending,
        report,
        scenarios,
        preview,
        basket_recommendations,
    )
}


def with_titles(record: Record, catalog: Catalog, *lists: str, mentions: str = "") -> Record:
    """Give a `title` to the record and to the entries of its `lists`, in place.

    The ids that entries list under `mentions` get theirs in the record's `titles`.
    """
    if not catalog:
        return record
    entries = [entry for name in lists for entry in record[name]]
    for entry in (record, *entries):
        if title := catalog.title(entry.get("item", "")):
            entry["title"] = title
    if mentions:
        mentioned = dict.fromkeys(item for entry in entries for item in entry[mentions])
        record["titles"] = {item: title for item in mentioned if (title := catalog.title(item))}
    return record
