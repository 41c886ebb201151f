"""The interface of a job, and its progress."""

import time
from collections.abc import Iterator
from typing import NamedTuple, Protocol

lazy from featlab.execution.executors import Executor
lazy from featlab.execution.scheduler import JobControl


class Progress(NamedTuple):
    phase: str
    fraction: float
    seconds_left: float | None = None


class Job[T](Protocol):
    """A run, the scorecard, a search for roles or a fit."""

    @property
    def control(self) -> JobControl: ...

    def iter_progress(self, executor: Executor) -> Iterator[Progress]:
        """Does the work, a little before each yield."""

    def get_result(self) -> T:
        """Returns the result so far. Any thread may call it."""


def format_time_left(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{seconds / 60:.0f} min" if seconds > 99 else f"{seconds:.0f} s"


class EtaEstimator:
    """Estimates the time left from the rate since the first result, which excludes compiling."""

    def __init__(self) -> None:
        self._start: tuple[float, float] | None = None

    def get_progress(self, phase: str, fraction: float) -> Progress:
        now = time.monotonic()
        self._start = self._start or (now, fraction)
        elapsed, progress = now - self._start[0], fraction - self._start[1]
        has_estimate = elapsed > 0.5 and progress > 0
        return Progress(
            phase, fraction, elapsed / progress * (1 - fraction) if has_estimate else None
        )

    def restart(self) -> None:
        self._start = None
