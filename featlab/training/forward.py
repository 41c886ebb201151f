"""A net's weights and its forward pass, for NumPy and JAX arrays alike."""

import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from featlab.datasets.trial import Link, sigmoid

type Array = Any

# Hidden values in one block of rows, so that a block fits the processor's cache.
_BLOCK_VALUE_COUNT = 1 << 15


class Weights(NamedTuple):
    hidden: tuple[Array, ...]
    """(inputs, units) for each hidden layer. The first one's bias is its first row."""
    hidden_bias: tuple[Array, ...]
    """(1, units) for each later hidden layer."""
    output: Array
    """(outputs, units), the main task's first."""
    output_bias: Array
    """(outputs, 1)"""

    @property
    def shapes(self) -> Weights:
        hidden, hidden_bias = (tuple(part.shape for part in parts) for parts in self[:2])
        return Weights(hidden, hidden_bias, self.output.shape, self.output_bias.shape)


def flatten_weights(weights: Weights) -> Array:
    """Concatenates the arrays in the order that saved models use."""
    parts = (*weights.hidden, *weights.hidden_bias, weights.output, weights.output_bias)
    return weights.output.__array_namespace__().concatenate([part.ravel() for part in parts])


def unflatten_weights(flat: Array, shapes: Weights) -> Weights:
    """The inverse of `flatten_weights`. `shapes` is the `Weights.shapes` of the original."""
    end = 0

    def read_array(shape: tuple[int, ...]) -> Array:
        nonlocal end
        return flat[end : (end := end + math.prod(shape))].reshape(shape)

    hidden = tuple(map(read_array, shapes.hidden))
    hidden_bias = tuple(map(read_array, shapes.hidden_bias))
    return Weights(hidden, hidden_bias, read_array(shapes.output), read_array(shapes.output_bias))


def squareplus(x: Array) -> Array:
    """A smooth relu that needs no exponential (Barron 2021)."""
    return 0.5 * (x + x.__array_namespace__().sqrt(x * x + 0.25))


_ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "sigmoid": sigmoid,
    "tanh": np.tanh,
    "relu": lambda x: np.maximum(x, 0),
    "squareplus": squareplus,
}


def compute_layer_values(
    weights: Weights,
    inputs: Array,
    activate: Callable[[Array], Array],
    multiply: Callable[[Array, Array], Array] = operator.matmul,
) -> list[Array]:
    """Returns the inputs, then each hidden layer's activations, as (rows, units)."""
    values = [inputs]
    for depth, matrix in enumerate(weights.hidden):
        total = multiply(values[-1], matrix)
        values.append(activate(total + weights.hidden_bias[depth - 1] if depth else total))
    return values


def compute_last_layer(weights: Weights, inputs: np.ndarray, activation: str) -> np.ndarray:
    return compute_layer_values(weights, inputs, _ACTIVATIONS[activation])[-1]


def compute_raw_outputs(weights: Weights, inputs: np.ndarray, activation: str) -> np.ndarray:
    """Returns (outputs, rows), before the link function."""
    step = max(_BLOCK_VALUE_COUNT // weights.output.shape[1], 64)
    blocks = [
        weights.output @ compute_last_layer(weights, inputs[start : start + step], activation).T
        for start in range(0, max(len(inputs), 1), step)
    ]
    return np.concatenate(blocks, axis=1) + weights.output_bias


def apply_link(raw: np.ndarray, link: Link) -> np.ndarray:
    """Returns values on the net's scale, (1, rows), or class probabilities, (classes, rows)."""
    raw = raw.astype(np.float64)
    if link == "linear":
        return raw
    if link == "sigmoid":
        return sigmoid(raw)
    if link == "logistic":
        return sigmoid(np.concatenate([-raw, raw]))
    odds = np.exp(raw - raw.max(axis=0))
    return odds / odds.sum(axis=0)
