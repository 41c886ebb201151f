import numpy as np
import pandas as pd
import pytest

from featlab import InputError

pytestmark = pytest.mark.filterwarnings("ignore::featlab.DataWarning")


def generate_rows(seed, row_count):
    """The noise grows with `b`, which does not move the mean."""
    rng = np.random.default_rng(seed)
    a, b = rng.uniform(-1, 1, (2, row_count))
    return pd.DataFrame({"a": a, "b": b, "y": 3 * a + np.exp(b) * rng.normal(size=row_count)})


@pytest.fixture(scope="module")
def model(fit_model):
    return fit_model(generate_rows(0, 400))


@pytest.mark.parametrize("coverage", [0.5, 0.9])
def test_intervals_cover_new_rows(model, coverage):
    new = generate_rows(1, 5000)
    is_covered = new.y.between(*model.predict_interval(new, coverage).T)
    assert is_covered.mean() == pytest.approx(coverage, abs=0.05)
    assert is_covered[new.b > 0.5].mean() > coverage - 0.1


def test_intervals_widen_with_noise_and_with_extrapolation(model):
    rows = {"a": [0, 0, 50], "b": [-0.8, 0.8, -0.8]}
    quiet, noisy, distant = np.ptp(model.predict_interval(rows), axis=1)
    assert noisy > 2 * quiet
    assert distant > quiet


def test_intervals_of_a_non_negative_target_stop_at_zero(fit_model):
    rows = generate_rows(0, 400).assign(y=lambda frame: frame.y.clip(lower=0))
    assert fit_model(rows).predict_interval(rows)[:, 0].min() == 0


@pytest.mark.parametrize("coverage", [0, 1, 90, np.nan, "0.9", 0.9999])
def test_invalid_coverage_is_refused(model, coverage):
    with pytest.raises(InputError, match="coverage"):
        model.predict_interval({"a": 0, "b": 0}, coverage)


def test_command_adds_lower_and_upper(model, run_command):
    new = generate_rows(1, 20)
    result = run_command("predict", model, new, "--interval", "0.8")
    bounds = np.column_stack([result.get_numbers("lower"), result.get_numbers("upper")])
    assert bounds == pytest.approx(model.predict_interval(new, 0.8))


def test_class_probabilities_get_a_labelled_spread(dear_model, houses, run_command):
    low, high = dear_model.predict_spread(houses).transpose(2, 0, 1)
    probabilities = dear_model.predict_proba(houses)
    assert ((low <= probabilities) & (probabilities <= high) & (low < high)).all()
    result = run_command("predict", dear_model, houses, "--interval", "0.9")
    assert result.get_numbers("spread_upper_True") == pytest.approx(high[:, 1])
    assert "not confidence intervals" in result.stderr
    with pytest.raises(InputError, match="predict_spread"):
        dear_model.predict_interval(houses)
