"""Permutation importance of groups of columns, on each fold's validation and training rows."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from featlab.datasets.arrays import EncodedTable
from featlab.datasets.encoders import get_input_slices
from featlab.datasets.trial import create_rng
from featlab.ensemble.cross_validation import Steps
from featlab.role_search.evaluation import RoleEvaluator, Stack
from featlab.role_search.groups import ColumnGroup
from featlab.training.forward import Weights, compute_raw_outputs
from featlab.training.stacking import fit_stacking_weights

_MAX_TRAINING_ROWS = 1000


class Importances(NamedTuple):
    validation_losses: np.ndarray
    """(1 + groups, rows): with no group permuted, then with each."""
    training_increases: np.ndarray
    """(folds, groups): the increase in loss on a fold's training rows. It ranks the groups without
    that fold's validation targets, which can therefore test the ranking."""


def compute_permutation_importances(
    evaluator: RoleEvaluator, stack: Stack, groups: Sequence[ColumnGroup]
) -> Steps[Importances]:
    """A row's replacement values come from any row of the table, because a column may be constant
    within a fold of groups or of time."""
    validator, fits = evaluator.validator, evaluator.get_fits(stack)
    weights = fit_stacking_weights([fit.out_of_fold for fit in fits])
    permutation = create_rng(validator.seed, 0, 3).permutation(validator.arrays.row_count)
    encode_table = validator.arrays.encode_with_unlabelled_rows
    validation_losses, training_increases = [], []
    for fold, validation_rows in enumerate(validator.validation_rows):
        rows = np.concatenate([validation_rows, validator.training_rows[fold][:_MAX_TRAINING_ROWS]])
        member_outputs = [
            iter_permuted_outputs(
                fit.nets[fold],
                fit.spec.candidate.activation,
                encode_table(validator.inputs, fit.spec.candidate.encoding),
                rows,
                permutation[rows],
                [(), *groups],
            )
            for fit in fits
        ]
        predictions, losses = fits[0].out_of_fold._replace(targets=validator.targets[:, rows]), []
        for raws in zip(*member_outputs, strict=True):
            raw = validator.target_encoder.clip_outputs(np.tensordot(weights, raws, 1))
            losses.append(predictions._replace(raw=raw).compute_losses())
        validation, training = np.split(np.array(losses), [len(validation_rows)], axis=1)
        validation_losses.append(validation)
        row_weights = validator.arrays.get_weights(rows[len(validation_rows) :])
        increases = (training[1:] - training[0]) * (1.0 if row_weights is None else row_weights)
        training_increases.append(increases.mean(axis=1))
        yield from evaluator.check_stop()
    return Importances(
        np.hstack(validation_losses)[:, evaluator.row_order], np.array(training_increases)
    )


def iter_permuted_outputs(
    net: Weights,
    activation: str,
    table: EncodedTable,
    rows: np.ndarray,
    source_rows: np.ndarray,
    groups: Sequence[ColumnGroup],
) -> Iterator[np.ndarray]:
    """Yields, for each group, the raw outputs for `rows` with its values from `source_rows`.

    Only the group's part of the first matrix product is recomputed, so the total cost is linear in
    the number of columns.
    """
    first_layer = net.hidden[0] if net.hidden else net.output.T
    identity = np.eye(first_layer.shape[1], dtype=first_layer.dtype)
    remainder = (
        net._replace(hidden=(identity, *net.hidden[1:]))
        if net.hidden
        else net._replace(output=identity)
    )
    inputs, slices = table.inputs[rows], get_input_slices(table.encoders)
    product, changes = inputs @ first_layer, table.inputs[source_rows] - inputs
    for group in groups:
        update = sum(changes[:, slices[name]] @ first_layer[slices[name]] for name in group)
        yield compute_raw_outputs(remainder, product + update, activation)
