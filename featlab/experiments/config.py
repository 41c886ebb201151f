"""The frozen, validated settings of an experiment, with their sweeps."""

from collections.abc import Mapping, Sequence
from math import prod
from typing import Any

from featlab._base.errors import InputError, suggest_name
from featlab._base.text import join_words
from featlab.datasets.formula.spec import parse_formula
from featlab.datasets.settings import get_task_defaults
from featlab.experiments.arm import ArmSettings
from featlab.experiments.arms import STANDARD_ARMS
from featlab.experiments.point import NO_POINT, Point, Sweep, Value, list_points
from featlab.experiments.settings import (
    DATA_KEYS,
    SETTING_FIELDS,
    SETTINGS,
    ExperimentSettings,
    describe_allowed_values,
    dump_table_spec,
    is_sweepable,
    parse_arm_overrides,
    parse_arms,
    validate_settings,
)
from featlab.training.config import DESCENT_SETTINGS

MAX_SWEEP_VALUES = 200
MAX_SWEEPS = 2
MAX_POINTS = 1000


class ExperimentConfig(ExperimentSettings):
    sweeps: tuple[Sweep, ...] = ()
    """Parameters, then settings in their order. The field of a swept setting holds its default."""

    @property
    def points(self) -> tuple[Point, ...]:
        return list_points(self.sweeps)

    @property
    def setting_names(self) -> tuple[str, ...]:
        """A formula's own parameters, then `SETTINGS`."""
        return (*self.parameter_values, *SETTINGS)

    def get_value(self, key: str) -> Any:
        return getattr(self, key) if key in SETTINGS else self.parameter_values[key]

    def get_default(self, key: str) -> Any:
        """A formula's parameter has no default but its present value."""
        defaults = {**get_task_defaults(self.task), **self.parameter_values}
        return defaults[key] if key in defaults else SETTING_FIELDS[key].default

    def get_sweep(self, key: str) -> Sweep | None:
        return next((sweep for sweep in self.sweeps if sweep.key == key), None)

    def with_settings(self, settings: Mapping[str, Any]) -> ExperimentConfig:
        """Returns a copy with these settings.

        A list sweeps a setting, and two lists make a grid. Lists for settings that are already
        swept replace their values; a list for any other setting ends the earlier sweeps. A single
        value ends that setting's sweep.
        """
        settings = lift_parameter_lists(settings)
        config = self._with_values({key: settings[key] for key in DATA_KEYS if key in settings})
        names = config.setting_names
        values: dict[str, Any] = {}
        lists: dict[str, Sequence[Any]] = {}
        for key, value in settings.items():
            if key not in names:
                raise InputError(f"There is no setting {key!r}. {suggest_name(key, names)}")
            value = value.tolist() if hasattr(value, "tolist") else value
            is_list = is_sweepable(key) and isinstance(value, list | tuple | range)
            if key not in DATA_KEYS:
                (lists if is_list else values)[key] = value
        _check_sweep_count(lists)
        config = config._with_values(values | {key: config.get_default(key) for key in lists})
        sweeps = [config._create_sweep(key, each) for key, each in lists.items()]
        if all(map(self.get_sweep, lists)):
            sweeps += [each for each in self.sweeps if each.key in set(names) - set(settings)]
        # A sweep that the change has left without effect ends. A new one without effect is refused.
        config = config._with_sweeps(sweeps)
        config = config._with_sweeps(
            [sweep for sweep in sweeps if sweep.key in lists or config.is_applicable(sweep.key)]
        )
        config._check_sweeps()
        return config

    def at_point(self, point: Point = NO_POINT) -> ExperimentConfig:
        """Returns one point as an experiment with no sweep. A swept setting that `point` omits
        takes its first value."""
        values = {sweep.key: point.get(sweep.key, sweep.values[0]) for sweep in self.sweeps}
        parameters = {key: values.pop(key) for key in self.parameter_values if key in values}
        return self.model_copy(update={**values, "sweeps": ()}).with_parameters(parameters)

    def get_arm_settings(self, arm: str) -> ArmSettings:
        """Applies the overrides of `arm`. Settings that its optimiser ignores are reset, so that
        equal nets have one store key."""
        values = {key: getattr(self, key) for key in ArmSettings.model_fields}
        settings = ArmSettings(**values | self.arm_settings.get(arm, {}))
        if not settings.uses_line_search:
            return settings
        return settings.model_copy(update={key: self.get_default(key) for key in DESCENT_SETTINGS})

    def to_settings(self) -> dict[str, Any]:
        """Returns every setting, as `with_settings`, `--set` and TOML take it."""
        values = self.model_dump(mode="json", exclude={"sweeps", "table"}, exclude_none=True)
        if not any(roles or arm not in STANDARD_ARMS for arm, roles in self.arms.items()):
            values["arms"] = list(self.arms)
        if self.table:
            values["table"] = dump_table_spec(self.table)
        values |= {sweep.key: list(sweep.values) for sweep in self.sweeps}
        return {key: values[key] for key in (*SETTINGS, *self.parameter_values) if key in values}

    def is_applicable(self, key: str) -> bool:
        """Whether the setting has an effect on any arm at any point."""
        if key in DESCENT_SETTINGS:
            sweep = self.get_sweep("optimiser")
            configs = [self.at_point(point) for point in list_points([sweep] if sweep else [])]
            settings = (config.get_arm_settings(arm) for config in configs for arm in self.arms)
            return not all(each.uses_line_search for each in settings)
        if owners := [arm.name for arm in STANDARD_ARMS.values() if key in arm.own_settings]:
            return not self.arms.keys().isdisjoint(owners)
        return super().is_applicable(key)

    def _with_values(self, changes: Mapping[str, Any]) -> ExperimentConfig:
        """Returns a validated copy with no sweeps."""
        values = {key: getattr(self, key) for key in SETTINGS}
        changes = dict(changes)
        parameters = {key: changes.pop(key) for key in self.parameter_values if key in changes}
        if changes.get("formula") is not None:
            formula = parse_formula(changes["formula"], base=self.formula)
            changes = {"task": "formula"} | changes | {"formula": formula}
        elif changes.get("task", "formula") != "formula":
            changes["formula"] = None
        defaults = get_task_defaults(changes.get("task", self.task))
        if defaults != get_task_defaults(self.task):
            values |= defaults
        values |= changes
        values["arms"] = parse_arms(values["arms"])
        config = validate_settings(ExperimentConfig, values | {"arm_settings": {}})
        arm_settings = self._merge_arm_settings(changes.get("arm_settings", {}), config.arms)
        config = config.model_copy(update={"arm_settings": arm_settings})
        config = config.with_parameters(parameters)
        config.check_consistency()
        return config

    def _merge_arm_settings(self, changes: Any, arms: Mapping[str, Any]) -> dict[str, Any]:
        """An empty table removes an arm's overrides, and so does removing the arm."""
        if not isinstance(changes, Mapping):
            raise InputError(f"arm_settings must be {describe_allowed_values('arm_settings')}.")
        merged = dict(self.arm_settings)
        for arm, overrides in changes.items():
            if arm not in (*arms, *STANDARD_ARMS) and overrides != {}:
                raise InputError(f"arm_settings: arms has no {arm!r}. {suggest_name(arm, arms)}")
            parsed = parse_arm_overrides(arm, overrides)
            merged[arm] = parsed and merged.get(arm, {}) | parsed
        return {arm: merged[arm] for arm in arms if merged.get(arm)}

    def _create_sweep(self, key: str, items: Sequence[Any]) -> Sweep:
        plain = (item.item() if hasattr(item, "item") else item for item in items)
        values: list[Value] = [self._with_values({key: item}).get_value(key) for item in plain]
        sweep = Sweep(key, tuple(dict.fromkeys(values)))
        return Sweep(key, tuple(sorted(sweep.values))) if sweep.is_numeric else sweep

    def _with_sweeps(self, sweeps: Sequence[Sweep]) -> ExperimentConfig:
        names = self.setting_names
        ordered = sorted(sweeps, key=lambda sweep: names.index(sweep.key))
        return self.model_copy(update={"sweeps": tuple(ordered)})

    def _check_sweeps(self) -> None:
        for key, _ in self.sweeps:
            if not self.is_applicable(key):
                raise InputError(f"{key} has no effect here, so it cannot be swept.")
        sizes = [len(sweep.values) for sweep in self.sweeps]
        if prod(sizes) > MAX_POINTS:
            raise InputError(
                f"A grid has at most {MAX_POINTS:,} points, and "
                f"{' x '.join(key for key, _ in self.sweeps)} has {' x '.join(map(str, sizes))}."
            )


def lift_parameter_lists(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Moves each list in `formula.parameters` to the top level, where a list sweeps."""
    section = settings.get("formula")
    parameters = section.get("parameters") if isinstance(section, Mapping) else None
    if not isinstance(parameters, Mapping):
        return dict(settings)
    lists = {name: each for name, each in parameters.items() if isinstance(each, list) and each}
    first_values = {name: each[0] for name, each in lists.items()}
    formula = {**settings["formula"], "parameters": {**parameters, **first_values}}
    return {**lists, **settings, "formula": formula}


def _check_sweep_count(lists: Mapping[str, Sequence[Any]]) -> None:
    if len(lists) > MAX_SWEEPS:
        raise InputError(f"At most two settings can be swept, not {join_words(lists)}.")
    for key, items in lists.items():
        if not 0 < len(items) <= MAX_SWEEP_VALUES:
            raise InputError(
                f"{key}: a sweep takes 1 to {MAX_SWEEP_VALUES} values, not {len(items)}."
            )
