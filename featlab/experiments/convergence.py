"""Measures whether early stopping ended an arm's training on a plateau.

The first few trials of each condition are trained again with more patience. Such a net repeats the
original's path and continues, so any fall in its error is what early stopping left unlearned.
"""

from collections.abc import Sequence

from featlab.experiments.condition_result import ConditionResult
from featlab.training.config import TrainingConfig
from featlab.training.result import FitResult

PATIENCE_FACTOR = 5
MIN_RELATIVE_SHIFT = 0.015
"""Longer training must move a difference by this fraction of the error to withhold a verdict."""


def count_probe_trials(trial_count: int) -> int:
    """Three trials in the usual range; a quarter of a few, and a sixteenth of very many."""
    return min(-(-trial_count // 4), max(3, trial_count // 16))


def get_probe_training(training: TrainingConfig) -> TrainingConfig | None:
    """Returns None if early stopping cannot end training before the epoch limit."""
    if not 0 < training.patience < training.epochs:
        return None
    return training.model_copy(update={"patience": PATIENCE_FACTOR * training.patience})


def compute_stopping_shift(row: ConditionResult, baseline: ConditionResult) -> float:
    """Returns the change that longer training makes to `row` minus `baseline`, or 0 if small."""
    shift = baseline.remaining_gain - row.remaining_gain
    error = max(row.mean or 0, baseline.mean or 0)
    return shift if abs(shift) > MIN_RELATIVE_SHIFT * error else 0.0


def estimate_remaining_gain(originals: Sequence[FitResult], probes: Sequence[FitResult]) -> float:
    """Returns the mean fall in error from longer training, or 0.

    More checks lower the best halt error by selection alone, and a later checkpoint can lower the
    test error by chance. So the gain is the smaller of the two. A diverged probe gains nothing.
    """
    halt_gain = test_gain = 0.0
    for original, probe in zip(originals, probes, strict=False):
        if original.score is not None and probe.score is not None:
            test_gain += original.score - probe.score
            halt_gain += (original.halt_score or 0) - (probe.halt_score or 0)
    return max(min(halt_gain, test_gain), 0.0) / max(len(probes), 1)
