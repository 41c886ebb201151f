"""Runs the explorer in a terminal, and releases the workers however it exits."""

import contextlib
import gc
import os
import select
import sys
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from featlab._base.errors import InputError, RunError, log_crash
lazy from featlab.tui.app import ExplorerApp

_SIGHUP_EXIT_CODE = 129


@dataclass(frozen=True)
class LaunchRequest:
    """The command line's arguments."""

    source: str | None = None
    """A preset's name, or the path of an experiment file or a table."""
    settings: Sequence[str] = ()
    """KEY=VALUE pairs."""
    table_options: dict[str, Any] = field(default_factory=dict)
    workers: int | None = None
    cluster: str | None = None
    device: Literal["auto", "cpu", "gpu"] = "auto"
    start_tour: bool = False


def run_explorer(request: LaunchRequest) -> int:
    """Returns the exit code. Bad arguments raise InputError after the screen is restored."""
    # Textual reads standard input and draws on standard error.
    if not all(map(os.isatty, (0, 1, 2))) or os.environ.get("TERM") == "dumb":
        raise InputError(
            "The explorer needs a terminal that it can draw on. Without one, use "
            "featlab run PRESET, or featlab compare TABLE --target COLUMN."
        )
    # Smooth scrolling divides by the window's size in pixels, which may be 0 over SSH.
    os.environ.setdefault("TEXTUAL_SMOOTH_SCROLL", "0")
    os.environ.setdefault("TEXTUAL_ANIMATIONS", "none")
    # With the default of 5 ms, each key press would wait several times for a busy thread's GIL.
    sys.setswitchinterval(0.001)
    # Frequent full collections would traverse every finished trial and free nothing.
    gc.set_threshold(2000, 10, 500)

    app = ExplorerApp(request)
    threading.Thread(target=_exit_on_hangup, args=(app,), daemon=True).start()
    try:
        app.run()
    finally:
        app.release_resources()
    if isinstance(app.failure, InputError | RunError):
        raise app.failure
    with contextlib.suppress(OSError):  # The terminal may be closed.
        if app.failure is not None:
            print(log_crash(app.failure), "Finished trials are stored.", sep="\n", file=sys.stderr)
        elif app.state is not None:
            print(app.state.format_exit_summary(), end="", flush=True)
    return app.return_code or 0


def _exit_on_hangup(app: ExplorerApp) -> None:
    """After its terminal closes, Textual may spin or block for ever, with or without SIGHUP."""
    if not hasattr(select, "poll"):
        return
    poller = select.poll()
    poller.register(0, select.POLLHUP)
    if any(events & select.POLLHUP for _, events in poller.poll()):
        try:
            app.release_resources()
        finally:
            os._exit(_SIGHUP_EXIT_CODE)
