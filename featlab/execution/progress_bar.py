"""A progress bar on stderr, where that is a terminal."""

import contextlib
import sys
from collections.abc import Callable, Iterator

lazy from rich import progress as rich
lazy from rich.console import Console

from featlab._base.text import sanitize_text
from featlab.execution.progress import Progress, format_time_left


def run_with_progress(updates: Iterator[Progress]) -> None:
    """Runs a job to completion."""
    with contextlib.ExitStack() as stack:
        # An error or Ctrl-C on this side must still let the job save what it has.
        stack.callback(getattr(updates, "close", lambda: None))
        for _ in _show_progress(updates, stack) if sys.stderr and sys.stderr.isatty() else updates:
            pass


def _show_progress(updates: Iterator[Progress], stack: contextlib.ExitStack) -> Iterator[Progress]:
    bar = rich.Progress(
        rich.TextColumn("{task.description}", markup=False),
        rich.BarColumn(),
        rich.TaskProgressColumn(),
        rich.TextColumn("{task.fields[time_left]}"),
        console=Console(stderr=True),
        transient=True,
        auto_refresh=False,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    task = bar.add_task("starting", total=1, time_left="")
    stack.callback(_try_draw, bar.stop)
    _try_draw(bar.start)
    last_state = None
    for update in updates:
        phase, time_left = sanitize_text(update.phase), format_time_left(update.seconds_left)
        if last_state != (last_state := (phase, round(update.fraction, 2), time_left)):
            bar.update(task, description=phase, completed=update.fraction, time_left=time_left)
            _try_draw(bar.refresh)
        yield update


def _try_draw(draw: Callable[[], None]) -> None:
    """Ignores the error from a terminal that has been closed."""
    with contextlib.suppress(OSError):
        draw()
