"""Teachers: models of the target that see the train-only columns, and label unlabelled rows.

A teacher is fitted in closed form, and makes every choice on its own training rows, by marginal
likelihood and leave-one-out error. So it needs no validation rows.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
lazy from scipy.optimize import minimize_scalar
lazy from scipy.spatial.distance import cdist

from featlab.datasets.encoders import NumericEncoding
from featlab.datasets.trial import CLASS_LINKS, Link
from featlab.training.forward import apply_link
from featlab.training.result import Predictions
from featlab.training.ridge import RidgeFit, compute_posterior, fit_ridge
from featlab.training.stacking import compute_loss, fit_stacking_weights

MIN_UNLABELLED_ROWS = 10
MAX_TEACHER_ROWS = 3000
MAX_TEACHER_WIDTH = 2000
# Stacking on a few labelled rows is noisy, so it is shrunk towards these weights, which were chosen
# on the tables listed in docs/models.md.
PRIOR_WEIGHTS = {"distilled": 0.8, "predicted_columns": 0.1, "extra_outputs": 0.1, "direct": 0.0}
_MIN_UNLABELLED_RATIO = 0.1
# The fraction of the prior variance that goes to the inputs; the train-only columns get the rest.
_INPUT_FRACTIONS = (0.0, 0.03, 0.2, 0.5, 0.85, 0.999, 1.0)
_RIDGE_PENALTY = 5.0
_MAX_LANDMARKS = 256
_MIN_POSTERIOR = 1e-3
_MAX_CALIBRATION_SLOPE = 20.0


class FeatureBlocks(NamedTuple):
    """Two (rows, features) arrays, without a bias input or padding."""

    inputs: np.ndarray
    train_only: np.ndarray

    def take(self, rows: np.ndarray | slice) -> FeatureBlocks:
        return FeatureBlocks(self.inputs[rows], self.train_only[rows])

    def get_scales(self) -> np.ndarray:
        """Returns (input fractions, features): factors that make the total variance 1."""
        fractions = np.array(_INPUT_FRACTIONS if self.train_only.shape[1] else [1.0])
        variances = [block.var(axis=0, dtype=float).sum() + 1e-9 for block in self]
        scales = np.sqrt(np.column_stack([fractions, 1 - fractions]) / variances)
        return np.repeat(scales, [block.shape[1] for block in self], axis=1)


type EncodedBlocks = Mapping[NumericEncoding, FeatureBlocks]
type FeatureMap = Callable[[slice], np.ndarray]
"""Returns the features of some rows."""


def has_enough_unlabelled_rows(labelled_count: int, unlabelled_count: int) -> bool:
    """Whether students would repay their training time."""
    return unlabelled_count >= max(MIN_UNLABELLED_ROWS, _MIN_UNLABELLED_RATIO * labelled_count)


def compute_soft_labels(
    blocks: EncodedBlocks,
    train_rows: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray | None,
    link: Link,
    unlabelled_rows: np.ndarray,
) -> np.ndarray:
    """Returns (outputs, unlabelled rows): encoded targets, or class probabilities.

    `targets` and `weights` are those of `train_rows`.
    """
    blocks = _add_predicted_columns(blocks, np.concatenate([train_rows, unlabelled_rows]))
    stacked_fit, stacked = np.split(
        _predict_stacked(blocks, targets, weights), [len(train_rows)], 1
    )
    slope, intercepts = fit_calibration(stacked_fit, targets, weights, link)
    return apply_link(slope * stacked + intercepts, link)[-len(targets) :]


def compute_log_bayes_factor(
    blocks: EncodedBlocks,
    train_rows: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray | None,
    unlabelled_rows: np.ndarray,
) -> float:
    """Returns the log ratio of the teacher's marginal likelihoods with and without the train-only
    columns. The arguments are those of `compute_soft_labels`."""
    rows, train = np.concatenate([train_rows, unlabelled_rows]), slice(len(train_rows))
    blocks = _add_predicted_columns(blocks, rows[:MAX_TEACHER_ROWS])
    log_evidences = np.logaddexp.reduce(
        [
            [fit_ridge(each(train), targets, weights).log_evidence for each in feature_maps]
            for feature_maps in _iter_feature_maps(blocks, train)
        ]
    )
    *with_columns, without_columns = log_evidences
    return float(np.logaddexp.reduce(with_columns) - np.log(len(with_columns)) - without_columns)


def fit_block_ridge(
    blocks: FeatureBlocks, targets: np.ndarray, weights: np.ndarray | None
) -> RidgeFit:
    """Ridge regression on both blocks, averaged over the ratio of their penalties."""
    features, fits = np.hstack(blocks), []
    for scales in blocks.get_scales():
        fit = fit_ridge(features * scales, targets, weights)
        fits.append(fit._replace(coefficients=fit.coefficients * scales))
    posterior = compute_posterior([fit.log_evidence for fit in fits])
    return RidgeFit._make(np.tensordot(posterior, each, 1) for each in zip(*fits, strict=True))


def fit_calibration(
    leave_one_out: np.ndarray, targets: np.ndarray, weights: np.ndarray | None, link: Link
) -> tuple[float, np.ndarray]:
    """Returns the slope and intercepts that turn a least-squares fit of classes into logits. For
    a number they are 1 and 0."""
    if link not in CLASS_LINKS:
        return 1.0, np.zeros((len(targets), 1))
    frequencies = np.average(targets, 1, weights, keepdims=True)
    smoothed = (frequencies * targets.shape[1] + 0.5) / (targets.shape[1] + 1)
    logits = np.log(smoothed / (1 - smoothed) if link == "logistic" else smoothed)
    # At a factor of 1, the probabilities follow the least-squares fit near the class frequencies.
    unit_slope = 1 / float(np.mean(smoothed * (1 - smoothed) if link == "logistic" else smoothed))

    def compute_objective(factor: float) -> float:
        raw = logits + factor * unit_slope * (leave_one_out - frequencies)
        return compute_loss(Predictions(raw, targets, link, 1, weights)) + 0.5 * (factor - 1) ** 2

    slope = unit_slope * minimize_scalar(compute_objective, bounds=(0, _MAX_CALIBRATION_SLOPE)).x
    return slope, logits - slope * frequencies


def _add_predicted_columns(blocks: EncodedBlocks, rows: np.ndarray) -> EncodedBlocks:
    """Returns `rows`, with the train-only columns as predicted from the inputs beside the measured
    ones. Unlabelled rows train those predictions too, so a few labels suffice to weigh the part of
    a column that the inputs explain against the part that they do not."""
    # A repeated row would leak into its own leave-one-out prediction.
    distinct_rows = rows[np.sort(np.unique(rows, return_index=True)[1])]
    predicted = np.zeros_like(blocks["plain"].train_only)
    if (columns := blocks["plain"].train_only[distinct_rows[:MAX_TEACHER_ROWS]].T).any():
        inputs = {
            key: FeatureBlocks(x, x[:, :0]).take(distinct_rows) for key, (x, _) in blocks.items()
        }
        predicted[distinct_rows] = _predict_stacked(inputs, columns, None).T
    return {
        encoding: FeatureBlocks(each.inputs, np.hstack([each.train_only, predicted])).take(rows)
        for encoding, each in blocks.items()
    }


def _predict_stacked(
    blocks: EncodedBlocks, targets: np.ndarray, weights: np.ndarray | None
) -> np.ndarray:
    """Stacks ridge regression on each kind of features, averaged over the input fractions.

    `targets` are those of the first rows, whose predictions are leave-one-out. Returns (outputs,
    rows).
    """
    train, new = slice(targets.shape[1]), slice(targets.shape[1], None)
    means, centered = targets.mean(axis=1, keepdims=True), []
    for feature_maps in _iter_feature_maps(blocks, train):
        fits = [fit_ridge(each(train), targets, weights) for each in feature_maps]
        posterior = compute_posterior([fit.log_evidence for fit in fits])
        kept = np.flatnonzero(posterior > _MIN_POSTERIOR).tolist()
        predictions = [
            np.hstack([fits[index].leave_one_out, fits[index].predict(feature_maps[index](new))])
            for index in kept
        ]
        centered.append(np.average(predictions, 0, posterior[kept]) - means)
    stacking_weights = fit_stacking_weights(
        [Predictions(each[:, train], targets - means, "linear", 1, weights) for each in centered],
        ridge_penalty=_RIDGE_PENALTY,
    )
    return means + np.tensordot(stacking_weights, centered, 1)


def _iter_feature_maps(blocks: EncodedBlocks, train: slice) -> Iterator[list[FeatureMap]]:
    """Yields a map for each input fraction: of each encoding, and last of the kernel. The `train`
    rows must be in random order, because the first are the kernel's landmarks."""
    for each in blocks.values():
        yield _create_linear_maps(each, train)
    yield [_create_kernel_map(each, train) for each in _create_linear_maps(blocks["plain"], train)]


def _create_linear_maps(blocks: FeatureBlocks, train: slice) -> list[FeatureMap]:
    features = np.hstack(blocks)

    def scale_features(scales: np.ndarray, rows: slice) -> np.ndarray:
        return features[rows] * scales

    return [partial(scale_features, scales) for scales in blocks.take(train).get_scales()]


def _create_kernel_map(linear_map: FeatureMap, train: slice) -> FeatureMap:
    """Returns the Nyström features of a Matérn 3/2 kernel."""
    landmarks = linear_map(slice(min(train.stop, _MAX_LANDMARKS)))

    def compute_kernel(points: np.ndarray) -> np.ndarray:
        distances = np.sqrt(0.75) * cdist(points, landmarks)
        return (1 + distances) * np.exp(-distances)

    eigenvalues, vectors = np.linalg.eigh(compute_kernel(landmarks))
    is_positive = eigenvalues > 1e-9 * eigenvalues.max()
    whitening = vectors[:, is_positive] / np.sqrt(eigenvalues[is_positive])
    return lambda rows: compute_kernel(linear_map(rows)) @ whitening
