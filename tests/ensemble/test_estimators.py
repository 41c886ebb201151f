import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import featlab
from featlab import DataWarning, FeatlabClassifier, FeatlabRegressor, InputError, load_model
from featlab.ensemble import metrics
from featlab.ensemble.roles_file import AdvisedRoles

pytestmark = pytest.mark.filterwarnings("ignore::featlab.DataWarning")

EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": (
        "It has 9 rows of nonzero weight and the minimum is 10. Also, weights are relative, "
        "whereas repeated rows weaken the regularisation and change the folds and batches."
    )
}


@pytest.fixture
def data(houses):
    return houses[["ratio", "size", "colour"]].head(160), houses.price.head(160)


@parametrize_with_checks(
    [FeatlabRegressor(effort=0.3, random_state=0), FeatlabClassifier(effort=0.3, random_state=0)],
    expected_failed_checks=lambda _: EXPECTED_FAILURES,
)
def test_scikit_learn_checks(estimator, check, monkeypatch):
    monkeypatch.setattr(metrics, "MAX_JACKKNIFE_BLOCKS", 1)  # The checks fit hundreds of times.
    check(estimator)


def test_frame_with_train_only_column(data, houses, tmp_path):
    new = houses.tail(80)[["colour", "size"]]
    estimator = FeatlabRegressor(train_only="ratio", random_state=0).fit(*data)
    estimator.save(tmp_path / "model")
    assert estimator.roles_ == {"size": "input", "colour": "input", "ratio": "output"}
    assert estimator.score(new, houses.price.tail(80)) > 0.85
    assert np.array_equal(load_model(tmp_path / "model").predict(new), estimator.predict(new))
    assert np.array_equal(
        pickle.loads(pickle.dumps(estimator)).predict(new), estimator.predict(new)
    )
    assert pickle.dumps(estimator).count(b"featlab.") == 1  # The estimator's own class.


def test_array_may_lack_train_only_columns(data):
    values = data[0][["ratio", "size"]].to_numpy()
    estimator = FeatlabRegressor(train_only=np.int64(0), n_jobs=np.int64(2)).fit(values, data[1])
    assert np.array_equal(estimator.predict(values), estimator.predict(values[:, 1:]))
    assert np.array_equal(estimator.predict(values), estimator.predict(pd.DataFrame(values)))


def test_polars_and_records_fit_the_same_model(data):
    X, y = data
    expected = FeatlabRegressor(random_state=0).fit(X, y).predict(X)
    for source in (pl.from_pandas(X), X.to_dict("records")):
        estimator = FeatlabRegressor(random_state=0).fit(source, pl.Series(list(y)))
        assert estimator.predict(pl.from_pandas(X.iloc[:, ::-1])) == pytest.approx(expected)


def test_string_labels_are_sorted_in_a_pipeline(data):
    X, labels = data[0][["ratio", "size"]], np.array(pd.qcut(data[1], 3, ["9", "10", "high"]))
    pipeline = make_pipeline(StandardScaler(), FeatlabClassifier(random_state=0)).fit(X, labels)
    assert list(pipeline.classes_) == ["10", "9", "high"]
    assert (pipeline.classes_[pipeline.predict_proba(X).argmax(1)] == labels).mean() > 0.7


def test_missing_code_applies_to_y(data):
    X, y = data
    coded = FeatlabRegressor(missing=[-999], random_state=0).fit(X, y.mask(y.index < 9, -999))
    masked = FeatlabRegressor(random_state=0).fit(X, y.mask(y.index < 9))
    assert np.array_equal(coded.predict(X), masked.predict(X))
    assert coded.model_.report().to_dict()["rows"] == 151


def test_missing_label_is_no_class(data):
    X, y = data
    labels = pd.Series(np.where(y > 320_000, "dear", "cheap"), dtype=object).mask(y.index < 9)
    assert list(FeatlabClassifier().fit(X, labels).classes_) == ["cheap", "dear"]


@pytest.mark.parametrize("dtype", ["Int64", "boolean"])
def test_nullable_labels_keep_their_dtype(data, dtype):
    X, y = data
    labels = (y > 320_000).astype(dtype).mask(y.index < 9)
    assert FeatlabClassifier().fit(X, labels).predict(X).dtype == labels.dtype.numpy_dtype


def test_regressor_accepts_a_boolean_target(data):
    X, y = data
    assert FeatlabRegressor().fit(X, y > 320_000).score(X, y > 320_000) > 0.5


def test_undeclared_sentinel_in_target_stops_a_fit(houses):
    frame = houses.head(160).assign(price=(houses.price / 1e5).mask(houses.index < 9, -999))
    with pytest.raises(InputError, match="missing"):
        featlab.fit(frame, "price")


