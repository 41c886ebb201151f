"""Compares the engine with plain NumPy, SciPy and autodiff."""

from dataclasses import replace

import jax
import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit

from featlab.datasets.trial import Subset
from featlab.engine import arithmetic
from featlab.engine.dropout import drop_inputs
from featlab.engine.objective import Batch, Hyperparameters, Objective, StaticConfig
from featlab.engine.packing import pack_fit
from featlab.training.forward import Weights, flatten_weights
from featlab.training.masks import build_masks, initialize_weights
from featlab.training.result import HALT, TRAIN

SUBSET_NAMES = ("train", "halt", "test")


class ReferenceNet:
    """One hidden layer in float64, with no padding, masks or batching."""

    def __init__(self, task):
        spec = task.spec
        self.data, self.training = spec.source.load_trial(0, task.trial, None), spec.training
        connections = build_masks(self.data, spec.roles, self.training)
        initial = initialize_weights(self.data, connections, self.training, 0, task.trial)
        unit_count, output_count = self.training.hidden, 1 + len(connections.extra_outputs)
        self.columns = np.flatnonzero(connections.masks.hidden[0].any(axis=1))
        self.initial_weights = [
            initial.hidden[0][self.columns, :unit_count].astype(float),
            initial.output[:output_count, :unit_count].T.astype(float),
            initial.output_bias[:output_count, 0].astype(float),
        ]
        extras = [self.data.outputs[name].values for name in connections.extra_outputs]
        self.targets = np.vstack([self.data.train.target, *extras]).T
        self.is_sigmoid = np.array([True] + [self.data.extra_link == "sigmoid"] * len(extras))
        output_weights = [
            spec.extra_weights.get(name, self.training.extra_weight)
            for name in connections.extra_outputs
        ]
        self.loss_weights = np.array([1, *output_weights])
        self.input_scales = np.ones(self.training.epochs)
        self.activate = {"sigmoid": expit, "tanh": np.tanh}[self.training.activation]

    def run_forward(self, weights, inputs):
        hidden = self.activate(inputs[:, self.columns] @ weights[0])
        raw = hidden @ weights[1] + weights[2]
        return hidden, np.where(self.is_sigmoid, expit(raw), raw)

    def compute_error(self, weights, subset):
        predicted, target = self.run_forward(weights, subset.inputs)[1][:, 0], subset.target[0]
        if self.data.link == "logistic":
            return -np.mean(np.log(np.where(target == 1, predicted, 1 - predicted)))
        return np.sqrt(np.mean((predicted - target) ** 2)) * self.data.scale

    def compute_gradient(self, weights, input_scales=1):
        inputs, training = self.data.train.inputs * input_scales, self.training
        hidden, outputs = self.run_forward(weights, inputs)
        has_slope = self.is_sigmoid & (self.data.link != "logistic")
        slope = np.where(has_slope, outputs - outputs**2, 1)
        output_delta = (outputs - self.targets) * slope * self.loss_weights / len(outputs)
        hidden_slope = 1 - hidden**2 if training.activation == "tanh" else hidden * (1 - hidden)
        hidden_delta = output_delta @ weights[1].T * hidden_slope
        # The penalties' derivatives, written out. Row 0 is the bias, which is not penalised.
        norms = np.sqrt(np.sum(weights[0] ** 2, axis=1, keepdims=True) + 1e-6)
        first_penalty = (training.weight_decay + training.input_penalty / norms) * weights[0]
        first_penalty[0] = 0
        return [
            inputs[:, self.columns].T @ hidden_delta + first_penalty,
            hidden.T @ output_delta + training.weight_decay * weights[1],
            output_delta.sum(0),
        ]

    def iter_weights(self):
        """Yields the weights before training and after each epoch."""
        training, weights, beta = self.training, self.initial_weights, self.training.momentum
        means, squares = ([0 * array for array in weights] for _ in range(2))
        yield weights
        for step in range(1, training.epochs + 1):
            gradient = self.compute_gradient(weights, self.input_scales[step - 1])
            if training.optimiser == "momentum":
                updates = means = [beta * m + g for m, g in zip(means, gradient, strict=True)]
            else:
                means = [beta * m + (1 - beta) * g for m, g in zip(means, gradient, strict=True)]
                squares = [0.99 * s + 0.01 * g**2 for s, g in zip(squares, gradient, strict=True)]
                updates = [
                    m / (1 - beta**step) / (np.sqrt(s / (1 - 0.99**step)) + 1e-8)
                    for m, s in zip(means, squares, strict=True)
                ]
            rate = training.learning_rate * (1 - training.anneal * (step - 1) / training.epochs)
            weights = [w - rate * u for w, u in zip(weights, updates, strict=True)]
            yield weights


