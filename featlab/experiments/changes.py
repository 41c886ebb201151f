"""Describes how the settings of two runs differ."""

from collections.abc import Mapping
from typing import Any

from featlab.experiments.point import format_setting_name, format_setting_value


def describe_changes(old_settings: Mapping[str, Any], new_settings: Mapping[str, Any]) -> str:
    """As in "ρ 0.5, hidden 5 20 80, arm STD+BOTH". A setting that either side lacks is ignored,
    as in a run that was stored before the setting existed."""
    return ", ".join(
        _describe_change(key, old_settings[key], value)
        for key, value in new_settings.items()
        if old_settings.get(key, value) != value
    )


def _describe_change(key: str, old: Any, new: Any) -> str:
    if key == "arms":
        return _describe_arm_change(old, new)
    if isinstance(new, Mapping):
        changed = [name for name in {**old, **new} if old.get(name) != new.get(name)]
        return " ".join([key, *changed])
    values = new if isinstance(new, list) else [new]
    return " ".join([format_setting_name(key), *map(format_setting_value, values)])


def _describe_arm_change(old: Any, new: Any) -> str:
    old, new = (
        arms if isinstance(arms, Mapping) else {arm: {} for arm in arms} for arms in (old, new)
    )
    if changed := [arm for arm in new if old.get(arm) != new[arm]]:
        return " ".join(["arm", *changed])
    removed = [arm for arm in old if arm not in new]
    return " ".join(["no", *removed]) if removed else "arms reordered"
