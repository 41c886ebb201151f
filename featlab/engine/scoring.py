"""Converts the compiled step's losses and weights to curves and results."""

from collections.abc import Sequence

import numpy as np

from featlab.datasets.trial import CLASS_LINKS, Subset
from featlab.engine.early_stopping import DIVERGED, StoppingState
from featlab.engine.packing import PackedFit
from featlab.training.config import TrainingConfig
from featlab.training.forward import compute_raw_outputs
from featlab.training.result import (
    EPOCH,
    EXTRA,
    HALT,
    FitArtifacts,
    FitResult,
    Predictions,
    StopReason,
    compute_test_metrics,
)
from featlab.training.snapshots import Snapshot
from featlab.training.spec import FitTask

# A net at the epoch limit was cut short if its halt error fell by more in the last 20% of epochs.
_MAX_CONVERGED_GAIN = 0.005


def convert_to_curve(
    losses: np.ndarray, first_check: int, task: FitTask, packed: PackedFit
) -> np.ndarray:
    """Maps a net's (checks, 3) losses to points of its curve, in its task's units."""
    curve = np.empty((len(losses), 4), np.float32)
    curve[:, EPOCH] = task.spec.training.get_check_epochs(first_check + np.arange(len(losses)))
    curve[:, HALT:] = losses
    with np.errstate(all="ignore"):
        extra = curve[:, EXTRA] / (packed.extra_weight or np.nan)
        curve[:, EXTRA] = np.sqrt(2 * extra) if packed.architecture.has_numeric_extras else extra
        if packed.data.link not in CLASS_LINKS:
            curve[:, HALT:EXTRA] = np.sqrt(2 * curve[:, HALT:EXTRA]) * packed.data.scale
    return curve


def score_fit(
    task: FitTask,
    packed: PackedFit,
    stopping_state: StoppingState,
    best_weights: np.ndarray,
    curve: np.ndarray,
    snapshots: Sequence[Snapshot],
) -> FitResult:
    """Scores a finished net. No other part of the engine reads the test rows."""
    data, training = packed.data, task.spec.training
    best_point, main = curve[int(stopping_state.best_check)], slice(len(data.train.target))
    weights = packed.unpack_weights(best_weights)
    best = Snapshot(int(best_point[EPOCH]), weights)
    weights = weights._replace(output=weights.output[main], output_bias=weights.output_bias[main])

    def predict_subset(subset: Subset) -> Predictions:
        with np.errstate(all="ignore"):
            raw = compute_raw_outputs(weights, subset.inputs, training.activation)
        return Predictions(raw, subset.target, data.link, data.scale, subset.weights)

    test = predict_subset(data.test)
    if stopping_state.status == DIVERGED or not np.isfinite(test.raw).all():
        return FitResult("diverged", best.epoch, curve)
    artifacts = None
    if task.keep_artifacts:
        by_epoch = {each.epoch: each for each in (*snapshots, best)} if task.snapshot_count else {}
        ordered = tuple(by_epoch[epoch] for epoch in sorted(by_epoch))
        artifacts = FitArtifacts(weights, predict_subset(data.halt), test, ordered)
    return FitResult(
        stop_reason=_get_stop_reason(curve, training),
        best_epoch=best.epoch,
        curve=curve,
        halt_score=float(best_point[HALT]) if len(data.halt.inputs) else None,
        artifacts=artifacts,
        **compute_test_metrics(test),
    )


def _get_stop_reason(curve: np.ndarray, training: TrainingConfig) -> StopReason:
    """Classifies the curve of a net that did not diverge."""
    if curve[-1, EPOCH] < training.epochs:
        return "converged"
    earlier_best = curve[curve[:, EPOCH] <= 0.8 * training.epochs, HALT].min()
    is_improving = curve[:, HALT].min() < (1 - _MAX_CONVERGED_GAIN) * earlier_best
    return "cut_short" if is_improving else "converged"
