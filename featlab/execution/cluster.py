"""An executor on the workers of a Dask scheduler."""

import asyncio
import contextlib
import logging
import pickle
import time
import warnings
from collections.abc import Coroutine, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import Any
lazy from importlib.util import find_spec

lazy import distributed

from featlab._base.errors import InputError, RunError
from featlab._base.text import format_count
from featlab.execution import remote, worker
from featlab.execution.base import Executor
lazy from featlab.datasets.arrays import TableArrays
lazy from featlab.training.devices import Device
lazy from featlab.training.requests import TrainRequest, TrainResponse

CONNECT_TIMEOUT_SECONDS = 8.0
FIRST_WORKER_TIMEOUT_SECONDS = 15.0
"""How long to wait for the first worker."""
NO_WORKER_TIMEOUT_SECONDS = 60.0
"""How long a run waits for a worker after the last one has gone."""
_MAX_TABLE_SENDS = 5
_EXAMPLE_ADDRESS = "tcp://127.0.0.1:8786"


class DaskExecutor(Executor):
    """Its coroutines run on the Dask client's thread, where the client's methods are awaited."""

    def __init__(self, address: str, device: Device) -> None:
        if find_spec("distributed") is None:
            raise InputError("This needs the cluster extra: pip install distributed")
        self.device = device
        self._address, self._installation_id = address, remote.get_installation_id()
        self._sent_fingerprints: set[str] = set()
        self._send_lock = asyncio.Lock()
        self._is_closed = False
        with contextlib.ExitStack() as stack:
            stack.enter_context(_silence_dask())
            self._client = _connect(address)
            stack.callback(self._client.close)
            self._thread_counts = self._run_coroutine(self._check_workers()).result()
            self._stack = stack.pop_all()

    def get_slot_count(self, arrays: TableArrays | None) -> int:
        self._thread_counts = (
            self._run_coroutine(self._get_thread_counts()).result() or self._thread_counts
        )
        if arrays is not None:
            self._run_coroutine(self._send_table(arrays)).result()
        return 2 * sum(self._thread_counts.values())

    def submit(self, request: TrainRequest, arrays: TableArrays | None) -> Future[TrainResponse]:
        return self._run_coroutine(self._run_request(pickle.dumps(request), arrays))

    def describe(self) -> str:
        return f"cluster of {format_count(len(self._thread_counts), 'worker')}"

    def close(self) -> None:
        """Deletes this client's tables from the workers, and leaves the cluster running."""
        if not self._is_closed:
            if self._sent_fingerprints:
                with contextlib.suppress(RunError, TimeoutError):
                    self._run_coroutine(self._delete_tables()).result(timeout=2)
            self._is_closed = True
            self._stack.close()

    def _run_coroutine(self, coroutine: Coroutine[Any, Any, Any]) -> Future:
        async def await_coroutine() -> Any:
            try:
                return await coroutine
            except CancelledError, asyncio.CancelledError, OSError:
                raise self._create_connection_error() from None

        if self._is_closed or self._client.status != "running":
            coroutine.close()
            raise self._create_connection_error()
        return asyncio.run_coroutine_threadsafe(await_coroutine(), self._client.loop.asyncio_loop)

    def _create_connection_error(self) -> RunError:
        if self._is_closed:
            return RunError("The connection to the cluster has been closed.")
        return RunError(f"Lost the scheduler at {self._address}. Finished trials are kept.")

    async def _get_thread_counts(self) -> dict[str, int]:
        return await self._client.nthreads()

    async def _check_workers(self) -> dict[str, int]:
        """Waits for a worker, checks every installation, and returns each worker's threads."""
        deadline = time.monotonic() + FIRST_WORKER_TIMEOUT_SECONDS
        while not (thread_counts := await self._client.nthreads()):
            if time.monotonic() > deadline:
                raise RunError(
                    f"The cluster has no workers. Start some with: dask worker {self._address}"
                )
            await asyncio.sleep(0.1)
        results = await self._client.run(
            remote.check_installation, self._installation_id, on_error="return"
        )
        errors = {f"The worker {address}": error for address, error in results.items()}
        try:  # The scheduler unpickles each task, so it needs featlab too.
            await self._client.run_on_scheduler(remote.has_table, "")
        except ImportError as missing:
            errors["The scheduler"] = missing
        for location, error in errors.items():
            if isinstance(error, RunError):
                raise error
            if error is not None and not isinstance(error, OSError):  # One may be just leaving.
                release = self._installation_id.partition(",")[0]
                raise RunError(
                    f"{location} cannot run featlab ({error}). "
                    f"Install {release} on every machine of the cluster."
                )
        return thread_counts

    async def _run_request(
        self, pickled_request: bytes, arrays: TableArrays | None
    ) -> TrainResponse:
        fingerprint = arrays.fingerprint if arrays else None
        for _ in range(_MAX_TABLE_SENDS):
            if self._client.status != "running":
                raise self._create_connection_error()
            task = self._client.submit(
                remote.run_request, self._installation_id, pickled_request, fingerprint, pure=False
            )
            try:
                response = await self._await_task(task)
            except distributed.KilledWorker as error:
                raise worker.WorkerDied(f"The last was {error.last_worker.address}.") from None
            except ImportError as error:
                raise RunError(f"A worker of the cluster cannot run featlab: {error}.") from None
            except Exception as error:
                raise worker.translate_error(error) from None
            if response is not None:
                return pickle.loads(response)
            assert arrays is not None
            await self._send_table(arrays)
        raise RunError("The cluster's workers did not take the table. See their logs.")

    async def _await_task(self, task: Any) -> bytes | None:
        """Dask reassigns a dead worker's tasks, but with no worker left it waits for ever."""
        future, last_seen = asyncio.ensure_future(task), time.monotonic()
        while not (await asyncio.wait([future], timeout=min(NO_WORKER_TIMEOUT_SECONDS, 5)))[0]:
            if self._client.status == "running" and await self._client.nthreads():
                last_seen = time.monotonic()
            elif time.monotonic() - last_seen >= NO_WORKER_TIMEOUT_SECONDS:
                future.cancel()
                raise RunError("The cluster's workers have all gone. Finished trials are kept.")
        return future.result()

    async def _send_table(self, arrays: TableArrays) -> None:
        """Sends the table to each worker that lacks it."""
        async with self._send_lock:
            key = arrays.fingerprint
            self._sent_fingerprints.add(key)
            has_table = await self._client.run(remote.has_table, key, on_error="ignore")
            if addresses := [address for address, is_stored in has_table.items() if not is_stored]:
                table = pickle.dumps(arrays)
                await self._client.run(
                    remote.store_table, key, table, workers=addresses, on_error="ignore"
                )

    async def _delete_tables(self) -> None:
        await self._client.run(
            remote.delete_tables, list(self._sent_fingerprints), on_error="ignore"
        )


