"""The two failures that featlab reports in a line, with no traceback."""

from collections.abc import Iterable
lazy import difflib
lazy import time
lazy import traceback

lazy from featlab._base import paths


class InputError(ValueError):
    """A file, setting or table that the user can correct. The command line exits with 2.

    Examples
    --------
    >>> import featlab
    >>> try:
    ...     featlab.run("fig44")
    ... except featlab.InputError as error:
    ...     print(error)
    There is no preset 'fig44'. Did you mean 'fig4'?
    """


class RunError(RuntimeError):
    """Work that could not be finished, for a stated reason. The command line exits with 1.

    Examples
    --------
    >>> import featlab
    >>> try:
    ...     result = featlab.run("fig4", rho=0.5, trials=3, epochs=40)
    ... except featlab.RunError as error:  # Such as a full disk or a lost cluster.
    ...     print("Finished trials are stored.", error)
    """


def suggest_name(name: str, known: Iterable[str]) -> str:
    """Returns a sentence that offers the nearest known name, or else lists the first few."""
    by_casefold = {candidate.casefold(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name.casefold(), by_casefold, n=1)
    if nearest:
        return f"Did you mean {by_casefold[nearest[0]]!r}?"
    names = list(by_casefold.values())
    return f"Choose from: {', '.join(names[:12])}{', ...' if len(names) > 12 else '.'}"


def log_crash(error: BaseException) -> str:
    """Logs a plain traceback, and returns a line to show.

    The line omits the error's message, which may quote a user's rows.
    """
    summary = f"featlab met an unexpected error ({type(error).__name__})."
    try:
        with (path := paths.get_log_path("crash")).open("a", errors="backslashreplace") as log:
            print(time.strftime("\n%Y-%m-%d %H:%M:%S"), file=log)
            traceback.print_exception(error, file=log)
    except OSError, RunError:
        return f"{summary} Its log could not be written."
    return f"{summary} The details are in {path}"
