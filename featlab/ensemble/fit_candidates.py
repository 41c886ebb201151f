"""Cross-validates the candidates that are fitted directly to a set of targets."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from featlab._base.errors import RunError
from featlab.ensemble.candidates import get_initial_candidates, get_refined_candidates
from featlab.ensemble.cross_validation import (
    CandidateSpec,
    CrossValidatedFit,
    CrossValidator,
    Steps,
    get_multitask_specs,
)
from featlab.ensemble.fit_estimators import start_estimator_fits
from featlab.ensemble.members import Member, scale_members
from featlab.execution.executors import Executor
from featlab.execution.scheduler import JobControl
from featlab.roles import Role, replace_roles
from featlab.training.result import Predictions
from featlab.training.stacking import compute_loss

type Method = Literal["direct", "extra_outputs", "distilled", "predicted_columns"]


class FittedCandidate(NamedTuple):
    """One input of the stacking. Its output is the weighted sum of a list of members."""

    method: Method
    fold_members: list[list[Member]]
    out_of_fold: Predictions
    refit: list[Member] | CrossValidatedFit
    """The members fitted on all rows, or the nets to refit if the stacking selects them."""


def fit_supervised_candidates(
    validator: CrossValidator, roles: Mapping[str, Role], executor: Executor, control: JobControl
) -> Steps[list[FittedCandidate]]:
    with start_estimator_fits(validator) as estimator_futures:
        fits = yield from _fit_nets(validator, roles, executor, control)
        candidates = [
            FittedCandidate(
                "extra_outputs" if "output" in fit.spec.roles.values() else "direct",
                [[validator.create_member(fit.spec, [net])] for net in fit.nets],
                fit.out_of_fold,
                fit,
            )
            for fit in fits
        ]
        for futures in estimator_futures:
            members = []
            for future in futures:
                members.append([future.result()])
                yield 1.0
            out_of_fold = validator.predict_out_of_fold(members[:-1])
            candidates.append(FittedCandidate("direct", members[:-1], out_of_fold, members[-1]))
    return candidates


def combine_fold_members(
    candidates: Sequence[FittedCandidate], weights: np.ndarray, fold_index: int
) -> list[Member]:
    return [
        member
        for weight, candidate in zip(weights, candidates, strict=True)
        if weight
        for member in scale_members(candidate.fold_members[fold_index], weight)
    ]


def refit_candidates(
    validator: CrossValidator,
    candidates: Sequence[FittedCandidate],
    weights: np.ndarray,
    executor: Executor,
    control: JobControl,
) -> Steps[list[Member]]:
    """Returns the members, fitted on all rows, of the candidates with a positive weight."""
    members: list[Member] = []
    net_fits = []
    for index in np.flatnonzero(weights).tolist():
        if isinstance(refit := candidates[index].refit, CrossValidatedFit):
            net_fits.append((refit, weights[index]))
        else:
            members += scale_members(refit, weights[index])
    return (yield from validator.refit(net_fits, executor, control)) + members


def _fit_nets(
    validator: CrossValidator, roles: Mapping[str, Role], executor: Executor, control: JobControl
) -> Steps[list[CrossValidatedFit]]:
    """Trains the initial candidates, then variants of the best one that has a hidden layer."""
    input_roles = replace_roles(roles, both="input", output="drop")
    initial = get_initial_candidates(validator.arrays, validator.inputs, validator.row_count)
    specs = [CandidateSpec(candidate, input_roles) for candidate in initial]
    fits = yield from validator.fit(specs, executor, control, (0.0, 0.6))
    nonlinear_fits = [fit for fit in fits if fit.spec.candidate.layers]
    if not nonlinear_fits:
        raise RunError("Every net diverged on this table.")
    best = min(nonlinear_fits, key=lambda fit: compute_loss(fit.out_of_fold)).spec.candidate
    refined = get_refined_candidates(best, include_log_link=validator.log_transform is not None)
    specs = [CandidateSpec(candidate, input_roles) for candidate in refined]
    specs += get_multitask_specs(best, roles)
    return fits + (yield from validator.fit(specs, executor, control, (0.6, 1.0)))
