"""Lists an experiment's conditions, and the distinct fits behind them."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from featlab._base.errors import InputError, suggest_name
from featlab.datasets.base import Dataset
from featlab.experiments.arm import Arm, FitContext, FitGroup
from featlab.experiments.config import ExperimentConfig
from featlab.experiments.convergence import PATIENCE_FACTOR, count_probe_trials, get_probe_training
from featlab.experiments.plan import Condition, ConvergenceProbe
from featlab.experiments.point import Point, Sweep
from featlab.experiments.scaling import scale_penalties
from featlab.roles import Role
from featlab.training.config import TrainingConfig


def create_context(config: ExperimentConfig, dataset: Dataset, arm: str) -> FitContext:
    """`config` is that of one point."""
    settings = config.get_arm_settings(arm)
    outputs = {each.name: each for each in dataset.features if "output" in each.allowed_roles}
    for name in settings.extra_weights:
        if name not in outputs:
            raise InputError(
                f"extra_weights: {name!r} is not a feature that can be an extra output. "
                f"{suggest_name(name, outputs)}"
            )
    training = TrainingConfig(**{x: getattr(settings, x) for x in TrainingConfig.model_fields})
    tuned_row_count = None
    if config.table:
        whole_table = config.model_copy(update={"train_rows": 0, "labelled_fraction": 1.0})
        tuned_row_count, _ = dataset.count_training_rows(whole_table)
        training = scale_penalties(training, config.labelled_fraction)
    return FitContext(
        dataset,
        dataset.create_source(config),
        training,
        config.seed,
        settings,
        extra_names=tuple(name for name, feature in outputs.items() if feature.is_extra),
        arm_names=tuple(config.arms),
        for_arm=partial(create_context, config, dataset),
        row_counts=dataset.count_training_rows(config),
        tuned_row_count=tuned_row_count,
    )


class Planner:
    def __init__(self, config: ExperimentConfig, dataset: Dataset) -> None:
        self._config, self._dataset = config, dataset
        self._point_configs = {point: config.at_point(point) for point in config.points}
        self.fit_groups: dict[str, FitGroup] = {}
        """By store key. Conditions with equal nets share one group."""

    def plan_conditions(
        self, arm: Arm, roles: Mapping[str, Role], *, is_reference: bool = False
    ) -> list[Condition]:
        """Returns one condition for each point of the swept settings that `arm` depends on."""
        conditions = [
            self._plan_condition(arm, roles, point, is_reference) for point in self._point_configs
        ]
        extras = (feature.name for feature in self._dataset.features if feature.is_extra)
        has_extras = arm.uses_dropped_features or any(roles[name] != "drop" for name in extras)
        uses_extras = has_extras and not is_reference
        quality_key, sweeps = self._dataset.quality_setting, self._config.sweeps
        if not sweeps and quality_key and uses_extras:
            return [replace(conditions[0], quality=self._config.get_value(quality_key))]

        def depends_on(sweep: Sweep) -> bool:
            if len(sweep.values) == 1:
                return uses_extras or sweep.key != quality_key
            fits = {
                each.point: (each.key, each.control_key, each.trial_count) for each in conditions
            }
            first = {sweep.key: sweep.values[0]}
            return any(fits[point] != fits[point | first] for point in fits)

        keys = [sweep.key for sweep in sweeps if depends_on(sweep)]
        by_point = {frozendict({key: each.point[key] for key in keys}): each for each in conditions}
        return [replace(condition, point=point) for point, condition in by_point.items()]

    def _plan_condition(
        self, arm: Arm, roles: Mapping[str, Role], point: Point, is_reference: bool
    ) -> Condition:
        config = self._point_configs[point]
        context = create_context(config, self._dataset, arm.name)
        key = self._register_group(arm.plan_fits(context, roles))
        control = arm.plan_control(context, roles) if config.table else None
        control_key = self._register_group(control) if control else None
        if is_reference:
            return Condition(arm.name, point, config.trials, key, control_key, is_reference=True)
        probe = None
        has_verdict = len(config.arms) > 1 and config.trials > 1
        training = get_probe_training(context.training)
        if config.check_convergence and has_verdict and training:
            group = arm.plan_fits(replace(context, training=training), roles)
            probe_key, trial_count = self._register_group(group), count_probe_trials(config.trials)
            patience = PATIENCE_FACTOR * config.get_arm_settings(arm.name).patience
            probe = ConvergenceProbe(probe_key, trial_count, patience)
        return Condition(arm.name, point, config.trials, key, control_key, probe)

    def _register_group(self, group: FitGroup) -> str:
        return self.fit_groups.setdefault(group.key, group).key
