"""What each scenario, and each of its variants, asks of a list; and which variant a user gets."""

import bisect
import hashlib
import itertools
from typing import NamedTuple

from recsys_stream.core.events.list_ids import arm_named
from recsys_stream.errors import InputError
from recsys_stream.ids import show
from recsys_stream.settings import DEFAULT_SCENARIO, ModelSettings, Scenario, Seen
from recsys_stream.settings.rules import Boost, Cap, Condition, parse_boost, parse_max_per, parse_where
from recsys_stream.settings.scenarios import Choices


class Plan(NamedTuple):
    """`labels` has the `scenario` and the `variant`, where there is one. `settings` has its weights."""

    arm: str
    labels: dict[str, str]
    settings: ModelSettings
    n: int
    seen: Seen = "exclude"
    where: tuple[Condition, ...] = ()
    boost: tuple[Boost, ...] = ()
    max_per: tuple[Cap, ...] = ()
    pin: tuple[str, ...] = ()
    fatigue: int = 0

    def attributes(self) -> list[str]:
        conditions = *self.where, *(boost.condition for boost in self.boost)
        return [condition.attribute for condition in conditions] + [cap.attribute for cap in self.max_per]


class Plans:
    """`plain` has no rules, whatever the default scenario says. `unweighted` only serves to apply rules."""

    def __init__(self, settings: ModelSettings) -> None:
        self.plain = Plan(DEFAULT_SCENARIO, {}, settings, settings.n)
        self.unweighted = self.plain._replace(settings=ModelSettings(method="cosine-sum"))
        everywhere = tuple(map(parse_where, settings.scenarios.get(DEFAULT_SCENARIO, Scenario()).where or ()))
        self._plans: dict[str, dict[str | None, Plan]] = {DEFAULT_SCENARIO: {None: self.plain}}
        self._bounds: dict[str, list[float]] = {DEFAULT_SCENARIO: []}
        for name, scenario in settings.scenarios.items():
            inherited = () if name == DEFAULT_SCENARIO else everywhere
            arms = scenario.arms()
            variants = sorted(scenario.variants)
            self._plans[name] = {one: _plan(settings, name, one, arms[one], inherited) for one in (None, *variants)}
            self._bounds[name] = list(itertools.accumulate(scenario.variants[one].share for one in variants))

    def of(self, scenario: str | None, user_id: str | None) -> Plan:
        """Someone without an id gets no variant."""
        name = DEFAULT_SCENARIO if scenario is None else scenario
        if not isinstance(name, str) or name not in self._plans:
            raise InputError(f"there is no scenario {show(name)}; there are {', '.join(self._plans)}")
        if user_id is None or not (bounds := self._bounds[name]):
            return self._plans[name][None]
        lot = int.from_bytes(hashlib.blake2b(f"{name}:{user_id}".encode(), digest_size=6).digest()) / (1 << 48)
        return list(self._plans[name].values())[1 + bisect.bisect(bounds, lot * bounds[-1])]

    def attributes(self) -> dict[str, str]:
        """Each that a rule is about, with the first scenario that has such a rule."""
        return {
            attribute: name
            for name, plans in reversed(self._plans.items())
            for plan in plans.values()
            for attribute in plan.attributes()
        }

    def served(self, scenario: str = DEFAULT_SCENARIO) -> list[Plan]:
        """Those that a user can get."""
        plans = list(self._plans[scenario].values())
        return plans[1:] or plans


def _plan(
    settings: ModelSettings, scenario: str, variant: str | None, choices: Choices, inherited: tuple[Condition, ...]
) -> Plan:
    """The `inherited` conditions hold too, but for those on an attribute that it has its own conditions on."""
    where = tuple(map(parse_where, choices.where or ()))
    where += tuple(one for one in inherited if one.attribute not in {own.attribute for own in where})
    return Plan(
        arm_named(scenario, variant),
        {"scenario": scenario} | ({"variant": variant} if variant else {}),
        settings.model_copy(update=choices.weights()) if choices.weights() else settings,
        choices.n or settings.n,
        choices.seen or "exclude",
        where,
        tuple(map(parse_boost, choices.boost or ())),
        tuple(map(parse_max_per, choices.max_per or ())),
        choices.pin or (),
        choices.fatigue or 0,
    )
