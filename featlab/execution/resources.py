"""The cores and memory that this process may use, under containers and batch schedulers too."""

import contextlib
import math
from collections.abc import Iterator
from pathlib import Path

import loky
import psutil

MAX_DEFAULT_GPU_WORKERS = 4
"""GPU workers share the device. Each draws rows and scores nets while another's kernels run."""

_CGROUP_ROOT = Path("/sys/fs/cgroup")
_CGROUP_MEMBERSHIP = Path("/proc/self/cgroup")
_WORKER_BYTES = 400 << 20
# A worker holds the table, and its encoded rows for a few nets at a time.
_TABLE_COPIES = 6


def get_default_worker_count(table_bytes: int = 0, worker_bytes: int = _WORKER_BYTES) -> int:
    """Returns the number of workers that the usable cores and the free memory allow."""
    core_count, free_bytes = loky.cpu_count(), psutil.virtual_memory().available
    # The file names of cgroup v2, then of v1.
    for (limit,) in (
        *_read_limits("", "memory.max"),
        *_read_limits("memory", "memory.limit_in_bytes"),
    ):
        free_bytes = min(free_bytes, limit - _WORKER_BYTES)
    v1_quotas = _read_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    for quota, period in (*_read_limits("", "cpu.max"), *v1_quotas):
        if quota > 0:
            core_count = min(core_count, math.ceil(quota / period))
    return max(1, min(core_count, free_bytes // (worker_bytes + _TABLE_COPIES * table_bytes)))


def _read_limits(controller: str, *file_names: str) -> Iterator[list[int]]:
    """Yields the files' numbers for this process's cgroup and each ancestor that sets a limit."""
    group = Path("/")
    with contextlib.suppress(OSError):
        for line in _CGROUP_MEMBERSHIP.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controller in controllers.split(","):
                group = Path(path)
    for ancestor in (group, *group.parents):
        directory = _CGROUP_ROOT / controller / ancestor.relative_to("/")
        with contextlib.suppress(OSError, ValueError):  # No such file, or the word "max".
            yield [*map(int, (directory / name).read_text().split()) for name in file_names]
