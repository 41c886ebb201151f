import io

import numpy as np
import pandas as pd
import pytest

from featlab.ensemble.members import NetMember, TreeMember
from featlab.ensemble.serialization import load_model, serialize_model

pytestmark = pytest.mark.filterwarnings("ignore::featlab.DataWarning")


def compute_rmse(model, frame):
    return np.sqrt(np.mean((model.predict(frame) - frame.y) ** 2))


@pytest.fixture(scope="module")
def counts():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 1300))
    return pd.DataFrame({"a": a, "b": b, "y": rng.poisson(np.exp(1 + a - 0.7 * b))})


@pytest.fixture(scope="module")
def count_model(fit_model, counts):
    return fit_model(counts[:300])


def test_nonnegative_target_gets_no_negative_prediction(count_model, counts):
    extremes = pd.DataFrame({"a": [-50, -5, 0], "b": [50, 5, 9]})
    assert count_model.predict(pd.concat([counts, extremes])).min() >= 0


def test_skewed_target_selects_log_link(count_model, counts):
    members = count_model.ensemble.members
    assert sum(m.weight for m in members if isinstance(m, NetMember) and m.log_link) > 0.2
    assert count_model.predict(counts[300:]).mean() == pytest.approx(counts.y[300:].mean(), rel=0.1)
    loaded = load_model(io.BytesIO(serialize_model(count_model)))
    np.testing.assert_array_equal(loaded.predict(counts), count_model.predict(counts))


def test_optimism_raises_reported_score_only(fit_model, counts, count_model):
    model = fit_model(counts[:300], optimism=0.25)
    score, plain_score = model.manifest.score, count_model.manifest.score
    assert score.error == pytest.approx(1.25 * plain_score.error)
    assert score.standard_error == pytest.approx(1.25 * plain_score.standard_error)
    np.testing.assert_array_equal(model.predict(counts), count_model.predict(counts))


@pytest.mark.parametrize("sigma", [1, 2])
def test_linear_relation_with_lognormal_input(fit_model, sigma):
    rng = np.random.default_rng(sigma)
    x, b = rng.lognormal(0, sigma, 2300), rng.normal(size=2300)
    frame = pd.DataFrame({"x": x, "b": b, "y": 3 * x + b + rng.normal(0, 0.1, 2300)})
    assert compute_rmse(fit_model(frame[:300]), frame[300:]) < 0.11


def test_step_target_selects_trees(fit_model):
    rng = np.random.default_rng(0)
    a, b = rng.uniform(size=(2, 1300))
    steps = 1.0 * ((a > 0.37) & (b > 0.29))
    frame = pd.DataFrame({"a": a, "b": b, "y": steps + rng.normal(0, 0.05, 1300)})
    model = fit_model(frame[:300])
    assert sum(m.weight for m in model.ensemble.members if isinstance(m, TreeMember)) > 0.5
    loaded = load_model(io.BytesIO(serialize_model(model)))
    np.testing.assert_array_equal(loaded.predict(frame), model.predict(frame))
    assert compute_rmse(loaded, frame[300:]) < 0.1


def test_level_in_latest_rows_is_learned(fit_model):
    rng = np.random.default_rng(0)
    day, x = np.arange(300), rng.normal(size=300)
    shop = np.where((day >= 272) & (day % 2 == 0), "new", rng.choice(["east", "west"], 300))
    y = np.where(shop == "new", 100, 10) + 2 * x + rng.normal(size=300)
    model = fit_model(pd.DataFrame({"day": day, "shop": shop, "x": x, "y": y}), time="day")
    future = pd.DataFrame({"day": 301, "shop": ["new", "east"], "x": 0.0})
    assert model.predict(future) == pytest.approx([100, 10], abs=8)


def test_time_option_does_not_harm_forecast(fit_model):
    rng = np.random.default_rng(0)
    day, x = np.arange(330), rng.normal(size=330)
    frame = pd.DataFrame({"day": day, "x": x, "y": 0.03 * day + x + rng.normal(0, 0.5, 330)})
    model = fit_model(frame[:300], time="day")
    assert compute_rmse(model, frame[300:]) < 0.65


def test_row_weights_reach_model_and_score(fit_model):
    rng = np.random.default_rng(0)
    x, is_heavy = rng.normal(size=300), np.arange(300) % 2 == 0
    y = np.where(is_heavy, x, 5 - x) + rng.normal(0, 0.1, 300)
    model = fit_model(pd.DataFrame({"x": x, "y": y, "w": np.where(is_heavy, 1e4, 1)}), weight="w")
    assert model.predict(pd.DataFrame({"x": [-1, 1]})) == pytest.approx([-1, 1], abs=0.06)
    assert model.manifest.score.error < 0.14
