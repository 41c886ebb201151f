"""Baseline Shapley values (Sundararajan and Najmi 2020), by antithetic permutation sampling.

A column that is left out of a coalition takes the training mean of its encoded inputs, so the
model needs no training rows as a background.
"""

from itertools import batched

import numpy as np

from featlab.ensemble.predictor import EncodedInputs, Ensemble

_MIN_PERMUTATION_PAIRS, _MAX_PERMUTATION_PAIRS = 4, 32
_MAX_EVALUATIONS_PER_ROW = 2048
_MAX_BLOCK_CELLS = 4_000_000


def compute_shapley_values(
    ensemble: Ensemble, inputs: EncodedInputs
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the baseline, (outputs,), and the contributions, (rows, columns, outputs).

    The outputs are the predicted value, or the class probabilities. Along each permutation the
    contributions telescope, so they sum exactly to the prediction less the baseline.
    """
    column_count = len(ensemble.input_kinds)
    pair_count = np.clip(
        _MAX_EVALUATIONS_PER_ROW // (2 * column_count),
        _MIN_PERMUTATION_PAIRS,
        _MAX_PERMUTATION_PAIRS,
    )
    rng = np.random.default_rng(0)
    ranks = [rng.permutation(column_count) for _ in range(pair_count)]
    ranks += [column_count - 1 - each for each in ranks]
    row_count = len(next(iter(inputs.values())))
    width = sum(matrix.shape[1] for matrix in inputs.values())
    paths_per_block = max(_MAX_BLOCK_CELLS // (width * (column_count + 1)), 1)
    totals = np.zeros((row_count, column_count, max(len(ensemble.target.classes), 1)))
    for batch in batched(ranks, paths_per_block, strict=False):
        batch_ranks, block_size = np.array(batch), paths_per_block // len(batch)
        masks = _build_coalition_masks(ensemble, batch_ranks)
        for start in range(0, row_count, block_size):
            block = slice(start, start + block_size)
            coalitions = {
                key: np.multiply(inputs[key].T[:, block, None], mask[:, None], order="C")
                .reshape(len(mask), -1)
                .T
                for key, mask in masks.items()
            }
            paths = ensemble.predict_encoded(coalitions)
            paths = paths.reshape(-1, len(batch), column_count + 1, totals.shape[2])
            steps = np.diff(paths, axis=2)[:, np.arange(len(batch))[:, None], batch_ranks]
            totals[block] += steps.sum(axis=1)
    return paths[0, 0, 0], totals / len(ranks)


def _build_coalition_masks(ensemble: Ensemble, ranks: np.ndarray) -> EncodedInputs:
    """`ranks` is (permutations, columns). A mask is (inputs, coalitions). Coalition k of a
    permutation keeps the bias and the inputs of the columns whose rank is below k."""
    masks, sizes = {}, np.arange(ranks.shape[1] + 1)
    for encoding, encoders in ensemble.encoders.items():
        input_ranks = np.repeat(ranks, [encoder.width for encoder in encoders], axis=1)
        input_ranks = np.pad(input_ranks, ((0, 0), (1, 0)), constant_values=-1)
        is_kept = input_ranks.T[:, :, None] < sizes
        masks[encoding] = is_kept.reshape(len(is_kept), -1).astype(np.float32, order="C")
    return masks
