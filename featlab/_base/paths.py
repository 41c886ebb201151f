"""featlab's own directories. Each is private to its owner."""

import errno
import os
from pathlib import Path

import platformdirs


def get_home_directory() -> Path:
    """Returns the directory of stored runs and logs."""
    return _create_private_directory(
        Path(os.environ.get("FEATLAB_HOME") or platformdirs.user_data_dir("featlab"))
    )


def get_log_path(name: str) -> Path:
    return _create_private_directory(get_home_directory() / "logs") / f"{name}.log"


def get_cache_directory(name: str = "") -> Path | None:
    """Returns a directory for compiled code, or None if FEATLAB_CACHE is `off`.

    Whoever can write to it can run code as the user. So it is never inside the home directory,
    which people share, and PermissionError is raised if other users can write to it.
    """
    setting = os.environ.get("FEATLAB_CACHE")
    if setting == "off":
        return None
    root = _create_private_directory(Path(setting or platformdirs.user_cache_dir("featlab")))
    for directory in (root, root / name):
        status = _create_private_directory(directory).stat()
        if os.name == "posix" and (status.st_uid != os.getuid() or status.st_mode & 0o022):
            raise PermissionError(errno.EPERM, "Others can write to it", str(directory))
        if not os.access(directory, os.W_OK):
            raise PermissionError(errno.EACCES, "It is read-only", str(directory))
    return root / name


def _create_private_directory(directory: Path) -> Path:
    directory = directory.expanduser().absolute()
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    return directory
