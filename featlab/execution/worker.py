"""The functions that run in a worker. Importing this module loads neither JAX nor NumPy."""

import gc
import os
import signal
import threading
import time

lazy import psutil

from featlab._base.errors import RunError
from featlab._base.lazy_imports import enable_lazy_imports
lazy from featlab.datasets.arrays import TableArrays
lazy from featlab.engine.compilation import enable_disk_cache
lazy from featlab.engine.runtime import disable_async_dispatch, get_jax_device
lazy from featlab.engine.trainer import train_chunk
lazy from featlab.training.devices import Device
lazy from featlab.training.requests import TrainRequest, TrainResponse

_PARENT_POLL_SECONDS = 0.5

_arrays: TableArrays | None = None


class WorkerDied(Exception):
    """The request may be sent again."""


def get_worker_environment() -> dict[str, str]:
    """Gives each worker one thread. The user's own values take precedence. No worker is pinned to
    a core, so the system spreads the workers of several featlabs by itself."""
    defaults = {
        "PJRT_NPROC": "1",
        # loky would mistake a table or compiled code for a leak, and restart the worker.
        "LOKY_MAX_MEMORY_LEAK_SIZE": "1e18",
        # glibc would return each call's scratch arrays to the system, and fault them in again.
        "MALLOC_MMAP_THRESHOLD_": str(16 << 20),
        "MALLOC_TRIM_THRESHOLD_": str(64 << 20),
        "OPENBLAS_NUM_THREADS": "1",
    }
    return {name: os.environ.get(name, value) for name, value in defaults.items()}


def initialize_process(parent_id: int, parent_start_time: float, log_path: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # XLA writes directly to the descriptors, which would corrupt the explorer's screen.
    with open(log_path, "ab") as log:  # noqa: PTH123
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    arguments = (parent_id, parent_start_time)
    threading.Thread(target=_exit_with_parent, args=arguments, daemon=True).start()
    if hasattr(os, "nice"):
        os.nice(5)  # The explorer's keys take priority when every core is busy.
    if os.environ.get("JAX_PLATFORMS") == "cpu":
        enable_lazy_imports("jax", "jaxlib.mlir", "jaxlib.mosaic", "optax")


def load_engine(device: Device) -> None:
    """Raises InputError if `device` is missing."""
    # Each full collection would traverse all of JAX, which takes as long as fifty small nets.
    gc.disable()
    try:
        enable_disk_cache()
        disable_async_dispatch()
        gc.freeze()
    finally:
        gc.enable()
    get_jax_device(device)


def run_request(request: TrainRequest, new_arrays: TableArrays | None) -> TrainResponse:
    """A table is sent with the first request that needs it, and is kept for later ones."""
    global _arrays
    _arrays = new_arrays or _arrays
    return train_chunk(request, _arrays)


def translate_error(error: BaseException) -> BaseException:
    if isinstance(error, MemoryError) or "RESOURCE_EXHAUSTED" in str(error):
        return RunError("A worker ran out of memory. Try a smaller net, or fewer workers.")
    return error


def _exit_with_parent(parent_id: int, parent_start_time: float) -> None:
    """`os.getppid` cannot tell: on Windows it keeps returning the id of a dead parent."""
    try:
        parent = psutil.Process(parent_id)
        # The start time guards against a reused id, and moves slightly with the system clock.
        if abs(parent.create_time() - parent_start_time) < 2:
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(_PARENT_POLL_SECONDS)
    except psutil.NoSuchProcess:
        pass
    os._exit(1)
