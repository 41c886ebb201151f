"""STD+PREDICTED: predictions of the extra features are inputs (section 5 of the paper).

Each feature has one predictor for each fold of the training rows. A training row gets the
prediction of the predictor that did not train on it, so that it is as inaccurate as a new row's.
Halt and test rows get the mean of all folds' predictions.

With unlabelled rows there are no folds: one predictor learns every feature from those rows alone.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from featlab.datasets.splitters import FOLD_COUNT
from featlab.datasets.trial import Subset, TrialData
from featlab.experiments.arm import Arm, FitContext, FitGroup
from featlab.experiments.arms._features import drop_test_rows, read_feature, set_inputs
from featlab.roles import Role
from featlab.training.forward import apply_link
from featlab.training.spec import DataTransform, FitTask
from featlab.training.teachers import MIN_UNLABELLED_ROWS


@dataclass(frozen=True)
class FeatureTarget:
    """Makes a feature the main target, with no label on the rows of one fold."""

    features: tuple[str]
    fold: int
    fold_count: int
    shuffle: bool

    def apply(self, data: TrialData, task: FitTask) -> TrialData:
        (name,) = self.features
        train, halt = read_feature(data, name, task, self.shuffle)
        train = np.where(_assign_folds(data, self.fold_count) == self.fold, np.nan, train)
        mean, deviation = _compute_scaling(data, name)
        data = replace(
            data,
            train=data.train._replace(target=((train - mean) / deviation).astype(np.float32)),
            halt=data.halt._replace(target=((halt - mean) / deviation).astype(np.float32)),
            test=data.test._replace(target=train),
            link=data.outputs[name].link,
            scale=deviation,
            target_offset=mean,
            initial_output_bias=0.0,
        )
        return drop_test_rows(data)


@dataclass(frozen=True)
class PredictedInputs:
    """Feeds in the predictions of the spec's dependencies, ordered by feature and then by fold."""

    features: tuple[str, ...]
    fold_count: int

    def apply(self, data: TrialData, task: FitTask) -> TrialData:
        folds, inputs = _assign_folds(data, self.fold_count), {}
        for index, name in enumerate(self.features):
            predictors = range(index * self.fold_count, (index + 1) * self.fold_count)
            link, (mean, deviation) = data.outputs[name].link, _compute_scaling(data, name)
            train, halt, test = (  # Each is (folds, columns, rows).
                np.array([apply_link(task.predict_dependency(i, x), link) for i in predictors])
                for x in (data.train.inputs, data.halt.inputs, data.test.inputs)
            )
            out_of_fold = np.take_along_axis(train, folds[None, None], axis=0)[0]
            predictions = (out_of_fold, halt.mean(axis=0), test.mean(axis=0))
            inputs[name] = [mean + deviation * values for values in predictions]
        return set_inputs(data, inputs)


@dataclass(frozen=True)
class UnlabelledFeatureTargets:
    """Makes all the features the targets of the unlabelled rows, a fifth of which halt."""

    features: tuple[str, ...]
    shuffle: bool

    def apply(self, data: TrialData, task: FitTask) -> TrialData:
        values = []
        for name in self.features:
            mean, deviation = _compute_scaling(data, name)
            values.append((read_feature(data, name, task, self.shuffle)[0] - mean) / deviation)
        targets = np.nan_to_num(np.vstack(values)).astype(np.float32)
        is_used = np.isnan(data.train.target[0])
        if is_used.sum() < MIN_UNLABELLED_ROWS:  # As in an early fold of forward validation.
            is_used[:] = True
        is_halt = _assign_folds(data, FOLD_COUNT) == 0
        if len(set(is_halt[is_used])) < 2:  # They belong to very few groups.
            is_halt = is_used.cumsum() % FOLD_COUNT == 1
        train, halt, test = (
            Subset(data.train.inputs[rows], targets[:, rows])
            for rows in (is_used & ~is_halt, is_used & is_halt, slice(0))
        )
        data = replace(data, train=train, halt=halt, test=test)
        return replace(data, link="linear", scale=1.0, initial_output_bias=0.0)


@dataclass(frozen=True)
class JointPredictedInputs:
    """Feeds in the predictions of the spec's one dependency."""

    features: tuple[str, ...]

    def apply(self, data: TrialData, task: FitTask) -> TrialData:
        edges = np.cumsum([len(data.outputs[name].values) for name in self.features])[:-1]
        train, halt, test = (
            np.split(task.predict_dependency(0, subset.inputs), edges)
            for subset in (data.train, data.halt, data.test)
        )
        inputs = zip(train, halt, test, strict=True)
        return set_inputs(data, dict(zip(self.features, inputs, strict=True)))


def _assign_folds(data: TrialData, fold_count: int) -> np.ndarray:
    """Returns each training row's fold. The rows of a group share one."""
    if data.train_groups is None:
        return np.arange(len(data.train.inputs)) % fold_count
    return np.unique(data.train_groups, return_inverse=True)[1] % fold_count


def _compute_scaling(data: TrialData, name: str) -> tuple[float, float]:
    """Returns the mean and standard deviation by which a linear output's target is standardised."""
    output = data.outputs[name]
    known = output.values[~np.isnan(output.values)]
    if output.link != "linear" or not known.size:
        return 0.0, 1.0
    return float(known.mean()), float(known.std()) or 1.0


class PredictedArm(Arm):
    def plan_fits(self, context: FitContext, roles: Mapping[str, Role]) -> FitGroup:
        self.refuse_role_both(roles)
        features, fold_count = context.list_dropped_extras(roles), context.settings.predictor_folds
        # A rate that suits the main output can diverge on a linear one. Adam's needs no such care.
        changes = {"optimiser": "adam", "learning_rate": context.settings.predictor_rate}
        predictor_context = replace(context, training=context.training.model_copy(update=changes))
        inputs = {name: role for name, role in roles.items() if role == "input"}
        targets: list[DataTransform]
        transform: DataTransform
        if context.has_unlabelled_rows and features:
            predictor_context = predictor_context.for_all_rows()
            targets = [UnlabelledFeatureTargets(features, context.is_shuffled)]
            transform = JointPredictedInputs(features)
        else:
            targets = [
                FeatureTarget((name,), fold, fold_count, context.is_shuffled)
                for name, fold in product(features, range(fold_count))
            ]
            transform = PredictedInputs(features, fold_count)
        spec = context.create_spec(
            {**roles, **dict.fromkeys(features, "input")},
            transform=transform,
            dependencies=tuple(predictor_context.create_spec(inputs, transform=x) for x in targets),
        )
        return FitGroup((spec,))


ARMS = (
    PredictedArm(
        "STD+PREDICTED",
        description="Out-of-fold predictions of the extra features are inputs.",
        order=5,
        own_settings=("predictor_folds", "predictor_rate"),
        uses_dropped_features=True,
    ),
)