F1 = {"task": "f1-f2", "squeeze": 0.1}
NOISY = {"task": "f1-noisy", "standardise": True}


@pytest.mark.parametrize(
    "settings",
    [
        {"role": "drop"},
        {"role": "input"},
        {"hidden": 100, "learning_rate": 0.05},
        {"extra_weight": 0.5, "hidden": 19},
        {"source": F1, "optimiser": "adam", "learning_rate": 0.02},
        {"anneal": True},
        {"activation": "tanh", "learning_rate": 0.1},
        {"source": NOISY, "extra_weight": 0.05, "extra_weights": {"EF(B)": 0.4}},
        {"weight_decay": 0.01},
        {"role": "input", "input_penalty": 0.003},
    ],
    ids=str,
)
def test_every_epoch_matches_reference(make_task, train_tasks, settings):
    task = make_task(check_every=1, epochs=150, **settings)
    (result,), reference = train_tasks(task), ReferenceNet(task)
    history, data = list(reference.iter_weights()), reference.data
    halt_errors = [reference.compute_error(weights, data.halt) for weights in history]
    train_errors = [reference.compute_error(weights, data.train) for weights in history]

    assert result.curve[:, HALT] == pytest.approx(halt_errors, rel=2e-4)
    assert result.curve[:, TRAIN] == pytest.approx(train_errors, rel=2e-3)
    assert halt_errors[result.best_epoch] == pytest.approx(min(halt_errors), rel=2e-5)
    expected_score = reference.compute_error(history[result.best_epoch], data.test)
    assert result.score == pytest.approx(expected_score, rel=2e-4)


def test_row_weights_equal_repeated_rows(make_task, train_tasks, map_source):
    def transform_subsets(data, transform_subset, transform_extras):
        subsets = {name: transform_subset(getattr(data, name)) for name in SUBSET_NAMES}
        output = data.outputs["EF"]._replace(values=transform_extras(data.outputs["EF"].values))
        return replace(data, outputs={"EF": output}, **subsets)

    def get_counts(row_count):
        return np.arange(row_count) // 2 % 2 * 2  # Half of the rows are absent, half doubled.

    def repeat_rows(array):
        return array.repeat(get_counts(array.shape[1]), axis=1)

    def weight_data(data):
        return transform_subsets(
            data, lambda x: x._replace(weights=0.3 * get_counts(len(x.inputs))), lambda x: x
        )

    def repeat_data(data):
        return transform_subsets(
            data, lambda x: Subset(repeat_rows(x.inputs.T).T, repeat_rows(x.target)), repeat_rows
        )

    weighted, repeated = train_tasks(
        make_task(source=map_source("weighted", weight_data)),
        make_task(source=map_source("repeated", repeat_data)),
    )
    np.testing.assert_allclose(weighted.curve, repeated.curve, rtol=1e-4)
    for metric in ("score", "accuracy", "auc", "brier"):
        assert getattr(weighted, metric) == pytest.approx(getattr(repeated, metric), rel=1e-4)


def test_unlabelled_rows_train_only_extra_outputs(make_task, train_tasks, map_source):
    is_labelled = np.arange(70) >= 50

    def remove_labels(data):
        target = np.where(is_labelled, data.train.target, np.nan)
        return replace(data, train=data.train._replace(target=target))

    (result,) = train_tasks(make_task(source=map_source("unlabelled", remove_labels)))
    reference = ReferenceNet(make_task())
    reference.loss_weights = np.stack([is_labelled / is_labelled.mean(), np.ones(70)], axis=1)
    errors = [reference.compute_error(x, reference.data.halt) for x in reference.iter_weights()]
    assert result.curve[:, HALT] == pytest.approx(errors[::5], rel=2e-4)


def test_input_dropout_matches_reference(make_task, train_tasks):
    task = make_task(input_dropout=0.25, epochs=600, check_every=1)
    (result,), reference = train_tasks(task), ReferenceNet(task)
    key, ones = pack_fit(task, reference.data).inputs.dropout_key, np.ones((70, 6), np.float32)
    masks = jax.vmap(lambda index: drop_inputs(Batch(ones, ones.T, 0, 0), 0.25, key, index).inputs)
    masks = np.asarray(masks(np.arange(600)))
    assert (masks[..., 0] == 1).all()
    is_dropped = masks[..., 1:] == 0
    assert masks[..., 1:][~is_dropped] == pytest.approx(4 / 3)
    assert is_dropped.mean() == pytest.approx(0.25, abs=0.005)
    for axis in range(3):  # Neighbouring updates, rows and columns are independent.
        both_dropped = is_dropped & np.roll(is_dropped, 1, axis)
        assert both_dropped.mean() == pytest.approx(0.25**2, abs=0.003)

    reference.input_scales = masks
    errors = [reference.compute_error(x, reference.data.halt) for x in reference.iter_weights()]
    assert result.curve[:, HALT] == pytest.approx(errors, rel=2e-4)


