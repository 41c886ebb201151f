"""Checks each method against a plain NumPy version, and that none reads a feature at test time."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from featlab._base.errors import InputError
from featlab.datasets.table_spec import parse_table_spec
from featlab.execution.executors import InlineExecutor
from featlab.execution.scheduler import iter_responses
from featlab.experiments.experiment import load_experiment
from featlab.experiments.point import NO_POINT
from featlab.experiments.presets import Preset, create_table_preset
from featlab.experiments.report import render_result
from featlab.experiments.run import RunJob
from featlab.experiments.store import RunStore
from featlab.training.masks import build_masks, initialize_weights
from featlab.training.spec import FitTask

METHODS = ["STD+PREDICTED", "STD+DISTILLED", "STD+ENSEMBLE"]
SETTINGS = {"task": "gray", "rho": 0.9, "train_rows": 70, "hidden": 20, "learning_rate": 0.3}
SETTINGS |= {"epochs": 100, "check_every": 5, "patience": 0, "trials": 1}
REGULAR = slice(5)  # The bias and the four bits. The extra feature is column 5.


def make_experiment(*arms, **settings):
    return load_experiment(Preset("", SETTINGS | {"arms": list(arms)} | settings))


def get_scores(experiment, store):
    result = RunJob(experiment, store).finish(InlineExecutor())
    return {row.arm: row.scores.tolist() for row in result.rows}


def compute_log_loss(logits, labels):
    return np.mean(np.logaddexp(0, logits) - labels * logits)


def compute_squared_error(predicted, values):
    return np.mean((predicted - values) ** 2)


class Reference:
    """Trial 0 of SETTINGS in float64. It takes only the rows and initial weights from featlab."""

    def __init__(self):
        (self.spec,) = make_experiment("STD+IN").plan_fits("STD+IN", NO_POINT).specs
        self.data = self.spec.source.load_trial(0, 0, None)
        subsets = (self.data.train, self.data.halt, self.data.test)
        self.x, self.halt_x, self.test_x = (subset.inputs.astype(float) for subset in subsets)
        self.y, self.halt_y, self.test_y = (subset.target[0] for subset in subsets)

    def fit(self, x, y, halt_y, halt_x=None, *, regress=False, replicate=0):
        """Returns the best checkpoint's raw output function. Regression uses Adam."""
        masks = build_masks(self.data, self.spec.roles, self.spec.training)
        initial = initialize_weights(self.data, masks, self.spec.training, 0, 0, replicate)
        width, halt_x = x.shape[1], self.halt_x if halt_x is None else halt_x
        weights = [initial.hidden[0][:width, :20].astype(float), initial.output[0, :20], 0.0]
        means, squares, checkpoints = [0, 0, 0], [0, 0, 0], [list(weights)]

        def predict(weights, inputs):
            return expit(inputs[:, :width] @ weights[0]) @ weights[1] + weights[2]

        for step in range(1, 101):
            hidden, raw = expit(x @ weights[0]), predict(weights, x)
            delta = ((raw if regress else expit(raw)) - y) / len(y)
            hidden_delta = np.outer(delta, weights[1]) * hidden * (1 - hidden)
            for i, gradient in enumerate([x.T @ hidden_delta, hidden.T @ delta, delta.sum()]):
                means[i] = 0.9 * means[i] + gradient
                squares[i] = 0.99 * squares[i] + 0.01 * gradient**2
                adam = 0.1 * means[i] / (1 - 0.9**step)
                adam /= np.sqrt(squares[i] / (1 - 0.99**step)) + 1e-8
                weights[i] = weights[i] - (0.01 * adam if regress else 0.3 * means[i])
            checkpoints += [list(weights)] * (step % 5 == 0)
        compute_loss = compute_squared_error if regress else compute_log_loss
        best = min(checkpoints, key=lambda each: compute_loss(predict(each, halt_x), halt_y))
        return lambda inputs: predict(best, inputs)


@pytest.fixture(scope="module")
def reference():
    return Reference()


def test_distilled_matches_reference(reference, store):
    teacher = reference.fit(reference.x, reference.y, reference.halt_y)
    soft_labels = 0.7 * expit(teacher(reference.x) / 2) + 0.3 * reference.y
    student = reference.fit(reference.x[:, REGULAR], soft_labels, reference.halt_y)
    expected = compute_log_loss(student(reference.test_x), reference.test_y)
    scores = get_scores(make_experiment("STD+DISTILLED", teacher_weight=0.7, temperature=2), store)
    assert scores["STD+DISTILLED"] == pytest.approx([expected], rel=1e-5)


def test_predicted_matches_reference(reference, store):
    feature, folds = reference.x[:, 5], np.arange(70) % 3
    mean, deviation = feature.mean(), feature.std()
    x, halt_x, test_x = (each.copy() for each in (reference.x, reference.halt_x, reference.test_x))
    halt_x[:, 5] = test_x[:, 5] = mean
    for fold in range(3):
        target, halt_target = (
            (values - mean) / deviation for values in (feature, reference.halt_x[:, 5])
        )
        rows = folds != fold
        predictor = reference.fit(x[rows, REGULAR], target[rows], halt_target, regress=True)
        x[~rows, 5] = mean + deviation * predictor(x[~rows])
        for inputs in (halt_x, test_x):
            inputs[:, 5] += deviation * predictor(inputs) / 3
    net = reference.fit(x, reference.y, reference.halt_y, halt_x)
    expected = compute_log_loss(net(test_x), reference.test_y)
    scores = get_scores(make_experiment("STD+PREDICTED", predictor_folds=3), store)
    assert scores["STD+PREDICTED"] == pytest.approx([expected], rel=1e-5)


