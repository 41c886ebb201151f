import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from featlab.ensemble.cross_validation import CrossValidator
from featlab.ensemble.members import sum_outputs
from featlab.ensemble.semi_supervised import SemiSupervisedTrainer
from featlab.ensemble.serialization import load_model, serialize_model
from featlab.execution.scheduler import JobControl

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

ROLES = {"a": "input", "b": "input", "z": "output"}


def make_frame(row_count=400, labelled_count=40, seed=0):
    """`z` is a precise measurement of `y`, which is a noisy, wavy function of the inputs."""
    rng = np.random.default_rng(seed)
    a, b = rng.uniform(-2, 2, (2, row_count))
    y = np.sin(2 * a) + np.cos(2 * b) + rng.normal(0, 0.3, row_count)
    frame = pd.DataFrame({"a": a, "b": b, "z": 3 * y + rng.normal(0, 0.3, row_count), "y": y})
    frame.loc[rng.permutation(row_count)[labelled_count:], "y"] = np.nan
    return frame


def compute_rmse(model):
    test = make_frame(2000, 2000, seed=1)
    return np.sqrt(np.mean((model.predict(test[["a", "b"]]) - test.y) ** 2))


def create_trainer(arrays, executor=None):
    validator = CrossValidator(arrays, ("a", "b"), seed=0, effort=0.4)
    return SemiSupervisedTrainer(validator, ROLES, executor, JobControl())


def run_steps(steps):
    try:
        while True:
            next(steps)
    except StopIteration as stop:
        return stop.value


@pytest.fixture(scope="module")
def model(fit_model):
    return fit_model(make_frame(), train_only=["z"])


def test_unlabelled_rows_lower_error(fit_model, model):
    baseline = fit_model(make_frame().dropna(), train_only=["z"])
    assert compute_rmse(model) < 0.85 * compute_rmse(baseline)
    assert model.manifest.weight_by_method["distilled"] > 0.5


@pytest.mark.parametrize("seed", range(3))
def test_teacher_needs_informative_columns(load_dataset, seed):
    frame = make_frame(seed=seed)
    shuffled = frame.assign(z=np.random.default_rng(seed).permutation(frame.z))
    assert create_trainer(load_dataset(frame, train_only=["z"]).arrays).is_applicable
    assert not create_trainer(load_dataset(shuffled, train_only=["z"]).arrays).is_applicable


def test_score_uses_labelled_rows_only(model):
    assert model.manifest.score.row_count == model.manifest.row_count == 40
    assert model.manifest.unlabelled_row_count == 360


def test_prediction_needs_inputs_only(model):
    loaded, frame = load_model(io.BytesIO(serialize_model(model))), make_frame(seed=2)
    assert list(loaded.required_columns) == ["a", "b"]
    np.testing.assert_array_equal(loaded.predict(frame[["a", "b"]]), model.predict(frame))


@pytest.mark.parametrize("class_count", [0, 2, 3])
def test_teacher_ignores_validation_labels(load_dataset, class_count):
    frame = make_frame()
    if class_count:
        frame["y"] = pd.qcut(frame.y, class_count, labels=False)
    arrays = load_dataset(frame, train_only=["z"]).arrays
    trainer = create_trainer(arrays)
    rows, values = trainer.validator.validation_rows[0], arrays.target.values.copy()
    values[rows] = np.roll(values[rows], 1)
    altered = create_trainer(replace(arrays, target=replace(arrays.target, values=values)))
    labels, altered_labels = (
        [each.label_rows(fold)[:, arrays.row_count :] for fold in (0, 1)]
        for each in (trainer, altered)
    )
    np.testing.assert_allclose(labels[0], altered_labels[0], atol=1e-4, equal_nan=False)
    assert not np.allclose(labels[1], altered_labels[1], atol=0.01)


@pytest.mark.parametrize("class_count", [2, 3])
def test_soft_class_labels_are_accurate_probabilities(load_dataset, class_count):
    frame = make_frame(600, 600).assign(y=lambda each: pd.qcut(each.y, class_count, labels=False))
    dataset = load_dataset(frame.assign(y=frame.y[:90]), train_only=["z"])
    labels = create_trainer(dataset.arrays).label_rows(5)[:, 90:]
    probabilities = np.vstack([1 - labels, labels]) if class_count == 2 else labels
    np.testing.assert_allclose(probabilities.sum(axis=0), 1, atol=1e-5)
    accuracy = np.mean(probabilities.argmax(axis=0) == frame.y[90:])
    assert accuracy > 0.8
    assert probabilities.max(axis=0).mean() == pytest.approx(accuracy, abs=0.1)


@pytest.mark.parametrize("option", ["group", "time"])
def test_unlabelled_rows_respect_groups_and_time(load_dataset, option):
    frame = make_frame(labelled_count=100).assign(key=np.arange(400) // 8)
    trainer = create_trainer(load_dataset(frame, train_only=["z"], **{option: "key"}).arrays)
    labelled_keys, unlabelled_keys = (frame.key[mask] for mask in (frame.y.notna(), frame.y.isna()))
    for fold, rows in enumerate(trainer.validator.validation_rows):
        used_keys = unlabelled_keys[~np.isnan(trainer.label_rows(fold)[0, 100:])]
        assert len(used_keys) > 100
        assert not set(used_keys) & set(labelled_keys.iloc[rows])
        assert option == "group" or used_keys.max() < labelled_keys.iloc[rows].min()
    assert not np.isnan(trainer.label_rows(5)).any()


def test_latest_rows_without_labels_train_model(fit_model):
    frame = make_frame(labelled_count=400).assign(day=np.arange(400))
    frame.loc[60:, "y"] = np.nan
    model = fit_model(frame, train_only=["z"], time="day", drop=["day"])
    assert model.manifest.weight_by_method["distilled"] > 0.4
    assert compute_rmse(model) < 0.45


def test_classifier_learns_from_unlabelled_rows(fit_model):
    frame, test = (make_frame(400, 400, seed) for seed in (0, 1))
    frame["y"] = np.where(frame.y > 0, "high", "low")
    frame.loc[60:, "y"] = None
    model = fit_model(frame, train_only=["z"])
    assert np.mean((model.predict(test) == "high") == (test.y > 0)) > 0.83


def test_predicted_columns_carry_nonlinear_signal(load_dataset, executor):
    trainer = create_trainer(load_dataset(make_frame(), train_only=["z"]).arrays, executor)
    (candidate,) = run_steps(trainer.fit_predicted_columns())
    assert candidate.out_of_fold.compute_error() < 0.45
    inputs = {each: trainer.validator.get_inputs(each)[:40] for each in ("plain", "bins")}
    errors = sum_outputs(candidate.refit, inputs) - trainer.validator.targets[:, :40]
    assert np.sqrt(np.mean(errors**2)) < 0.45
