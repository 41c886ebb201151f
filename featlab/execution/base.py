"""The interface of every executor, and the simplest one."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Self

lazy from featlab.datasets.arrays import TableArrays
lazy from featlab.engine.trainer import train_chunk
lazy from featlab.training.devices import Device
lazy from featlab.training.requests import TrainRequest, TrainResponse
lazy from featlab.training.spec import FitTask


class Executor(ABC):
    """Runs training requests. It is a context manager that closes itself."""

    device: Device = "cpu"
    is_parallel = True

    @abstractmethod
    def get_slot_count(self, arrays: TableArrays | None) -> int:
        """Returns the number of requests to keep in progress."""

    @abstractmethod
    def submit(self, request: TrainRequest, arrays: TableArrays | None) -> Future[TrainResponse]:
        """The future raises WorkerDied if the request may be sent again."""

    @abstractmethod
    def describe(self) -> str: ...

    def choose_device(self, tasks: Sequence[FitTask]) -> Device:
        return self.device

    def get_executor(self, device: Device) -> Executor:
        """Returns the executor for a device that `choose_device` has returned."""
        return self

    def start(self) -> None:  # noqa: B027
        """Starts any workers now, so that they import JAX while the caller does other work."""

    def close(self) -> None:  # noqa: B027
        """Kills any workers. Requests in progress are lost."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class InlineExecutor(Executor):
    """Runs each request at once in this process, for small fits and inside other pools."""

    is_parallel = False

    def __init__(self, device: Device = "cpu") -> None:
        self.device = device

    def get_slot_count(self, arrays: TableArrays | None) -> int:
        return 1

    def submit(self, request: TrainRequest, arrays: TableArrays | None) -> Future[TrainResponse]:
        future: Future[TrainResponse] = Future()
        future.set_result(train_chunk(request, arrays))
        return future

    def describe(self) -> str:
        return "this process"