def _connect(address: str) -> Any:
    try:
        host, port = distributed.comm.get_address_host_port(address)
    except ValueError, TypeError, NotImplementedError:
        host = port = None
    if not host or not port:  # Given no address, Dask would start a cluster of its own.
        raise InputError(f"cluster must be an address such as {_EXAMPLE_ADDRESS}, not {address!r}.")
    try:
        security = distributed.Security().get_connection_args("client")
        with ThreadPoolExecutor(1) as thread:  # A notebook's own thread has a loop running.
            thread.submit(asyncio.run, _probe_address(address, security)).result()
        with warnings.catch_warnings(action="ignore"):  # featlab compares the versions that matter.
            return distributed.Client(
                address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False, name="featlab"
            )
    except OSError, MemoryError:  # Dask reads a web server's first bytes as a huge length.
        raise RunError(
            f"No Dask scheduler answers at {address}. Check the address and its port."
        ) from None
    except Exception as error:  # Such as TLS with no certificates.
        raise RunError(f"Could not join the cluster at {address}: {error}") from None


async def _probe_address(address: str, security: dict[str, Any]) -> None:
    """Dask's own timeout does not cover a port that accepts a connection and sends nothing."""
    async with asyncio.timeout(CONNECT_TIMEOUT_SECONDS):
        (await distributed.comm.connect(address, **security)).abort()


@contextlib.contextmanager
def _silence_dask() -> Iterator[None]:
    """Dask logs to stderr, which is the explorer's screen. Its failures are raised here anyway."""
    logger = logging.getLogger("distributed")
    previous = logger.handlers, logger.propagate
    logger.handlers, logger.propagate = [logging.NullHandler()], False
    try:
        yield
    finally:
        logger.handlers, logger.propagate = previous
