"""Compiles each shape once, and caches the code on disk for later launches.

JAX's own cache would trace the function again at every launch, which takes a third as long as
compiling it, and it works only through global settings.
"""

import contextlib
import hashlib
import logging
import os
import pickle
import zlib
from collections.abc import Callable, Hashable
from functools import cache
from importlib.metadata import version
from itertools import starmap
from pathlib import Path
from typing import Any

import jax
from filelock import FileLock
from jax.experimental import serialize_executable
from jax.stages import Compiled

from featlab._base.errors import InputError, RunError
from featlab._base.files import write_file
from featlab.engine.cache_directory import prepare_cache_directory
from featlab.engine.runtime import get_jax_device
from featlab.training import forward
from featlab.training.devices import Device

TRACED_FILES = (*sorted(Path(__file__).parent.rglob("*.py")), Path(forward.__file__))
"""Compiled code is keyed on these alone, so an edit to any other file recompiles nothing."""

_LOCK_TIMEOUT_SECONDS = 15
_CPU_OPTIONS: dict[str, Any] = {
    # Higher levels compile more slowly and run no faster: level 3 even fails to vectorise.
    "xla_backend_optimization_level": 1,
    # By default XLA uses half of an AVX-512 register. Other processors keep their own width.
    "xla_cpu_prefer_vector_width": 512,
    # Emits small products inline, so that a small net's whole loop becomes one kernel.
    "xla_cpu_multi_thread_eigen": False,
}
_COMPILER_OPTIONS: dict[Device, dict[str, Any]] = {"cpu": _CPU_OPTIONS, "gpu": {}}

_cache_directory: Path | None = None
_executables: dict[Hashable, Compiled] = {}


def enable_disk_cache() -> None:
    """Only featlab's own workers call this, because loading code can make XLA write to stderr,
    which they redirect to a log."""
    global _cache_directory
    try:
        _cache_directory = prepare_cache_directory()
    except OSError as error:
        logging.warning("Compiled code will not be cached: %s", error)


def call_compiled(
    device: Device, function: Callable[..., Any], static: Hashable, *arguments: Any
) -> Any:
    """Calls `function(static, *arguments)` under jit. `arguments` are trees of arrays."""
    leaves, structure = jax.tree.flatten(arguments)
    shapes = tuple((leaf.shape, leaf.dtype) for leaf in leaves)
    key = (device, function.__name__, static, structure, shapes)
    if key not in _executables:

        def compile_function() -> Compiled:
            # The arrays that loaded code returns have a layout in their type, which loops reject.
            types = jax.tree.unflatten(structure, starmap(jax.ShapeDtypeStruct, shapes))
            with jax.default_device(get_jax_device(device)):
                lowered = jax.jit(function, static_argnums=0).lower(static, *types)
                return lowered.compile(_COMPILER_OPTIONS[device])

        if _cache_directory:
            path = _cache_directory / _compute_file_name(key, device)
            _executables[key] = _load_or_compile(path, device, compile_function)
        else:
            _executables[key] = compile_function()
    return _executables[key](*arguments)


def _load_or_compile(
    path: Path, device: Device, compile_function: Callable[[], Compiled]
) -> Compiled:
    """One worker compiles while the others that need the same code wait. They then load it
    concurrently, outside the lock."""
    with contextlib.ExitStack() as lock:
        if not path.exists():
            with contextlib.suppress(OSError, NotImplementedError):  # The lock only saves time.
                file_lock = FileLock(f"{path}.lock", _LOCK_TIMEOUT_SECONDS, poll_interval=0.01)
                lock.enter_context(file_lock)
        if path.exists():
            lock.close()
            if compiled := _load_executable(path, device):
                return compiled
        _save_executable(compiled := compile_function(), path)
        return compiled


def _compute_file_name(key: tuple, device: Device) -> str:
    device_kind = get_jax_device(device).device_kind
    parts = (key, _compute_traced_hash(), device_kind, os.environ.get("XLA_FLAGS"))
    return hashlib.sha256(repr(parts).encode()).hexdigest()


@cache
def _compute_traced_hash() -> str:
    sources = b"".join(path.read_bytes() for path in TRACED_FILES)
    return hashlib.sha256(f"{jax.__version__} {version('optax')}".encode() + sources).hexdigest()


def _load_executable(path: Path, device: Device) -> Compiled | None:
    """The directory is private to its owner, so a pickle is no more of a risk than the machine
    code inside it. zlib's checksum keeps a damaged entry from running."""
    try:
        code, in_tree, out_tree = pickle.loads(zlib.decompress(path.read_bytes()))
        os.utime(path)  # Pruning goes by the time of last use.
        jax_device = get_jax_device(device)
        return serialize_executable.deserialize_and_load(
            code, in_tree, out_tree, jax_device.client, [jax_device]
        )
    except Exception as error:
        logging.warning("Compiling again, since %s did not load: %r", path, error)
        return None


def _save_executable(compiled: Compiled, path: Path) -> None:
    try:
        content = zlib.compress(pickle.dumps(serialize_executable.serialize(compiled)), 1)
        write_file(path, content, overwrite=True)
    except (ValueError, NotImplementedError, InputError, RunError) as error:
        logging.warning("Compiled code was not cached: %s", error)
