"""Chooses and prunes the directories of compiled code: one for each jaxlib and processor."""

import contextlib
import hashlib
import platform
import re
import time
from importlib.metadata import version
from pathlib import Path

from featlab._base.paths import get_cache_directory

MAX_CACHE_BYTES = 200 << 20
MAX_UNUSED_SECONDS = 30 * 24 * 3600
# FEATLAB_CACHE may name a directory with other content, so only these names are ever deleted.
_DIRECTORY_PATTERN = re.compile(r"xla-.+-[0-9a-f]{12}")
_ENTRY_PATTERN = re.compile(r"[0-9a-f]{64}(\.lock)?|\.[0-9a-f]{12}\.part")


def prepare_cache_directory() -> Path | None:
    """Returns None if the cache is turned off, and raises OSError if it is unusable."""
    directory = get_cache_directory(f"xla-{version('jaxlib')}-{_compute_processor_hash()}")
    if directory:
        with contextlib.suppress(FileNotFoundError):  # Another worker is pruning too.
            _prune_cache(directory)
    return directory


def _prune_cache(current_directory: Path) -> None:
    """Keeps the most recently used entries that fit, across all versions and processors."""
    directories = [
        path
        for path in current_directory.parent.iterdir()
        if _DIRECTORY_PATTERN.fullmatch(path.name) and path.is_dir() and not path.is_symlink()
    ]
    cutoff = time.time() - MAX_UNUSED_SECONDS
    stale_directories = {path for path in directories if path.stat().st_mtime < cutoff}
    entries = {
        path: path.stat()
        for directory in directories
        for path in directory.iterdir()
        if _ENTRY_PATTERN.fullmatch(path.name)
    }
    total_bytes = 0
    for path, status in sorted(entries.items(), key=lambda entry: -entry[1].st_mtime):
        total_bytes += status.st_size
        if total_bytes > MAX_CACHE_BYTES or status.st_mtime < cutoff:
            path.unlink()
    for directory in stale_directories - {current_directory}:
        with contextlib.suppress(OSError):  # It still has entries in use.
            directory.rmdir()


def _compute_processor_hash() -> str:
    """Homes are shared between hosts, and code built for one processor can crash on another."""
    features = platform.machine() + platform.node()
    with contextlib.suppress(OSError, StopIteration), Path("/proc/cpuinfo").open() as lines:
        features = next(line for line in lines if line.startswith(("flags", "Features")))
    return hashlib.sha256(features.encode()).hexdigest()[:12]
