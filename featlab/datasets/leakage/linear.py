"""Leaks that are linear in the inputs or in their logarithms: copies, sums, products, ratios."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from featlab.datasets.leakage.evidence import (
    MAX_MISMATCH_RATE,
    compute_log_odds,
    estimate_resolution,
    estimate_scale,
    get_max_mismatch_count,
)
from featlab.datasets.leakage.leak import Relation

_MAX_TERMS = 40
_TRIMMED_FRACTION = 0.08
_TRIMMING_STEPS = 5
_MIN_TOLERANCE, _MAX_TOLERANCE = 1e-4, 1e-2
"""Bounds on the residual that is attributed to rounding, as fractions of the target's scale."""


class _Variable(NamedTuple):
    values: np.ndarray
    is_log: bool

    def get_values(self, rows: np.ndarray) -> np.ndarray:
        values = self.values[rows]
        return np.log(np.where(values == 0, np.nan, np.abs(values))) if self.is_log else values

    def get_resolution(self, rows: np.ndarray) -> np.ndarray:
        values = self.values[rows]
        return estimate_resolution(values) / (np.abs(values) if self.is_log else np.ones(len(rows)))


def find_linear_relation(
    columns: Sequence[np.ndarray],
    target: np.ndarray,
    sample_rows: np.ndarray,
    min_log_odds: float,
    *,
    is_log: bool = False,
) -> tuple[list[int], Relation] | None:
    """Returns the indices of the `columns` whose weighted sum is `target`, if there are any.

    The weights are fitted on `sample_rows` and then tested on all rows.
    """
    variables, y = [_Variable(values, is_log) for values in columns], _Variable(target, is_log)
    indices, rows = _select_complete_columns(variables, y, sample_rows)
    if not indices:
        return None
    x = np.column_stack([variables[index].get_values(rows) for index in indices])
    if (fit := _fit_trimmed_regression(x, y.get_values(rows))) is None:
        return None
    indices = [indices[term] for term in fit.terms]
    terms = [variables[index] for index in indices]
    search_log_odds = min_log_odds + (len(terms) - 1) * np.log(len(columns))
    if (is_match := _match_rows(terms, y, fit, search_log_odds)) is None:
        return None
    if len(terms) > 1:
        noun = "product or ratio" if is_log else "weighted sum"
        template = f"{{target}} is a {noun} of {{inputs}}"
    elif is_log:
        template = "{inputs} is a power of {target}"
    elif np.mean(terms[0].values == target) * len(target) >= is_match.sum():
        template = "{inputs} is a copy of {target}"
    else:
        template = "{inputs} is a linear function of {target}"
    return indices, Relation(template, int(is_match.sum()), len(is_match))


class _Fit(NamedTuple):
    terms: list[int]
    weights: np.ndarray
    intercept: float


def _select_complete_columns(
    variables: Sequence[_Variable], y: _Variable, rows: np.ndarray
) -> tuple[list[int], np.ndarray]:
    """Takes the fullest columns for as long as enough `rows` are complete in all of them."""
    rows = rows[~np.isnan(y.get_values(rows))]
    presence = [~np.isnan(variable.get_values(rows)) for variable in variables]
    is_complete, indices = np.ones(len(rows), bool), []
    for index in sorted(range(len(variables)), key=lambda index: -presence[index].sum()):
        if (narrowed := is_complete & presence[index]).sum() >= np.clip(len(rows) * 0.8, 6, 100):
            is_complete = narrowed
            indices.append(index)
    return sorted(indices), rows[is_complete]


def _fit_trimmed_regression(x: np.ndarray, y: np.ndarray) -> _Fit | None:
    """Least trimmed squares with forward selection. Returns None unless the fit is nearly exact."""
    scale, inliers = estimate_scale(y), np.arange(len(y))
    inlier_count = len(y) - int(_TRIMMED_FRACTION * len(y))
    for step in range(_TRIMMING_STEPS):
        terms = _select_terms(x[inliers], y[inliers], _MIN_TOLERANCE * scale / 10)
        if not terms and step:
            return None
        fit = _fit_least_squares(x[inliers], y[inliers], terms)
        errors = np.abs(y - x[:, terms] @ fit.weights - fit.intercept)
        if errors.max() <= _MIN_TOLERANCE * scale:
            break
        # An extreme row attracts the first fit and so has a small residual: it is trimmed first.
        leverages = np.abs(_standardise(np.column_stack([x, y]))).max(axis=1)
        inliers = np.argsort(errors if step else leverages)[:inlier_count]
    if (max_error := errors[inliers].max()) > _MAX_TOLERANCE * scale:
        return None
    effects = np.abs(fit.weights) * x[inliers][:, terms].std(axis=0)
    min_effect = max(2 * max_error, _MIN_TOLERANCE * scale)
    terms = sorted(term for term, effect in zip(terms, effects, strict=True) if effect > min_effect)
    return _fit_least_squares(x[inliers], y[inliers], terms) if terms else None


