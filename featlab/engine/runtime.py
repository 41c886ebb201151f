"""Selects JAX's device and settings, without changing those of a caller who also uses JAX."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import jax

from featlab._base.errors import InputError
from featlab.training.devices import Device

_PREALLOCATE = "XLA_PYTHON_CLIENT_PREALLOCATE"


@cache
def get_jax_device(device: Device) -> Any:
    """If this starts JAX's backends, they allocate GPU memory on demand and not 75% at once."""
    is_unset = _PREALLOCATE not in os.environ
    os.environ.setdefault(_PREALLOCATE, "false")
    try:
        return jax.devices(device)[0]
    except RuntimeError as error:
        if device == "cpu":
            raise
        raise InputError(f"device is gpu, but JAX found no GPU: {error}") from None
    finally:
        if is_unset:
            os.environ.pop(_PREALLOCATE, None)


def disable_async_dispatch() -> None:
    """For featlab's own workers, where handing each call to another thread only costs time."""
    _ = jax.devices  # Loads the module that defines the option, if JAX is imported lazily.
    jax.config.update("jax_cpu_enable_async_dispatch", False)


@contextmanager
def use_engine_settings(device: Device) -> Iterator[None]:
    """Affects this thread only."""
    with (
        jax.default_device(get_jax_device(device)),
        # A GPU's default, TF32, would make scores depend on the width of the batch. A CPU's is
        # already float32, and its inline products are ten times as slow at "highest".
        jax.default_matmul_precision("highest" if device == "gpu" else "default"),
        jax.enable_x64(False),
        jax.debug_nans(False),
        jax.debug_infs(False),
        jax.numpy_rank_promotion("allow"),
        jax.numpy_dtype_promotion("standard"),
        jax.transfer_guard("allow"),
    ):
        yield