def test_integer_column_is_not_an_id():
    X = pd.DataFrame({"step": np.arange(160), "other": np.random.default_rng(0).normal(size=160)})
    y = X.step + 10 * np.random.default_rng(1).normal(size=160)
    assert FeatlabRegressor(random_state=0).fit(X, y).score(X, y) > 0.9


def test_table_warnings_reach_python_and_are_stored_without_cells(data):
    X, y = data
    X = X.assign(size=X["size"].astype(object).mask(X.index == 4, "secret"))
    for fit_model in (
        lambda: FeatlabRegressor().fit(X, y).model_,
        lambda: featlab.fit(X.join(y), "price"),
    ):
        with pytest.warns(DataWarning, match="'size'.*secret"):
            model = fit_model()
        assert "size" in [warning.column for warning in model.warnings]
        assert "secret" not in repr(model.manifest)


def test_leakage_warns_an_estimator_and_stops_fit(data):
    X, y = data
    X = X.assign(ratio=2 * y + 1)
    with pytest.warns(DataWarning, match="'ratio'") as caught:
        assert FeatlabRegressor().fit(X, y).roles_["ratio"] == "input"
    assert "target_leakage" in [each.message.code for each in caught]
    with pytest.raises(InputError, match="--allow-leakage"):
        featlab.fit(X.join(y), "price")
    assert featlab.fit(X.join(y), "price", roles={"ratio": "output"}).required_columns.keys() == {
        "size",
        "colour",
    }


def test_contradicting_indexes_are_reported(data, recwarn):
    X, y = data
    estimator = FeatlabRegressor().fit(X.iloc[10:].reset_index(drop=True), y.iloc[10:])
    assert not any("indexes" in str(each.message) for each in recwarn)
    for method in (estimator.fit, estimator.score):
        with pytest.warns(DataWarning, match="indexes of X and y"):
            method(X.iloc[::-1], y)


def test_advised_roles_keep_group_and_reading_options(data):
    X, y = data
    X = X.assign(street=np.arange(160) % 16, size=X["size"].fillna(7))
    options = {"target": "price", "group": "street", "missing": ["size=7"], "train_only": ["ratio"]}
    roles = AdvisedRoles({"size": "input", "colour": "input", "ratio": "drop"}, options)
    estimator = clone(FeatlabRegressor(roles=roles)).fit(X, y.to_numpy())
    for model in (estimator.model_, featlab.fit(X.join(y), "price", roles=roles)):
        assert model.manifest.validation.group == "street"
        assert model.manifest.table_schema.get_column("size").minimum > 50


def test_failed_refit_leaves_estimator_unchanged(data):
    X, y = data
    estimator = FeatlabClassifier().fit(X, y > 320_000)
    expected = estimator.predict(X)
    with pytest.raises(InputError, match="effort"):
        estimator.set_params(effort=-1).fit(X[["size"]], np.where(y > 320_000, "a", "b"))
    assert (estimator.classes_.tolist(), estimator.n_features_in_) == ([False, True], 3)
    assert np.array_equal(estimator.predict(X), expected)


SCRIPT = """
import jax, numpy as np, psutil
from sklearn.model_selection import cross_validate
from featlab import FeatlabRegressor

class OneKind(FeatlabRegressor):
    def fit(self, X, y):
        from featlab.ensemble import candidates
        from featlab.ensemble import fit_candidates as fitting
        fitting.get_initial_candidates = lambda *_: [candidates.Candidate("plain", 1, 1, 0.02)]
        fitting.get_refined_candidates = lambda *_, **__: []
        super().fit(X, y)
        self.children_ = len(psutil.Process().children())
        return self

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_numpy_rank_promotion", "raise")
before = dict(jax.config.values)
X = np.random.default_rng(0).uniform(-2, 2, size=(100, 3))
y = X @ [1, 2, 3] + np.random.default_rng(1).normal(size=100)
pooled, inline = (OneKind(random_state=0, n_jobs=n).fit(X, y) for n in (None, 1))
assert pooled.children_ > 0
assert np.allclose(pooled.predict(X), inline.predict(X), atol=1e-3)
assert jax.config.values == before
found = cross_validate(OneKind(), X, y, cv=2, n_jobs=2, return_estimator=True, error_score="raise")
assert [each.children_ for each in found["estimator"]] == [0, 0]
print(min(found["test_score"]))
"""


def test_script_without_main_guard_keeps_its_jax_settings(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    done = subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert float(done.stdout) > 0.8
