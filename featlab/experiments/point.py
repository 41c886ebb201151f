"""Swept settings, and the points that their values span."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import NamedTuple

type Value = bool | int | float | str
type Point = frozendict[str, Value]
"""A value for each swept setting, or for some of them."""

NO_POINT: Point = frozendict()
"""The only point of an experiment that sweeps nothing."""


class Sweep(NamedTuple):
    key: str
    values: tuple[Value, ...]
    """Numbers ascend. Named values keep the order in which they were given."""

    @property
    def is_numeric(self) -> bool:
        return not isinstance(self.values[0], bool | str)


def list_points(sweeps: Sequence[Sweep]) -> tuple[Point, ...]:
    """Returns every combination of values. The last setting varies fastest."""
    keys = [sweep.key for sweep in sweeps]
    combinations = product(*(sweep.values for sweep in sweeps))
    return tuple(frozendict(zip(keys, values, strict=True)) for values in combinations)


def format_setting_name(key: str) -> str:
    return "ρ" if key == "rho" else key


def format_setting_value(value: Value) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:g}" if isinstance(value, float) else str(value)


def format_point(point: Mapping[str, Value]) -> str:
    """As in "noise = 1, train_rows = 50"."""
    return ", ".join(
        f"{format_setting_name(key)} = {format_setting_value(value)}"
        for key, value in point.items()
    )
