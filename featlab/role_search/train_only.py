"""Measures what train-only columns are worth: to unlabelled rows, and if they were inputs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from featlab.datasets.splitters import Fold
from featlab.datasets.trial import create_rng
from featlab.ensemble.cross_validation import CandidateSpec, CrossValidatedFit, Steps
from featlab.ensemble.fit_candidates import FittedCandidate, Method
from featlab.ensemble.folds import Supervision
from featlab.ensemble.semi_supervised import SemiSupervisedTrainer
from featlab.role_search.evaluation import RoleEvaluator, assign_role
from featlab.role_search.losses import ErrorChange
from featlab.roles import INPUT_ROLES, Role


def create_trainer(evaluator: RoleEvaluator, roles: Mapping[str, Role]) -> SemiSupervisedTrainer:
    """Returns the trainer that a fit on `roles` would use for the unlabelled rows."""
    inputs = tuple(name for name, role in roles.items() if role in INPUT_ROLES)
    validator = replace(evaluator.validator, inputs=inputs)
    return SemiSupervisedTrainer(validator, roles, evaluator.executor, evaluator.control)


def compute_fit_losses(
    evaluator: RoleEvaluator, roles: Mapping[str, Role], has_teacher: bool
) -> Steps[np.ndarray]:
    """Returns the losses of the stack for `roles`, with the methods for unlabelled rows if
    `has_teacher`. The students are the stack's own members, so that no gain comes from another
    kind of model."""
    trainer, stack = create_trainer(evaluator, roles), evaluator.build_stack(roles)
    (losses,) = yield from evaluator.compute_losses([stack])
    if not has_teacher:
        return losses
    supervision, folds, targets = trainer.validator.supervision, [], []
    for index, (train, validation) in enumerate(supervision.folds):
        rows = np.append(train, supervision.unlabelled_rows[index])
        folds.append(Fold(np.random.default_rng(index).permutation(rows), validation))
        targets.append(trainer.label_rows(index))
        yield from evaluator.check_stop()
    students = evaluator.derive(custom_supervision=Supervision(folds, targets, supervision.link))
    student_stack = students.build_stack(assign_role(trainer.validator.inputs, "input"))
    yield from students.fit_specs(student_stack)
    candidates = [
        *(_create_candidate(fit, "direct") for fit in evaluator.get_fits(stack)),
        *(_create_candidate(fit, "distilled") for fit in students.get_fits(student_stack)),
        *(yield from trainer.fit_predicted_columns()),
    ]
    predictions = [each.out_of_fold for each in candidates]
    return evaluator.compute_stack_losses(predictions, trainer.get_prior_weights(candidates))


def shuffle_columns(evaluator: RoleEvaluator, names: Sequence[str]) -> RoleEvaluator:
    """Returns a control whose columns `names` are permuted: among the labelled rows, and among
    the unlabelled ones."""
    arrays, rng = evaluator.validator.arrays, create_rng(evaluator.validator.seed, 0, 9)
    unlabelled_rows = arrays.row_count + rng.permutation(arrays.unlabelled_count)
    rows = np.append(rng.permutation(arrays.row_count), unlabelled_rows)
    columns = {name: arrays.all_columns[name].take(rows) for name in names}
    return evaluator.derive(arrays=arrays.replace_columns(columns))


def compute_changes_if_measured(
    evaluator: RoleEvaluator, inputs: Sequence[str], train_only: Sequence[str]
) -> Steps[list[ErrorChange]]:
    """Returns the change from each train-only column as an input, and then from all of them.

    It stacks the best net with a copy that reads those columns as well. A separate evaluator holds
    these nets, which are not deployable.
    """
    measured = evaluator.derive(inputs=(*inputs, *train_only))
    specs = [
        CandidateSpec(measured.members[0], assign_role([*inputs, *names], "input"))
        for names in ((), *([name] for name in train_only), train_only)
    ]
    baseline, *losses = yield from measured.compute_losses([[specs[0], spec] for spec in specs])
    return [measured.sample.compare(each, baseline) for each in losses]


def _create_candidate(fit: CrossValidatedFit, method: Method) -> FittedCandidate:
    method = "extra_outputs" if "output" in fit.spec.roles.values() else method
    return FittedCandidate(method, [], fit.out_of_fold, fit)
