"""The compiled step: trains nets from one halt check to a later one, or until they stop."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from featlab.engine.arithmetic import ACTIVATIONS
from featlab.engine.dropout import drop_inputs
from featlab.engine.early_stopping import (
    RUNNING,
    CheckLosses,
    StoppingRule,
    StoppingState,
    apply_check,
)
from featlab.engine.objective import (
    Batch,
    Hyperparameters,
    Objective,
    StaticConfig,
    compute_cell_losses,
)
from featlab.engine.optimisers import OPTIMISERS
from featlab.training.forward import Array, compute_layer_values, unflatten_weights

MAX_SAMPLE_ROWS = 256
"""The training loss at a check is that of the first batch, up to this many rows."""
MAX_CALL_CHECKS = 256


class HaltBlock(NamedTuple):
    inputs: Array
    """(inputs, rows)"""
    targets: Array
    loss_weights: Array
    """(1, rows)"""


class HaltInputs(NamedTuple):
    blocks: HaltBlock
    """With a leading axis of blocks that fit the processor's cache."""
    rule: StoppingRule
    sample_weight: Array
    """The main output's total loss weight in the rows on which the training loss is sampled."""
    max_output_weight: Array


class TrainInputs(NamedTuple):
    """The arrays of one net that training leaves unchanged."""

    hyperparameters: Hyperparameters
    mask: Array
    softmax_groups: Array
    train: Batch
    """With a leading axis of mini-batches."""
    halt: HaltInputs | None
    dropout_key: Array | None
    """None turns input dropout off."""


class TrainState(NamedTuple):
    weights: Array
    """Flat, so that an update is one loop however many layers there are."""
    optimiser_leaves: list[Array]
    """Flattened, so that a worker whose code is cached never imports optax."""


class Selection(NamedTuple):
    stopping: Array
    """A `StoppingState`."""
    best_weights: Array


class StepSchedule(NamedTuple):
    """Shared by the nets of a call. Check 0 precedes training."""

    first_check: Array
    end_check: Array
    epochs: Array
    check_every: Array
    batch_count: Array
    halt_block_count: Array

    def get_epoch(self, check: Array) -> Array:
        return jnp.clip(check * self.check_every, 0, self.epochs)


def initialize_optimiser(config: StaticConfig, settings: Hyperparameters, weights: Array) -> Any:
    """Returns `TrainState.optimiser_leaves`."""
    return jax.tree.leaves(_map_lanes(config, OPTIMISERS[config.optimiser].init, settings, weights))


def train_unchecked(
    config: StaticConfig, inputs: TrainInputs, state: TrainState, schedule: StepSchedule
) -> TrainState:
    """For nets with no halt rows, which have half the code to compile."""
    train = partial(_train_epochs, config, schedule, schedule.first_check, schedule.end_check)
    return _map_lanes(config, train, inputs, state)[0]


def train_checked(
    config: StaticConfig,
    inputs: TrainInputs,
    state: TrainState,
    selection: Selection,
    schedule: StepSchedule,
) -> tuple[TrainState, Selection, Array]:
    """Also returns (checks, nets, 3) losses: halt, training, and the extra outputs' total."""

    def should_continue(carry: tuple) -> Array:
        check, _, selection, _ = carry
        is_running = StoppingState(*selection.stopping.T).status == RUNNING
        return (check < schedule.end_check) & is_running.any()

    def add_check(carry: tuple) -> tuple:
        check, state, selection, losses = carry
        run_check = partial(_run_check, config, schedule, check)
        state, selection, row = _map_lanes(config, run_check, inputs, state, selection)
        losses = lax.dynamic_update_index_in_dim(
            losses, row, check - schedule.first_check, 0, allow_negative_indices=False
        )
        return check + 1, state, selection, losses

    losses = jnp.zeros((MAX_CALL_CHECKS, len(state.weights), 3))
    start = (schedule.first_check, state, selection, losses)
    return lax.while_loop(should_continue, add_check, start)[1:]


def _run_check(
    config: StaticConfig,
    schedule: StepSchedule,
    check: Array,
    inputs: TrainInputs,
    state: TrainState,
    selection: Selection,
) -> tuple[TrainState, Selection, Array]:
    assert inputs.halt
    halt, previous_weights = inputs.halt, state.weights
    state, max_squared_gradient = _train_epochs(config, schedule, check, check + 1, inputs, state)
    objective, rows = _get_objective(config, inputs, 0), slice(MAX_SAMPLE_ROWS)
    batch = objective.batch
    sample = Batch(batch.inputs[rows], None, batch.targets[:, rows], batch.loss_weights[:, rows])
    output_losses = objective._replace(batch=sample).compute_output_losses(state.weights)
    main, extra = jnp.split(output_losses / halt.sample_weight, [config.main_output_count])
    halt_loss = _compute_halt_loss(config, schedule.halt_block_count, halt.blocks, state.weights)
    row = lax.optimization_barrier(jnp.stack([halt_loss, main.sum(), extra.sum()]))
    # An output bias's gradient is the mean error, which bounds the loss from below. So
    # divergence between two checks is detected without computing the loss at every update.
    train_loss, bound = row[1] + row[2], max_squared_gradient.max() / (2 * halt.max_output_weight)
    losses = CheckLosses(row[0], train_loss, jnp.maximum(train_loss, bound))
    is_final = schedule.get_epoch(check) == schedule.epochs
    stopping = apply_check(selection.stopping, halt.rule, losses, is_final)
    is_best = StoppingState(*stopping).best_check == check
    if config.device == "gpu":  # A net that has stopped keeps its lane, and its last weights.
        was_running = StoppingState(*stopping).last_check == check
        state = state._replace(weights=jnp.where(was_running, state.weights, previous_weights))
    best_weights = jnp.where(is_best, state.weights, selection.best_weights)
    return state, Selection(stopping, best_weights), row


