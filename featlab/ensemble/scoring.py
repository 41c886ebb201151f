"""The score that a model reports, from its out-of-fold predictions."""

import numpy as np

from featlab.datasets.encoders import TargetEncoder
from featlab.datasets.trial import CLASS_LINKS
from featlab.ensemble.assembly import CrossValidatedScore
from featlab.training.result import Predictions, compute_test_metrics


def compute_score(
    out_of_fold: Predictions,
    target_encoder: TargetEncoder,
    cluster_ids: np.ndarray,
    optimism: float,
) -> CrossValidatedScore:
    """The error and its standard error are raised by the fraction `optimism`."""
    predictions = out_of_fold._replace(raw=target_encoder.clip_outputs(out_of_fold.raw))
    constant_output = target_encoder.compute_initial_bias(predictions.targets, predictions.weights)
    constant = predictions._replace(raw=np.zeros_like(predictions.raw) + constant_output)
    standard_error = compute_standard_error(predictions, cluster_ids)
    return CrossValidatedScore(
        predictions.raw.shape[1],
        predictions.compute_error() * (1 + optimism),
        constant.compute_error(),
        compute_test_metrics(predictions).get("accuracy"),
        None if standard_error is None else standard_error * (1 + optimism),
    )


def compute_standard_error(predictions: Predictions, cluster_ids: np.ndarray) -> float | None:
    """Returns the cluster-robust standard error of the RMSE or cross-entropy, or None for a single
    cluster."""
    cluster_count = len(np.unique(cluster_ids))
    if cluster_count < 2:
        return None
    losses = predictions.compute_losses()
    weights = np.ones(len(losses)) if predictions.weights is None else predictions.weights
    cluster_sums = np.bincount(cluster_ids, weights * (losses - np.average(losses, None, weights)))
    variance = np.square(cluster_sums).sum() * cluster_count / (cluster_count - 1)
    standard_error = float(np.sqrt(variance) / weights.sum())
    if predictions.link in CLASS_LINKS or not standard_error:
        return standard_error
    return standard_error / (2 * predictions.compute_error())  # The delta method, for the root.
