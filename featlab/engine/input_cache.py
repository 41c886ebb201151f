"""Caches the rows of recent nets in a worker, so that later calls need not build them again."""

import threading
from typing import Any

from cachetools import LRUCache

from featlab.datasets.trial import TrialData
from featlab.engine.lanes import StackedInputs
from featlab.engine.packing import PackedFit, pack_fit
from featlab.training.devices import Device
from featlab.training.spec import FitTask

_MAX_TRIAL_BYTES = 8 << 20
_MAX_PACKED_BYTES = 48 << 20
# The scheduler keeps two batches in progress for each worker.
_MAX_DEVICE_BATCHES = 2


def _count_bytes(data: TrialData) -> int:
    return sum(subset.inputs.nbytes for subset in (data.train, data.halt, data.test))


_lock = threading.Lock()
# An entry's size is capped, so that even the largest table keeps one or two entries.
_trials: LRUCache = LRUCache(
    _MAX_TRIAL_BYTES, getsizeof=lambda data: min(_count_bytes(data), _MAX_TRIAL_BYTES)
)
_packed_fits: LRUCache = LRUCache(
    _MAX_PACKED_BYTES, getsizeof=lambda fit: min(_count_bytes(fit.data), _MAX_PACKED_BYTES // 2)
)
_device_inputs: LRUCache = LRUCache(_MAX_DEVICE_BATCHES)


def pop_packed_fit(task: FitTask, arrays: Any, device: Device) -> PackedFit:
    spec, trial_key = task.spec, (task.spec.data_key, task.trial)
    with _lock:
        packed = _packed_fits.pop(task.key, None)
        if packed and packed.architecture.config.device == device:
            return packed
        if (data := _trials.get(trial_key)) is None:
            data = _trials[trial_key] = spec.source.load_trial(spec.seed, task.trial, arrays)
    return pack_fit(task, task.transform_data(data), device)


def put_packed_fit(task: FitTask, packed: PackedFit) -> None:
    with _lock:
        _packed_fits[task.key] = packed


def put_device_inputs(batch_id: int, inputs: StackedInputs) -> None:
    with _lock:
        _device_inputs[batch_id] = inputs


def pop_device_inputs(batch_id: int | None) -> StackedInputs | None:
    with _lock:
        return _device_inputs.pop(batch_id, None)
