"""The Textual application. Its first frame needs only Textual; the rest loads in a thread."""

import asyncio
import os
import signal
import sys
import threading
from importlib import import_module

from rich.console import Console, RenderableType
from textual.app import App, ComposeResult
from textual.binding import Binding
from textual.widgets import Static
from textual.worker import WorkerFailed

from featlab._base.errors import InputError, RunError
from featlab._base.text import sanitize_text
from featlab.tui.appearance import Appearance
from featlab.tui.threads import run_in_thread
lazy from featlab.execution.executors import Executor, create_executor
lazy from featlab.tui.launch import LaunchRequest
lazy from featlab.tui.startup import open_main_screen
lazy from featlab.tui.state.explorer import ExplorerState
lazy from featlab.tui.state.messages import Notification, StateMessage, TaskCrashed

_SIGINT_EXIT_CODE = 130


class ExplorerApp(App[None]):
    TITLE = "featlab"
    ENABLE_COMMAND_PALETTE = False
    CSS = """
    #loading { height: 100%; content-align: center middle; text-align: center; }
    ToastRack { dock: top; align: right top; margin-top: 1; }
    """
    BINDINGS = [
        Binding("q", "quit", "quit", tooltip="Leave the explorer"),
        Binding("ctrl+c", "interrupt", "quit now", tooltip="Leave without asking", priority=True),
    ]

    def __init__(self, request: LaunchRequest, executor: Executor | None = None) -> None:
        """An `executor` that is passed in is not closed on exit."""
        super().__init__(ansi_color=True if "NO_COLOR" in os.environ else None)
        self.request = request
        self.state: ExplorerState | None = None
        self.is_ready = False
        """Whether the main screen is open, and its first job has been requested."""
        self.failure: BaseException | None = None
        self.appearance = Appearance(self)
        # Textual's own crash report shows local variables, which may hold the user's rows.
        self.error_console = Console(quiet=True)
        self._executor, self._owns_executor = executor, executor is None
        self._executor_lock = threading.Lock()

    def compose(self) -> ComposeResult:
        yield Static("[b]featlab[/]\n\n[dim]loading[/]", id="loading")

    def on_mount(self) -> None:
        if not self.is_headless and sys.platform != "win32":
            for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
                asyncio.get_running_loop().add_signal_handler(number, self.exit, None, 128 + number)
        self.call_after_refresh(self.run_worker, self._open_experiment, group="startup")

    def on_unmount(self) -> None:
        if self.state is not None:
            self.state.close()

    def attach_state(self, state: ExplorerState) -> None:
        self.state = state
        state.bus.subscribe(self._handle_state_message)

    def release_resources(self) -> None:
        """Saves the run and terminates the workers. Thread-safe and idempotent."""
        self.on_unmount()
        with self._executor_lock:
            if self._owns_executor and self._executor is not None:
                self._executor.close()

    def action_interrupt(self) -> None:
        is_training = self.state is not None and self.state.training.runner is not None
        self.exit(return_code=_SIGINT_EXIT_CODE if is_training else 0)

    async def _open_experiment(self) -> None:
        try:
            executor = await run_in_thread(self._load_dependencies)
            await open_main_screen(self, executor)
        except (InputError, RunError) as error:
            self.failure = error
            self.exit(return_code=2)

    def _load_dependencies(self) -> Executor:
        """Starts the workers first, so that they import JAX while this process imports the rest."""
        # With no worker, JAX would run in this process, delay key presses and write on the screen.
        request = self.request
        workers = 1 if request.workers == 0 else request.workers
        with self._executor_lock:
            self._executor = self._executor or create_executor(
                workers, request.cluster, request.device
            )
            self._executor.start()
        import_module("featlab.tui.startup")
        return self._executor

    def _handle_state_message(self, message: StateMessage) -> None:
        match message:
            case Notification(text, severity):
                self.clear_notifications()
                timeout = 3 + len(text) / 20
                self.notify(sanitize_text(text), severity=severity, timeout=timeout, markup=False)
            case TaskCrashed(error):
                self.failure = self.failure or error
                self.exit(return_code=1)

    # Textual has no crash hook, but it calls one of these two methods while handling the error.

    def bell(self) -> None:
        if self.return_code == 1:
            self._record_crash()
        else:
            super().bell()

    def panic(self, *renderables: RenderableType) -> None:
        self._record_crash()
        super().panic(*renderables)
        self.exit(return_code=1)

    def _record_crash(self) -> None:
        error = sys.exception()
        self.failure = self.failure or (error.error if isinstance(error, WorkerFailed) else error)
