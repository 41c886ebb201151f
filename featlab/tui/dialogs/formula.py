"""Edits the formulas of a task, with a live preview of its data."""

from collections.abc import Mapping
from typing import Any

from rich.text import Text
from textual.containers import Horizontal
from textual.widget import Widget
from textual.widgets import Input, Label

from featlab._base.errors import InputError
from featlab.charts.text import fit_text, wrap_text
from featlab.datasets.formula.functions import DISTRIBUTIONS, FUNCTIONS
from featlab.experiments.config import ExperimentConfig
from featlab.tui.bindings import bind_key
from featlab.tui.dialogs.base import Dialog
from featlab.tui.dialogs.prompt import create_input
from featlab.tui.state.formula_fields import create_source, format_fields, parse_fields
from featlab.tui.threads import run_in_thread
from featlab.tui.widgets.canvas import Canvas
from featlab.tui.widgets.task_preview import TaskPreview

_FIELD_HELP = {
    "variables": f"NAME = distribution; … The regular inputs. {', '.join(DISTRIBUTIONS)}",
    "extra": "NAME = formula; … The features in question. They may use noise and rho.",
    "target": f"A formula of the variables. Functions: {', '.join(FUNCTIONS)}",
    "encoding": "How the net sees each variable: raw, binary or gray.",
    "classes": "The number of classes, if the target is a class. Empty for a number.",
    "parameters": "NAME = number; … Constants of your own, which Setup can then sweep.",
}


class FormulaPreview(Canvas):
    DEFAULT_CSS = "FormulaPreview { height: 1fr; }"
    preview: TaskPreview | None = None
    help_text = error = ""

    def render_text(self, width: int, height: int) -> list[Text]:
        theme = self.theme
        style = theme.error if self.error else f"italic {theme.muted}"
        message = wrap_text(self.error or self.help_text, width, style, max_lines=2)
        lines = [*message, Text()][:2]
        if self.preview is not None and height > 8:
            rows = self.preview.render_row(0, width, theme)[: height // 5 * (height > 18)]
            plots = self.preview.render_plots(width, min(height - 2 - len(rows), width // 4), theme)
            lines += [fit_text(line, width) for line in (*plots, *rows)]
        for line in lines[2:] if self.error else ():
            line.stylize("dim")
        return lines


class FormulaDialog(Dialog[dict[str, Any]]):
    """Returns a valid `[formula]` section."""

    DEFAULT_CSS = """
    FormulaDialog > Vertical { width: 110; height: 40; }
    FormulaDialog Horizontal { height: 1; }
    FormulaDialog Label { width: 12; color: $primary; }
    FormulaDialog Horizontal Input, FormulaDialog Horizontal Input:focus { margin: 0; width: 1fr; }
    """
    KEY_HELP = "↑↓ field · enter run · esc cancel"
    BINDINGS = [
        bind_key("up", "app.focus_previous", "up", "Go to the field above"),
        bind_key("down", "app.focus_next", "down", "Go to the field below"),
    ]

    def __init__(self, section: Mapping[str, Any], config: ExperimentConfig) -> None:
        """`config` supplies the preview's noise, rho, row count and seed."""
        super().__init__("Formula task")
        self._config, self.preview_pane = config, FormulaPreview()
        self.fields = {name: create_input(text) for name, text in format_fields(section).items()}
        for field in self.fields.values():
            field.select_on_focus = False

    def create_widgets(self) -> list[Widget]:
        rows = [Horizontal(Label(name), field) for name, field in self.fields.items()]
        return [*rows, self.preview_pane]

    def on_descendant_focus(self) -> None:
        names = (name for name, field in self.fields.items() if field.has_focus)
        self.preview_pane.help_text = _FIELD_HELP[next(names, "variables")]
        self.preview_pane.redraw()

    def on_input_changed(self) -> None:
        self.run_worker(self._update_preview, exclusive=True)  # type: ignore[arg-type]

    async def on_input_submitted(self, event: Input.Submitted) -> None:
        if section := await self._update_preview():
            self.submit(section)

    async def _update_preview(self) -> dict[str, Any] | None:
        """Returns the section if it is valid."""
        pane, config = self.preview_pane, self._config
        section: dict[str, Any] | None
        try:
            section = parse_fields({name: field.value for name, field in self.fields.items()})
            source = await run_in_thread(create_source, section, config)
            pane.preview = await run_in_thread(TaskPreview.create, source, config.seed, 0)
            pane.error = ""
        except InputError as error:
            section, pane.error = None, str(error)
        pane.redraw()
        return section
