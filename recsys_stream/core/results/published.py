"""The records that are published for an engine: for some users or items, or for all."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from recsys_stream.core.arrays import Array, in_chunks
from recsys_stream.core.batches import NEIGHBORS, ROW_KINDS
from recsys_stream.core.engine import Engine
from recsys_stream.core.ranking.plans import Plan
from recsys_stream.core.ranking.platforms import has_list
from recsys_stream.core.results import records
from recsys_stream.core.results.records import Lines


def user_lines(engine: Engine, platform: str, users: Array, n: int | None = None) -> Lines:
    """Each by their arm of the default scenario."""
    plans, names = engine.ranker.plans, engine.names
    if len(served := plans.served()) == 1:
        return _lines_by(served[0], engine, platform, users, n)
    arms = np.array([plans.of(None, names.users.ids[root]).arm for root in names.roots[users].tolist()], str)
    found = np.empty(len(users), object)
    for plan in served:
        found[arms == plan.arm] = _lines_by(plan, engine, platform, users[arms == plan.arm], n).records()
    return Lines.of(found.tolist())


def _lines_by(plan: Plan, engine: Engine, platform: str, users: Array, n: int | None) -> Lines:
    lists = engine.ranker.top(platform, engine.ranker.subjects(platform, users, plan), plan, n or plan.n)
    return records.list_lines(
        lists._replace(users=users.astype(np.int64)), engine.names.users, engine.names.items, platform, plan
    )


def item_lines(engine: Engine, platform: str, kind: str, items: Array) -> Lines:
    rows = engine.items.model(platform).rows[kind]
    weights = kind == NEIGHBORS and not engine.settings.method.startswith("cosine")
    return records.neighbor_lines(rows, items, engine.names.items, records.platform_text(platform), weights)


def all_rows(engine: Engine, kind: str) -> Iterator[Lines]:
    """Every item's record, settled, by platform and then by id."""
    engine.items.settle()
    engine.names.items.quoted()  # lazy, so filled before the threads start
    for platform in engine.items.platforms:
        items = _by_id(np.flatnonzero(engine.items.model(platform).rows[kind].users), engine.names.items.ranks())
        yield from in_chunks(partial(item_lines, engine, platform, kind), items, 1024)


def all_recommendations(engine: Engine, n: int | None = None) -> Iterator[Lines]:
    """Every user's record, settled, by platform and then by id."""
    engine.items.settle()
    for platform in engine.items.platforms:
        users = _by_id(np.flatnonzero(has_list(engine.items, platform)), engine.names.users.ranks())
        user_lines(engine, platform, users[:0])  # fills what is lazy before the threads start
        yield from in_chunks(partial(user_lines, engine, platform, n=n), users, 1024)


ALL_RECORDS: dict[str, Callable[[Engine], Iterator[Lines]]] = {
    **{kind: partial(all_rows, kind=kind) for kind in ROW_KINDS},
    "recommendations": all_recommendations,
}


def _by_id(numbers: Array, ranks: Array) -> Array:
    return numbers[np.argsort(ranks[numbers])]
