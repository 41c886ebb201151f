"""The `featlab` command. It imports as little as it can before the explorer's first frame."""

import atexit
import gc
import signal
import sys
from collections.abc import Sequence

import featlab
from featlab._base.errors import InputError, suggest_name
from featlab.cli.console import EXIT_INTERRUPTED, EXIT_OK, print_result, run_with_exit_code
from featlab.experiments.catalogue import get_preset_path, list_presets
lazy from featlab._base.lazy_imports import enable_lazy_imports
lazy from featlab.cli.app import invoke_command
lazy from featlab.tui import launch

_TABLE_COMMAND_NAMES = ("inspect", "compare", "advise", "fit", "predict", "evaluate", "explain")
COMMAND_NAMES = ("explore", "tour", "presets", "run", "reproduce", "runs", *_TABLE_COMMAND_NAMES)


def main(arguments: Sequence[str] | None = None) -> int:
    argv = list(sys.argv[1:] if arguments is None else arguments)
    if arguments is None and argv and argv[0] in _TABLE_COMMAND_NAMES:
        _configure_interpreter()
    exit_code = run_with_exit_code(lambda: _dispatch_command(argv))
    if exit_code == EXIT_INTERRUPTED and arguments is None:
        # Only the exit is left, where another Ctrl-C would print a traceback.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
    return exit_code


def _configure_interpreter() -> None:
    """Imports and garbage collection would otherwise take most of a small table's time."""
    enable_lazy_imports("joblib", "narwhals", "numpy.f2py", "numpy.testing", "scipy", "sklearn")
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)  # Skips the last collection.


def _dispatch_command(arguments: list[str]) -> int:
    first = arguments[0] if arguments else None
    if first == "--version":
        print_result(f"featlab {featlab.__version__}\n")
        return EXIT_OK
    if first == "help":
        arguments = [*arguments[1:], "--help"]
    elif first not in (*COMMAND_NAMES, "--help", "-h"):
        if first and first.isalnum() and not get_preset_path(first).exists():
            suggestion = suggest_name(first, [*COMMAND_NAMES, *list_presets()])
            raise InputError(f"There is no command, preset or file {first!r}. {suggestion}")
        if first is None or (len(arguments) == 1 and not first.startswith("-")):
            # With no options, typer is not loaded.
            return launch.run_explorer(launch.LaunchRequest(first))
        arguments = ["explore", *arguments]
    return invoke_command(arguments)
