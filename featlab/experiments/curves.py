"""An arm's learning curves, from its finished nets and those still training."""

import warnings
from typing import NamedTuple

import numpy as np

from featlab.experiments.point import NO_POINT, Point
from featlab.experiments.result import ExperimentResult
from featlab.stats import compute_variance_factor
from featlab.training.result import EPOCH, HALT

_MAX_TRIALS = 200
# Nets that are still training are drawn until this many have finished.
_MIN_FINISHED_TRIALS = 5


class LearningCurves(NamedTuple):
    epochs: np.ndarray
    trials: np.ndarray
    """(trials, epochs); NaN at epochs that a net has not reached."""
    mean: np.ndarray
    standard_error: np.ndarray
    """Of the mean, as for scores. 0 at epochs that fewer than two nets have reached."""
    best_epoch: float | None
    """The median over finished nets."""


def compute_learning_curves(
    result: ExperimentResult, arm: str, point: Point = NO_POINT, column: int = HALT
) -> LearningCurves | None:
    """Returns None until there is a curve. Diverged nets are excluded, and a stopped net keeps its
    last value, so that the mean does not jump when it stops."""
    condition = result.plan.get_condition(arm, point)
    fit_results = result.fit_results[condition.key]
    finished = [
        fit_results[trial]
        for trial in range(min(condition.trial_count, _MAX_TRIALS))
        if trial in fit_results and fit_results[trial].stop_reason != "diverged"
    ]
    curves = [each.curve for each in finished]
    if len(finished) < _MIN_FINISHED_TRIALS:
        curves += result.live_curves.get(condition.key, {}).values()
    if not curves:
        return None
    epochs = max(curves, key=len)[:, EPOCH]
    trials = np.full((len(curves), len(epochs)), np.nan)
    for index, curve in enumerate(curves):
        trials[index, : len(curve)] = curve[:, column]
        if index < len(finished):
            trials[index, len(curve) :] = curve[-1, column]
    if np.isnan(trials).all():
        return None
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        mean, variance = np.nanmean(trials, axis=0), np.nanvar(trials, axis=0, ddof=1)
        factor = compute_variance_factor((~np.isnan(trials)).sum(axis=0), result.plan.overlap)
        standard_error = np.nan_to_num(np.sqrt(variance * factor))
    best_epoch = float(np.median([each.best_epoch for each in finished])) if finished else None
    return LearningCurves(epochs, trials, mean, standard_error, best_epoch)
