import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.model_selection import GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from featlab import FeatlabClassifier, FeatlabRegressor, InputError

pytestmark = pytest.mark.filterwarnings("ignore::featlab.DataWarning")

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(160, 2)), columns=["a", "b"])
IS_ODD = np.arange(160) % 2 == 1
# The odd rows rise with `a` and the even rows fall.
Y = np.where(IS_ODD, 1, -1) * X.a + 0.2 * RNG.normal(size=160)


def test_weights_reach_training_and_scores():
    weights = np.where(IS_ODD, 99, 1)
    estimator = FeatlabRegressor(random_state=0).fit(X, Y, sample_weight=weights)
    assert estimator.score(X[IS_ODD], Y[IS_ODD]) > 0.85
    frame = estimator.model_.get_out_of_fold_predictions()
    error = np.average((frame.prediction - frame.actual) ** 2, weights=weights) ** 0.5
    assert estimator.held_out_error_ == pytest.approx(error, rel=1e-4)


def test_zero_weight_equals_leaving_the_row_out():
    keep = np.arange(160) % 8 > 0
    polluted = X.assign(b=X.b.where(keep, 1e6))
    weighted = FeatlabRegressor(random_state=0).fit(polluted, Y.where(keep, 50), sample_weight=keep)
    omitted = FeatlabRegressor(random_state=0).fit(X[keep], Y[keep])
    assert weighted.predict(X) == pytest.approx(omitted.predict(X))
    assert weighted.predict_interval(X) == pytest.approx(omitted.predict_interval(X))


def test_weight_column_equals_sample_weight(fit_model):
    frame = X.assign(w=np.where(IS_ODD, 9.5, 1), y=Y)
    model = fit_model(frame, weight="w")
    estimator = FeatlabRegressor(random_state=0).fit(X, Y, sample_weight=frame.w)
    assert model.predict(X) == pytest.approx(estimator.predict(X))
    assert model.evaluate(frame).metrics == model.evaluate(X, Y, sample_weight=frame.w).metrics


@pytest.mark.parametrize(
    "weights",
    [
        np.r_[-1, np.ones(159)],
        np.r_[np.nan, np.ones(159)],
        np.full(160, np.inf),
        np.zeros(160),
        [1],
        ["a"] * 160,
    ],
)
def test_bad_weights_are_refused_by_name(weights):
    with pytest.raises(InputError, match="sample_weight"):
        FeatlabRegressor().fit(X, Y, sample_weight=weights)


def test_balanced_class_weight_equals_its_sample_weights():
    y = X.a + X.b * 0.5 + RNG.normal(size=160) > 1.5
    balanced = FeatlabClassifier(class_weight="balanced", random_state=0).fit(X, y)
    weights = np.where(y, 0.5 / y.mean(), 0.5 / (1 - y.mean()))
    expected = FeatlabClassifier(random_state=0).fit(X, y, sample_weight=weights).predict_proba(X)
    assert balanced.predict_proba(X) == pytest.approx(expected, abs=1e-4)
    assert expected[:, 1].mean() > 1.5 * y.mean()


@pytest.mark.parametrize("class_weight", ["balance", {True: -1}, {"yes": 2}])
def test_bad_class_weight_is_refused_by_name(class_weight):
    with pytest.raises(InputError, match="class_weight"):
        FeatlabClassifier(class_weight=class_weight).fit(X, Y > 0)


def test_groups_keep_the_score_honest():
    patients = np.repeat(np.arange(20), 8)
    traits = RNG.normal(size=(20, 3))[patients] + 0.01 * RNG.normal(size=(160, 3))
    inputs, y = traits[:, :2], traits[:, 2]
    ungrouped = FeatlabRegressor(split="random", random_state=0).fit(inputs, y)
    grouped = FeatlabRegressor(random_state=0).fit(inputs, y, groups=patients)
    assert grouped.held_out_error_ > 0.9 * y.std() > 1.5 * ungrouped.held_out_error_
    assert grouped.n_features_in_ == 2


def test_metadata_is_routed():
    with sklearn.config_context(enable_metadata_routing=True):
        estimator = FeatlabRegressor().set_fit_request(sample_weight=True, groups=True)
        results = cross_validate(
            estimator.set_score_request(sample_weight=True),
            X,
            Y,
            cv=GroupKFold(2),
            params={"groups": np.arange(160) // 4, "sample_weight": np.where(IS_ODD, 99, 1)},
            return_estimator=True,
        )
    assert results["test_score"].min() > 0.7
    assert results["estimator"][0].model_.manifest.validation.kind == "grouped"


def test_pipeline_predicts_without_train_only_columns(houses):
    def add_features(frame):
        return frame.assign(log_size=np.log(frame["size"]))

    pipeline = make_pipeline(
        FunctionTransformer(add_features), FeatlabRegressor(train_only="ratio")
    )
    pipeline.fit(houses[["size", "colour", "ratio"]].head(160), houses.price.head(160))
    assert pipeline.score(houses[["size", "colour"]].tail(80), houses.price.tail(80)) > 0.85
