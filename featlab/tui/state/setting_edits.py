"""Computes a setting's next value from a key press or from typed text."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from featlab._base.errors import InputError
from featlab.datasets.tasks import TASKS
from featlab.experiments.assignments import parse_settings
from featlab.experiments.config import ExperimentConfig, is_sweepable
from featlab.experiments.point import format_setting_value
from featlab.experiments.settings import get_choices

_TABLE_ITEM = re.compile(r'(?:"(?:\\.|[^"\\])*"|[^,])+')
"""Text up to a comma that is not in a quoted name."""
_ROUND_VALUES = [float(f"{digit}e{power}") for power in range(-6, 7) for digit in (1, 2, 3, 5)]
_SIGNED_ROUND_VALUES = sorted([0, *_ROUND_VALUES, *(-value for value in _ROUND_VALUES)])
_STEP_VALUES: dict[str, list[float]] = {
    "rho": [step / 20 for step in range(-20, 21)],
    "noise": [0, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 1, 1.5, 2, 3, 5, 7, 10, 20, 50, 100],
    "labelled_fraction": [0.01, 0.02, 0.05, 0.1, 0.2, 0.35, 0.6, 1],
    "hidden": [2**power for power in range(13)],
    "layers": [0, 1, 2, 3],
    "momentum": [0, 0.5, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99],
    "squeeze": [step / 20 for step in range(10)],
}
_DEFAULT_SWEEPS: dict[str, list[float]] = {
    "rho": [0, 0.25, 0.5, 0.75, 0.9, 1],
    "noise": [0, 0.1, 0.3, 1, 3, 10],
    "labelled_fraction": [0.1, 0.2, 0.35, 0.6, 1],
}


def step_value(config: ExperimentConfig, key: str, value: Any, step: int) -> Any:
    """Returns the next choice, or the next round number that `config` accepts for `key`."""
    if choices := list(TASKS) if key == "task" else get_choices(key):
        return choices[(choices.index(value) + step) % len(choices)]
    default_steps = [value - 1, value + 1] if key == "seed" else _SIGNED_ROUND_VALUES
    is_integer = isinstance(config.get_default(key), int)
    for candidate in _STEP_VALUES.get(key, default_steps)[::step]:
        if (candidate - value) * step > 0 and not (is_integer and candidate % 1):
            candidate = int(candidate) if is_integer else float(candidate)
            if _is_allowed(config, key, candidate):
                return candidate
    return value


def get_default_sweep(config: ExperimentConfig, key: str, value: Any) -> list[Any]:
    """Returns values to sweep: every choice, or two steps on either side of `value`."""
    if fixed := _DEFAULT_SWEEPS.get(key) or get_choices(key):
        return list(fixed)
    values = {value}
    for step in (-1, 1):
        neighbour = step_value(config, key, value, step)
        values |= {neighbour, step_value(config, key, neighbour, step)}
    return sorted(values)


def parse_typed_value(key: str, text: str) -> Any:
    """Parses as `--set` does, except that a list needs no brackets."""
    if not (words := text.strip("[]").replace(",", " ").split()):
        raise InputError("Type a value, or press Esc.")
    values = [parse_settings([f"{key}={x}"])[key] for x in (words if is_sweepable(key) else [text])]
    return values if len(values) > 1 else values[0]


def parse_typed_table(text: str) -> dict[str, Any]:
    """Parses "a=1, b=2". Empty text is an empty table."""
    return parse_settings(filter(str.strip, _TABLE_ITEM.findall(text)))


def format_typed_value(value: Any) -> str:
    """The inverse of `parse_typed_value` and `parse_typed_table`."""
    if isinstance(value, Mapping):
        return ", ".join(_format_assignments(value))
    return ", ".join(map(format_setting_value, value if isinstance(value, list) else [value]))


def abbreviate_value(value: Any) -> str:
    if isinstance(value, list) and len(value) > 1:
        return f"{format_setting_value(value[0])}…{format_setting_value(value[-1])}"
    return format_typed_value(value) or "none"


def _format_assignments(table: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for name, value in table.items():
        is_bare = name.isascii() and name.isidentifier()
        key = prefix + (name if is_bare else json.dumps(name, ensure_ascii=False))
        if isinstance(value, Mapping):
            yield from _format_assignments(value, f"{key}.")
        else:
            yield f"{key}={format_setting_value(value)}"


def _is_allowed(config: ExperimentConfig, key: str, value: float) -> bool:
    try:
        config.at_point().with_settings({key: value})
    except InputError:
        return False
    return True
