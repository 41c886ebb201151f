"""An executor on worker processes of this machine."""

import contextlib
import threading
from collections import Counter
from concurrent.futures import BrokenExecutor, Future

from cachetools import LRUCache

from featlab._base.errors import RunError
from featlab.execution.base import Executor
from featlab.execution.process import WorkerProcess
from featlab.execution.resources import MAX_DEFAULT_GPU_WORKERS, get_default_worker_count
lazy from featlab.datasets.arrays import TableArrays
lazy from featlab.training.devices import Device
lazy from featlab.training.requests import TrainRequest, TrainResponse

# Further workers start at their first request.
_MAX_EAGER_WORKERS = 8
_GPU_WORKER_BYTES = 4 << 30


class ProcessExecutor(Executor):
    """Has a separate pool for each worker, so that one death spares the others' requests, and so
    that it knows which table and which batches each worker holds."""

    def __init__(self, workers: int | None = None, device: Device = "cpu") -> None:
        self.device, self._requested_count = device, workers
        self._lock = threading.RLock()
        self._is_closed = False
        self._usable_count = self._count_workers(table_bytes=0)
        self._processes: list[WorkerProcess | None] = [None] * self._usable_count
        self._request_counts = [0] * self._usable_count
        self._worker_by_batch: LRUCache = LRUCache(4 * self._usable_count)
        try:
            for index in range(min(self._usable_count, _MAX_EAGER_WORKERS)):
                self._processes[index] = WorkerProcess(device)
        except BaseException:
            self.close()
            raise

    def has_working_device(self) -> bool:
        """Waits until the first worker has started JAX."""
        return (process := self._processes[0]) is not None and not process.startup.exception()

    def get_slot_count(self, arrays: TableArrays | None) -> int:
        worker_count = self._count_workers(arrays.nbytes) if arrays else len(self._processes)
        self._usable_count = min(worker_count, len(self._processes))
        return 2 * self._usable_count  # A request queued behind each one hides the round trip.

    def submit(self, request: TrainRequest, arrays: TableArrays | None) -> Future[TrainResponse]:
        result: Future[TrainResponse] = Future()
        with self._lock:
            if self._is_closed:
                raise RunError("The workers have been shut down.")
            # A GPU worker's waiting batches count too, because it keeps the rows of only two.
            waiting = Counter(self._worker_by_batch.values())
            least_busy = min(
                range(self._usable_count), key=lambda i: self._request_counts[i] + waiting[i]
            )
            index = self._worker_by_batch.pop(request.batch_id, least_busy)
            process, call = self._submit_to_worker(index, request, arrays)
            self._request_counts[index] += 1

        def forward_result(call: Future[TrainResponse]) -> None:
            with self._lock:
                self._request_counts[index] -= 1
                if self.device == "gpu" and not self._is_closed and not call.exception():
                    for continuation in call.result().unfinished:
                        self._worker_by_batch[continuation.batch_id] = index
            if self._is_closed:
                result.set_exception(RunError("The workers have been shut down."))
            elif error := call.exception():
                result.set_exception(process.translate_error(error))
            else:
                result.set_result(call.result())

        call.add_done_callback(forward_result)
        return result

    def describe(self) -> str:
        return "GPU" if self.device == "gpu" else f"{len(self._processes)} × CPU"

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
        for process in filter(None, self._processes):
            process.kill()

    def _count_workers(self, table_bytes: int) -> int:
        if self._requested_count:
            return self._requested_count
        if self.device == "cpu":
            return get_default_worker_count(table_bytes)
        return min(
            get_default_worker_count(table_bytes, _GPU_WORKER_BYTES), MAX_DEFAULT_GPU_WORKERS
        )

    def _submit_to_worker(
        self, index: int, request: TrainRequest, arrays: TableArrays | None
    ) -> tuple[WorkerProcess, Future[TrainResponse]]:
        """Starts the worker if it has not started or has died."""
        if process := self._processes[index]:
            with contextlib.suppress(BrokenExecutor):
                return process, process.submit(request, arrays)
        process = self._processes[index] = WorkerProcess(self.device)
        try:
            return process, process.submit(request, arrays)
        except BrokenExecutor as error:
            failed: Future[TrainResponse] = Future()
            failed.set_exception(error)
            return process, failed
