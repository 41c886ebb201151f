"""Converts one net's rows to the arrays that the compiled step takes."""

import zlib
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from featlab.datasets.trial import Subset, TrialData, create_rng
from featlab.engine.architecture import Architecture, build_architecture, pad_inputs
from featlab.engine.layout import BatchLayout
from featlab.engine.objective import Batch
from featlab.engine.step import MAX_SAMPLE_ROWS, HaltBlock, HaltInputs, TrainInputs
from featlab.training.config import TrainingConfig
from featlab.training.devices import Device
from featlab.training.forward import Weights, flatten_weights, unflatten_weights
from featlab.training.result import get_label_weights
from featlab.training.spec import FitTask

# Hidden values in one block of halt rows: on a CPU, about half of its second-level cache.
_HALT_BLOCK_VALUE_COUNT = {"cpu": 5 << 14, "gpu": 1 << 20}
_MIN_PADDED_BATCH_COUNT = 32


class PackedFit(NamedTuple):
    data: TrialData
    architecture: Architecture
    inputs: TrainInputs
    batch_count: int
    halt_block_count: int
    extra_weight: float
    """The extra outputs' loss weight in the training loss's sample, relative to the main one's."""

    @property
    def shape_key(self) -> Hashable:
        """Equal for the nets of a request that can train side by side."""
        halt_shape = self.inputs.halt and self.inputs.halt.blocks.inputs.shape
        counts = (self.batch_count, self.halt_block_count)
        return self.architecture.config, self.inputs.train.inputs.shape, halt_shape, counts

    def create_initial_weights(self, task: FitTask) -> np.ndarray:
        weights = task.initialize_weights(self.data, self.architecture.connections)
        return flatten_weights(pad_inputs(weights))

    def unpack_weights(self, flat_weights: np.ndarray) -> Weights:
        """Returns a copy, without the weights of padded inputs."""
        weights = unflatten_weights(flat_weights.copy(), self.architecture.config.shapes)
        first_layer = [matrix[: self.data.train.inputs.shape[1]] for matrix in weights.hidden[:1]]
        return Weights((*first_layer, *weights.hidden[1:]), *weights[1:])


def pack_fit(task: FitTask, data: TrialData, device: Device = "cpu") -> PackedFit:
    spec, training = task.spec, task.spec.training
    net = build_architecture(spec, data, device)
    train, batch_count = _build_batches(data.train, _build_targets(task, data, net), net, training)
    sample_weights = train.loss_weights[0, :, :MAX_SAMPLE_ROWS].sum(axis=1).tolist()
    sample_weight = sample_weights[0] or 1.0  # A net may have no labelled row.
    extra_units = net.connections.extra_outputs.values()
    extra_weight = sum(sample_weights[units.start] for units in extra_units) / sample_weight
    halt, halt_block_count, dropout_key = None, 0, None
    if len(data.halt.inputs):
        blocks, halt_block_count = _build_halt_blocks(data.halt, training, device)
        halt = HaltInputs(blocks, net.rule, np.float32(sample_weight), net.output_weights.max())
    if training.input_dropout:
        dropout_key = create_rng(spec.seed, task.trial, 3).integers(1 << 32, dtype=np.uint32)
    inputs = TrainInputs(
        net.hyperparameters, net.mask, net.softmax_groups, train, halt, dropout_key
    )
    return PackedFit(data, net, inputs, batch_count, halt_block_count, extra_weight)


def _build_targets(task: FitTask, data: TrialData, net: Architecture) -> np.ndarray:
    """Returns (outputs, rows), NaN where missing."""
    main_count, row_count = data.train.target.shape
    targets = np.full((len(net.output_weights), row_count), np.nan, np.float32)
    targets[:main_count] = data.train.target
    for name, units in net.connections.extra_outputs.items():
        targets[units] = values = data.outputs[name].values
        if task.spec.roles[name] == "shuffled":
            rng = create_rng(task.spec.seed, task.trial, 2, zlib.crc32(name.encode()))
            targets[units] = values[:, rng.permutation(row_count)]
    return targets


def _build_batches(
    train: Subset, targets: np.ndarray, net: Architecture, training: TrainingConfig
) -> tuple[Batch, int]:
    """The main loss is a weighted mean over the labelled rows, and an extra output's over all."""
    inputs, main_count = train.inputs, len(train.target)
    is_full_batch = training.uses_line_search or not training.batch_size
    batch_count = 1 if is_full_batch else -(-len(inputs) // training.batch_size)
    main_weights, is_missing = get_label_weights(train.target, train.weights), np.isnan(targets)
    row_weights = np.ones(len(inputs), bool) if train.weights is None else train.weights
    extra_weights = _scale_to_sum(row_weights, batch_count)
    loss_weights = ~is_missing * (net.output_weights * extra_weights)
    loss_weights[:main_count] = _scale_to_sum(main_weights, batch_count)
    targets[is_missing] = 0  # NaN times a zero weight would still be NaN.
    if np.count_nonzero(main_weights) < len(inputs):
        order = _interleave_rows(main_weights > 0)
        inputs, targets, loss_weights = inputs[order], targets[:, order], loss_weights[:, order]
    min_count = 1 if is_full_batch else _MIN_PADDED_BATCH_COUNT
    layout = BatchLayout.create(len(inputs), batch_count, min_count, bool(training.batch_size))
    batches = Batch(
        layout.split_rows(inputs, net.padded_input_count),
        layout.split_columns(inputs.T, net.padded_input_count),
        layout.split_columns(targets),
        layout.split_columns(loss_weights),
    )
    return batches, batch_count


def _build_halt_blocks(
    halt: Subset, training: TrainingConfig, device: Device
) -> tuple[HaltBlock, int]:
    row_count, block_rows = (
        len(halt.inputs),
        _HALT_BLOCK_VALUE_COUNT[device] // min(training.hidden, 512),
    )
    block_count = -(-row_count // block_rows)
    layout = BatchLayout.create(row_count, block_count, 1, bool(training.batch_size))
    loss_weights = _scale_to_sum(get_label_weights(halt.target, halt.weights), 1)
    columns = (halt.inputs.T, np.where(np.isnan(halt.target), 0, halt.target), loss_weights[None])
    return HaltBlock(*map(layout.split_columns, columns)), block_count


def _scale_to_sum(weights: np.ndarray, total: float) -> np.ndarray:
    weight_sum = np.count_nonzero(weights) if weights.dtype == bool else weights.sum()
    return (weights * (total / (weight_sum or 1))).astype(np.float32)


def _interleave_rows(is_labelled: np.ndarray) -> np.ndarray:
    """Returns an order that starts with a labelled row and spreads the others evenly, so that
    every mini-batch has its share of them."""
    position = np.empty(len(is_labelled))
    for selection in (is_labelled, ~is_labelled):
        position[selection] = np.linspace(0, 1, selection.sum(), endpoint=False)
    return np.lexsort((~is_labelled, position))
