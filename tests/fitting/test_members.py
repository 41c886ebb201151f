import numpy as np
import pytest
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import Ridge
from sklearn.tree import ExtraTreeRegressor

from featlab.datasets.trial import Subset
from featlab.ensemble import trees
from featlab.ensemble.fit_estimators import fit_ridge_member
from featlab.training import ridge
from featlab.training.ridge import fit_ridge


@pytest.fixture(scope="module")
def inputs():
    values = np.random.default_rng(0).normal(size=(400, 5)).astype(np.float32)
    values[:, 0], values[:, 1] = 1, values[:, 1].round()
    return values


def record_estimator(monkeypatch, estimator_class):
    """Returns a list to which each estimator is appended when it is fitted."""
    estimators, fit = [], estimator_class.fit

    def fit_and_record(self, *arguments, **options):
        estimators.append(self)
        return fit(self, *arguments, **options)

    monkeypatch.setattr(estimator_class, "fit", fit_and_record)
    return estimators


def test_extra_trees_match_scikit_learn(inputs, monkeypatch):
    estimators = record_estimator(monkeypatch, ExtraTreeRegressor)
    targets = (inputs[:, 1] * inputs[:, 2])[None]
    member = trees.fit_extra_trees(Subset(inputs[:200], targets[:, :200]), 0, "linear")
    outputs = member.compute_output({"plain": inputs})
    expected = np.mean([each.predict(inputs) for each in estimators], axis=0)
    np.testing.assert_allclose(outputs[0], expected, atol=1e-5)


@pytest.mark.parametrize(("link", "class_count"), [("logistic", 2), ("softmax", 3)])
def test_boosted_trees_match_scikit_learn(inputs, monkeypatch, link, class_count):
    estimators = record_estimator(monkeypatch, GradientBoostingClassifier)
    classes = np.digitize(inputs[:, 1] + inputs[:, 2], [0.5, 1.5][: class_count - 1])
    targets = np.eye(class_count)[classes].T[link == "logistic" :]
    member = trees.fit_boosted_trees(Subset(inputs[:200], targets[:, :200]), 0, link)
    expected = estimators[0].decision_function(inputs).reshape(len(inputs), -1).T
    np.testing.assert_allclose(member.compute_output({"plain": inputs}), expected, atol=1e-5)


def test_ridge_ignores_constant_features():
    rng = np.random.default_rng(0)
    fit = fit_ridge(np.full((70, 2), 3162.3), rng.normal(size=(1, 70)), rng.uniform(1, 2, 70))
    np.testing.assert_array_equal(fit.coefficients, 0)


def test_ridge_resolves_collinear_inputs(inputs):
    collinear = inputs.copy()
    collinear[:, 3] = inputs[:, 2] + 0.01 * inputs[:, 3]
    targets = inputs[:, 3][None] + 2
    member = fit_ridge_member(Subset(collinear[:200], targets[:, :200]), 0)
    np.testing.assert_allclose(member.compute_output({"linear": collinear}), targets, atol=0.05)


@pytest.mark.parametrize("feature_count", [5, 60])
def test_weighted_ridge_matches_scikit_learn(monkeypatch, feature_count):
    monkeypatch.setattr(ridge, "_PENALTIES", np.array([0.1]))
    monkeypatch.setattr(ridge, "_LOG_PRIOR", np.zeros(1))
    rng = np.random.default_rng(0)
    features, targets = rng.normal(1, 2, (30, feature_count)), rng.normal(size=(2, 30))
    weights = rng.dirichlet(np.full(30, 5)) * 30
    fit = fit_ridge(features, targets, weights)
    centered = features - np.average(features, 0, weights)
    reference = Ridge(0.1 * np.average(np.square(centered).sum(axis=1), 0, weights))
    expected = reference.fit(features, targets.T, weights).predict(features)
    np.testing.assert_allclose(fit.predict(features).T, expected)
    expected = reference.fit(features[1:], targets.T[1:], weights[1:]).predict(features[:1])
    np.testing.assert_allclose(fit.leave_one_out[:, 0], expected[0])
