"""Converts a `[formula]` section to and from the text fields of the formula dialog."""

from collections.abc import Mapping
from typing import Any

from featlab._base.errors import InputError
from featlab.datasets.synthetic import SyntheticDataset, SyntheticSource
from featlab.experiments.config import ExperimentConfig

_FIELD_NAMES = ("variables", "extra", "target", "encoding", "classes", "parameters")
_TABLE_FIELDS = ("variables", "extra", "parameters")


def format_fields(section: Mapping[str, Any]) -> dict[str, str]:
    """A table of names becomes "A = ...; B = ..."."""
    return {
        field: "; ".join(f"{name} = {value}" for name, value in section.get(field, {}).items())
        if field in _TABLE_FIELDS
        else str(section.get(field, ""))
        for field in _FIELD_NAMES
    }


def parse_fields(texts: Mapping[str, str]) -> dict[str, Any]:
    """Checks only the syntax of the fields. `create_source` checks the formulas."""
    section: dict[str, Any] = {
        field: _parse_assignments(field, text) if field in _TABLE_FIELDS else text.strip()
        for field, text in texts.items()
        if text.strip()
    }
    if not {"variables", "target"} <= section.keys():
        raise InputError("A task needs variables and a target.")
    if "classes" in section:
        section["classes"] = _parse_number(section["classes"], int)
    for name, text in section.get("parameters", {}).items():
        section["parameters"][name] = _parse_number(text, float)
    return section


def create_source(section: Mapping[str, Any], config: ExperimentConfig) -> SyntheticSource:
    """Returns the source of the task `section`, with the other settings of `config`."""
    config = config.with_settings({"formula": section})
    return SyntheticDataset(config.get_task()).create_source(config)


def _parse_assignments(field: str, text: str) -> dict[str, str]:
    values: dict[str, str] = {}
    for assignment in filter(str.strip, text.split(";")):
        name, _, value = (part.strip() for part in assignment.partition("="))
        if not value:
            raise InputError(f"{field} takes NAME = …; NAME = …, not {assignment.strip()!r}.")
        if name in values:
            raise InputError(f"{field} defines {name!r} twice.")
        values[name] = value
    return values


def _parse_number(text: str, number_type: type) -> Any:
    """Returns text that is not a number unchanged, for the section's validation to name."""
    try:
        return number_type(text)
    except ValueError:
        return text
