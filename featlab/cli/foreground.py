"""Runs a command's job: its executor, its progress bar, and its response to signals."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from featlab._base import paths
from featlab._base.errors import RunError
from featlab.cli.console import EXIT_INTERRUPTED, print_message
from featlab.execution.executors import DeviceOption, Executor, create_executor
lazy from featlab.execution.progress import Job
lazy from featlab.execution.progress_bar import run_with_progress

_SIGNAL_NAMES = ("SIGINT", "SIGTERM", "SIGHUP")


class ForegroundRunner:
    def __init__(self, executor: Executor) -> None:
        self.executor = executor
        self.is_interrupted = False
        self.job: Job[Any] | None = None

    def run_job(self, job: Job[Any]) -> None:
        """After a signal, returns as soon as the job has saved its finished work."""
        self.job = job
        if self.is_interrupted:  # A library swallowed the KeyboardInterrupt.
            raise KeyboardInterrupt
        try:
            paths.get_cache_directory()
        except OSError as error:
            print_message(f"Note: compiled code is not kept in {error.filename}. {error.strerror}.")
        run_with_progress(job.iter_progress(self.executor))

    def handle_signal(self, number: int, _frame: Any) -> None:
        if not self.is_interrupted:
            self.is_interrupted = True
            if self.job is None:
                raise KeyboardInterrupt
            self.job.control.stop("interrupted")
        elif signal.Signals(number).name != "SIGHUP":  # One closed terminal sends SIGHUP twice.
            os._exit(EXIT_INTERRUPTED)


@contextmanager
def open_runner(
    workers: int | None, cluster: str | None, device: DeviceOption = "auto"
) -> Iterator[ForegroundRunner]:
    """The first signal lets the job save and ends the command. The second ends it at once."""
    runner = ForegroundRunner(create_executor(workers, cluster, device))
    handlers = {number: signal.signal(number, runner.handle_signal) for number in _list_signals()}
    try:
        with runner.executor:
            yield runner
    except Exception as error:
        if runner.is_interrupted and isinstance(error, RunError):  # Such as a save that failed.
            print_message(f"Error: {error}")
            raise KeyboardInterrupt from None
        # Libraries turn a KeyboardInterrupt into errors of their own.
        if not runner.is_interrupted or runner.job is not None:
            raise
        raise KeyboardInterrupt from None
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _list_signals() -> list[int]:
    """Omits SIGHUP if it is being ignored, as under nohup."""
    if threading.current_thread() is not threading.main_thread():
        return []
    numbers = {name: getattr(signal, name) for name in _SIGNAL_NAMES if hasattr(signal, name)}
    return [
        number
        for name, number in numbers.items()
        if name != "SIGHUP" or signal.getsignal(number) != signal.SIG_IGN
    ]
