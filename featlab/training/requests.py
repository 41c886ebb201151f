"""The messages between the scheduler and a worker: one short, pure call on a batch of nets.

Streaming, pause, stop and recovery from a dead worker all rely on the call being short and
idempotent.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from featlab.training.devices import Device
from featlab.training.result import FitResult
from featlab.training.snapshots import Snapshot
from featlab.training.spec import FitTask


@dataclass(frozen=True)
class TrainRequest:
    """The fields from `state` to `batch_id` are None until a worker has started the tasks."""

    tasks: tuple[FitTask, ...]
    seconds: float
    """The call's approximate time limit. It has no effect on any result."""
    state: tuple[np.ndarray, ...] | None = None
    """The engine's own arrays, with one row for each net."""
    curves: tuple[np.ndarray, ...] | None = None
    """Each net's curve so far."""
    snapshots: tuple[tuple[Snapshot, ...], ...] | None = None
    """Each net's snapshots so far."""
    batch_id: int | None = None
    """Lets a GPU worker find the batch's rows on its device, where it left them."""
    device: Device = "cpu"


class TrainResponse(NamedTuple):
    finished: list[tuple[FitTask, FitResult]]
    unfinished: list[TrainRequest]
