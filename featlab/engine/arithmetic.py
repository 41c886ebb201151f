"""Products and activations, in the forms that XLA runs fastest at these small sizes."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from jax.numpy import matmul

from featlab.training.forward import squareplus

# Up to this many terms, a product is cheaper as fused elementwise work than as a library call.
_MAX_UNROLLED_TERMS = 6
# Up to this many columns, XLA emits a product inline, and its transpose is cheap.
_MAX_INLINE_COLUMNS = 32

# A minimax fit of (2σ(x) - 1) / x in x², on |x| ≤ 16. It is within 2e-7 of σ in float32, as
# XLA's own is, and takes half the time.
_NUMERATOR = (0.008908435487, 51.51207146, 33729.00394, 5086839.616, 151414454.8)
_DENOMINATOR = (1.0, 1608.386719, 494670.9976, 35409412.94, 302828918.6)


def multiply(left: Array, right: Array) -> Array:
    """Computes `left @ right`, unrolled into elementwise work if the inner axis is short."""
    if len(right) > _MAX_UNROLLED_TERMS:
        return matmul(left, right)
    return sum((left[:, k, None] * right[k] for k in range(1, len(right))), left[:, :1] * right[0])


def multiply_transposed(directions: Array, values: Array) -> Array:
    """Computes `directions @ values.T`, without transposing `values` if that is large."""
    if values.shape[1] <= _MAX_INLINE_COLUMNS:
        return matmul(directions, values.T)
    return lax.optimization_barrier(jnp.einsum("ru,du->rd", values, directions)).T


def sum_rows(values: Array) -> Array:
    """Uses a product, because XLA's reduction makes two passes and takes four times as long."""
    return matmul(values, jnp.ones_like(values[0]))


def sigmoid(x: Array) -> Array:
    x = jnp.clip(x, -16.0, 16.0)
    square = x * x
    denominator = _evaluate_polynomial(_DENOMINATOR, square)
    # XLA ends a fused loop at a division, so adding the ½ afterwards would cost a second pass.
    return (denominator + x * _evaluate_polynomial(_NUMERATOR, square)) / (
        denominator + denominator
    )


def tanh(x: Array) -> Array:
    """Computes 2σ(2x) - 1 from the same polynomials as `sigmoid`."""
    x = jnp.clip(x + x, -16.0, 16.0)
    square = x * x
    return x * _evaluate_polynomial(_NUMERATOR, square) / _evaluate_polynomial(_DENOMINATOR, square)


def _evaluate_polynomial(coefficients: tuple[float, ...], x: Array) -> Array:
    total = coefficients[0] * x + coefficients[1]
    for coefficient in coefficients[2:]:
        total = total * x + coefficient
    return total


class Activation(NamedTuple):
    apply: Callable[[Array], Array]
    backward: Callable[[Array, Array], Array]
    """Maps the unit's output, and the gradient at that output, to the gradient at its input."""


ACTIVATIONS = {
    "sigmoid": Activation(sigmoid, lambda value, gradient: gradient * value * (1 - value)),
    "tanh": Activation(tanh, lambda value, gradient: gradient * (1 - value**2)),
    "squareplus": Activation(
        squareplus, lambda value, gradient: gradient * value**2 / (value**2 + 0.0625)
    ),
    "relu": Activation(
        lambda x: jnp.maximum(x, 0), lambda value, gradient: jnp.where(value > 0, gradient, 0)
    ),
}
