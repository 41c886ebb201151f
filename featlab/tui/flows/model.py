"""Fits and saves a model with an arm's roles, opens a saved one, and evaluates either."""

import math
import shlex
from functools import partial
from pathlib import Path
from typing import Any

from textual.app import App

from featlab import api
from featlab._base.errors import InputError
from featlab._base.report import format_number
from featlab.experiments.arms import get_arm
from featlab.tables.options import ReadOptions
from featlab.tui.dialogs.base import TextDialog, run_with_notice
from featlab.tui.dialogs.choice import ChoiceDialog, Option
from featlab.tui.dialogs.paths import ask_source_path
from featlab.tui.dialogs.read_options import ask_read_option
from featlab.tui.flows.export import ask_output_path
from featlab.tui.state.arm_edits import is_method
from featlab.tui.state.explorer import ExplorerState
from featlab.tui.state.job_runner import JobKind, JobRunner
from featlab.tui.state.messages import PanelRequested
from featlab.tui.threads import run_in_thread
lazy from featlab.api.models import get_training_warnings
lazy from featlab.ensemble.evaluation import Evaluation, evaluate_model
lazy from featlab.ensemble.model import Model
lazy from featlab.ensemble.serialization import load_model
lazy from featlab.tui.main_screen import MainScreen
lazy from featlab.tui.state.what_if import WhatIf


async def save_model(screen: MainScreen) -> None:
    app, state, dataset = screen.app, screen.state, screen.state.get_table_dataset()
    if not (options := list_deployable_arms(state)):
        raise InputError("No arm here can be saved as a model. Add one of the roles alone, as STD.")
    if not (arm := await app.push_screen_wait(ChoiceDialog("Fit which arm?", options))):
        return
    roles, seed = state.experiment.roles[arm], state.config.seed
    if arm == state.results.advised_arm and state.results.advice:
        roles = state.results.advice.roles  # They carry the correction for having been selected.
    title = f"Fit {arm} to the whole table, and save it as"
    if not (destination := await ask_output_path(app, state, title, ".model")):
        return
    runner = JobRunner(
        JobKind.MODEL_FIT,
        lambda control: api.create_fit_job(
            dataset.spec, dataset.table, roles=roles, seed=seed, control=control
        ),
    )
    job = await state.training.run_job(runner, lambda _: None, lambda _: None)
    model = job.get_result()
    await run_in_thread(lambda: model.save(destination.path, overwrite=destination.overwrite))
    command = shlex.join(["featlab", "predict", str(destination.path), "TABLE"])
    state.results.what_if = await run_in_thread(WhatIf.from_typical_row, dataset, model)
    if state.experiment.dataset is dataset:
        state.bus.publish(PanelRequested("model"))
    warnings = [f"Warning: {warning}" for warning in get_training_warnings(job)]
    paragraphs = [model.summary, *warnings, command]
    await app.push_screen_wait(TextDialog.from_paragraphs("Saved", paragraphs))


async def open_model(path: str | Path) -> WhatIf:
    return await run_in_thread(lambda: WhatIf.from_typical_row(None, load_model(path)))


def show_model(state: ExplorerState, what_if: WhatIf) -> None:
    state.results.what_if = what_if
    state.bus.publish(PanelRequested("model"))


async def ask_evaluation(app: App, model: Model) -> tuple[Path, Evaluation] | None:
    """Asks for a labelled table, and for any reading option that an error names."""
    description = f"A table with the model's inputs and {model.ensemble.target.name!r}."
    if not (path := await ask_source_path(app, "Evaluate the model on", description)):
        return None
    values: dict[str, Any] = {"path": str(path)}
    while True:
        options = ReadOptions(**{k: v for k, v in values.items() if k in ReadOptions.model_fields})
        try:
            evaluate = partial(evaluate_model, model, path, options)
            return path, await run_with_notice(app, "Evaluating…", evaluate)
        except InputError as error:
            if not any(f"-{name}" in str(error) for name in ReadOptions.model_fields):
                raise
            if not (changes := await ask_read_option(app, values, str(error))):
                return None
            values |= changes


def list_deployable_arms(state: ExplorerState) -> list[Option[str]]:
    """Returns the arms that `featlab fit` can build and that are not controls, best first."""
    result, point, options = state.results.current, state.selection.get_point(), []
    for arm, roles in state.experiment.roles.items():
        if get_arm(arm).is_control or is_method(arm) or "shuffled" in roles.values():
            continue
        score, note = math.inf, ""
        if result and (mean := result.get_row(arm, point).mean) is not None:
            score, note = mean, f"{result.metric_name} {format_number(mean)}"
        options.append((score, Option(arm, arm, note)))
    return [option for _, option in sorted(options, key=lambda pair: pair[0])]
