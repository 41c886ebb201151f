"""Fits the candidates' stacking weights to their out-of-fold predictions."""

from collections.abc import Sequence
from operator import itemgetter

import numpy as np
lazy from scipy.optimize import minimize

from featlab.datasets.trial import CLASS_LINKS, Link
from featlab.training.result import Predictions

# Priors, in nats: the weights sum to about 1, and are spread over several candidates.
_SUM_PENALTY = 100.0
_RIDGE_PENALTY = 15.0
_PRIOR_PENALTY = 100.0
"""Added to the ridge penalty for each unit of prior weight."""
_MIN_WEIGHT_FRACTION = 0.02
_MAX_CELLS = 40_000


def fit_stacking_weights(
    predictions: Sequence[Predictions],
    rows: np.ndarray | slice = slice(None),
    prior_weights: np.ndarray | float = 0.0,
    design_effect: float = 1.0,
    ridge_penalty: float = _RIDGE_PENALTY,
) -> np.ndarray:
    """Returns non-negative weights of the raw outputs, shrunk towards `prior_weights`.

    Their sum is not fixed, so that they also correct overconfidence and underconfidence. Class
    targets may be probabilities. The rows count as `design_effect` times fewer observations.
    """
    first, link = predictions[0], predictions[0].link
    sample_rows = np.arange(first.raw.shape[1])[rows]
    if not len(sample_rows):
        return np.full(len(predictions), 1 / len(predictions))
    sample_rows = sample_rows[:: -(-len(sample_rows) * len(first.raw) // _MAX_CELLS)]
    targets = first.targets[:, sample_rows].astype(float)
    row_weights = _normalize_weights(None if first.weights is None else first.weights[sample_rows])
    raws = np.array([each.raw[:, sample_rows].ravel() for each in predictions], float)
    losses = [_compute_loss_and_gradient(raw, targets, row_weights, link)[0] for raw in raws]
    # Squared error is a log-likelihood once it is divided by the noise variance.
    variance = 1.0 if link in CLASS_LINKS else max(2 * min(losses) / targets.size, 1e-12)
    variance *= design_effect
    ridge_penalty += _PRIOR_PENALTY * float(np.sum(prior_weights))

    def compute_objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
        loss, gradient = _compute_loss_and_gradient(weights @ raws, targets, row_weights, link)
        excess, deviations = weights.sum() - 1, weights - prior_weights
        penalty = _SUM_PENALTY * excess**2 + ridge_penalty * deviations @ deviations
        penalty_gradient = 2 * _SUM_PENALTY * excess + 2 * ridge_penalty * deviations
        return loss / variance + penalty, raws @ gradient / variance + penalty_gradient

    initial_weights = np.eye(len(raws))[np.argmin(losses)]
    bounds = [(0, None)] * len(raws)
    weights = minimize(compute_objective, initial_weights, jac=True, bounds=bounds).x
    pruned = weights * (weights >= _MIN_WEIGHT_FRACTION * weights.sum())
    return pruned * weights.sum() / pruned.sum() if pruned.any() else initial_weights


def fit_fold_weights(
    predictions: Sequence[Predictions],
    fold_sizes: Sequence[int],
    prior_weights: np.ndarray | float = 0.0,
    is_used: np.ndarray | bool = True,
    design_effect: float = 1.0,
) -> list[np.ndarray]:
    """Returns stacking weights for each fold, fitted on the other folds' `is_used` rows."""
    fold_ids = np.repeat(np.arange(len(fold_sizes)), fold_sizes)
    return [
        fit_stacking_weights(
            predictions, is_used & (fold_ids != fold), prior_weights, design_effect
        )
        for fold in range(len(fold_sizes))
    ]


def cross_validate_stacking(
    predictions: Sequence[Predictions],
    fold_weights: Sequence[np.ndarray],
    fold_sizes: Sequence[int],
) -> Predictions:
    """Stacks each fold's predictions with that fold's weights."""
    raws = np.split(np.array([each.raw for each in predictions]), np.cumsum(fold_sizes)[:-1], 2)
    parts = [np.tensordot(weights, raw, 1) for weights, raw in zip(fold_weights, raws, strict=True)]
    return predictions[0]._replace(raw=np.hstack(parts))


def estimate_design_effect(
    predictions: Sequence[Predictions], cluster_ids: np.ndarray, is_used: np.ndarray
) -> float:
    """Returns the factor, at least 1, by which clustering inflates the variance of the best
    candidate's mean residual on the `is_used` rows."""
    targets, link = predictions[0].targets[:, is_used], predictions[0].link
    fits = [
        _compute_loss_and_gradient(each.raw[:, is_used], targets, 1.0, link) for each in predictions
    ]
    residuals = min(fits, key=itemgetter(0))[1].reshape(targets.shape)
    cluster_sums = [np.bincount(cluster_ids[is_used], each) for each in residuals]
    return max(float(np.square(cluster_sums).sum() / (np.square(residuals).sum() or 1.0)), 1.0)


def compute_loss(predictions: Predictions) -> float:
    """Returns the summed cross-entropy or half squared error. It accepts soft class labels."""
    raw, targets, link, _, weights = predictions
    return _compute_loss_and_gradient(raw, targets, _normalize_weights(weights), link)[0]


def _normalize_weights(weights: np.ndarray | None) -> np.ndarray | float:
    """Scales row weights so that they sum to the effective sample size."""
    return 1.0 if weights is None else weights * (weights.sum() / np.square(weights).sum())


def _compute_loss_and_gradient(
    raw: np.ndarray, targets: np.ndarray, row_weights: np.ndarray | float, link: Link
) -> tuple[float, np.ndarray]:
    """`raw` may be flat, and the gradient with respect to it is flat."""
    raw = raw.reshape(targets.shape)
    if link in CLASS_LINKS:
        normalizer = np.logaddexp(0, raw[0]) if link == "logistic" else np.logaddexp.reduce(raw)
        losses, residuals = normalizer - (targets * raw).sum(0), np.exp(raw - normalizer) - targets
    else:
        losses, residuals = 0.5 * np.square(raw - targets), raw - targets
    return float((row_weights * losses).sum()), (row_weights * residuals).ravel()
