"""Creates the executor that a job's options ask for."""

import atexit
import contextlib
import multiprocessing
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import cache
from typing import Literal, get_args
lazy from importlib.metadata import entry_points

from featlab._base.errors import InputError
from featlab.execution.base import Executor, InlineExecutor
from featlab.execution.pool import ProcessExecutor
from featlab.execution.resources import get_default_worker_count
lazy from featlab.datasets.arrays import TableArrays
lazy from featlab.execution.cluster import DaskExecutor
lazy from featlab.execution.device_choice import is_gpu_faster
lazy from featlab.training.devices import Device
lazy from featlab.training.requests import TrainRequest, TrainResponse
lazy from featlab.training.spec import FitTask

__all__ = ["DeviceOption", "Executor", "InlineExecutor", "ProcessExecutor", "create_executor"]

DeviceOption = Literal["auto", "cpu", "gpu"]
MAX_WORKERS = 256


def create_executor(
    workers: int | None = None,
    cluster: str | None = None,
    device: DeviceOption = "auto",
    *,
    shared: bool = False,
) -> Executor:
    """Starts no worker until `start` or the first request. `workers=0` trains in this process.

    `device="auto"` uses a GPU only from worker processes of this machine, and only for a job that
    it would finish sooner. With `shared`, the default CPU workers stay warm for later callers, and
    no workers are started inside a worker of another process pool.
    """
    check_executor_options(workers, cluster, device)
    if shared and workers is None and cluster is None and _is_in_process_pool():
        workers = 0
    if device == "auto" and (workers == 0 or cluster is not None):
        device = "cpu"

    def open_executor(device: Device) -> contextlib.AbstractContextManager[Executor]:
        if cluster is not None:
            return DaskExecutor(cluster, device)
        if workers == 0:
            return InlineExecutor(device)
        if shared and workers is None and device == "cpu":  # GPU memory is released at `close`.
            with _shared_lock:
                return contextlib.nullcontext(_get_shared_executor(os.getpid()))
        return ProcessExecutor(workers, device)

    return LazyExecutor(open_executor, device, workers)


def check_executor_options(
    workers: int | None, cluster: str | None, device: DeviceOption = "auto"
) -> None:
    if workers is not None and cluster is not None:
        raise InputError("Give either workers or a cluster: a cluster has its own workers.")
    if workers is not None and not (type(workers) is int and 0 <= workers <= MAX_WORKERS):
        raise InputError(
            f"workers must be a whole number from 0 to {MAX_WORKERS}, not {workers!r}."
        )
    if device not in get_args(DeviceOption):
        raise InputError(f"device must be auto, cpu or gpu, not {device!r}.")
    if device == "gpu" and cluster is None and not _has_gpu_plugin():
        raise InputError(
            'device is gpu, but JAX has no GPU plug-in. For NVIDIA: pip install "jax[cuda13]"'
        )


class LazyExecutor(Executor):
    """Opens one executor for each device, when a job first needs it."""

    def __init__(
        self,
        open_executor: Callable[[Device], contextlib.AbstractContextManager[Executor]],
        option: DeviceOption,
        workers: int | None,
    ) -> None:
        self.device = "cpu" if option == "auto" else option
        self._open_executor, self._workers, self._is_auto = open_executor, workers, option == "auto"
        self._executors: dict[Device, Executor] = {}
        self._last_device = self.device
        self._stack, self._lock = contextlib.ExitStack(), threading.Lock()

    def choose_device(self, tasks: Sequence[FitTask]) -> Device:
        if not (self._is_auto and _has_gpu_plugin()):
            return self.device
        if not is_gpu_faster(tasks, self._workers or get_default_worker_count()):
            return "cpu"
        # Only a worker may import JAX, so only a worker can tell whether the plug-in finds a GPU.
        executor = self.get_executor("gpu")
        if isinstance(executor, ProcessExecutor) and executor.has_working_device():
            return "gpu"
        self._is_auto = False
        executor.close()
        return "cpu"

    def get_executor(self, device: Device) -> Executor:
        with self._lock:
            if device not in self._executors:
                self._executors[device] = self._stack.enter_context(self._open_executor(device))
            self._last_device = device
            return self._executors[device]

    def start(self) -> None:
        self.get_executor(self.device)

    def get_slot_count(self, arrays: TableArrays | None) -> int:
        return self.get_executor(self.device).get_slot_count(arrays)

    def submit(self, request: TrainRequest, arrays: TableArrays | None) -> Future[TrainResponse]:
        return self.get_executor(request.device).submit(request, arrays)

    def describe(self) -> str:
        return self.get_executor(self._last_device).describe()

    def close(self) -> None:
        self._stack.close()


_shared_lock = threading.Lock()


@cache
def _get_shared_executor(_process_id: int) -> Executor:
    """The process id is the cache key, so that a forked child starts its own workers."""
    executor = ProcessExecutor()
    atexit.register(executor.close)
    return executor


@cache
def _has_gpu_plugin() -> bool:
    return bool(entry_points(group="jax_plugins"))


def _is_in_process_pool() -> bool:
    return multiprocessing.parent_process() is not None or (
        multiprocessing.current_process().name != "MainProcess"
    )
