"""Estimates whether a GPU would finish a job sooner than the CPU workers.

The GPU's constants are assumptions. `benchmarks/gpu.py --timing` compares them with real times.
"""

import math
from collections import defaultdict
from collections.abc import Sequence

from featlab.execution.resources import MAX_DEFAULT_GPU_WORKERS
from featlab.execution.task_queue import add_dependencies
from featlab.training.devices import get_max_gpu_lane_count
from featlab.training.spec import FitSpec, FitTask

# In units of `FitSpec.cost` per second.
_CORE_RATE = 6e10
_GPU_RATE = 2e12
_GPU_STARTUP_SECONDS = 5.0
_GPU_COMPILE_SECONDS = 5.0
# The kernel launches of one update, which every batch pays however few lanes it has.
_GPU_UPDATE_SECONDS = 1e-4
_LINE_SEARCH_UPDATE_COUNT = 30
# Drawing a net's rows and scoring it take a core this long, whatever the device.
_HOST_SECONDS_PER_NET = 1e-3
# The estimates are rough, and a wrong choice of the GPU takes its memory as well as time.
_MIN_SPEEDUP = 5.0


def is_gpu_faster(tasks: Sequence[FitTask], core_count: int) -> bool:
    cpu_seconds, gpu_seconds = estimate_seconds(tasks, core_count)
    return cpu_seconds > _MIN_SPEEDUP * gpu_seconds


def estimate_seconds(tasks: Sequence[FitTask], core_count: int) -> tuple[float, float]:
    """Returns the time on `core_count` cores, and the time on a GPU with nothing compiled."""
    specs_by_shape: dict[tuple, list[FitSpec]] = defaultdict(list)
    for task in add_dependencies(tasks):
        specs_by_shape[task.spec.batch_key].append(task.spec)
    cpu_seconds, gpu_seconds = 0.0, _GPU_STARTUP_SECONDS
    for specs in specs_by_shape.values():
        cost, host_seconds = sum(spec.cost for spec in specs), len(specs) * _HOST_SECONDS_PER_NET
        cpu_seconds += (cost / _CORE_RATE + host_seconds) / core_count
        batch_count = math.ceil(len(specs) / get_max_gpu_lane_count(specs[0]))
        launch_seconds = batch_count * _count_updates(specs[0]) * _GPU_UPDATE_SECONDS
        gpu_seconds += _GPU_COMPILE_SECONDS + launch_seconds + cost / _GPU_RATE
        gpu_seconds += host_seconds / min(core_count, MAX_DEFAULT_GPU_WORKERS)
    return cpu_seconds, gpu_seconds


def _count_updates(spec: FitSpec) -> float:
    """A batch runs until its last net stops, which takes a few times as long as the typical net."""
    training = spec.training
    epochs = min(3 * spec.expected_epochs, training.epochs)
    if training.uses_line_search:
        return epochs * _LINE_SEARCH_UPDATE_COUNT
    return epochs * math.ceil(spec.source.size.train_rows / (training.batch_size or math.inf) or 1)
