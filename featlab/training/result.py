"""The result of training one net, and the metrics of its predictions."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from featlab.datasets.trial import CLASS_LINKS, Link
from featlab.training.forward import Weights, apply_link
from featlab.training.snapshots import Snapshot

StopReason = Literal["converged", "cut_short", "diverged"]

EPOCH, HALT, TRAIN, EXTRA = range(4)
"""The columns of a curve. HALT and TRAIN are the main task's error in its own units; EXTRA is
the extra outputs' mean loss, as a root mean square where they are all numbers."""

CALIBRATION_BINS = 10
_MIN_PROBABILITY = 1e-15


class Metric(NamedTuple):
    key: str
    name: str


def get_metric(classes: Sequence[str]) -> Metric:
    return Metric("cross_entropy", "cross-entropy") if classes else Metric("rmse", "RMSE")


class Predictions(NamedTuple):
    """A net's raw main outputs for some rows, with their targets."""

    raw: np.ndarray
    targets: np.ndarray
    link: Link
    scale: float
    weights: np.ndarray | None = None

    def drop_unlabelled(self) -> Predictions:
        """Keeps the rows that have a target and a positive weight."""
        if (label_weights := get_label_weights(self.targets, self.weights)).all():
            return self
        is_kept = label_weights > 0
        weights = None if self.weights is None else self.weights[is_kept]
        return self._replace(
            raw=self.raw[:, is_kept], targets=self.targets[:, is_kept], weights=weights
        )

    def compute_losses(self) -> np.ndarray:
        """Returns each row's cross-entropy or squared error, unweighted. All need a target."""
        predicted = apply_link(self.raw, self.link)
        if self.link not in CLASS_LINKS:
            return (self.scale * (predicted - self.targets)[0]) ** 2
        return _compute_log_losses(predicted, self.get_true_classes())

    def compute_error(self) -> float:
        """Returns the weighted cross-entropy in nats, or the RMSE, of the labelled rows."""
        labelled = self.drop_unlabelled()
        mean = _compute_mean(labelled.compute_losses(), labelled.weights)
        return mean if self.link in CLASS_LINKS else mean**0.5

    def get_true_classes(self) -> np.ndarray:
        return (
            self.targets[0].astype(np.intp) if self.link == "logistic" else self.targets.argmax(0)
        )


class FitArtifacts(NamedTuple):
    weights: Weights
    """The best checkpoint, with the main output alone."""
    halt: Predictions
    test: Predictions
    snapshots: tuple[Snapshot, ...] = ()
    """In order of epoch, including the best and the last check."""


@dataclass(frozen=True)
class FitResult:
    stop_reason: StopReason
    best_epoch: int
    curve: np.ndarray = field(repr=False)
    """(checks, 4) in float32"""
    score: float | None = None
    """The test error of the best checkpoint. A diverged net has none."""
    halt_score: float | None = None
    accuracy: float | None = None
    auc: float | None = None
    brier: float | None = None
    confusion: list[list[int]] | None = field(default=None, repr=False)
    """Counts by true class, then by predicted class."""
    calibration: list[list[float]] | None = field(default=None, repr=False)
    """For values bin of predicted probability: the count, probability sum and positive count."""
    input_share: float | None = None
    """For a blend, the weight of the net that has the feature as an input."""
    artifacts: FitArtifacts | None = field(default=None, repr=False)


def get_label_weights(targets: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """Returns each row's weight, which is 0 for an unlabelled row. Booleans if unweighted."""
    is_labelled = ~np.isnan(targets[0])
    return is_labelled if weights is None else is_labelled * weights


def compute_test_metrics(test: Predictions) -> dict:
    """Returns the fields of a `FitResult` that come from the test rows: none if no row is labelled.

    The confusion and calibration tables count rows, whatever their weights.
    """
    test = test.drop_unlabelled()
    if not test.raw.size:
        return {}
    if test.link not in CLASS_LINKS:
        return {"score": test.compute_error()}
    probabilities, true_classes = apply_link(test.raw, test.link), test.get_true_classes()
    class_count, weights = len(probabilities), test.weights
    is_positive = true_classes == np.arange(class_count)[:, None]
    predicted_classes = (probabilities[1] > 0.5) if class_count == 2 else probabilities.argmax(0)
    cells = true_classes * class_count + predicted_classes
    confusion = np.bincount(cells, minlength=class_count**2).reshape(class_count, -1)
    # With two classes the probabilities are complementary, so only the second is scored.
    scored = slice(1, None) if class_count == 2 else slice(None)
    forecasts, outcomes = probabilities[scored], is_positive[scored]
    aucs = [_compute_auc(*pair, weights) for pair in zip(forecasts, outcomes, strict=True)]
    defined_aucs = [auc for auc in aucs if auc is not None]
    squared_errors = np.square(forecasts - outcomes)
    if weights is not None:
        squared_errors *= weights / weights.mean()
    bins = np.minimum((forecasts.ravel() * CALIBRATION_BINS).astype(np.intp), CALIBRATION_BINS - 1)
    return {
        "score": _compute_mean(_compute_log_losses(probabilities, true_classes), weights),
        "accuracy": _compute_mean(predicted_classes == true_classes, weights),
        "auc": sum(defined_aucs) / len(defined_aucs) if defined_aucs else None,
        "brier": float(squared_errors.sum() / len(true_classes)),
        "confusion": confusion.tolist(),
        "calibration": [
            np.bincount(bins, values, CALIBRATION_BINS).round(3).tolist()
            for values in (None, forecasts.ravel(), outcomes.ravel())
        ],
    }


def _compute_mean(values: np.ndarray, weights: np.ndarray | None) -> float:
    return float(
        values.sum() / len(values) if weights is None else values @ weights / weights.sum()
    )


def _compute_log_losses(probabilities: np.ndarray, true_classes: np.ndarray) -> np.ndarray:
    rows = np.arange(len(true_classes))
    return -np.log(np.maximum(probabilities[true_classes, rows], _MIN_PROBABILITY))


def _compute_auc(
    probabilities: np.ndarray, is_positive: np.ndarray, weights: np.ndarray | None
) -> float | None:
    """Returns the weighted fraction of (positive, negative) pairs that are ranked correctly.
    scikit-learn's function takes longer than training a small net."""
    negatives, positives = probabilities[~is_positive], probabilities[is_positive]
    if not len(negatives) or not len(positives):
        return None
    # Each positive's rank among the negatives, from both sides, so that a tie counts as half.
    ordered = np.sort(negatives)
    if weights is None:
        positives.sort()  # Sorted queries are searched faster.
    ranks = np.array([ordered.searchsorted(positives), ordered.searchsorted(positives, "right")])
    if weights is None:
        return float(ranks.sum() / (2 * len(negatives) * len(positives)))
    cumulative = np.append(0, weights[~is_positive][negatives.argsort()].cumsum())
    return _compute_mean(cumulative[ranks].mean(axis=0), weights[is_positive]) / float(
        cumulative[-1]
    )
