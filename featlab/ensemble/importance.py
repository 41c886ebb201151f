"""Out-of-fold permutation importance, by original column."""

from collections.abc import Mapping, Sequence

import numpy as np

from featlab.ensemble.predictor import Ensemble
from featlab.tables.table import Column

_MIN_SAMPLE_SIZE = 300
_MAX_RESAMPLED_SIZE = 1000
"""A smaller table's rows are permuted several times, up to this many in all."""
# Bounds the work: sampled rows, times columns to permute, times encoded inputs.
_MAX_CELLS = 10_000_000
_MIN_PROBABILITY = 1e-15


def compute_importances(
    folds: Sequence[tuple[np.ndarray, Ensemble]],
    columns: Mapping[str, Column],
    targets: np.ndarray,
    weights: np.ndarray,
    seed: int,
) -> dict[str, float]:
    """Returns the increase in RMSE or cross-entropy when a column's values come from other rows.

    `folds` pairs validation rows with an ensemble that was not fitted on them. The values come from
    all folds, because a column may be constant within one group or one period.
    """
    rng = np.random.default_rng(seed)
    names = list(folds[0][1].input_kinds)
    width = max(sum(each.width for each in group) for group in folds[0][1].encoders.values())
    all_rows = np.concatenate([rows for rows, _ in folds])
    limits = _MIN_SAMPLE_SIZE, max(_MAX_RESAMPLED_SIZE, len(all_rows))
    sample_size = np.clip(_MAX_CELLS // (len(names) * width + 1), *limits)
    # The summed loss with each column permuted, and last with none.
    losses, total_weight = np.zeros(len(names) + 1), 0.0
    for validation_rows, ensemble in folds:
        count = -(-sample_size * len(validation_rows) // len(all_rows))
        rows = np.resize(rng.permutation(validation_rows), count)
        inputs = ensemble.encode(columns, rows)
        donors = ensemble.encode(columns, rng.choice(all_rows, count))
        for index, name in enumerate([*names, None]):
            slices = {
                key: each[name] for key, each in ensemble.input_slices.items() if name is not None
            }
            originals = {key: inputs[key][:, where].copy() for key, where in slices.items()}
            for key, where in slices.items():
                inputs[key][:, where] = donors[key][:, where]
            predictions = ensemble.predict_encoded(inputs)
            losses[index] += weights[rows] @ _compute_losses(targets[rows], predictions)
            for key, where in slices.items():
                inputs[key][:, where] = originals[key]
        total_weight += weights[rows].sum()
    errors = losses / total_weight if ensemble.target.classes else np.sqrt(losses / total_weight)
    return dict(zip(names, (errors[:-1] - errors[-1]).tolist(), strict=True))


def _compute_losses(targets: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    if predictions.ndim == 1:
        return np.square(targets - predictions)
    probabilities = predictions[np.arange(len(targets)), targets.astype(int)]
    return -np.log(np.maximum(probabilities, _MIN_PROBABILITY))
