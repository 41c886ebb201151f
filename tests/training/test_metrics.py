import numpy as np
import pytest
from scipy.special import expit
from sklearn import metrics

from featlab.training.result import Predictions, compute_test_metrics


@pytest.mark.parametrize("is_weighted", [False, True])
def test_metrics_match_scikit_learn_and_skip_unlabelled_rows(is_weighted):
    rng = np.random.default_rng(0)
    raw = rng.normal(size=200).round(1) + 0.05  # Rounding creates ties.
    labels = (rng.random(200) < expit(raw)).astype(float)
    weights = rng.random(200) if is_weighted else None
    targets = np.where(np.arange(200) < 150, labels, np.nan)
    actual = compute_test_metrics(Predictions(raw[None], targets[None], "logistic", 1.0, weights))

    labels, probabilities = labels[:150], expit(raw[:150])
    options = {"sample_weight": weights[:150]} if is_weighted else {}
    expected = {
        "score": metrics.log_loss(labels, probabilities, **options),
        "accuracy": metrics.accuracy_score(labels, probabilities > 0.5, **options),
        "auc": metrics.roc_auc_score(labels, probabilities, **options),
        "brier": metrics.brier_score_loss(labels, probabilities, **options),
    }
    assert {key: actual[key] for key in expected} == pytest.approx(expected)