def test_ensemble_matches_reference(reference, store):
    first, second = (
        reference.fit(reference.x[:, REGULAR], reference.y, reference.halt_y, replicate=index)
        for index in range(2)
    )

    def compute_loss(weight, inputs, labels):
        return compute_log_loss(weight * first(inputs) + (1 - weight) * second(inputs), labels)

    weight = min(
        np.arange(21) / 20, key=lambda x: compute_loss(x, reference.halt_x, reference.halt_y)
    )
    expected = [compute_loss(x, reference.test_x, reference.test_y) for x in (weight, 1, 0)]
    scores = get_scores(make_experiment("STD+ENSEMBLE", "STD"), store)
    assert scores["STD+ENSEMBLE"] + scores["STD"] == pytest.approx(expected[:2], rel=1e-5)
    assert expected[1] != pytest.approx(expected[2], rel=1e-4)


def test_student_without_teacher_weight_equals_std(store):
    scores = get_scores(make_experiment("STD", "STD+DISTILLED", teacher_weight=0, trials=3), store)
    assert scores["STD+DISTILLED"] == scores["STD"]


@pytest.mark.parametrize("arm", METHODS[:2])
def test_test_rows_extra_feature_is_never_read(arm):
    (spec,) = make_experiment(arm).plan_fits(arm, NO_POINT).specs
    responses = iter_responses([FitTask(spec, 0)], None, InlineExecutor())
    tasks = [task for response in responses for task, _ in response.finished]
    assert len(tasks) == 1 + len(spec.dependencies)
    data = spec.source.load_trial(0, 0, None)
    inputs = data.test.inputs + (np.arange(6) == 5)
    changed = replace(data, test=data.test._replace(inputs=inputs))
    for task in tasks:
        first, second = task.transform_data(data), task.transform_data(changed)
        is_read = build_masks(first, task.spec.roles, spec.training).masks.hidden[0].any(axis=1)
        np.testing.assert_array_equal(first.test.inputs[:, is_read], second.test.inputs[:, is_read])


def test_stopped_run_resumes_to_same_scores(store, tmp_path):
    experiment = make_experiment(*METHODS, trials=20)
    job = RunJob(experiment, store)
    for progress in job.iter_progress(InlineExecutor()):
        if progress.fraction > 0.8:
            job.control.stop()
    assert 0 < len(RunJob(experiment, store).tasks) < len(job.tasks)
    assert get_scores(experiment, store) == get_scores(experiment, RunStore(tmp_path / "other"))
    assert RunJob(experiment, store).tasks == []


def test_diverged_predictor_marks_its_dependent(store):
    experiment = make_experiment("STD", "STD+PREDICTED", predictor_rate=1e20, trials=2)
    result = RunJob(experiment, store).finish(InlineExecutor())
    assert [row.diverged_count for row in result.rows] == [0, 2]
    assert "2 diverged" in render_result(result, "text")


def test_arm_settings_equal_global_settings(store):
    overrides = {"teacher_weight": 0.9, "learning_rate": 0.1}
    arms = ("STD", "STD+DISTILLED")
    scores = get_scores(make_experiment(*arms, arm_settings={arms[1]: overrides}), store)
    assert scores["STD"] == get_scores(make_experiment(*arms), store)["STD"]
    assert scores[arms[1]] == get_scores(make_experiment(*arms, **overrides), store)[arms[1]]


def test_extra_weights_name_a_feature(store):
    by_name = make_experiment("STD+OUT", extra_weights={"EF": 0.2})
    expected = make_experiment("STD+OUT", extra_weight=0.2)
    assert get_scores(by_name, store) == get_scores(expected, store)
    with pytest.raises(InputError, match="'FE' is not a feature"):
        make_experiment("STD+OUT", extra_weights={"FE": 0.2})


def test_train_only_columns_of_test_rows_change_no_score(tmp_path, store):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(80, 2)), columns=["a", "b"])
    frame["lab"] = (frame.a * frame.b).where(rng.random(80) > 0.1)
    frame["grade"] = np.where(frame.a > 0, "high", "low")
    frame["y"] = frame.a * frame.b + frame.a + rng.normal(size=80)
    table = {"path": str(tmp_path / "table.csv"), "target": "y", "train_only": ["lab", "grade"]}
    settings = {"arms": METHODS[:2], "trials": 1, "epochs": 20, "predictor_folds": 2}

    def load_with_scaled_rows(rows):
        changed = frame.copy()
        changed.loc[rows, "lab"] *= -3
        changed.loc[rows, "grade"] = "low"
        changed.to_csv(table["path"], index=False)
        return load_experiment(create_table_preset(parse_table_spec(table)), settings)

    experiment = load_with_scaled_rows([])
    source = experiment.plan_fits(METHODS[0], NO_POINT).specs[0].source
    split = source.split_trial(experiment.dataset.shared_arrays, 0, 0)
    original = get_scores(experiment, store)
    assert get_scores(load_with_scaled_rows(split.test), store) == original
    changed = get_scores(load_with_scaled_rows(split.train[:20]), store)
    assert all(changed[arm] != original[arm] for arm in METHODS[:2])
