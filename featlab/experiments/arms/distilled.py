"""STD+DISTILLED: generalised distillation (Lopez-Paz, Bottou, Schölkopf and Vapnik 2016).

A teacher takes the extra features as inputs. A student without them trains on a weighted mean of
the true target and the teacher's prediction, which has the same gradient as the weighted sum of
the two losses. Only the student is scored, and it stops early on the true targets.

The teacher is a net. With unlabelled rows it is the ridge teacher of a fit, which needs far fewer
labels, and the student trains on its soft labels for those rows too.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from featlab.datasets.trial import CLASS_LINKS, TrialData, create_rng
from featlab.experiments.arm import Arm, FitContext, FitGroup
from featlab.experiments.arms._features import drop_test_rows, read_feature, set_inputs
from featlab.roles import Role
from featlab.training.forward import apply_link
from featlab.training.spec import FitTask
from featlab.training.teachers import (
    MAX_TEACHER_ROWS,
    MAX_TEACHER_WIDTH,
    FeatureBlocks,
    compute_soft_labels,
)

_MIN_PROBABILITY = 1e-6


@dataclass(frozen=True)
class TeacherInputs:
    """Feeds the features in on the training and halt rows, and removes the test rows."""

    names: tuple[str, ...]
    shuffle: bool
    target_name: str

    @property
    def features(self) -> tuple[str, ...]:
        """Never empty, because a source keeps its unlabelled rows only for a transform that reads
        a column. The teacher and the student then have the same rows, and so the same encoders."""
        return self.names or (self.target_name,)

    def read_inputs(self, data: TrialData, task: FitTask) -> dict[str, list[np.ndarray]]:
        inputs = {}
        for name in self.names:
            train, halt = read_feature(data, name, task, self.shuffle)
            if np.isnan(train).any():  # Adds a missing-value indicator.
                train, halt = (np.vstack([each, np.isnan(each[0])]) for each in (train, halt))
            inputs[name] = [np.nan_to_num(train), np.nan_to_num(halt), train[:, :0]]
        return inputs

    def apply(self, data: TrialData, task: FitTask) -> TrialData:
        return set_inputs(drop_test_rows(data), self.read_inputs(data, task))


@dataclass(frozen=True)
class StudentTargets:
    """Mixes the teacher's predictions into the training targets. It labels any unlabelled row."""

    teacher_inputs: TeacherInputs
    teacher_weight: float
    temperature: float

    @property
    def features(self) -> tuple[str, ...]:
        return self.teacher_inputs.features

    def apply(self, data: TrialData, task: FitTask) -> TrialData:
        if not task.spec.dependencies:
            raw = _run_ridge_teacher(data, task, self.teacher_inputs)
        else:
            teacher_data = FitTask(task.spec.dependencies[0], task.trial).transform_data(data)
            raw = task.predict_dependency(0, teacher_data.train.inputs)
        target, temperature = data.train.target, self.temperature if data.link in CLASS_LINKS else 1
        # The logistic link returns both classes' probabilities, and its target is the second.
        predicted = apply_link(raw / temperature, data.link)[-len(target) :]
        mixed = self.teacher_weight * predicted + (1 - self.teacher_weight) * target
        mixed = np.where(np.isnan(target), predicted, mixed).astype(np.float32)
        return replace(data, train=data.train._replace(target=mixed))


def _run_ridge_teacher(data: TrialData, task: FitTask, features: TeacherInputs) -> np.ndarray:
    """Fits the labelled training rows, and returns raw outputs for all training rows."""
    inputs, target, weights = data.train
    slices = [data.input_slices[name] for name, role in task.spec.roles.items() if role == "input"]
    columns = [train.T for train, *_ in features.read_inputs(data, task).values()]
    blocks = FeatureBlocks(
        np.hstack([inputs[:, :0], *(inputs[:, each] for each in slices)]),
        np.hstack([inputs[:, :0], *columns]),
    )
    rng = create_rng(task.spec.seed, task.trial, 7)
    rows = rng.permutation(np.flatnonzero(~np.isnan(target[0])))[:MAX_TEACHER_ROWS]
    labels = compute_soft_labels(
        {"plain": blocks},
        rows,
        target[:, rows],
        None if weights is None else weights[rows],
        data.link if data.link in CLASS_LINKS else "linear",
        np.arange(len(inputs)),
    )
    if data.link == "linear":
        return labels
    labels = labels.clip(_MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
    return np.log(labels if data.link == "softmax" else labels / (1 - labels))


class DistilledArm(Arm):
    def plan_fits(self, context: FitContext, roles: Mapping[str, Role]) -> FitGroup:
        self.refuse_role_both(roles)
        features = context.list_dropped_extras(roles) if self.uses_dropped_features else ()
        inputs = TeacherInputs(features, context.is_shuffled, context.dataset.target_name)
        settings = context.settings
        targets = StudentTargets(inputs, settings.teacher_weight, settings.temperature)
        if context.has_unlabelled_rows and context.source.size.inputs <= MAX_TEACHER_WIDTH:
            return FitGroup((context.for_all_rows().create_spec(roles, transform=targets),))
        teacher_roles: dict[str, Role] = {**roles, **dict.fromkeys(features, "input")}
        teacher = context.create_spec(teacher_roles, transform=inputs)
        return FitGroup((context.create_spec(roles, transform=targets, dependencies=(teacher,)),))


ARMS = (
    DistilledArm(
        "STD+DISTILLED",
        description="A student of a teacher that has the extra features as inputs.",
        order=6,
        own_settings=("teacher_weight", "temperature"),
        uses_dropped_features=True,
    ),
    DistilledArm(
        "STD+SELF",
        description="A control: self-training, with a teacher that has no extra features.",
        order=8,
        is_control=True,
        own_settings=("teacher_weight", "temperature"),
    ),
)