def _train_epochs(
    config: StaticConfig,
    schedule: StepSchedule,
    first_check: Array,
    end_check: Array,
    inputs: TrainInputs,
    state: TrainState,
) -> tuple[TrainState, Array]:
    """Trains the epochs that precede the checks from `first_check` up to `end_check`. Also returns
    the largest squared gradient of each output's bias."""
    optimiser, settings = OPTIMISERS[config.optimiser], inputs.hyperparameters
    structure = jax.tree.structure(jax.eval_shape(optimiser.init, settings, state.weights))
    first_epoch, end_epoch = schedule.get_epoch(first_check - 1), schedule.get_epoch(end_check - 1)
    batch_count = schedule.batch_count

    def update_state(index: Array, carry: tuple[TrainState, Array]) -> tuple[TrainState, Array]:
        (weights, leaves), max_squared_gradient = carry
        epoch, batch_index = first_epoch + lax.div(index, batch_count), lax.rem(index, batch_count)
        progress = (epoch + batch_index / batch_count) / schedule.epochs
        learning_rate = settings.learning_rate * (1 - settings.anneal * progress)
        objective = _get_objective(config, inputs, batch_index)
        if (key := inputs.dropout_key) is not None:
            update_index = epoch * batch_count + batch_index
            batch = drop_inputs(objective.batch, settings.input_dropout, key, update_index)
            objective = objective._replace(batch=batch)
        optimiser_state = jax.tree.unflatten(structure, leaves)
        step = optimiser.update(objective, weights, optimiser_state, learning_rate)
        bias_gradient = unflatten_weights(step.gradient, config.shapes).output_bias[:, 0]
        state = TrainState(step.weights, jax.tree.leaves(step.state))
        return state, jnp.maximum(max_squared_gradient, bias_gradient**2)

    update_count = (end_epoch - first_epoch) * batch_count
    return lax.fori_loop(0, update_count, update_state, (state, jnp.zeros(config.shapes.output[0])))


def _compute_halt_loss(
    config: StaticConfig, block_count: Array, blocks: HaltBlock, flat_weights: Array
) -> Array:
    """Covers the main task alone, so that extra outputs do not affect early stopping."""
    weights, main_count = unflatten_weights(flat_weights, config.shapes), config.main_output_count
    activate = ACTIVATIONS[config.activation].apply
    # Rows go on the last axis, where they fill the vector units.
    transposed = lax.optimization_barrier(
        jax.tree.map(lambda matrix: matrix.T[: config.halt_unit_count], weights)
    )

    def add_block(index: Array | int, total: Array | float) -> Array:
        inputs, targets, loss_weights = _get_item(blocks, index)
        last_layer = compute_layer_values(
            transposed, inputs, activate, lambda x, w: w[:, : len(x)] @ x
        )[-1]
        raw = weights.output[:main_count, : len(last_layer)] @ last_layer
        raw += weights.output_bias[:main_count]
        return total + jnp.sum(
            compute_cell_losses(config.link, raw, targets, None) @ loss_weights[0]
        )

    if len(blocks.inputs) == 1:
        return add_block(0, 0.0)
    return lax.fori_loop(0, block_count, add_block, jnp.float32(0))


def _get_objective(config: StaticConfig, inputs: TrainInputs, index: Array | int) -> Objective:
    batch = _get_item(inputs.train, index)
    return Objective(config, inputs.hyperparameters, inputs.mask, inputs.softmax_groups, batch)


def _map_lanes(config: StaticConfig, function: Callable[..., Any], inputs: Any, *state: Any) -> Any:
    """`state` has a leading axis of lanes. On a CPU there is one lane, and `inputs` has no axis."""
    if config.device == "gpu":
        return jax.vmap(function)(inputs, *state)
    return jax.tree.map(lambda array: array[None], function(inputs, *_get_item(state, 0)))


def _get_item(tree: Any, index: Array | int) -> Any:
    """Indexes the leading axis of every array in `tree`."""
    get_item = partial(lax.dynamic_index_in_dim, keepdims=False, allow_negative_indices=False)
    return jax.tree.map(lambda array: array[0] if len(array) == 1 else get_item(array, index), tree)
