"""The functions that run on a cluster. Messages are bytes, so that Dask does not inspect them."""

import os
import pickle
import threading
from functools import cache
from importlib.metadata import version

from cachetools import LRUCache

from featlab._base.errors import RunError
from featlab._base.source_hash import compute_source_hash
from featlab.execution import worker
lazy from featlab.engine.trainer import train_chunk
lazy from featlab.training.devices import Device

_lock = threading.Lock()
# Enough for a few users at once. It also bounds what a killed featlab leaves behind.
_tables: LRUCache = LRUCache(4)


@cache
def get_installation_id() -> str:
    """Two installations with the same id give the same scores."""
    return (
        f"featlab {version('featlab')}, jaxlib {version('jaxlib')}, engine {compute_source_hash()}"
    )


def check_installation(expected_id: str) -> None:
    if (actual_id := get_installation_id()) != expected_id:
        raise RunError(
            f"A worker of the cluster has {actual_id}, and this machine has {expected_id}. "
            "Install the same featlab, jaxlib, optax and numpy on both."
        )


def has_table(fingerprint: str) -> bool:
    return fingerprint in _tables


def store_table(fingerprint: str, pickled_arrays: bytes) -> None:
    arrays = pickle.loads(pickled_arrays)
    with _lock:
        _tables[fingerprint] = arrays


def delete_tables(fingerprints: list[str]) -> None:
    with _lock:
        for fingerprint in fingerprints:
            _tables.pop(fingerprint, None)


def run_request(expected_id: str, pickled_request: bytes, fingerprint: str | None) -> bytes | None:
    """Returns None if this worker lacks the table, because it joined late or evicted it."""
    check_installation(expected_id)
    request = pickle.loads(pickled_request)
    with _lock:
        _load_engine(request.device)
        arrays = _tables.get(fingerprint)
    if fingerprint is not None and arrays is None:
        return None
    return pickle.dumps(train_chunk(request, arrays))


@cache
def _load_engine(device: Device) -> None:
    os.environ.update(worker.get_worker_environment())
    worker.load_engine(device)