def _fit_least_squares(x: np.ndarray, y: np.ndarray, terms: list[int]) -> _Fit:
    x = x[:, terms]
    weights = np.linalg.lstsq(_standardise(x), y - y.mean())[0] / x.std(axis=0)
    return _Fit(terms, weights, float(y.mean() - x.mean(axis=0) @ weights))


def _standardise(x: np.ndarray) -> np.ndarray:
    deviations = x.std(axis=0)
    return (x - x.mean(axis=0)) / np.where(np.ptp(x, axis=0) > 0, deviations, np.inf)


def _select_terms(x: np.ndarray, y: np.ndarray, tolerance: float) -> list[int]:
    """Forward selection: each step adds the column that reduces the residual most."""
    x, residual = _standardise(x) / np.sqrt(len(y)), y - y.mean()
    # With as many terms as distinct rows, any target can be fitted.
    projection = x @ np.random.default_rng(0).normal(size=x.shape[1])
    max_terms = min(_MAX_TERMS, x.shape[1], (len(np.unique(projection.round(9))) - 2) // 2)
    norms, basis = np.square(x).sum(axis=0), np.empty((len(y), 0))
    terms: list[int] = []
    while len(terms) < max_terms and residual.std() > tolerance:
        gains = np.square(residual @ x) / np.where(norms > 1e-10, norms, np.inf)
        if gains.max() <= residual @ residual / len(y):
            break
        terms.append(int(gains.argmax()))
        direction = x[:, terms[-1]] - basis @ (basis.T @ x[:, terms[-1]])
        direction /= np.linalg.norm(direction)
        basis = np.column_stack([basis, direction])
        norms -= np.square(direction @ x)
        residual = residual - direction * (direction @ residual)
    return terms


def _match_rows(
    terms: Sequence[_Variable], target: _Variable, fit: _Fit, min_log_odds: float
) -> np.ndarray | None:
    """Marks the complete rows that `fit` predicts to within rounding, if nearly all are."""
    rows = np.arange(len(target.values))
    y = target.get_values(rows)
    predictions = sum(w * term.get_values(rows) for w, term in zip(fit.weights, terms, strict=True))
    errors = np.abs(y - predictions - fit.intercept)
    rows = np.flatnonzero(~np.isnan(errors))
    y, errors, scale = y[rows], errors[rows], estimate_scale(y[rows])
    input_resolutions = np.abs(fit.weights)[:, None] * [term.get_resolution(rows) for term in terms]
    tolerances = _get_rounding_bounds(errors, target.get_resolution(rows), input_resolutions)
    tolerances = tolerances.clip(_MIN_TOLERANCE * scale, _MAX_TOLERANCE * scale)
    is_match = errors <= tolerances
    if (~is_match).sum() > get_max_mismatch_count(y, MAX_MISMATCH_RATE):
        return None
    free_row_count = is_match.sum() - np.unique(y, return_counts=True)[1].max() - len(terms)
    fit_log_odds = free_row_count * np.log(scale / np.median(tolerances))
    return is_match if min(fit_log_odds, compute_log_odds(y, is_match)) > min_log_odds else None


def _get_rounding_bounds(
    errors: np.ndarray, target_resolution: np.ndarray, input_resolutions: np.ndarray
) -> np.ndarray:
    """Returns each row's largest rounding error. All arguments are in the target's units.

    Inputs may have been rounded after the target was computed from them. That counts only if
    the errors have the variance and the hard bound of rounding, which noise rarely mimics.
    """
    resolutions = np.vstack([target_resolution, input_resolutions])
    bounds, variances = 0.55 * resolutions.sum(axis=0), np.square(resolutions).sum(axis=0) / 12
    is_near = errors < 4 * bounds
    is_rounded = (
        is_near.any()
        and 0.5 < np.mean(errors[is_near] ** 2 / variances[is_near]) < 1.4
        and np.mean(errors[is_near] > bounds[is_near]) < 0.005
        and (len(input_resolutions) == 1 or np.median(target_resolution**2 / variances) > 0.5)
    )
    return bounds if is_rounded else 0.55 * target_resolution
