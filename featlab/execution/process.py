"""One worker process, from the parent's side."""

import contextlib
import os
import signal
import sys
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Future
from pathlib import Path
from typing import TextIO

import loky
import psutil

from featlab._base import paths
from featlab._base.errors import InputError, RunError
from featlab.execution import worker
lazy from featlab.datasets.arrays import TableArrays
lazy from featlab.training.devices import Device
lazy from featlab.training.requests import TrainRequest, TrainResponse

_MAX_LOG_BYTES = 1 << 20
_STACK_DUMP_PREFIXES = (" ", "Extension modules", "Thread 0x", "Current thread", "Traceback")


class WorkerProcess:
    """A loky pool of one process. After a death it is replaced, not restarted.

    It reads two private attributes of loky, whose minor version is therefore pinned.
    """

    def __init__(self, device: Device) -> None:
        self._fingerprint: str | None = None
        self._log_path = _prepare_log()
        environment = {**worker.get_worker_environment(), "PYTHONSAFEPATH": "1"}
        if device == "cpu":  # Even an unused GPU backend takes device memory and start-up time.
            environment["JAX_PLATFORMS"] = "cpu"
        try:
            with self._log_path.open("a") as log, _detach_from_terminal(log):
                self._log_offset = log.tell()
                self._pool = loky.ProcessPoolExecutor(
                    max_workers=1,
                    initializer=worker.initialize_process,
                    initargs=(os.getpid(), psutil.Process().create_time(), str(self._log_path)),
                    env=environment,
                )
                processes = self._pool._processes
                self.startup: Future[None] = self._pool.submit(worker.load_engine, device)
        except OSError as error:
            raise RunError(f"Could not start a worker: {error}. Try --workers 0.") from None
        self._process = next(iter(processes.values()), None)
        # While this end is open, loky waits for ever on a worker that died in mid-response.
        self._pool._result_queue._writer.close()

    def submit(self, request: TrainRequest, arrays: TableArrays | None) -> Future[TrainResponse]:
        """Raises BrokenExecutor if the worker is known to be dead."""
        is_new = arrays is not None and arrays.fingerprint != self._fingerprint
        future = self._pool.submit(worker.run_request, request, arrays if is_new else None)
        self._fingerprint = arrays.fingerprint if arrays else self._fingerprint
        return future

    def translate_error(self, error: BaseException) -> BaseException:
        """Returns an error that a user can act on, where there is one."""
        if isinstance(error, BrokenExecutor):
            return worker.WorkerDied(self._describe_exit())
        if self.startup.done() and (cause := self.startup.exception()):
            is_input_error = isinstance(cause, InputError)
            return cause if is_input_error else RunError(f"JAX could not start: {cause}")
        return worker.translate_error(error)

    def kill(self) -> None:
        self._pool.shutdown(wait=True, kill_workers=True)

    def _describe_exit(self) -> str:
        code = None
        if self._process is not None:
            self._process.join(timeout=1)
            code = self._process.exitcode
        if code is None or code >= 0:
            message = f"Exit status: {'unknown' if code is None else code}."
        else:
            message = f"It was ended by signal {-code} ({signal.strsignal(-code)})."
            message += " The system may have run out of memory." * (code == -9)
        with contextlib.suppress(OSError), self._log_path.open("rb") as log:
            log.seek(self._log_offset)
            lines = log.read().decode(errors="replace").splitlines()
            lines = [line for line in lines if line and not line.startswith(_STACK_DUMP_PREFIXES)]
            if lines:
                message += f" Its last output: {lines[-1][:300]} (log: {self._log_path})"
        return message


def _prepare_log() -> Path:
    """Returns the null device where no log can be written, as in a read-only home."""
    try:
        path = paths.get_log_path("workers")
        if path.exists() and path.stat().st_size > _MAX_LOG_BYTES:
            path.unlink(missing_ok=True)
        path.touch(mode=0o600)
    except OSError:
        return Path(os.devnull)
    return path


@contextlib.contextmanager
def _detach_from_terminal(log: TextIO) -> Iterator[None]:
    """Applies to a new worker, and to the resource trackers that loky starts with the first."""
    with contextlib.ExitStack() as stack:
        # Textual's replacement for stderr has no descriptor for a child to inherit.
        stack.enter_context(contextlib.redirect_stderr(log))
        # The trackers inherit this. They clean up after a kill, and would warn on the terminal.
        sys.warnoptions.append("ignore")
        stack.callback(sys.warnoptions.pop)
        if sys.platform != "win32":
            # These signals reach the whole process group, and only the parent should handle them.
            previous = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGHUP})
            stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, previous)
        yield
