"""The recommender's settings. Flags, `RECSYS_*` variables, TOML keys and the reference page all come from here."""

from recsys_stream.settings.fields import EVENT_FIELDS, EventRule, EventType, FieldSettings
from recsys_stream.settings.group import Settings, is_table, setting, variable_of
from recsys_stream.settings.model import (
    MAX_PLATFORMS,
    MAX_TRENDING_DAYS,
    Method,
    ModelSettings,
    Relation,
    ResourceSettings,
    TimeWeights,
)
from recsys_stream.settings.scenarios import DEFAULT_SCENARIO, MAX_LIST_LENGTH, SCORING_WEIGHTS, Scenario, Seen
