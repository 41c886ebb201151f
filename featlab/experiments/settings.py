"""The settings of an experiment, the values that each allows, and their validation."""

from collections.abc import Mapping
from typing import Any, Literal, get_args, get_origin

from pydantic import Field, ValidationError

from featlab._base.errors import InputError, suggest_name
from featlab._base.text import format_value
from featlab.datasets.settings import DataSettings
from featlab.datasets.table_spec import TableSpec, parse_table_spec
from featlab.experiments.arm import ArmSettings
from featlab.experiments.arms import STANDARD_ARMS
from featlab.roles import Role

MAX_ARMS = 26
DATA_KEYS = ("task", "table", "formula")
"""The settings that select the dataset."""


class ExperimentSettings(DataSettings, ArmSettings):
    train_rows: int = Field(
        50, ge=0, le=100_000, description="Rows that the nets learn from. On a table, 0 is all."
    )
    arms: dict[str, dict[str, Role]] = Field(
        {"STD": {}, "STD+IN": {}, "STD+OUT": {}},
        description="Standard arms by name, or for each arm a table of features and their roles.",
    )
    arm_settings: dict[str, dict[str, Any]] = Field(
        {}, description="For each arm, a table of the training settings that it overrides."
    )
    trials: int = Field(50, ge=1, le=100_000, description="Repeats, each on its own rows.")
    seed: int = Field(0, ge=0, lt=2**63, description="Seeds the rows and the initial weights.")
    check_convergence: bool = Field(
        True, description="Retrain a few trials with more patience, to check each verdict."
    )


_LEADING_SETTINGS = (*DATA_KEYS, "arms", "noise", "rho", "hidden", "trials", "seed")
SETTINGS = tuple(dict.fromkeys([*_LEADING_SETTINGS, *ExperimentSettings.model_fields]))
SETTING_FIELDS = {key: ExperimentSettings.model_fields[key] for key in SETTINGS}


def is_numeric(key: str) -> bool:
    """A name that is not a setting is taken for a formula's parameter."""
    return key not in SETTINGS or SETTING_FIELDS[key].annotation in (int, float)


def is_sweepable(key: str) -> bool:
    """Tasks differ in their features and their metric, so `task` cannot be swept."""
    return key != "task" and (is_numeric(key) or bool(get_choices(key)))


def get_choices(key: str) -> tuple[Any, ...]:
    """Returns the values of a boolean or named setting, and nothing for any other."""
    annotation = SETTING_FIELDS[key].annotation if key in SETTINGS else float
    if annotation is bool:
        return (False, True)
    return get_args(annotation) if get_origin(annotation) is Literal else ()


def describe_allowed_values(key: str) -> str:
    if key not in SETTINGS:
        return "a finite number"
    field = SETTING_FIELDS[key]
    if key == "arms":
        roles = ", ".join(get_args(Role))
        return f"a list from {', '.join(STANDARD_ARMS)}, or a table of roles ({roles}) for each arm"
    if key == "arm_settings":
        return "a table of training settings for each arm"
    if get_choices(key):
        return "one of " + ", ".join(str(choice).lower() for choice in get_choices(key))
    words = {"ge": "at least", "gt": "above", "le": "at most", "lt": "below"}
    bounds = [
        f"{word} {getattr(bound, name):,.10g}"
        for bound in field.metadata
        for name, word in words.items()
        if hasattr(bound, name)
    ]
    if not is_numeric(key):
        return "a table of numbers by name"
    return f"a {'whole ' * (field.annotation is int)}number, {' and '.join(bounds)}"


def validate_settings[Model: ExperimentSettings](
    model: type[Model], values: dict[str, Any]
) -> Model:
    """Raises InputError with the values that the first invalid setting allows."""
    table = values.get("table")
    if isinstance(table, Mapping):
        values = {**values, "table": parse_table_spec(table)}
    elif not isinstance(table, TableSpec | None):
        raise InputError("table must be a section with at least a path and a target.")
    try:
        return model(**values)
    except ValidationError as error:
        problem = error.errors()[0]
        key = str(problem["loc"][0])
        raise InputError(
            f"{key} must be {describe_allowed_values(key)}, not {format_value(problem['input'])}."
        ) from None


def dump_table_spec(spec: TableSpec) -> dict[str, Any]:
    """Returns the `table` section. A single time column is a string, as in format 1."""
    options = spec.model_dump(mode="json", exclude_defaults=True)
    return options | {"time": spec.time[0]} if len(spec.time) == 1 else options


def parse_arms(value: Any) -> Any:
    names = [value] if isinstance(value, str) else value
    if isinstance(names, list | tuple):
        for name in names:
            if not isinstance(name, str) or name not in STANDARD_ARMS:
                raise InputError(
                    f"arms: there is no arm {name!r}. It takes {describe_allowed_values('arms')}."
                )
        value = {name: {} for name in names}
    if isinstance(value, dict) and not 0 < len(value) <= MAX_ARMS:
        raise InputError(f"arms must name 1 to {MAX_ARMS} arms, not {len(value)}.")
    return value


def parse_arm_overrides(arm: str, overrides: Any) -> dict[str, Any]:
    if not isinstance(overrides, Mapping):
        raise InputError(f"arm_settings: {arm} must be a table of training settings.")
    for key in overrides:
        if key not in (names := ArmSettings.model_fields):
            raise InputError(
                f"arm_settings: {key!r} is not a training setting. {suggest_name(key, names)}"
            )
    try:
        settings = validate_settings(ExperimentSettings, dict(overrides))
    except InputError as error:
        raise InputError(f"arm_settings: in {arm}, {error}") from None
    return {key: getattr(settings, key) for key in overrides}
