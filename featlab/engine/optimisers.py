"""Optimisers, each a pair of pure functions on a net's flat weights.

To add one, add it to `OPTIMISERS` here and name it in `training/config.py`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
lazy import optax

from featlab.engine.objective import Hyperparameters, Objective


class Step(NamedTuple):
    weights: Array
    state: Any
    gradient: Array
    """At the weights before the step."""


class Optimiser(NamedTuple):
    init: Callable[[Hyperparameters, Array], Any]
    """Maps the hyperparameters and the initial weights to a state, which is any tree of arrays."""
    update: Callable[[Objective, Array, Any, Array], Step]
    """Takes the objective, the weights, the state and the learning rate."""


def wrap_optax(create_transformation: Callable[[Hyperparameters], Any]) -> Optimiser:
    """Builds an optimiser from an optax transformation that yields an unscaled ascent direction."""

    def init(hyperparameters: Hyperparameters, weights: Array) -> Any:
        return create_transformation(hyperparameters).init(weights)

    def update(objective: Objective, weights: Array, state: Any, learning_rate: Array) -> Step:
        gradient = objective.compute_gradient(weights)
        direction, state = create_transformation(objective.hyperparameters).update(gradient, state)
        return Step(weights - learning_rate * direction, state, gradient)

    return Optimiser(init, update)


class _ConjugateGradientState(NamedTuple):
    direction: Array
    gradient: Array
    loss: Array
    """0 before the first step."""
    expected_decrease: Array
    """The last step's size times its slope, which gives the next search its initial step."""


def _init_conjugate_gradient(_: Hyperparameters, weights: Array) -> _ConjugateGradientState:
    zeros = jnp.zeros_like(weights)
    return _ConjugateGradientState(zeros, zeros, jnp.float32(0), jnp.float32(0))


def _update_conjugate_gradient(
    objective: Objective, weights: Array, state: _ConjugateGradientState, _: Array
) -> Step:
    """Polak-Ribière, restarted on an ascent direction (Nocedal and Wright, chapters 3 and 5)."""

    def compute_loss_and_gradient(point: Array) -> tuple[Array, Array]:
        return objective.compute_loss(point), objective.compute_gradient(point)

    compute_loss = jax.custom_vjp(lambda point: compute_loss_and_gradient(point)[0])
    compute_loss.defvjp(compute_loss_and_gradient, lambda gradient, scale: (scale * gradient,))

    # A loop of at most one iteration, because under vmap a `cond` would evaluate at every step.
    _, (loss, gradient) = jax.lax.while_loop(
        lambda carry: carry[0],
        lambda _: (jnp.array(False), compute_loss_and_gradient(weights)),
        (state.loss == 0, (state.loss, state.gradient)),
    )
    direction = jnp.where(state.direction @ gradient < 0, state.direction, -gradient)
    slope = jnp.minimum(direction @ gradient, -1e-30)
    decrease = jnp.where(state.expected_decrease > 0, state.expected_decrease, loss)
    step_size = jnp.minimum(decrease / -slope, 10 / jnp.maximum(jnp.linalg.norm(direction), 1e-15))

    # The strong Wolfe conditions, with the curvature bound that conjugate gradient needs.
    line_search = optax.scale_by_zoom_linesearch(
        max_linesearch_steps=20, curv_rtol=0.1, approx_dec_rtol=None, initial_guess_strategy="one"
    )
    step, search = line_search.update(
        step_size * direction,
        line_search.init(weights),
        weights,
        value=loss,
        grad=gradient,
        value_fn=compute_loss,
    )
    has_decreased = search.value < loss
    new_gradient = jnp.where(has_decreased, search.grad, gradient)
    beta = new_gradient @ (new_gradient - gradient) / jnp.maximum(gradient @ gradient, 1e-30)
    state = _ConjugateGradientState(
        direction=jnp.maximum(beta, 0) * direction - new_gradient,
        gradient=new_gradient,
        loss=jnp.where(has_decreased, search.value, loss),
        expected_decrease=jnp.where(has_decreased, search.learning_rate, 0.01) * step_size * -slope,
    )
    return Step(jnp.where(has_decreased, weights + step, weights), state, gradient)


OPTIMISERS = {
    "momentum": wrap_optax(lambda settings: optax.trace(settings.momentum)),
    "adam": wrap_optax(lambda settings: optax.scale_by_adam(b1=settings.momentum, b2=0.99)),
    "cg": Optimiser(_init_conjugate_gradient, _update_conjugate_gradient),
}
