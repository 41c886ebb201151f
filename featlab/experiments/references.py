"""The models that a table's arms are reported beside. None of them is recommended as an arm."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import cast

from featlab.datasets.table_source import TabularSource
from featlab.experiments.arm import Arm, FitContext, FitGroup
from featlab.experiments.arms import STANDARD_ARMS
from featlab.experiments.arms._reference_models import BoostedTrees, stack_results
from featlab.experiments.plan import BASELINE_ARM, BEST_USE, BOOSTING, CONSTANT, LINEAR, MEASURED
from featlab.roles import Role, replace_roles
from featlab.training.config import TrainingConfig
from featlab.training.spec import FitSpec
from featlab.training.teachers import PRIOR_WEIGHTS

# Conjugate gradient fits a linear model in few steps, and early stopping regularises it.
_LINEAR_TRAINING = TrainingConfig(
    hidden=1, layers=0, optimiser="cg", epochs=300, check_every=1, patience=15, tolerance=1e-4
)
_METHOD_BY_ARM = {
    BASELINE_ARM: "direct",
    "STD+OUT": "extra_outputs",
    "STD+PREDICTED": "predicted_columns",
    "STD+DISTILLED": "distilled",
}


class Reference(Arm):
    def plan_control(self, context: FitContext, roles: Mapping[str, Role]) -> FitGroup | None:
        return None


class LinearReference(Reference):
    """A linear model on the inputs among `roles`."""

    def plan_fits(self, context: FitContext, roles: Mapping[str, Role]) -> FitGroup:
        arrays, source = context.dataset.shared_arrays, cast(TabularSource, context.source)
        assert arrays is not None
        weight_decay = 2 / (source.labelled_fraction * arrays.row_count)
        training = _LINEAR_TRAINING.model_copy(update={"weight_decay": weight_decay})
        inputs = replace_roles(roles, both="input", output="drop", shuffled="drop")
        return FitGroup((replace(context, training=training).create_spec(inputs),))


class ConstantReference(LinearReference):
    def plan_fits(self, context: FitContext, roles: Mapping[str, Role]) -> FitGroup:
        source = context.source.restrict_to(roles)  # The linear model's shape, to share its code.
        return super().plan_fits(replace(context, source=source), {})


class BoostingReference(LinearReference):
    def plan_fits(self, context: FitContext, roles: Mapping[str, Role]) -> FitGroup:
        (spec,) = super().plan_fits(context, roles).specs
        return FitGroup((replace(spec, estimator=BoostedTrees(tuple(spec.roles))),))


class MeasuredReference(Reference):
    """The baseline with the train-only columns as inputs too. It is not deployable."""

    def plan_fits(self, context: FitContext, roles: Mapping[str, Role]) -> FitGroup:
        context, arrays = context.for_arm(BASELINE_ARM), context.dataset.shared_arrays
        assert arrays is not None
        source = cast(TabularSource, context.source).with_all_inputs(arrays)
        roles = {**roles, **dict.fromkeys(context.dataset.train_only_names, "input")}
        return super().plan_fits(replace(context, source=source), roles)


class BestUseReference(Reference):
    """The baseline and each deployable use of the train-only columns, stacked on the halt rows.

    Without unlabelled rows, a use other than extra outputs is tried only if it is an arm.
    """

    def plan_control(self, context: FitContext, roles: Mapping[str, Role]) -> FitGroup:
        return self.plan_fits(replace(context, is_shuffled=True), roles)

    def plan_fits(self, context: FitContext, roles: Mapping[str, Role]) -> FitGroup:
        names, prior_weights = context.dataset.train_only_names, []
        specs: tuple[FitSpec, ...] = ()
        for name, method in _METHOD_BY_ARM.items():
            arm = STANDARD_ARMS[name]
            is_tried = context.has_unlabelled_rows or name in context.arm_names
            if arm.uses_dropped_features and not is_tried:
                continue
            arm_context = replace(context.for_arm(name), extra_names=names)
            arm_roles = {**roles, **dict.fromkeys(names, arm.extra_role)}
            control = arm.plan_control(arm_context, arm_roles) if context.is_shuffled else None
            specs += (control or arm.plan_fits(arm_context, arm_roles)).specs
            prior_weights.append(context.unlabelled_fraction * PRIOR_WEIGHTS[method])
        return FitGroup(specs, partial(stack_results, prior_weights=prior_weights))


REFERENCES = (LinearReference(LINEAR), ConstantReference(CONSTANT), BoostingReference(BOOSTING))
TRAIN_ONLY_REFERENCES = (BestUseReference(BEST_USE), MeasuredReference(MEASURED))
"""They take the roles of the baseline, which must be one net that drops the train-only columns."""
