import numpy as np
import pytest
from scipy.special import expit

from featlab.datasets.bit_codes import encode_gray
from featlab.datasets.synthetic import SyntheticSource
from featlab.datasets.task import SyntheticSettings
from featlab.datasets.tasks import TASKS
from featlab.datasets.tasks.gray import BAYES_CROSS_ENTROPY


def create_source(task, **settings):
    return SyntheticSource(TASKS[task], SyntheticSettings(**settings))


def decode_latents(inputs, limit):
    """Returns A and B at the centres of their bins."""
    bins = inputs[:, 1:21].reshape(-1, 2, 10) @ 2.0 ** np.arange(9, -1, -1)
    return ((bins + 0.5) / 1024 * 2 * limit - limit).T


def test_f1_and_f2_are_functions_of_the_bits():
    subset = create_source("f1-f2").load_trial(0, 0).test
    a, b = decode_latents(subset.inputs, 5)
    assert (a.min(), a.max()) == pytest.approx((-5, 5), abs=0.1)
    assert subset.target[0] == pytest.approx(expit(a + b), abs=0.003)
    assert subset.inputs[:, -1] == pytest.approx(expit(a - b), abs=0.003)


@pytest.mark.parametrize(
    ("task", "limit", "clean"), [("f1-noisy", 5, None), ("f3-noisy", 12.5, expit)]
)
def test_noisy_features_carry_independent_uniform_noise(task, limit, clean):
    subset = create_source(task, noise=3.0).load_trial(0, 0).test
    values = decode_latents(subset.inputs, limit)
    noise = (subset.inputs[:, -2:].T - (clean(values) if clean else values)) / 3
    assert np.quantile(noise, [0, 0.25, 0.75, 1]) == pytest.approx([-1, -0.5, 0.5, 1], abs=0.06)
    assert abs(np.corrcoef(noise)[0, 1]) < 0.1


def test_f3_expands_the_difference_of_sigmoids():
    subset = create_source("f3-noisy").load_trial(0, 0).test
    a, b = decode_latents(subset.inputs, 12.5)
    assert subset.target[0] == pytest.approx(expit(12.5 * (expit(a) - expit(b))), abs=0.02)


def test_gray_code_flips_one_bit_and_interpolates():
    codes = encode_gray(np.arange(16.0))
    assert len(np.unique(codes, axis=0)) == 16
    assert (np.abs(np.diff(codes, axis=0)).sum(axis=1) == 1).all()
    assert encode_gray(np.array([3.4]))[0] == pytest.approx(0.4 * (codes[4] - codes[3]) + codes[3])


@pytest.mark.parametrize("rho", [0.0, 0.6, 1.0])
def test_correlated_feature_and_bayes_error(rho):
    source, task = create_source("gray", rho=rho, test_rows=100_000), TASKS["gray"]
    samples = source.draw_samples(0, 0)[2]
    residuals = task.compute_extra_features(source.settings, samples) - rho * (
        samples.latents - 0.5
    )
    assert (residuals.mean(), residuals.std()) == pytest.approx(
        (0.5, np.sqrt(1 - rho**2)), abs=0.01
    )
    probability = task.compute_true_function(source.settings, samples.latents)
    best = -np.log(np.where(samples.target == 1, probability, 1 - probability)).mean()
    assert best == pytest.approx(BAYES_CROSS_ENTROPY, abs=0.004)


def test_squeeze_preserves_error_scale():
    plain, squeezed = (create_source("f1-f2", squeeze=each).load_trial(0, 0) for each in (0.0, 0.2))
    assert squeezed.test.target.std() * squeezed.scale == pytest.approx(plain.test.target.std())


def test_rows_depend_only_on_seed_and_trial():
    def draw_target(seed, trial, **settings):
        return create_source("f1-noisy", **settings).load_trial(seed, trial).train.target

    np.testing.assert_array_equal(draw_target(1, 2), draw_target(1, 2, noise=9.0, test_rows=7))
    assert (draw_target(1, 2) != draw_target(2, 1)).all()
