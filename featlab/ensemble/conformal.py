"""Normalized conformal prediction intervals (Papadopoulos et al. 2008; Lei et al. 2018).

The half-width for a row is a quantile of the out-of-fold scores |residual| / scale, times that
row's scale. The scale combines a log-linear model of the noise with the spread of the nets.
"""

import math
from typing import NamedTuple

import numpy as np

from featlab._base.errors import InputError
from featlab.ensemble.manifest import IntervalModel
from featlab.ensemble.predictor import EncodedInputs, Ensemble

_MAX_SCORES = 2000
_MAX_NOISE_INPUTS = 300
# Caps the influence of an outlier on the noise model.
_MAX_ERROR_RATIO = 5.0
_ITERATION_COUNT = 6
_KNOT_QUANTILES = (0, 0.1, 0.3, 0.6, 0.9, 1)
# Ridge penalties on the prediction's ramps and on the inputs. The first gives a constant width.
_PENALTIES = ((1e12, 1e12), (10, 1e12), (1, 1e12), (10, 1000), (3, 100), (1, 10))
# The log-likelihood, in nats, that a less penalized noise model must gain to be chosen.
_MIN_LIKELIHOOD_GAIN = 2.0


class CalibrationRows(NamedTuple):
    """Out-of-fold predictions, with everything that their scale depends on."""

    inputs: EncodedInputs
    predictions: np.ndarray
    spreads: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    fold_indices: np.ndarray


def compute_spread(ensemble: Ensemble, inputs: EncodedInputs) -> np.ndarray:
    """Returns the weighted standard deviation of the nets' predicted values, by row."""
    predictions, fractions = ensemble.predict_each_net(inputs)
    return np.sqrt(fractions @ np.square(predictions - fractions @ predictions))


def fit_interval_model(ensemble: Ensemble, rows: CalibrationRows) -> IntervalModel:
    encoding = min(ensemble.encoders)
    # The first input of a number or a date is its standardized value.
    input_indices = [
        index
        for name, inputs in ensemble.input_slices[encoding].items()
        for index in range(inputs.start, inputs.stop)
        if index == inputs.start or ensemble.input_kinds[name] == "category"
    ][:_MAX_NOISE_INPUTS]
    knots = np.unique(np.quantile(rows.predictions, _KNOT_QUANTILES))
    features = _build_features(rows.predictions, knots, rows.inputs[encoding][:, input_indices])
    errors = np.maximum(np.abs(rows.targets - rows.predictions), 1e-9 * ensemble.target.scale)
    weights = rows.weights / rows.weights.mean()
    best_likelihood = -np.inf
    for ramp_penalty, input_penalty in _PENALTIES:
        counts = [1, len(knots) - 1, 2 * len(input_indices)]
        penalties = np.repeat([1e-9, ramp_penalty, input_penalty], counts)
        fitted = np.empty(len(errors))
        for index in np.unique(rows.fold_indices):
            held_out = rows.fold_indices == index
            kept = held_out if held_out.all() else ~held_out
            fold_fit = _fit_log_noise(features[kept], errors[kept], weights[kept], penalties)
            fitted[held_out] = features[held_out] @ fold_fit
        # Laplace's likelihood of the residuals, with the same cap on outliers as in the fit.
        likelihood = -weights @ (fitted + np.minimum(errors / np.exp(fitted), _MAX_ERROR_RATIO))
        if likelihood > best_likelihood + _MIN_LIKELIHOOD_GAIN:
            best_likelihood, best_penalties, log_noise = likelihood, penalties, fitted
    coefficients = _fit_log_noise(features, errors, weights, best_penalties)

    scores = errors / np.hypot(np.exp(log_noise), rows.spreads)
    count = min(int(weights.sum() ** 2 / np.square(weights).sum() + 0.5), _MAX_SCORES)
    levels = (np.arange(count) + 1 - 1e-6) / count
    return IntervalModel(
        encoding=encoding,
        input_indices=tuple(input_indices),
        knots=knots.tolist(),
        coefficients=coefficients.tolist(),
        log_noise_range=(float(log_noise.min()), float(log_noise.max())),
        scores=np.quantile(scores, levels, weights=weights, method="inverted_cdf").tolist(),
    )


def predict_intervals(
    ensemble: Ensemble, model: IntervalModel, inputs: EncodedInputs, coverage: float
) -> np.ndarray:
    """Returns the lower and upper bounds, (rows, 2)."""
    rank = math.ceil((len(model.scores) + 1) * coverage - 1e-9)
    if rank > len(model.scores):
        limit = math.floor(10_000 * len(model.scores) / (len(model.scores) + 1)) / 10_000
        raise InputError(
            f"coverage must be at most {limit} for this model, not {coverage}: it was calibrated "
            f"on {len(model.scores):,} out-of-fold residuals."
        )
    predictions = ensemble.predict_encoded(inputs)
    noise_inputs = inputs[model.encoding][:, list(model.input_indices)]
    features = _build_features(predictions, np.array(model.knots), noise_inputs)
    noise = np.exp(np.clip(features @ model.coefficients, *model.log_noise_range))
    margins = model.scores[max(rank, 1) - 1] * np.hypot(noise, compute_spread(ensemble, inputs))
    lower = np.maximum(predictions - margins, ensemble.target.lower_bound)
    return np.column_stack([lower, predictions + margins])


def predict_probability_spread(
    ensemble: Ensemble, inputs: EncodedInputs, coverage: float
) -> np.ndarray:
    """Returns the central range of the nets' probabilities, (rows, classes, 2), widened to hold
    the ensemble's own probability. It measures disagreement, and is no confidence interval."""
    probabilities, fractions = ensemble.predict_each_net(inputs)
    # `np.quantile` with weights would loop over the rows in Python.
    order = probabilities.argsort(axis=0)
    cumulative = fractions[order].cumsum(axis=0)
    levels = ((1 - coverage) / 2, (1 + coverage) / 2)
    ranks = np.array([(cumulative < level * cumulative[-1]).sum(axis=0) for level in levels])
    low, high = np.take_along_axis(probabilities, np.take_along_axis(order, ranks, 0), 0)
    centre = ensemble.predict_encoded(inputs)
    return np.stack([np.minimum(low, centre), np.maximum(high, centre)], axis=-1)


def _build_features(predictions: np.ndarray, knots: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    ramps = np.clip((predictions[:, None] - knots[:-1]) / np.diff(knots), 0, 1)
    inputs = np.clip(inputs, -4, 4)
    return np.column_stack([np.ones(len(predictions)), ramps, inputs, np.abs(inputs)])


def _fit_log_noise(
    features: np.ndarray, errors: np.ndarray, weights: np.ndarray, penalties: np.ndarray
) -> np.ndarray:
    """Fits a ridge-penalized gamma regression with a log link to `errors`, by Fisher scoring."""
    weighted = features.T * weights
    inverse = np.linalg.inv(weighted @ features + np.diag(penalties))
    coefficients = np.zeros(features.shape[1])
    coefficients[0] = math.log(np.average(errors, weights=weights))
    for _ in range(_ITERATION_COUNT):
        ratios = np.minimum(errors / np.exp(features @ coefficients), _MAX_ERROR_RATIO)
        coefficients += inverse @ (weighted @ (ratios - 1) - penalties * coefficients)
    return coefficients
