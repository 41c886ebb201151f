import numpy as np
import pytest

from featlab.ensemble.scoring import compute_standard_error
from featlab.training.result import Predictions
from featlab.training.stacking import estimate_design_effect, fit_fold_weights, fit_stacking_weights


def make_predictions(raw, targets, link="linear"):
    return Predictions(np.atleast_2d(raw), np.atleast_2d(targets), link, 1.0)


def test_weights_recover_mixture():
    rng = np.random.default_rng(0)
    raws = rng.normal(size=(3, 2000))
    targets = 0.7 * raws[0] + 0.3 * raws[1] + rng.normal(0, 0.3, 2000)
    weights = fit_stacking_weights([make_predictions(raw, targets) for raw in raws])
    assert weights == pytest.approx([0.7, 0.3, 0], abs=0.03)


def test_weights_accept_soft_class_targets():
    logits = 2 * np.random.default_rng(0).normal(size=(2, 3, 2000))
    probabilities = np.exp(logits[0]) / np.exp(logits[0]).sum(axis=0)
    predictions = [make_predictions(raw, probabilities, "softmax") for raw in logits]
    assert fit_stacking_weights(predictions) == pytest.approx([1, 0], abs=0.05)


def test_persistent_errors_spread_weights():
    rng, block_ids = np.random.default_rng(0), np.repeat(np.arange(20), 200)
    targets = 3 * rng.normal(size=4000)
    candidates = [
        make_predictions(targets + each[block_ids], targets) for each in rng.normal(size=(8, 20))
    ]
    design_effect = estimate_design_effect(candidates, block_ids, np.ones(4000, bool))
    assert design_effect == pytest.approx(200)
    # The candidates are equally good in expectation, so equal weights are the best.
    discounted = fit_stacking_weights(candidates, design_effect=design_effect)
    assert discounted.std() < 0.7 * fit_stacking_weights(candidates).std()


def test_fold_weights_ignore_own_targets():
    raws = np.random.default_rng(0).normal(size=(2, 100))
    weights = [
        fit_fold_weights([make_predictions(raw, targets) for raw in raws], [50, 50])
        for targets in (raws[0], np.concatenate([raws[1, :50], raws[0, 50:]]))
    ]
    np.testing.assert_array_equal(weights[0][0], weights[1][0])
    assert not np.allclose(weights[0][1], weights[1][1])


@pytest.mark.parametrize("group_size", [1, 10])
def test_standard_error_matches_sampling_spread(group_size):
    rng, group_ids = np.random.default_rng(0), np.repeat(np.arange(60), group_size)
    samples = [
        make_predictions(rng.normal(size=60)[group_ids], rng.normal(0, 0.3, len(group_ids)))
        for _ in range(400)
    ]
    expected = np.std([sample.compute_error() for sample in samples])
    standard_errors = [compute_standard_error(sample, group_ids) for sample in samples]
    assert np.mean(standard_errors) == pytest.approx(expected, rel=0.12)


def test_single_cluster_has_no_standard_error():
    assert compute_standard_error(make_predictions([1, 2], [0, 0]), np.zeros(2, int)) is None
