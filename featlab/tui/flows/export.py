"""Copies or saves the experiment, its results and its figures."""

import re
import shlex
from functools import partial
from pathlib import Path
from typing import Any

from rich.cells import cell_len
from rich.text import Text
from textual.app import App

from featlab._base.errors import InputError
from featlab._base.files import write_file
from featlab.charts.text import make_text
from featlab.experiments.export import format_command, format_python, format_toml
from featlab.experiments.figures.view import FigureView
from featlab.experiments.report import render_result
from featlab.experiments.result import ExperimentResult
from featlab.tui.dialogs.base import TextDialog, run_with_notice
from featlab.tui.dialogs.choice import ChoiceDialog, Option
from featlab.tui.dialogs.paths import Destination, ask_destination
from featlab.tui.state.explorer import ExplorerState
from featlab.tui.threads import run_in_thread
lazy from featlab.experiments.figures.rendering import render_figure
lazy from featlab.experiments.frames import format_frame_csv
lazy from featlab.tui.main_screen import MainScreen

_DATA_OPTIONS = (
    Option(".csv", "CSV", "a row for each arm and point"),
    Option("-trials.csv", "Trials", "CSV with a row for each trial"),
    Option("-curves.csv", "Curves", "CSV with a row for each trial and epoch"),
    Option(".json", "JSON", "every score and comparison"),
    Option(".md", "Markdown", "the tables and summary"),
)
_REPORT_FORMATS: dict[str, Any] = {".csv": "csv", ".json": "json", ".md": "markdown"}
_SCREENSHOT_SUFFIX = "-screen.svg"


async def copy_command(screen: MainScreen) -> None:
    text = await run_in_thread(format_command, screen.state.experiment.preset, screen.state.config)
    _copy_text(screen.app, "a command", text, wrap_command(text, screen.app.size.width - 1))


async def copy_python(screen: MainScreen) -> None:
    code = await run_in_thread(format_python, screen.state.experiment.preset, screen.state.config)
    _copy_text(screen.app, "Python", code, code)


async def export_file(screen: MainScreen) -> None:
    app, state, screenshot = screen.app, screen.state, screen.app.export_screenshot()
    panel = screen.active_panel if screen.active_panel.get_figure_view() else screen.view
    view = panel.get_figure_view()
    figure_note = f"{panel.TITLE}, as on screen" if view else "the results"
    options = [
        *_DATA_OPTIONS,
        *(Option(x, f"{x[1:].upper()} figure", figure_note) for x in (".svg", ".png", ".pdf")),
        Option(_SCREENSHOT_SUFFIX, "Screenshot", "this screen, as SVG"),
    ]
    if not (suffix := await app.push_screen_wait(ChoiceDialog("Export", options))):
        return
    if suffix == _SCREENSHOT_SUFFIX:
        await save_content(app, state, suffix, screenshot)
    elif (result := state.results.current) is None:
        raise InputError("These settings have no results yet. Press r to run them.")
    else:
        view = view or FigureView(point=state.selection.get_point())
        render = partial(_render_export, result, suffix, view)
        await save_content(app, state, suffix, await run_with_notice(app, "Exporting…", render))


def _render_export(result: ExperimentResult, suffix: str, view: FigureView) -> str | bytes:
    if suffix in _REPORT_FORMATS:
        return render_result(result, _REPORT_FORMATS[suffix])
    if suffix.endswith(".csv"):
        return format_frame_csv(result, "trials" if suffix == "-trials.csv" else "curves")
    return render_figure(result, suffix=suffix, view=view)


async def save_preset(screen: MainScreen) -> None:
    state = screen.state
    title = state.experiment.plan.title + ", edited" * bool(state.edited_settings)
    await save_content(screen.app, state, "-edited.toml", format_toml(state.config, title))


async def ask_output_path(
    app: App, state: ExplorerState, title: str, suffix: str
) -> Destination | None:
    """Suggests a name that ends in `suffix`, and refuses the files that the experiment reads."""
    experiment = state.experiment
    stem = Path(experiment.preset.name).stem or experiment.dataset.target_name
    file_name = re.sub(r"[^\w.-]+", "-", stem) + suffix
    return await ask_destination(app, title, file_name, state.input_paths)


async def save_content(app: App, state: ExplorerState, suffix: str, content: str | bytes) -> None:
    if destination := await ask_output_path(app, state, "Save as", suffix):
        path, overwrite = destination
        await run_in_thread(lambda: write_file(path, content, overwrite=overwrite))
        state.notify(f"Wrote {path}.")


def wrap_command(command: str, width: int) -> str:
    """Breaks `command` into continuation lines, for users who select it from the screen."""
    lines, chunk_length = [""], max(width // 2, 8)
    for word in shlex.split(command):
        length = len(word) if cell_len(shlex.quote(word)) < width - 2 else chunk_length
        for start in range(0, len(word) or 1, length or 1):
            chunk = " " * (not start and lines != [""]) + shlex.quote(word[start : start + length])
            if start or cell_len(lines[-1] + chunk) >= width:
                lines.append("")
            lines[-1] += chunk
    return "\\\n".join(lines)


def _copy_text(app: App, description: str, text: str, displayed_text: str) -> None:
    """Some terminals ignore a request to copy, so the text is also shown."""
    app.copy_to_clipboard(text)
    body = Text("\n").join(map(make_text, displayed_text.splitlines()))
    app.push_screen(TextDialog(f"Copied as {description}", body, is_selectable=True))
