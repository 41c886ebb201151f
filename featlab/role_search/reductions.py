"""Measures what dropping inputs costs, by nested cross-validation.

Each fold ranks the column groups on its own training rows and retrains without the lowest. Its
validation rows took no part in that choice, so they give an unbiased test of whether it hurts.
"""

from typing import NamedTuple

import numpy as np

from featlab.ensemble.candidates import get_initial_candidates
from featlab.ensemble.cross_validation import CandidateSpec, Steps
from featlab.role_search.evaluation import RoleEvaluator, assign_role
from featlab.role_search.groups import InputGroups
from featlab.role_search.importance import compute_permutation_importances

_MAX_REDUCTIONS = 4


class Measurement(NamedTuple):
    """One cross-validation of the reductions, or the mean of several. A reduction keeps a number
    of each fold's most important groups, and all that are not droppable there. They run
    from the smallest to the one that keeps every group."""

    drop_rates: np.ndarray
    """(reductions, groups): the fraction of folds that drop the group."""
    reduced_losses: np.ndarray
    """(reductions, rows)"""
    permuted_losses: np.ndarray
    """(1 + groups, rows): with no group permuted, then with each."""
    constant_losses: np.ndarray


def measure_reductions(evaluator: RoleEvaluator, groups: InputGroups) -> Steps[Measurement]:
    validator, roles = evaluator.validator, assign_role(evaluator.validator.inputs, "input")
    full_stack = evaluator.build_stack(roles)
    # The constant is stacked too, so that no model beats it by recalibration alone.
    candidates = get_initial_candidates(validator.arrays, validator.inputs)
    linear = next(candidate for candidate in candidates if not candidate.layers)
    constant_stack = [CandidateSpec(linear, {})] * len(full_stack)
    constant_losses, _ = yield from evaluator.compute_losses([constant_stack, full_stack])
    importances = yield from compute_permutation_importances(evaluator, full_stack, groups.names)
    is_candidate = np.array(
        [groups.find_droppable(validator.arrays.take(rows)) for rows in validator.training_rows]
    )
    order = np.argsort(np.where(is_candidate, -importances.training_increases, np.inf), axis=1)
    ranks = np.argsort(order, axis=1)
    candidate_count = groups.find_droppable(validator.arrays).sum()
    kept_counts = np.unique(np.geomspace(1, candidate_count + 1, _MAX_REDUCTIONS + 1).round() - 1)
    masks = [is_candidate & (ranks >= count) for count in (*kept_counts[:-1], len(groups.names))]
    fold_drops = [tuple(frozenset(groups.get_names(row)) for row in mask) for mask in masks]
    losses = yield from evaluator.compute_losses(
        [evaluator.build_stack(roles, fold_drops=drops) for drops in fold_drops]
    )
    return Measurement(
        np.mean(masks, axis=1), np.array(losses), importances.validation_losses, constant_losses
    )
