"""One net's loss on one batch of rows, and its gradient."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.numpy import matmul

from featlab.datasets.trial import Link
from featlab.engine.arithmetic import ACTIVATIONS, multiply, multiply_transposed, sum_rows
from featlab.training.devices import Device
from featlab.training.forward import (
    Array,
    Weights,
    compute_layer_values,
    flatten_weights,
    unflatten_weights,
)

# Keeps the input penalty differentiable where an input's weights are all zero.
_PENALTY_EPSILON = 1e-6
_MAX_LOGIT = 60.0


class StaticConfig(NamedTuple):
    """What compiled code depends on, apart from the arrays' shapes."""

    shapes: Weights
    activation: str
    optimiser: str
    link: Link
    extra_link: Link
    main_output_count: int
    halt_unit_count: int
    """The hidden units that a halt check evaluates: all but most of the padding."""
    has_penalty: bool
    device: Device = "cpu"


class Hyperparameters(NamedTuple):
    """Settings that are passed as arrays, so that changing them compiles nothing."""

    learning_rate: Array
    momentum: Array
    anneal: Array
    weight_decay: Array
    input_penalty: Array
    input_dropout: Array


class Batch(NamedTuple):
    inputs: Array
    """(rows, inputs)"""
    transposed_inputs: Array
    """(inputs, rows). Transposing at each step would cost more than the product does."""
    targets: Array
    """(outputs, rows), 0 where missing."""
    loss_weights: Array
    """(outputs, rows), 0 for missing values and padding."""


class Objective(NamedTuple):
    """Its methods take the net's weights as one flat array."""

    config: StaticConfig
    hyperparameters: Hyperparameters
    mask: Array
    """Flat, like the weights and the gradient."""
    softmax_groups: Array
    """(extra outputs, extra outputs): 1 where two outputs are levels of one category."""
    batch: Batch

    def compute_output_losses(self, flat_weights: Array) -> Array:
        """Returns each output's loss, with squared errors halved."""
        _, raw = self._run_forward(unflatten_weights(flat_weights, self.config.shapes))
        return sum_rows(self._map_links(compute_cell_losses, raw) * self.batch.loss_weights)

    def compute_loss(self, flat_weights: Array) -> Array:
        weights = unflatten_weights(flat_weights, self.config.shapes)
        return self.compute_output_losses(flat_weights).sum() + self._compute_penalty(weights)

    def compute_gradient(self, flat_weights: Array) -> Array:
        """Backpropagates by hand, because autodiff's products all need slow transposes."""
        weights = unflatten_weights(flat_weights, self.config.shapes)
        values, raw = self._run_forward(weights)
        output_delta = self._map_links(_compute_output_gradients, raw) * self.batch.loss_weights
        upstream = multiply(output_delta.T, weights.output)
        hidden, hidden_bias = [], []
        for depth in reversed(range(len(weights.hidden))):
            delta = ACTIVATIONS[self.config.activation].backward(values[depth + 1], upstream)
            hidden.append(matmul(values[depth].T if depth else self.batch.transposed_inputs, delta))
            if depth:
                hidden_bias.append(delta.sum(0, keepdims=True))
                upstream = matmul(delta, weights.hidden[depth].T)
        gradient = Weights(
            hidden=tuple(reversed(hidden)),
            hidden_bias=tuple(reversed(hidden_bias)),
            output=matmul(output_delta, values[-1]),
            output_bias=sum_rows(output_delta)[:, None],
        )
        if self.config.has_penalty:
            gradient = jax.tree.map(jnp.add, gradient, jax.grad(self._compute_penalty)(weights))
        return flatten_weights(gradient) * self.mask

    def _run_forward(self, weights: Weights) -> tuple[list[Array], Array]:
        """Returns each layer's values, and the raw outputs as (outputs, rows)."""
        activate = ACTIVATIONS[self.config.activation].apply
        values = compute_layer_values(weights, self.batch.inputs, activate, multiply)
        return values, multiply_transposed(weights.output, values[-1]) + weights.output_bias

    def _map_links(self, function: Callable[..., Array], raw: Array) -> Array:
        """Calls `function` on the main outputs and on the extra outputs, each with its link."""
        config, targets, split = self.config, self.batch.targets, self.config.main_output_count
        if len(raw) == split or config.link == config.extra_link != "softmax":
            return function(config.link, raw, targets, None)
        return jnp.concatenate(
            [
                function(config.link, raw[:split], targets[:split], None),
                function(config.extra_link, raw[split:], targets[split:], self.softmax_groups),
            ]
        )

    def _compute_penalty(self, weights: Weights) -> Array | float:
        """L2 on every weight but the biases, plus a group lasso on each input's weights."""
        if not self.config.has_penalty:
            return 0.0
        first_layer, *later_layers = (*weights.hidden, weights.output.T)
        input_squares = jnp.sum(first_layer[1:] ** 2, axis=1)  # Row 0 is the bias.
        squares = input_squares.sum() + sum(jnp.sum(matrix**2) for matrix in later_layers)
        norms = jnp.sum(jnp.sqrt(input_squares + _PENALTY_EPSILON))
        strengths = self.hyperparameters
        return 0.5 * strengths.weight_decay * squares + strengths.input_penalty * norms


def compute_cell_losses(link: Link, raw: Array, targets: Array, groups: Array | None) -> Array:
    """Returns the loss of each output on each row."""
    if link == "logistic":
        return jnp.maximum(raw, 0) + jnp.log(1 + jnp.exp(-jnp.abs(raw))) - targets * raw
    if link == "softmax":
        is_class, log_probabilities = _compute_log_softmax(raw, groups)
        return jnp.where(is_class, -targets * log_probabilities, 0.5 * (raw - targets) ** 2)
    return 0.5 * ((jax.nn.sigmoid(raw) if link == "sigmoid" else raw) - targets) ** 2


def _compute_output_gradients(
    link: Link, raw: Array, targets: Array, groups: Array | None
) -> Array:
    if link == "linear":
        return raw - targets
    if link == "softmax":
        is_class, log_probabilities = _compute_log_softmax(raw, groups)
        return jnp.where(is_class, jnp.exp(log_probabilities), raw) - targets
    value = jax.nn.sigmoid(raw)
    return value - targets if link == "logistic" else (value - targets) * value * (1 - value)


def _compute_log_softmax(raw: Array, groups: Array | None) -> tuple[Array | bool, Array]:
    """Normalises over all outputs, or within each of `groups`. Also returns which outputs are
    classes: one that belongs to no group is linear."""
    if groups is None:
        return True, jax.nn.log_softmax(raw, axis=0)
    is_class = jnp.diagonal(groups)[:, None] > 0
    logits = jnp.clip(raw, -_MAX_LOGIT, _MAX_LOGIT)
    return is_class, logits - jnp.log(jnp.where(is_class, multiply(groups, jnp.exp(logits)), 1))
