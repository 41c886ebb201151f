"""Reads versioned TOML files, and writes output files atomically."""

import os
import secrets
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any
lazy import tomllib

from featlab._base.errors import InputError, RunError


def read_toml(path: Path, latest_format: int) -> dict[str, Any]:
    """Returns the content of an experiment or roles file, without its `format` key."""
    try:
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Could not read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}") from None
    formats = range(1, latest_format + 1)
    if (file_format := content.pop("format", latest_format)) not in formats:
        raise InputError(
            f"{path}: format must be {' or '.join(map(str, formats))}, not {file_format!r}. "
            "A later featlab may open it."
        )
    return content


def check_writable(
    path: Path, *, overwrite: bool, inputs: Iterable[str | Path | None] = ()
) -> None:
    """Raises InputError if `path` cannot or must not be written.

    `inputs` are files that the caller reads. None of them is overwritten, under any name.
    """
    if path.is_dir():
        raise InputError(f"{path} is a directory. Name a file.")
    if path.exists():
        if not path.is_file():
            raise InputError(f"{path} is a pipe or a device. Name a regular file.")
        sources = [Path(each).expanduser() for each in inputs if each]
        if any(source.exists() and source.samefile(path) for source in sources):
            raise InputError(f"{path} is an input of this command. Choose another name.")
        if not overwrite:
            raise InputError(f"{path} exists already. Choose another name, or pass --force.")
    directory = path.resolve().parent
    if not directory.is_dir():
        raise InputError(f"There is no directory {path.parent}.")
    try:  # Permission bits do not show a read-only mount.
        tempfile.TemporaryFile(dir=directory).close()
    except OSError as error:
        raise InputError(f"Cannot write in the directory {directory}: {error.strerror}.") from None


def write_file(path: Path, content: str | bytes, *, overwrite: bool = False) -> None:
    """Writes all of the content or leaves the old file whole."""
    check_writable(path, overwrite=overwrite)
    path = path.resolve()
    temporary_path = path.with_name(f".{secrets.token_hex(6)}.part")
    mode = path.stat().st_mode & 0o777 if path.exists() else 0o666
    try:
        with open(
            temporary_path, "xb", opener=lambda name, flags: os.open(name, flags, mode)
        ) as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(path)
    except OSError as error:
        raise RunError(f"Could not write {path}: {error.strerror}.") from error
    finally:
        temporary_path.unlink(missing_ok=True)
