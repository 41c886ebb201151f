"""Combines two trained nets by a weighted mean of their raw outputs.

The weight is the one with the lowest halt error, so a useless net can get weight 0. For the role
`both`, the first net has the feature as an input and the second has it as an extra output.
"""

import numpy as np

from featlab.training.result import EPOCH, EXTRA, HALT, FitResult, Predictions, compute_test_metrics

_CANDIDATE_WEIGHTS = np.linspace(0, 1, 21)


def blend_results(first: FitResult, second: FitResult) -> FitResult:
    """Both results need artifacts. The blend's `input_share` is the weight of `first`."""
    curve = _merge_curves(first.curve, second.curve)
    if first.artifacts is None or second.artifacts is None:
        return FitResult("diverged", 0, curve)
    halt_errors = [
        _blend_predictions(first.artifacts.halt, second.artifacts.halt, weight).compute_error()
        for weight in _CANDIDATE_WEIGHTS
    ]
    weight = float(_CANDIDATE_WEIGHTS[np.argmin(halt_errors)])
    dominant = first if weight > 0.5 else second
    test = _blend_predictions(first.artifacts.test, second.artifacts.test, weight)
    return FitResult(
        stop_reason=dominant.stop_reason,
        best_epoch=dominant.best_epoch,
        curve=curve,
        halt_score=min(halt_errors),
        input_share=weight,
        **compute_test_metrics(test),
    )


def _blend_predictions(first: Predictions, second: Predictions, weight: float) -> Predictions:
    return first._replace(raw=weight * first.raw + (1 - weight) * second.raw)


def _merge_curves(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Takes, at each check, the errors of the net with the lower halt error."""
    epochs = max(first, second, key=len)[:, EPOCH]
    first, second = (
        np.pad(curve, ((0, len(epochs) - len(curve)), (0, 0)), "edge") for curve in (first, second)
    )
    curve = np.where((first[:, HALT] < second[:, HALT])[:, None], first, second)
    curve[:, EPOCH], curve[:, EXTRA] = epochs, second[:, EXTRA]
    return curve
