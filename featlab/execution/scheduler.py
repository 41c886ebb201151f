"""Sends batches of nets to an executor until all have finished or the job is stopped."""

import queue
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from dataclasses import replace
from typing import Literal

from featlab._base.errors import RunError
from featlab.execution.executors import Executor
from featlab.execution.worker import WorkerDied
lazy from featlab.datasets.arrays import TableArrays
lazy from featlab.execution.task_queue import TaskQueue
lazy from featlab.training.requests import TrainRequest, TrainResponse
lazy from featlab.training.result import FitResult
lazy from featlab.training.spec import FitTask

# A GPU's batches are large, so it takes longer to send their state back and forth.
_CALL_SECONDS = {"cpu": 0.12, "gpu": 1.0}
_MAX_ATTEMPTS = 3

JobStopReason = Literal["stopped", "interrupted"]
"""`stopped` was the user's choice. An `interrupted` run is offered for resuming."""


class JobControl:
    """Pauses or stops a job from another thread or from a signal handler."""

    def __init__(self) -> None:
        self.is_paused = self.is_stopped = False
        self.reason: JobStopReason = "stopped"
        self._step_count = 0
        # Finished calls, and None to wake the scheduler after a change of state.
        self._events: queue.SimpleQueue[Future[TrainResponse] | None] = queue.SimpleQueue()

    def pause(self) -> None:
        self.is_paused = True

    def resume(self) -> None:
        self.is_paused = False
        self._events.put(None)

    def step(self) -> None:
        """Allows one more call while paused."""
        self._step_count += 1
        self._events.put(None)

    def stop(self, reason: JobStopReason = "stopped") -> None:
        self.is_stopped, self.reason = True, reason
        self._events.put(None)


def iter_responses(
    tasks: Sequence[FitTask],
    arrays: TableArrays | None,
    executor: Executor,
    control: JobControl | None = None,
) -> Iterator[TrainResponse]:
    """Trains the tasks and their dependencies, and yields each call's response as it arrives."""
    if not tasks:
        return
    control = control or JobControl()
    executor = executor.get_executor(executor.choose_device(tasks))
    slot_count, seconds = executor.get_slot_count(arrays), _CALL_SECONDS[executor.device]
    unstarted = TaskQueue(tasks, slot_count, executor.device)
    # Each request is paired with the number of its failed attempts.
    pending: deque[tuple[TrainRequest, int]] = deque()
    running: dict[Future[TrainResponse], tuple[TrainRequest, int]] = {}
    call_count = 0

    def submit_requests() -> None:
        nonlocal call_count
        while len(running) < slot_count and (not control.is_paused or control._step_count):
            if not pending:
                if not (batch := unstarted.pop_batch(allow_partial=2 * len(running) < slot_count)):
                    return
                # The first calls return at once, so that the first curves appear soon.
                limit = 0.0 if call_count < slot_count and executor.device == "cpu" else seconds
                pending.append((TrainRequest(batch, limit, device=executor.device), 0))
            if control.is_paused and control._step_count:
                control._step_count -= 1
            request, failure_count = pending.popleft()
            future = executor.submit(request, arrays)
            running[future], call_count = (request, failure_count), call_count + 1
            future.add_done_callback(control._events.put)

    while (running or pending or unstarted) and not control.is_stopped:
        submit_requests()
        future = control._events.get()
        if future is None or future not in running or control.is_stopped:
            continue
        request, failure_count = running.pop(future)
        try:
            response = future.result()
        except WorkerDied as error:
            if failure_count + 1 >= _MAX_ATTEMPTS:
                message = f"A worker died {_MAX_ATTEMPTS} times on one batch. {error}"
                raise RunError(message) from None
            pending.append((request, failure_count + 1))
            continue
        response.finished.extend([*unstarted.mark_finished(*each) for each in response.finished])
        pending.extend((replace(each, seconds=seconds), 0) for each in response.unfinished)
        if executor.is_parallel:  # Workers should not be idle while the caller uses the response.
            submit_requests()
        yield response


def iter_results(
    tasks: Sequence[FitTask],
    arrays: TableArrays | None,
    executor: Executor,
    control: JobControl | None = None,
) -> Iterator[tuple[int, FitResult]]:
    """Yields each task's index in `tasks` and its result, as it finishes."""
    indices: dict[tuple[str, int], list[int]] = {}
    for index, task in enumerate(tasks):
        indices.setdefault(task.key, []).append(index)
    for response in iter_responses(tasks, arrays, executor, control):
        for task, result in response.finished:
            yield from ((index, result) for index in indices.get(task.key, ()))
