"""Turns the launch request into an experiment, and opens the main screen on it."""

import gc
from importlib import import_module
from typing import Any

from featlab._base.errors import InputError
from featlab._base.text import sanitize_text
from featlab.execution.executors import Executor
from featlab.experiments.assignments import parse_settings
from featlab.experiments.experiment import Experiment, restore_experiment
from featlab.experiments.presets import create_table_preset, load_preset
from featlab.experiments.store import RunStore
from featlab.tui.dialogs.choice import ConfirmDialog
from featlab.tui.dialogs.validation import load_experiment_with_prompts
from featlab.tui.flows.model import open_model, show_model
from featlab.tui.flows.opening import is_table_path
from featlab.tui.flows.tables import ask_table_spec
from featlab.tui.main_screen import MainScreen
from featlab.tui.state.explorer import ExplorerState
from featlab.tui.state.preset_loading import build_preset_config
from featlab.tui.threads import run_in_thread
lazy from featlab.ensemble.serialization import is_model_file
lazy from featlab.tui.app import ExplorerApp

DEFAULT_PRESET = "fig4"


async def open_main_screen(app: ExplorerApp, executor: Executor) -> None:
    store, settings = await run_in_thread(RunStore), parse_settings(app.request.settings)
    source, what_if = app.request.source or DEFAULT_PRESET, None
    if is_table_path(source) and await run_in_thread(is_model_file, source):
        source, what_if = DEFAULT_PRESET, await open_model(source)
    experiment = await _offer_interrupted_run(app, store)
    experiment = experiment or await _load_requested(app, source, settings)
    if experiment is None:
        app.exit()
        return
    preset_config = await run_in_thread(build_preset_config, experiment)
    state = ExplorerState(experiment, preset_config, executor, store, settings)
    app.attach_state(state)
    await app.push_screen(MainScreen(app, state))
    if app.request.start_tour:
        state.tour.advance(1)
    elif what_if:
        show_model(state, what_if)
    else:
        state.training.request_run("always")
    state.tasks.start(state.reload_runs)
    app.is_ready = True
    await run_in_thread(_preload_modules)


async def _load_requested(
    app: ExplorerApp, source: str, settings: dict[str, Any]
) -> Experiment | None:
    table_options = app.request.table_options
    if is_table_path(source):
        spec = await ask_table_spec(app, {**table_options, "path": source})
        if spec is None:
            return None
        return await load_experiment_with_prompts(app, create_table_preset(spec), settings)
    preset = load_preset(source)
    if table_options:
        if "table" not in preset.settings:
            option = next(iter(table_options)).replace("_", "-")
            raise InputError(f"--{option} describes a table, and {source} has none.")
        settings = settings | {"table": table_options | settings.get("table", {})}
    return await load_experiment_with_prompts(app, preset, settings)


async def _offer_interrupted_run(app: ExplorerApp, store: RunStore) -> Experiment | None:
    request = app.request
    if request.source or request.settings or request.table_options or request.start_tour:
        return None
    runs = await run_in_thread(store.list_runs, 1)
    if not runs or (run := runs[0]).status != "interrupted":
        return None
    message = [f"Run {run.id} ({run.plan.title}) was interrupted. Its finished trials are kept."]
    dialog = ConfirmDialog("Resume?", message, "Resume it", "Start afresh")
    if not await app.push_screen_wait(dialog):
        return None
    try:
        return await run_in_thread(restore_experiment, run)
    except InputError as error:  # Its table may have been deleted.
        app.notify(sanitize_text(str(error)), severity="error", markup=False)
        return None


def _preload_modules() -> None:
    # The first confidence interval would otherwise import SciPy on the event loop.
    import_module("scipy.special")
    gc.freeze()  # Later collections then skip everything loaded so far, and delay no key press.
