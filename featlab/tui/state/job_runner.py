"""Drives one job in a thread, and streams snapshots of it to the event loop."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future, wait
from enum import StrEnum

from featlab.execution.executors import Executor
from featlab.execution.progress import Job, Progress
from featlab.execution.scheduler import JobControl, JobStopReason
from featlab.tui.threads import start_thread

_UNTHROTTLED_SNAPSHOT_COUNT = 4
_SHUTDOWN_TIMEOUT_SECONDS = 5


class JobKind(StrEnum):
    """Each value completes the sentence "featlab is still ..."."""

    RUN = "training"
    REPRODUCTION = "reproducing"
    ROLE_SEARCH = "advising"
    MODEL_FIT = "fitting"


class JobRunner[J: Job]:
    def __init__(
        self, kind: JobKind, create_job: Callable[[JobControl], J], snapshot_interval: float = 0.25
    ) -> None:
        self.kind, self._create_job, self._snapshot_interval = kind, create_job, snapshot_interval
        self.control = JobControl()
        self.progress = Progress("starting", 0.0)
        self.job: J | None = None
        self._thread: Future[None] | None = None

    async def iter_snapshots[S](
        self, executor: Executor, take_snapshot: Callable[[J], S]
    ) -> AsyncIterator[S]:
        """Yields `take_snapshot(job)`, computed in the job's thread: after each of the first few
        steps, then once per `snapshot_interval` seconds, and at the end."""
        loop, queue = asyncio.get_running_loop(), asyncio.Queue[tuple[S] | None]()

        def send(item: tuple[S] | None) -> None:
            if not loop.is_closed():
                loop.call_soon_threadsafe(queue.put_nowait, item)

        def run_job() -> None:
            try:
                job = self.job = self._create_job(self.control)
                next_time = 0.0
                for step, self.progress in enumerate(job.iter_progress(executor)):
                    is_due = self.control.is_paused or time.monotonic() > next_time
                    if is_due or step < _UNTHROTTLED_SNAPSHOT_COUNT:
                        send((take_snapshot(job),))
                        next_time = time.monotonic() + self._snapshot_interval
                send((take_snapshot(job),))
            finally:
                send(None)

        self._thread = start_thread(run_job)
        while item := await queue.get():
            yield item[0]
        await asyncio.wrap_future(self._thread)

    def stop(self, reason: JobStopReason = "stopped") -> None:
        if not self.control.is_stopped:
            self.control.stop(reason)

    def join(self) -> None:
        """Blocks until a stopped job has saved its finished trials."""
        if self._thread is not None:
            wait([self._thread], _SHUTDOWN_TIMEOUT_SECONDS)
