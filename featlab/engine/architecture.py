"""What the trials of a spec share: the net's connections, its static config and its settings."""

import threading
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache, cached

from featlab.datasets.trial import TrialData, round_up
from featlab.engine.early_stopping import StoppingRule
from featlab.engine.layout import TILE_SIZE
from featlab.engine.objective import Hyperparameters, StaticConfig
from featlab.roles import OUTPUT_ROLES
from featlab.training.devices import Device
from featlab.training.forward import Weights, flatten_weights
from featlab.training.masks import ConnectionMasks, build_masks
from featlab.training.spec import FitSpec

_MAX_CACHED_WEIGHTS = 1 << 20


class Architecture(NamedTuple):
    connections: ConnectionMasks
    config: StaticConfig
    hyperparameters: Hyperparameters
    rule: StoppingRule
    mask: np.ndarray
    """Flat, with padded inputs."""
    softmax_groups: np.ndarray
    output_weights: np.ndarray
    """(outputs, 1): each output's weight in the loss."""
    has_numeric_extras: bool

    @property
    def padded_input_count(self) -> int:
        shapes = self.config.shapes
        return shapes.hidden[0][0] if shapes.hidden else shapes.output[1]


def _get_cache_key(spec: FitSpec, data: TrialData, device: Device) -> Hashable:
    """A table's trials differ in the levels of their categories, and so in their columns."""
    extras = (data.outputs[name] for name, role in spec.roles.items() if role in OUTPUT_ROLES)
    outputs = tuple((len(output.values), output.link) for output in extras)
    widths = (data.train.inputs.shape[1], len(data.train.target), data.extra_output_capacity)
    return spec.key, device, widths, data.link, data.extra_link, outputs, *data.input_slices.items()


@cached(
    LRUCache(_MAX_CACHED_WEIGHTS, getsizeof=lambda net: len(net.mask) + 4096),
    key=_get_cache_key,
    lock=threading.Lock(),
)
def build_architecture(spec: FitSpec, data: TrialData, device: Device) -> Architecture:
    training, main_count = spec.training, len(data.train.target)
    connections = build_masks(data, spec.roles, training)
    masks = pad_inputs(connections.masks)
    output_weights = np.ones((len(masks.output), 1), np.float32)
    softmax_groups = np.zeros((len(masks.output),) * 2, np.float32)
    for name, units in connections.extra_outputs.items():
        output_weights[units] = spec.extra_weights.get(name, training.extra_weight)
        softmax_groups[units, units] = data.outputs[name].link == "softmax"
    config = StaticConfig(
        masks.shapes,
        training.activation,
        training.optimiser,
        data.link,
        data.extra_link,
        main_count,
        halt_unit_count=round_up(training.hidden, 4),
        has_penalty=training.weight_decay > 0 or training.input_penalty > 0,
        device=device,
    )
    return Architecture(
        connections,
        config,
        Hyperparameters(*(np.float32(getattr(training, name)) for name in Hyperparameters._fields)),
        StoppingRule(np.float32(training.patience_checks), np.float32(training.tolerance)),
        flatten_weights(masks).astype(np.float32),
        softmax_groups[main_count:, main_count:].copy(),
        output_weights,
        has_numeric_extras=not softmax_groups.any(),
    )


def pad_inputs(weights: Weights) -> Weights:
    """Adds inputs with zero weights, so that the first hidden layer's products are whole tiles."""
    if not weights.hidden or not (count := -len(first := weights.hidden[0]) % TILE_SIZE):
        return weights
    padded = np.concatenate([first, np.zeros((count, first.shape[1]), first.dtype)])
    return Weights((padded, *weights.hidden[1:]), *weights[1:])
