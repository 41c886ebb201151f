"""The devices that train nets, and how many nets a GPU trains side by side."""

from typing import Literal

lazy from featlab.training.spec import FitSpec

type Device = Literal["cpu", "gpu"]

# Each width is compiled separately, so there are few.
_LANE_COUNTS = (1, 4, 16, 64, 256, 1024)
MAX_GPU_BATCH_BYTES = 1 << 30
"""The limit on one batch's arrays, padding included, unless a single net is larger."""
# Below this many values in a layer, a step takes as long as launching its kernels. More lanes are
# then free, while their arrays are small enough to upload at once.
_FREE_LAYER_VALUES = 1 << 21
_FREE_BYTES = 1 << 26
# The weights, the best weights, the gradient, the optimiser's arrays and a few checkpoints.
_WEIGHT_COPIES = 16


def get_max_gpu_lane_count(spec: FitSpec) -> int:
    return _round_down(MAX_GPU_BATCH_BYTES / estimate_lane_bytes(spec))


def get_gpu_lane_count(spec: FitSpec, net_count: int) -> int:
    """Returns the width at which to train `net_count` nets. Lanes beyond them are padding."""
    layer_values = _get_batch_row_count(spec) * max(spec.training.hidden, spec.source.size.inputs)
    free_count = min(_FREE_LAYER_VALUES / layer_values, _FREE_BYTES / estimate_lane_bytes(spec))
    needed_count = next((count for count in _LANE_COUNTS if count >= net_count), _LANE_COUNTS[-1])
    return min(max(needed_count, _round_down(free_count)), get_max_gpu_lane_count(spec))


def estimate_lane_bytes(spec: FitSpec) -> int:
    """Estimates one net's device memory: its rows in two layouts, its weights and activations."""
    training, size = spec.training, spec.source.size
    width, column_count = training.hidden, size.inputs + 8
    # Mini-batches are padded in both their number and their size.
    train_rows = 2 * max(size.train_rows, 16 * training.batch_size) if training.batch_size else 0
    data = (2 * (train_rows or size.train_rows) + size.halt_rows) * column_count
    weights = width * (column_count + width * max(training.layers - 1, 0))
    activations = width * training.layers * (3 * _get_batch_row_count(spec) + size.halt_rows)
    return 4 * (data + _WEIGHT_COPIES * weights + activations)


def _get_batch_row_count(spec: FitSpec) -> int:
    row_count = max(spec.source.size.train_rows, 1)
    return min(spec.training.batch_size or row_count, row_count)


def _round_down(lane_count: float) -> int:
    return max(count for count in _LANE_COUNTS if count <= max(lane_count, 1))
