import json

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.metrics import get_scorer, roc_auc_score
from sklearn.model_selection import cross_val_score

from featlab import FeatlabRegressor, InputError
from featlab.ensemble.explanation import get_typical_row

pytestmark = pytest.mark.filterwarnings("ignore::featlab.DataWarning")


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(400, 4)), columns=["noise", "late", "strong", "weak"])
    return X, 3 * X.strong + X.weak + 0.5 * rng.normal(size=400)


@pytest.fixture(scope="module")
def estimator(rows, use_quick_fits):
    return FeatlabRegressor(train_only="late", random_state=0).fit(*rows)


def test_importances_follow_the_columns_of_x(estimator):
    # Permuting a column with coefficient c adds 2c² to the mean squared error of 0.25.
    expected = [0, 0, 18.25**0.5 - 0.5, 2.25**0.5 - 0.5]
    assert estimator.feature_importances_ == pytest.approx(expected, rel=0.15, abs=0.05)


def test_importances_are_out_of_fold(fit_model):
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(160, 21))).rename(columns={0: "y"})
    model = fit_model(noise)
    in_sample = permutation_importance(
        model, noise.drop(columns="y"), noise.y, scoring="neg_root_mean_squared_error", n_repeats=1
    )
    assert model.feature_importances_.sum() < 0.3 * in_sample.importances_mean.sum()


def test_contributions_recover_linear_terms(estimator, rows):
    X = rows[0].head(50)
    explanation = estimator.explain(X)
    contributions = explanation.to_frame()
    total = explanation.baseline + contributions.sum(axis=1)
    assert total.to_numpy() == pytest.approx(estimator.predict(X))
    expected = (X - rows[0].mean())[["noise", "strong", "weak"]] * [0, 3, 1]
    assert (contributions - expected).abs().mean().max() < 0.15
    assert estimator.explain(X.tail(1)).contributions[0] == pytest.approx(
        explanation.contributions[-1]
    )


@pytest.mark.parametrize(("label", "index"), [(None, 1), (False, 0), ("False", 0)])
def test_contributions_sum_to_a_probability(dear_model, houses, label, index):
    explanation = dear_model.explain(houses.head(20), label)
    total = explanation.baseline + explanation.contributions.sum(axis=1)
    assert total == pytest.approx(dear_model.predict_proba(houses.head(20))[:, index])


def test_command_explains_the_chosen_row(price_model, houses, run_command):
    result = run_command("explain", price_model, houses, "--row", "3", "--format", "json")
    (row,) = json.loads(result.stdout)["rows"]
    total = row["baseline"] + sum(part["contribution"] for part in row["contributions"])
    assert total == pytest.approx(row["prediction"]) == price_model.predict(houses)[2]
    assert houses.colour[2] in run_command("explain", price_model, houses, "--row", "3").stdout
    for options in (["--row", "0"], ["--row", "401"], ["--class", "red"]):
        assert run_command("explain", price_model, houses, *options).exit_code == 2


def test_typical_row_holds_medians_and_modes(price_model, houses):
    cells, training = get_typical_row(price_model), houses.head(160)
    assert cells["size"] == pytest.approx(training["size"].median(), rel=1e-5)
    assert cells["colour"] == training.colour.mode()[0]


def test_model_works_as_a_fitted_estimator(price_model, dear_model, houses):
    X = houses.dropna()[list(price_model.feature_names_in_)]
    price = houses.price[X.index]
    assert permutation_importance(price_model, X, price, n_repeats=1).importances_mean.min() > 0
    curve = partial_dependence(price_model, X, ["size"], grid_resolution=3)["average"][0]
    assert (np.diff(curve) > 0).all()
    assert price_model.predict(X.to_numpy()) == pytest.approx(price_model.predict(X))
    is_dear = price > 320_000
    expected = roc_auc_score(is_dear, dear_model.predict_proba(X)[:, 1])
    assert get_scorer("roc_auc")(dear_model, X, is_dear) == expected
    assert (
        CalibratedClassifierCV(FrozenEstimator(dear_model)).fit(X, is_dear).score(X, is_dear) > 0.85
    )


def test_model_refuses_cross_validation(price_model, houses):
    with pytest.raises(InputError, match="FrozenEstimator"):
        cross_val_score(price_model, houses, houses.price, error_score="raise")
