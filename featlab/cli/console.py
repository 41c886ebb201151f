"""Results on stdout, everything else on stderr, and the exit code."""

import contextlib
import io
import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TextIO

from featlab._base.errors import InputError, RunError, log_crash
from featlab._base.text import sanitize_text
lazy from featlab._base.files import check_writable
lazy from featlab._base.warnings import DataWarning

EXIT_OK, EXIT_FAILED, EXIT_BAD_INPUT, EXIT_INTERRUPTED = 0, 1, 2, 130


def run_with_exit_code(command: Callable[[], int]) -> int:
    """No failure reaches the user as a traceback."""
    try:
        return command()
    except InputError as error:
        print_message(f"Error: {error}")
        return EXIT_BAD_INPUT
    except RunError as error:
        print_message(f"Error: {error}")
        return EXIT_FAILED
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    except MemoryError:
        print_message("Error: featlab ran out of memory.")
        return EXIT_FAILED
    except Exception as error:
        print_message(log_crash(error))
        return EXIT_FAILED


def print_result(text: str) -> None:
    """Writes to stdout. A pipe or a file gets `text` exactly, in UTF-8."""
    if sys.stdout is None:
        raise RunError("There is no standard output to write to.")
    if sys.stdout.isatty():
        text = "\n".join(map(sanitize_text, text.split("\n")))
    try:
        if isinstance(sys.stdout, io.TextIOWrapper):
            encoding = sys.stdout.encoding if sys.stdout.isatty() else "utf-8"
            sys.stdout.reconfigure(encoding=encoding, errors="replace")
        sys.stdout.write(text)
        sys.stdout.flush()
    except OSError as error:
        _redirect_to_null(sys.stdout)
        if not isinstance(error, BrokenPipeError):  # A reader such as `head` has closed the pipe.
            raise RunError(f"Could not write the results: {error.strerror}.") from None


def print_message(text: str) -> None:
    try:
        if sys.stderr:
            print(sanitize_text(text), file=sys.stderr, flush=True)
    except OSError:
        _redirect_to_null(sys.stderr)


def print_warnings(warnings: Iterable[DataWarning]) -> None:
    for warning in warnings:
        print_message(f"Warning: {warning}")


def confirm_overwrite(path: Path, force: bool, inputs: Iterable[str | Path | None]) -> bool:
    """Checks an output path before any work is done, and returns whether to overwrite it.

    `inputs` are the files that the command reads. A terminal is asked about any other file.
    """
    check_writable(path, overwrite=True, inputs=inputs)
    if not force and path.exists() and sys.stdin and sys.stdin.isatty():
        print(sanitize_text(f"Overwrite {path}? [y/N] "), end="", file=sys.stderr, flush=True)
        force = sys.stdin.readline().strip().lower() in ("y", "yes")
    check_writable(path, overwrite=force)
    return force


def _redirect_to_null(stream: TextIO) -> None:
    """Python flushes again at exit, and would report the same failure."""
    with contextlib.suppress(OSError, ValueError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
