"""scikit-learn's metrics, each with a 95% interval from a delete-a-group jackknife."""

from typing import NamedTuple, Self

import numpy as np
lazy from scipy.special import stdtrit
lazy from sklearn import metrics

from featlab.ensemble.manifest import MetricEstimate

METRIC_LABELS = {
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
    "cross_entropy": "cross-entropy",
    "accuracy": "accuracy",
    "auc": "AUC",
    "average_precision": "average precision",
    "brier": "Brier score",
    "calibration_error": "calibration error",
}
CALIBRATION_BIN_COUNT = 10
MAX_JACKKNIFE_BLOCKS = 20
_PROPORTIONS = ("accuracy", "auc", "average_precision")


class ScoredRows(NamedTuple):
    """Predictions beside their targets."""

    targets: np.ndarray
    """Values, or indices of classes. -1 is a class that the model does not know."""
    predictions: np.ndarray
    """Values, (rows,), or probabilities, (rows, classes)."""
    weights: np.ndarray
    cluster_ids: np.ndarray
    """Rows that share an id are one observation."""

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(*(array[rows] for array in self))

    def with_constant(self, constant: tuple[float, ...]) -> Self:
        """Returns the same rows, all predicted as one value or one set of probabilities."""
        return self._replace(predictions=np.broadcast_to(constant, self.predictions.shape))


class CalibrationCurve(NamedTuple):
    """For each non-empty bin of predicted probability: its means, and its share of the weight."""

    predicted: np.ndarray
    observed: np.ndarray
    shares: np.ndarray


def compute_metrics(rows: ScoredRows) -> dict[str, float]:
    """Omits a metric that these rows leave undefined, such as the AUC of a single class."""
    if rows.predictions.ndim == 1:
        values = _compute_value_metrics(rows)
    else:
        values = _compute_class_metrics(rows) | _compute_curve_metrics(rows)
    return {name: float(values[name]) for name in METRIC_LABELS if name in values}


def estimate_metrics(rows: ScoredRows) -> tuple[MetricEstimate, ...]:
    """The jackknife deletes one cluster at a time. For the metrics that are no mean over rows, it
    deletes at most MAX_JACKKNIFE_BLOCKS random blocks of clusters."""
    cluster_ids = np.unique(rows.cluster_ids, return_inverse=True)[1]
    cluster_count = int(cluster_ids.max()) + 1
    replicates = _jackknife_means(rows, cluster_ids) if cluster_count > 1 else {}
    block_count = min(cluster_count, MAX_JACKKNIFE_BLOCKS)
    if rows.predictions.ndim == 2 and block_count > 1:
        blocks = np.random.default_rng(0).permutation(cluster_count)[cluster_ids] % block_count
        replicates |= _jackknife_curves(rows, [blocks != each for each in range(block_count)])
    estimates = []
    for name, value in compute_metrics(rows).items():
        interval = None
        if name in replicates and np.isfinite(replicates[name]).all():
            interval = _compute_interval(name, value, replicates[name], cluster_count)
        estimates.append(MetricEstimate(name=name, value=value, interval=interval))
    return tuple(estimates)


def compute_calibration_curve(rows: ScoredRows) -> CalibrationCurve:
    """Uses the second of two classes, and otherwise each row's most probable class."""
    probabilities = rows.predictions
    is_binary = probabilities.shape[1] == 2
    classes = np.ones(len(probabilities), int) if is_binary else probabilities.argmax(axis=1)
    predicted = probabilities[np.arange(len(classes)), classes]
    bins = np.minimum((predicted * CALIBRATION_BIN_COUNT).astype(int), CALIBRATION_BIN_COUNT - 1)
    totals = np.bincount(bins, rows.weights)
    predicted_means, observed_means = (
        np.bincount(bins, rows.weights * values)[totals > 0] / totals[totals > 0]
        for values in (predicted, rows.targets == classes)
    )
    return CalibrationCurve(predicted_means, observed_means, totals[totals > 0] / totals.sum())


def _compute_value_metrics(rows: ScoredRows) -> dict[str, float]:
    functions = {"rmse": metrics.root_mean_squared_error, "mae": metrics.mean_absolute_error}
    if np.ptp(rows.targets) > 0:
        functions["r2"] = metrics.r2_score
    return {
        name: function(rows.targets, rows.predictions, sample_weight=rows.weights)
        for name, function in functions.items()
    }


def _add_unknown_class(rows: ScoredRows) -> tuple[np.ndarray, np.ndarray]:
    """Returns targets and probabilities with a last class, of probability zero, that stands for
    the labels that the model does not know."""
    probabilities = np.pad(rows.predictions, ((0, 0), (0, 1)))
    return rows.targets.astype(int) % probabilities.shape[1], probabilities


def _compute_class_metrics(rows: ScoredRows) -> dict[str, float]:
    (targets, probabilities), weights = _add_unknown_class(rows), rows.weights
    options = {"sample_weight": weights, "labels": np.arange(probabilities.shape[1])}
    is_binary = rows.predictions.shape[1] == 2
    return {
        "cross_entropy": metrics.log_loss(targets, probabilities, **options),
        "accuracy": metrics.accuracy_score(targets, probabilities.argmax(1), sample_weight=weights),
        "brier": metrics.brier_score_loss(
            targets, probabilities, scale_by_half=is_binary, **options
        ),
    }


