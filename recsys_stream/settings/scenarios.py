"""Scenarios: named sets of rules and weights, and their variants."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_serializer, model_validator

from recsys_stream.settings.group import Frozen
from recsys_stream.settings.rules import MAX_PINS, MAX_RULES, parse_boost, parse_max_per, parse_where

Seen = Literal["exclude", "include", "only"]
DEFAULT_SCENARIO, NAME_PATTERN = "default", r"[A-Za-z0-9_-]{1,64}"
MAX_LIST_LENGTH, MAX_VARIANTS, MAX_FATIGUE = 1000, 16, 50
Name = Annotated[str, Field(pattern=f"^{NAME_PATTERN}$")]


def _several(given: Any) -> Any:
    """One rule needs no brackets, and an item no quotes."""
    listed = [given] if isinstance(given, str | int) else given
    return [str(one) if type(one) is int else one for one in listed] if isinstance(listed, list | tuple) else listed


def _each(parse: Callable[[str], object]) -> AfterValidator:
    return AfterValidator(lambda rule: parse(rule) and rule)


_SEVERAL, _FEW = BeforeValidator(_several), Field(max_length=MAX_RULES)


class Weights(Frozen):
    """The settings that only scoring reads. `ModelSettings` checks their ranges."""

    usage_weight: float | None = None
    view_weight: float | None = None
    sequence_weight: float | None = None
    recency_weight: float | None = None
    trend_weight: float | None = None
    content_weight: float | None = None
    dislike_weight: float | None = None
    contact_weight: float | None = None
    commercial_weight: float | None = None
    user_blend: float | None = None


SCORING_WEIGHTS = frozenset(Weights.model_fields)


class Choices(Weights):
    """None leaves a choice open."""

    where: Annotated[tuple[Annotated[str, _each(parse_where)], ...], _FEW, _SEVERAL] | None = None
    boost: Annotated[tuple[Annotated[str, _each(parse_boost)], ...], _FEW, _SEVERAL] | None = None
    max_per: Annotated[tuple[Annotated[str, _each(parse_max_per)], ...], _FEW, _SEVERAL] | None = None
    pin: Annotated[tuple[Annotated[str, Field(max_length=256)], ...], Field(max_length=MAX_PINS), _SEVERAL] | None = (
        None
    )
    seen: Seen | None = None
    n: int | None = Field(default=None, ge=1, le=MAX_LIST_LENGTH)
    fatigue: int | None = Field(default=None, ge=0, le=MAX_FATIGUE)

    @model_serializer(mode="wrap")
    def _without_open_choices(self, dump: Callable[[Self], dict[str, Any]]) -> dict[str, Any]:
        return {name: value for name, value in dump(self).items() if value is not None and value != {}}

    def made(self) -> dict[str, Any]:
        return self.model_dump(include=set(Choices.model_fields))

    def weights(self) -> dict[str, float]:
        return self.model_dump(include=set(SCORING_WEIGHTS))


class Variant(Choices):
    share: float = Field(ge=0, le=1)


class Scenario(Choices):
    variants: dict[Name, Variant] = Field(default={}, max_length=MAX_VARIANTS)

    def arms(self) -> dict[str | None, Choices]:
        """Its own choices, under None, and each variant's on top of them."""
        own = self.made()
        return {None: self} | {name: Choices(**own | variant.made()) for name, variant in self.variants.items()}

    @model_validator(mode="after")
    def _check_shares(self) -> Self:
        if self.variants and abs((total := sum(variant.share for variant in self.variants.values())) - 1) > 0.011:
            raise ValueError(f"the shares of the variants add up to {total:g}, and not to 1")
        return self
