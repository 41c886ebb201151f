"""Early stopping and divergence detection, applied at each halt check of the compiled step."""

from math import inf
from typing import NamedTuple

import jax.numpy as jnp

from featlab.training.forward import Array

STOPPED, RUNNING, DIVERGED = range(3)

# A net has diverged if its training loss ever exceeds this multiple of the initial loss,
_MAX_PEAK_LOSS_RATIO = 100.0
# or ends above this multiple: saturated units keep a diverged net's loss finite and small.
_MAX_FINAL_LOSS_RATIO = 2.0
# A floor on the initial loss in those ratios, for a net that starts with almost none.
_MIN_INITIAL_LOSS = 0.01


class StoppingRule(NamedTuple):
    patience_checks: Array
    tolerance: Array


class CheckLosses(NamedTuple):
    halt: Array
    train: Array
    peak: Array
    """A lower bound on the training loss's maximum since the previous check."""


class StoppingState(NamedTuple):
    """Kept as one float32 vector, because each array of a loop costs a kernel to compile."""

    status: Array = RUNNING
    last_check: Array = -1
    best_check: Array = 0
    best_loss: Array = inf
    gain_threshold: Array = inf
    """A halt loss below this is a gain: it improves on the last gain by more than `tolerance`."""
    last_gain_check: Array = 0
    initial_loss: Array = inf


def apply_check(vector: Array, rule: StoppingRule, losses: CheckLosses, is_final: Array) -> Array:
    """Advances a `StoppingState` by one check. A net that has stopped keeps its state."""
    state = StoppingState(*vector)
    check, is_best = state.last_check + 1, losses.halt < state.best_loss
    is_gain = losses.halt < state.gain_threshold
    last_gain_check = jnp.where(is_gain, check, state.last_gain_check)
    initial = jnp.where(check, state.initial_loss, jnp.maximum(losses.train, _MIN_INITIAL_LOSS))
    should_stop = is_final | (check - last_gain_check == rule.patience_checks)
    has_diverged = ~(losses.peak <= _MAX_PEAK_LOSS_RATIO * initial)  # Also true for NaN.
    has_diverged |= should_stop & (losses.train > _MAX_FINAL_LOSS_RATIO * initial)
    advanced = StoppingState(
        status=jnp.where(has_diverged, DIVERGED, jnp.where(should_stop, STOPPED, RUNNING)),
        last_check=check,
        best_check=jnp.where(is_best, check, state.best_check),
        best_loss=jnp.where(is_best, losses.halt, state.best_loss),
        gain_threshold=jnp.where(is_gain, losses.halt * (1 - rule.tolerance), state.gain_threshold),
        last_gain_check=last_gain_check,
        initial_loss=initial,
    )
    return jnp.where(state.status == RUNNING, jnp.stack(advanced, dtype=vector.dtype), vector)