def _compute_curve_metrics(rows: ScoredRows) -> dict[str, float]:
    """With more than two classes, AUC and average precision are one-vs-rest macro averages."""
    values, ranked_classes = (
        {"calibration_error": _compute_calibration_error(rows)},
        _list_ranked_classes(rows),
    )
    rankers = {"auc": metrics.roc_auc_score, "average_precision": metrics.average_precision_score}
    for name, function in rankers.items() if ranked_classes else ():
        scores = [
            function(rows.targets == index, rows.predictions[:, index], sample_weight=rows.weights)
            for index in ranked_classes
        ]
        values[name] = np.mean(scores)
    return values


def _compute_calibration_error(rows: ScoredRows) -> float:
    curve = compute_calibration_curve(rows)
    return curve.shares @ np.abs(curve.predicted - curve.observed)


def _list_ranked_classes(rows: ScoredRows) -> list[int]:
    class_count = rows.predictions.shape[1]
    return [
        index
        for index in ([1] if class_count == 2 else range(class_count))
        if 0 < np.count_nonzero(rows.targets == index) < len(rows.targets)
    ]


def _jackknife_curves(rows: ScoredRows, masks: list[np.ndarray]) -> dict[str, np.ndarray]:
    """Returns `_compute_curve_metrics` of each mask's rows, with one sort for each class."""
    errors = [_compute_calibration_error(rows._replace(weights=rows.weights * m)) for m in masks]
    sums, counts = np.zeros((2, len(masks))), np.zeros(len(masks))
    for class_index in _list_ranked_classes(rows):
        order = np.argsort(-rows.predictions[:, class_index])
        # Tied probabilities share one threshold.
        ends = np.flatnonzero(np.diff(rows.predictions[order, class_index], append=-1))
        is_positive = rows.targets[order] == class_index
        weights = rows.weights[order] * [is_positive, ~is_positive]
        for index, mask in enumerate(masks):
            true, false = (weights * mask[order]).cumsum(axis=1)[:, ends]
            if true[-1] and false[-1]:
                recall_steps = np.diff(true, prepend=0) / true[-1]
                false_rates = (false - np.diff(false, prepend=0) / 2) / false[-1]
                precisions = true / np.maximum(true + false, np.finfo(float).tiny)
                sums[:, index] += 1 - recall_steps @ false_rates, recall_steps @ precisions
                counts[index] += 1
    aucs, precisions = sums / np.where(counts, counts, np.nan)
    return {"calibration_error": np.array(errors), "auc": aucs, "average_precision": precisions}


def _jackknife_means(rows: ScoredRows, cluster_ids: np.ndarray) -> dict[str, np.ndarray]:
    """Returns, in closed form, each mean over rows without each of the clusters."""

    def sum_others(values: np.ndarray | float) -> np.ndarray:
        sums = np.bincount(cluster_ids, rows.weights * values)
        return sums.sum() - sums

    with np.errstate(divide="ignore", invalid="ignore"):
        if rows.predictions.ndim == 1:
            errors = rows.targets - rows.predictions
            deviations = rows.targets - np.average(rows.targets, weights=rows.weights)
            return {
                "rmse": np.sqrt(sum_others(errors**2) / sum_others(1)),
                "mae": sum_others(np.abs(errors)) / sum_others(1),
                "r2": 1 - sum_others(errors**2) / sum_others(deviations**2),
            }
        targets, probabilities = _add_unknown_class(rows)
        likelihoods = probabilities[np.arange(len(targets)), targets]
        squared_errors = np.square(probabilities).sum(axis=1) - 2 * likelihoods + 1
        losses = {
            "cross_entropy": -np.log(np.maximum(likelihoods, np.finfo(float).eps)),
            "accuracy": probabilities.argmax(axis=1) == targets,
            "brier": squared_errors / (2 if rows.predictions.shape[1] == 2 else 1),
        }
        return {name: sum_others(values) / sum_others(1) for name, values in losses.items()}


def _compute_interval(
    name: str, value: float, replicates: np.ndarray, cluster_count: int
) -> tuple[float, float]:
    variance = float((len(replicates) - 1) * replicates.var())
    quantile = float(stdtrit(len(replicates) - 1, 0.975))
    if name in _PROPORTIONS:
        # Wilson's interval on the effective sample size (Korn and Graubard 1998).
        size = (
            value * (1 - value) / variance if variance > 1e-20 and 0 < value < 1 else cluster_count
        )
        shrinkage = quantile**2 / size
        margin = (shrinkage * max(value * (1 - value), 0) + shrinkage**2 / 4) ** 0.5
        low, high = (value + shrinkage / 2 + np.array([-margin, margin])) / (1 + shrinkage)
        return min(max(float(low), 0.0), value), max(min(float(high), 1.0), value)
    margin = quantile * variance**0.5
    if name == "calibration_error":
        return max(value - margin, 0.0), min(value + margin, 1.0)
    # A loss is positive and skewed, so its interval is symmetric on the log scale.
    loss = 1 - value if name == "r2" else value
    factor = float(np.exp(min(margin / loss, 20))) if loss > 0 else 1.0
    low, high = loss / factor, loss * factor
    return (1 - high, 1 - low) if name == "r2" else (low, high)