@pytest.mark.parametrize("trial", range(3))
def test_conjugate_gradient_descends_like_scipy(make_task, train_tasks, trial):
    task = make_task("drop", trial=trial, optimiser="cg", hidden=3, init_range=1.0, check_every=1)
    (result,), reference = train_tasks(task), ReferenceNet(task)
    offsets = np.cumsum([array.size for array in reference.initial_weights])[:-1]

    def unflatten(flat):
        parts = zip(np.split(flat, offsets), reference.initial_weights, strict=True)
        return [part.reshape(template.shape) for part, template in parts]

    def flatten(arrays):
        return np.concatenate([array.ravel() for array in arrays])

    expected = minimize(
        lambda flat: reference.compute_error(unflatten(flat), reference.data.train),
        flatten(reference.initial_weights),
        jac=lambda flat: flatten(reference.compute_gradient(unflatten(flat))),
        method="CG",
        options={"maxiter": 60},
    )
    losses = result.curve[:, TRAIN]
    assert (np.diff(losses) <= 1e-6).all()
    assert losses[0] - losses[-1] > 0.8 * (losses[0] - expected.fun)


def build_random_objective(activation, link, extra_link, layer_count):
    rng, main_count = np.random.default_rng(0), 3 if link == "softmax" else 1

    def draw_normal(*shape):
        return rng.normal(size=shape).astype(np.float32)

    weights = Weights(
        tuple(0.5 * draw_normal(8, 8) for _ in range(layer_count)),
        tuple(draw_normal(1, 8) for _ in range(layer_count - 1)),
        draw_normal(main_count + 4, 8),
        draw_normal(main_count + 4, 1),
    )
    # The extra outputs are a category of three levels, then a number.
    softmax_groups = np.pad(np.ones((3, 3), np.float32), (0, 1))
    one_hot = np.eye(3, dtype=np.float32)[:, rng.integers(3, size=(2, 12))]
    targets = np.vstack([one_hot[:main_count, 0], one_hot[:, 1], draw_normal(1, 12)])
    inputs = draw_normal(12, 8)
    objective = Objective(
        StaticConfig(weights.shapes, activation, "adam", link, extra_link, main_count, 8, True),
        Hyperparameters(*np.full(len(Hyperparameters._fields), 0.1, np.float32)),
        np.ones_like(flatten_weights(weights)),
        softmax_groups,
        Batch(inputs, inputs.T, targets, np.tile(rng.random(12, np.float32), (main_count + 4, 1))),
    )
    return objective, weights


@pytest.mark.parametrize(
    "architecture",
    [
        ("sigmoid", "sigmoid", "linear", 1),
        ("relu", "softmax", "softmax", 2),
        ("squareplus", "logistic", "softmax", 3),
        ("relu", "linear", "sigmoid", 0),
    ],
    ids=str,
)
def test_backpropagation_matches_autodiff(architecture):
    objective, weights = build_random_objective(*architecture)
    compute_both = jax.jit(
        lambda flat: (objective.compute_gradient(flat), jax.grad(objective.compute_loss)(flat))
    )
    np.testing.assert_allclose(*compute_both(flatten_weights(weights)), rtol=1e-3, atol=2e-4)


@pytest.mark.parametrize("layer_count", [0, 2])
def test_penalty_gradient_matches_closed_form(layer_count):
    objective, weights = build_random_objective("relu", "linear", "linear", layer_count)
    batch = objective.batch._replace(loss_weights=0 * objective.batch.loss_weights)
    strengths = objective.hyperparameters._replace(weight_decay=0.3, input_penalty=0.7)
    objective = objective._replace(batch=batch, hyperparameters=strengths)

    first, *later = (*weights.hidden, weights.output.T)
    first = 0.3 * first + 0.7 * first / np.linalg.norm(first, axis=1, keepdims=True)
    first[0] = 0
    *hidden, output = first, *(0.3 * matrix for matrix in later)
    biases = tuple(0 * bias for bias in weights.hidden_bias)
    expected = Weights(tuple(hidden), biases, output.T, 0 * weights.output_bias)
    actual = jax.jit(objective.compute_gradient)(flatten_weights(weights))
    np.testing.assert_allclose(actual, flatten_weights(expected), atol=1e-5)


def test_sigmoid_and_tanh_are_accurate_to_float32():
    x = np.linspace(-40, 40, 100_001, dtype=np.float32)
    np.testing.assert_allclose(jax.jit(arithmetic.sigmoid)(x), expit(x.astype(float)), atol=3e-7)
    np.testing.assert_allclose(jax.jit(arithmetic.tanh)(x), np.tanh(x.astype(float)), atol=6e-7)
