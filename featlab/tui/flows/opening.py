"""Opens a preset, an experiment file, a table, a model or a formula task, and quits."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from featlab.experiments.arms import STANDARD_ARMS
from featlab.experiments.catalogue import list_presets
from featlab.experiments.export import diff_settings
from featlab.experiments.presets import Preset, build_config, create_table_preset, load_preset
from featlab.tui.dialogs.choice import ChoiceDialog, ConfirmDialog, Option
from featlab.tui.dialogs.formula import FormulaDialog
from featlab.tui.dialogs.paths import ask_source_path
from featlab.tui.dialogs.validation import load_experiment_with_prompts
from featlab.tui.flows.model import open_model, show_model
from featlab.tui.flows.tables import ask_table_spec
from featlab.tui.state.preset_loading import select_portable_settings
from featlab.tui.threads import run_in_thread
lazy from featlab.ensemble.serialization import is_model_file
lazy from featlab.tui.main_screen import MainScreen


def is_table_path(source: str) -> bool:
    path = Path(source).expanduser()
    if source in list_presets() or path.suffix.lower() == ".toml":
        return False
    return path.exists() or bool(path.suffix)


async def choose_preset(screen: MainScreen) -> None:
    names, current = list_presets(), screen.state.experiment.preset.name
    options = [
        Option(x, x.name, x.title, " ".join(x.about.split())) for x in map(load_preset, names)
    ]
    index = names.index(current) if current in names else 0
    if preset := await screen.app.push_screen_wait(ChoiceDialog("Presets", options, (), index)):
        await _open_preset(screen, preset)


async def open_file(screen: MainScreen) -> None:
    description = "A table (delimited text, a workbook or Parquet), a model or an experiment file."
    if not (path := await ask_source_path(screen.app, "Open", description)):
        return
    if await run_in_thread(is_model_file, path):
        show_model(screen.state, await open_model(path))
    elif not is_table_path(str(path)):
        await _open_preset(screen, load_preset(path))
    elif spec := await ask_table_spec(screen.app, {"path": str(path)}, may_retry=True):
        await _open_preset(screen, create_table_preset(spec))


async def edit_formula(screen: MainScreen) -> None:
    """Edits the current formula task, or else starts from the preset `formula`."""
    state, preset = screen.state, load_preset("formula")
    config = state.config if state.config.formula else build_config(preset)[0]
    point = frozendict({key: values[len(values) // 2] for key, values in config.sweeps})
    point_config = config.at_point(state.selection.get_point() if state.config.formula else point)
    dialog = FormulaDialog(config.to_settings()["formula"], point_config)
    if section := await screen.app.push_screen_wait(dialog):
        # The preset's title and description are about its own formula.
        preset = replace(preset, title=f"target = {section['target']}", about="")
        edits = diff_settings(build_config(preset)[0], config) if state.config.formula else {}
        changes: dict[str, Any] = {"formula": section}
        settings = select_portable_settings(preset, state.launch_settings | edits, changes)
        changes |= {"arms": [arm for arm in config.arms if arm in STANDARD_ARMS] or ["STD"]}
        if experiment := await load_experiment_with_prompts(screen.app, preset, settings | changes):
            await state.open_experiment(experiment)


async def confirm_quit(screen: MainScreen) -> None:
    if runner := screen.state.training.runner:
        message = [f"featlab is still {runner.kind}. Finished trials are kept."]
        dialog = ConfirmDialog("Quit?", message, "Stop and quit", "Stay")
        if not await screen.app.push_screen_wait(dialog):
            return
        runner.stop()
    screen.app.exit()


async def _open_preset(screen: MainScreen, preset: Preset) -> None:
    settings = select_portable_settings(preset, screen.state.launch_settings)
    if experiment := await load_experiment_with_prompts(screen.app, preset, settings):
        await screen.state.open_experiment(experiment)
