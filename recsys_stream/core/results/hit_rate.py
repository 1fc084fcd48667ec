"""For a sample of first uses: was the item in that user's list just before, and was it in popularity's?"""

from collections import Counter

import numpy as np

from recsys_stream.core.batches import MARKS, USE, VIEW, EventBatch, among
from recsys_stream.core.engine import Engine
from recsys_stream.core.items.baskets import entry_target
from recsys_stream.core.ranking.platforms import main_platform_of_user, platforms_of_user
from recsys_stream.core.ranking.rerank import PICK

FIRST_USES, PERSONAL, POPULAR = COUNTS = "first_uses", "personal", "popular"
LISTS = PERSONAL, POPULAR
_SAMPLES_A_SECOND, _MOST_AT_ONCE = 10, 100
_LOOKS_PER_SAMPLE = 10  # most events are repeats


class HitSampler:
    """Call it before the events are applied. A first view counts too, since a viewed item leaves the list."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._credit, self._credited_at = engine, 0.0, float("-inf")

    def sample(self, events: EventBatch, now_s: float) -> Counter[str]:
        """Counts FIRST_USES, and the hits of the PERSONAL and the POPULAR lists."""
        self._credit = min(self._credit + (now_s - self._credited_at) * _SAMPLES_A_SECOND, _MOST_AT_ONCE)
        self._credited_at, counts, names = now_s, Counter[str](), self._engine.names
        if self._credit < 1:
            return counts
        rows = np.flatnonzero(among(events.kind, (USE, VIEW)))[: int(self._credit) * _LOOKS_PER_SAMPLE]
        looked_at: set[int] = set()  # their later events would meet a list that lacks the earlier ones
        columns = names.roots[events.user[rows]], events.item[rows], events.platform[rows]
        for user, item, platform in zip(*(column.tolist() for column in columns), strict=True):
            if self._credit >= 1 and user not in looked_at:
                looked_at.add(user)
                found = self._look_up(user, item, names.platforms.ids[platform])
                self._credit -= 1 if found else 1 / _LOOKS_PER_SAMPLE
                counts.update(found)
        return counts

    def _look_up(self, user: int, item: int, platform: str) -> list[str]:
        engine, ranker = self._engine, self._engine.ranker
        if platform == "web" and platforms_of_user(engine.items, user):  # there they see their main platform's list
            platform = main_platform_of_user(engine.items, user)
        seen = entry_target(np.concatenate([engine.items.table(table)[user] for table in (platform, MARKS)]))
        if item in seen:
            return []
        plan = ranker.plans.of(None, engine.names.users.ids[user])
        top = ranker.top(platform, ranker.subject(platform, user, plan), plan, plan.n)
        popular = ranker.arranged(
            platform, ranker.popular(platform), ranker.plans.plain._replace(where=plan.where), plan.n, seen
        )
        lists = {PERSONAL: top.picks[0, : top.sizes[0], PICK].tolist(), POPULAR: popular}
        return [FIRST_USES, *(name for name, items in lists.items() if item in items)]
