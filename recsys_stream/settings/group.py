"""What all groups of settings have in common."""

import reprlib
from typing import Any, Self, get_origin

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.fields import FieldInfo

from recsys_stream.errors import InputError

_brief = reprlib.Repr(maxstring=200)


def setting(default: Any, description: str, **limits: Any) -> Any:
    return Field(default, description=description, **limits)


def variable_of(name: str) -> str:
    return f"RECSYS_{name.upper()}"


def is_table(field: FieldInfo) -> bool:
    """A table has no flag and no variable."""
    return get_origin(field.annotation) is dict


class Frozen(BaseModel):
    """Refuses unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class Settings(Frozen):
    """A group of settings."""

    @classmethod
    def checked(cls, **values: Any) -> Self:
        """Build the group, or raise an `InputError` that names each wrong setting."""
        try:
            return cls(**values)
        except ValidationError as error:
            raise InputError("; ".join(cls._describe(dict(problem)) for problem in error.errors())) from None

    @classmethod
    def taken_from(cls, keywords: dict[str, Any], **otherwise: Any) -> Self:
        """Remove this group's settings from the keywords, and check them."""
        return cls.checked(**otherwise | {name: keywords.pop(name) for name in cls.model_fields if name in keywords})

    @classmethod
    def _describe(cls, problem: dict[str, Any]) -> str:
        message = problem["msg"].removeprefix("Value error, ")
        if not problem["loc"]:
            return str(message)
        name = ".".join(part for part in problem["loc"] if isinstance(part, str) and part != "[key]")
        if problem["type"] == "extra_forbidden":
            return f"unknown setting {name}"
        is_shown = cls.model_fields[problem["loc"][0]].repr and not isinstance(problem["input"], dict)
        shown = f" (got {_brief.repr(problem['input'])})" if is_shown else ""
        return f"setting {name}: {message}{shown}"
