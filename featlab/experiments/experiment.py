"""A configuration resolved against its dataset: the roles, the plan and the fits."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from featlab._base.errors import InputError
from featlab.datasets.base import Dataset
from featlab.datasets.tabular import TabularDataset, restore_tabular_dataset
from featlab.experiments.arm import Arm, FitGroup
from featlab.experiments.arms import get_arm
from featlab.experiments.changes import describe_changes
from featlab.experiments.config import ExperimentConfig
from featlab.experiments.limits import check_fit_count, check_limits
from featlab.experiments.plan import BASELINE_ARM, Plan
from featlab.experiments.planning import Planner, create_context
from featlab.experiments.point import NO_POINT, Point
from featlab.experiments.presets import (
    Preset,
    build_config,
    get_table_spec,
    load_preset,
    resolve_config,
)
from featlab.experiments.references import REFERENCES, TRAIN_ONLY_REFERENCES
from featlab.roles import INPUT_ROLES, Feature, Role
lazy from featlab.experiments.store import StoredRun
lazy from featlab.tables.table import Table


@dataclass(frozen=True, eq=False)
class Experiment:
    preset: Preset
    config: ExperimentConfig
    dataset: Dataset

    def __post_init__(self) -> None:
        check_limits(self.config, self.dataset)
        for point in self.config.points:
            self.dataset.check_settings(self.config.at_point(point))
        # An arm may train several nets for each trial, and controls and probes add more.
        trial_counts, groups = self.plan.trial_counts, self.fit_groups
        check_fit_count(sum(trial_counts[key] * len(groups[key].all_specs) for key in groups))

    @property
    def features(self) -> tuple[Feature, ...]:
        return self.dataset.features

    @cached_property
    def roles(self) -> dict[str, dict[str, Role]]:
        """For each arm, every feature's role."""
        return {
            name: get_arm(name).resolve_roles(self.features, overrides)
            for name, overrides in self.config.arms.items()
        }

    @property
    def input_names(self) -> set[str]:
        """The features that are an input in some arm."""
        return {
            name for roles in self.roles.values() for name in roles if roles[name] in INPUT_ROLES
        }

    @property
    def plan(self) -> Plan:
        return self._plan_and_groups[0]

    @property
    def fit_groups(self) -> dict[str, FitGroup]:
        """By store key."""
        return self._plan_and_groups[1]

    def with_settings(self, settings: Mapping[str, Any]) -> Experiment:
        config = self.config.with_settings(settings)
        return Experiment(self.preset, config, self.dataset.with_settings(config))

    def plan_fits(self, arm: str, point: Point = NO_POINT) -> FitGroup:
        context = create_context(self.config.at_point(point), self.dataset, arm)
        return get_arm(arm).plan_fits(context, self.roles[arm])

    @cached_property
    def _plan_and_groups(self) -> tuple[Plan, dict[str, FitGroup]]:
        config, dataset = self.config, self.dataset
        planner = Planner(config, dataset)
        conditions = [
            *planner.plan_conditions(get_arm(arm), roles) for arm, roles in self.roles.items()
        ]
        for reference, roles in self._list_references():
            conditions += planner.plan_conditions(reference, roles, is_reference=True)
        is_preset_task = self.preset.settings.get("task") == config.task
        plan = Plan(
            title=self.preset.title,
            classes=dataset.classes,
            sweeps=config.sweeps,
            conditions=tuple(conditions),
            reported=self.preset.reported if is_preset_task and not config.sweeps else {},
            warnings=dataset.get_warnings(self.input_names),
            changes=self._describe_changes(),
        )
        if isinstance(dataset, TabularDataset):
            splitter = dataset.arrays.splitter
            plan = replace(
                plan,
                overlap=1 / (splitter.fold_count - 1),
                cluster_count=len(np.unique(splitter.cluster_ids)),
                fingerprint=dataset.fingerprint,
                validation=dataset.validation,
            )
        return plan, planner.fit_groups

    def _list_references(self) -> list[tuple[Arm, dict[str, Role]]]:
        """An arm of the user's own keeps its name, in place of a reference of that name."""
        if not self.config.table:
            return []
        first_roles = next(iter(self.roles.values()))
        references: list[tuple[Arm, dict[str, Role]]] = [(x, first_roles) for x in REFERENCES]
        roles, names = self.roles.get(BASELINE_ARM, {}), self.dataset.train_only_names
        if {roles.get(name) for name in names} == {"drop"} and "both" not in roles.values():
            references += [(each, roles) for each in TRAIN_ONLY_REFERENCES]
        return [(each, roles) for each, roles in references if each.name not in self.roles]

    def _describe_changes(self) -> str:
        try:
            original = resolve_config(self.preset, {}, self.dataset)
        except InputError:  # A file may be valid only together with the changes to it.
            return ""
        settings = self.config.to_settings()
        applicable = {key: settings[key] for key in settings if self.config.is_applicable(key)}
        return describe_changes(original.to_settings(), applicable)


def load_experiment(
    preset: Preset, changes: Mapping[str, Any] | None = None, table: Table | None = None
) -> Experiment:
    return Experiment(preset, *build_config(preset, changes, table))


def restore_experiment(stored: StoredRun, table: Table | None = None) -> Experiment:
    """Rebuilds a stored run's experiment from its settings. A table is read again."""
    settings = stored.settings
    if stored.plan.store_format == 1 and "table" in settings:  # These had no effect on a table.
        settings = {key: settings[key] for key in settings if key not in ("noise", "train_rows")}
    preset = Preset("", settings, stored.plan.title, reported=dict(stored.plan.reported))
    dataset: Dataset
    if spec := get_table_spec(preset):
        dataset = restore_tabular_dataset(spec, table, stored.plan.validation)
        config = resolve_config(preset, {"table": dataset.spec}, dataset)
    else:
        config, dataset = build_config(preset)
    with contextlib.suppress(InputError):  # The preset's file may have been deleted.
        preset = load_preset(stored.preset) if stored.preset else preset
    return Experiment(preset, config, dataset)
