"""Converts roles to masks on the weights, and draws a net's initial weights."""

import zlib
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from featlab.datasets.trial import TrialData, create_rng, round_up
from featlab.roles import INPUT_ROLES, OUTPUT_ROLES, Role
from featlab.training.config import TrainingConfig
from featlab.training.forward import Weights


class ConnectionMasks(NamedTuple):
    masks: Weights
    """True where a connection exists. Padding has none."""
    extra_outputs: dict[str, slice]
    """The output units of each feature that is an extra output."""


def build_masks(
    data: TrialData, roles: Mapping[str, Role], training: TrainingConfig
) -> ConnectionMasks:
    """With a feature in the role `both`, the hidden layers are split in two. The first half
    never sees that feature and feeds every output; the second sees it and feeds only the main
    output. So no path joins a feature to its own output."""
    main_count = len(data.train.target)
    extra_outputs, output_count = {}, main_count
    for name, role in roles.items():
        if role in OUTPUT_ROLES:
            start, output_count = output_count, output_count + len(data.outputs[name].values)
            extra_outputs[name] = slice(start, output_count)
    extra_capacity = data.extra_output_capacity
    if output_count - main_count > extra_capacity:
        extra_capacity = round_up(output_count - main_count, 4, 2)

    # These two describe the units of one layer at a time, starting with the inputs.
    is_active, sees_both = np.zeros((2, data.train.inputs.shape[1]), bool)
    is_active[0] = True
    for name, role in roles.items():
        if role in INPUT_ROLES:
            is_active[data.input_slices[name]] = True
            sees_both[data.input_slices[name]] = role == "both"

    is_split, hidden = sees_both.any(), []
    for _ in range(training.layers):
        units = np.arange(round_up(training.hidden, 8))
        in_second_half = (units >= training.hidden // 2) & is_split
        exists = units < training.hidden
        hidden.append(np.outer(is_active, exists) & ~np.outer(sees_both, ~in_second_half))
        is_active, sees_both = exists, in_second_half

    output = np.zeros((main_count + extra_capacity, len(is_active)), bool)
    output[:main_count] = is_active
    output[main_count:output_count] = is_active & ~sees_both
    masks = Weights(
        hidden=tuple(hidden),
        hidden_bias=tuple(is_active[None] for _ in hidden[1:]),
        output=output,
        output_bias=(np.arange(len(output)) < output_count)[:, None],
    )
    return ConnectionMasks(masks, extra_outputs)


def initialize_weights(
    data: TrialData,
    connections: ConnectionMasks,
    training: TrainingConfig,
    seed: int,
    trial: int,
    replicate: int = 0,
) -> Weights:
    """Draws every connection's weight, masked or not, one unit at a time, so that arms and net
    sizes share the initial weights of their common connections. Each `replicate` is an
    independent draw."""
    masks = connections.masks
    input_count = max((columns.stop for columns in data.input_slices.values()), default=1)
    fan_ins = [input_count] + [training.hidden] * training.layers

    def draw_weights(shape: tuple[int, int], fan_in: int, *stream: int) -> np.ndarray:
        scale = fan_in**-0.5 if training.init_scaling == "fan-in" else 1.0
        if replicate:
            stream = (3, replicate, *stream)
        return training.init_range * scale * _draw_uniform(shape, seed, trial, *stream).T

    hidden = []
    for depth, mask in enumerate(masks.hidden):
        matrix, fan_in = np.zeros(mask.shape, np.float32), fan_ins[depth]
        shape = (training.hidden, fan_in)
        matrix[:fan_in, : training.hidden] = draw_weights(shape, fan_in, 0, depth)
        hidden.append(matrix * mask)

    main_count, fan_in = len(data.train.target), fan_ins[-1]
    output = np.zeros(masks.output.shape, np.float32)
    if training.layers:  # A linear model has no symmetry to break.
        output[:main_count, :fan_in] = draw_weights((fan_in, main_count), fan_in, 1)
        for name, units in connections.extra_outputs.items():
            shape = (fan_in, units.stop - units.start)
            output[units, :fan_in] = draw_weights(shape, fan_in, 2, zlib.crc32(name.encode()))
    output_bias = np.zeros(masks.output_bias.shape, np.float32)
    output_bias[:main_count] = data.initial_output_bias
    return Weights(
        hidden=tuple(hidden),
        hidden_bias=tuple(np.zeros(mask.shape, np.float32) for mask in masks.hidden_bias),
        output=output * masks.output,
        output_bias=output_bias,
    )


@lru_cache(maxsize=16)
def _draw_uniform(shape: tuple[int, int], seed: int, trial: int, *stream: int) -> np.ndarray:
    return create_rng(seed, trial, 1, *stream).uniform(-1, 1, shape)
