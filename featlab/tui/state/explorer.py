"""The root of the state: the current experiment, and the components that depend on it."""

import contextlib
from collections.abc import Mapping
from functools import reduce
from typing import Any

from featlab._base.errors import InputError
from featlab._base.text import sanitize_text
from featlab.datasets.tabular import TabularDataset
from featlab.execution.executors import Executor
from featlab.experiments.catalogue import get_preset_path
from featlab.experiments.config import ExperimentConfig
from featlab.experiments.experiment import Experiment
from featlab.experiments.export import diff_settings, format_command
from featlab.experiments.report import render_result
from featlab.experiments.store import RunStore, StoredRun
from featlab.tui.state.background import BackgroundTasks
from featlab.tui.state.inspector import Inspector
from featlab.tui.state.messages import (
    ExperimentOpened,
    MessageBus,
    Notification,
    Severity,
    StateChanged,
)
from featlab.tui.state.preset_loading import build_preset_config
from featlab.tui.state.results import Results
from featlab.tui.state.selection import Selection
from featlab.tui.state.tour import Tour
from featlab.tui.state.training import MAX_LISTED_RUNS, StartPolicy, TrainingController
from featlab.tui.threads import run_in_thread

NO_TABLE_MESSAGE = "That needs a table of your own. Press O to open one."


class ExplorerState:
    """Widgets read it, change it through methods, and subscribe to `bus` to learn of changes."""

    def __init__(
        self,
        experiment: Experiment,
        preset_config: ExperimentConfig,
        executor: Executor,
        store: RunStore,
        launch_settings: Mapping[str, Any] | None = None,
    ) -> None:
        self.experiment = experiment
        self.preset_config = preset_config
        """The preset's own settings, before any edit."""
        self.launch_settings = dict(launch_settings or {})
        """The `--set` options, which also apply to presets that are opened later."""
        self.bus = MessageBus()
        self.tasks = BackgroundTasks(self.bus)
        self.store = store
        self.stored_runs: list[StoredRun] = []
        """Newest first."""
        self.results = Results(self)
        self.selection = Selection(self)
        self.training = TrainingController(self, executor)
        self.inspector = Inspector(self, executor)
        self.tour = Tour(self)

    @property
    def config(self) -> ExperimentConfig:
        return self.experiment.config

    @property
    def edited_settings(self) -> dict[str, Any]:
        return diff_settings(self.preset_config, self.config)

    @property
    def data_notes(self) -> list[str]:
        """The validation scheme with its reason, then the warnings about the data."""
        plan = self.experiment.plan
        validation = [plan.validation.describe()] if plan.validation else []
        return [*validation, *map(str, plan.warnings)]

    @property
    def about_paragraphs(self) -> list[str]:
        about = " ".join(self.experiment.preset.about.split())
        return [*filter(None, [about]), *self.data_notes]

    @property
    def input_paths(self) -> list[str]:
        """The files that the experiment was read from. No output may replace them."""
        name, table = self.experiment.preset.name, self.config.table
        return [*filter(None, [name and str(get_preset_path(name)), table.path if table else None])]

    @property
    def is_idle(self) -> bool:
        """Whether everything that was requested has been trained and computed."""
        return self.tasks.is_idle and self.training.runner is None

    def get_table_dataset(self) -> TabularDataset:
        if not isinstance(dataset := self.experiment.dataset, TabularDataset):
            raise InputError(NO_TABLE_MESSAGE)
        return dataset

    async def open_experiment(self, experiment: Experiment, start: StartPolicy = "always") -> None:
        """Switches to another preset, table or stored run."""
        self.preset_config = await run_in_thread(build_preset_config, experiment)
        is_same_source = experiment.plan.title == self.experiment.plan.title
        self.experiment = experiment
        if not is_same_source:
            self.results.clear()
            self.selection.clear()
        self.tasks.clear_cache()  # Its keys would keep earlier tables in memory.
        self.training.request_run(start)
        self.bus.publish(StateChanged() if is_same_source else ExperimentOpened())

    def change_settings(self, *changes: Mapping[str, Any], start: StartPolicy = "if_quick") -> None:
        """Applies `changes` in order. If any is invalid, raises InputError and applies none."""
        experiment = reduce(Experiment.with_settings, changes, self.experiment)
        if experiment.config.to_settings() != self.config.to_settings():
            self.experiment = experiment
            self.training.request_run(start)
            self.bus.publish(StateChanged())

    async def reload_runs(self) -> None:
        self.stored_runs = await run_in_thread(self.store.list_runs, MAX_LISTED_RUNS)
        self.bus.publish(StateChanged())

    def notify(self, text: str, severity: Severity = "information") -> None:
        self.bus.publish(Notification(text, severity))

    def format_exit_summary(self) -> str:
        """Returns the results and the command that repeats them, for the terminal's scrollback."""
        result = self.results.current
        blocks = [render_result(result, "text")] if result else []
        with contextlib.suppress(InputError):  # The table may have been deleted.
            blocks.append(sanitize_text(format_command(self.experiment.preset, self.config)) + "\n")
        return "\n".join(blocks)

    def close(self) -> None:
        """Interrupts the job and waits until it has saved. Any thread may call it."""
        self.tasks.cancel_all()
        self.inspector.stop()
        self.training.interrupt()
