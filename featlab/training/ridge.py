"""Exact ridge regression, averaged over its penalty by the marginal likelihood."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

# Relative to the mean squared norm of a row. The prior favours the middle of the range, because
# with more features than rows the marginal likelihood is flat towards zero.
_PENALTIES = np.logspace(-7, 3, 21)
_LOG_PRIOR = -np.log1p(np.log10(_PENALTIES) ** 2 / 4)
_MIN_RELATIVE_EIGENVALUE = 1e-13


class RidgeFit(NamedTuple):
    coefficients: np.ndarray
    """(outputs, features)"""
    intercepts: np.ndarray
    """(outputs, 1)"""
    leave_one_out: np.ndarray
    """(outputs, rows): each training row's prediction from the other rows."""
    log_evidence: float

    def predict(self, features: np.ndarray) -> np.ndarray:
        return self.coefficients @ features.T + self.intercepts


def fit_ridge(
    features: np.ndarray, targets: np.ndarray, weights: np.ndarray | None = None
) -> RidgeFit:
    """`features` is (rows, features), `targets` is (outputs, rows), and `weights` are positive.

    scikit-learn's RidgeCV gives neither the marginal likelihood nor a posterior mean.
    """
    row_count = len(features)
    weights = np.ones(row_count) if weights is None else weights / weights.mean()
    roots = np.sqrt(weights)[:, None]
    feature_means, target_means = weights @ features / row_count, targets @ weights / row_count
    design, responses = roots * (features - feature_means), roots * (targets.T - target_means)
    eigenvalues, basis = _decompose_gram_matrix(design)
    projections = basis.T @ responses
    unexplained = responses - basis @ projections

    penalties = _PENALTIES[:, None] * (eigenvalues.sum() / row_count or 1.0)
    shrinkages = penalties / (eigenvalues + penalties)
    squares = shrinkages @ np.square(projections).sum(axis=1) + np.square(unexplained).sum()
    log_evidences = _LOG_PRIOR + 0.5 * (
        np.log(shrinkages).sum(axis=1) - (row_count - 1) * np.log(squares + 1e-12)
    )
    shrinkage = compute_posterior(log_evidences) @ shrinkages

    coefficients = (design.T @ (basis @ (((1 - shrinkage) / eigenvalues)[:, None] * projections))).T
    residuals = unexplained + basis @ (shrinkage[:, None] * projections)
    leverages = weights / row_count + np.square(basis) @ (1 - shrinkage)
    return RidgeFit(
        coefficients,
        (target_means - coefficients @ feature_means)[:, None],
        targets - (residuals / roots).T / np.maximum(1 - leverages, 1e-12),
        float(np.logaddexp.reduce(log_evidences)),
    )


def compute_posterior(log_evidences: Sequence[float] | np.ndarray) -> np.ndarray:
    return np.exp(np.subtract(log_evidences, np.logaddexp.reduce(log_evidences)))


def _decompose_gram_matrix(design: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the positive eigenvalues of design @ design.T and their eigenvectors, computed on
    the shorter side of `design`."""
    is_wide = design.shape[1] >= len(design)
    eigenvalues, vectors = np.linalg.eigh(design @ design.T if is_wide else design.T @ design)
    # The absolute floor discards the rounding error that centering leaves of constant features.
    is_positive = eigenvalues > _MIN_RELATIVE_EIGENVALUE * eigenvalues.max(initial=1e-5)
    eigenvalues, vectors = eigenvalues[is_positive], vectors[:, is_positive]
    return eigenvalues, vectors if is_wide else design @ vectors / np.sqrt(eigenvalues)
