"""The model: its scores and importances with a what-if row, or its evaluation on a table."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rich.text import Text

from featlab._base.errors import InputError
from featlab._base.report import format_number
from featlab.charts.text import fit_text, make_text, truncate_lines, wrap_text
from featlab.tui.bindings import bind_key
from featlab.tui.dialogs.base import Dialog, TextDialog
from featlab.tui.dialogs.choice import ChoiceDialog, Option
from featlab.tui.dialogs.prompt import PromptDialog
from featlab.tui.flows.model import ask_evaluation
from featlab.tui.threads import run_in_thread
from featlab.tui.widgets.evaluation_view import render_evaluation
from featlab.tui.widgets.table_panel import TablePanel
lazy from featlab.ensemble.evaluation import Evaluation
lazy from featlab.ensemble.model import Model
lazy from featlab.ensemble.reports import format_metric_row
lazy from featlab.tui.main_screen import MainScreen
lazy from featlab.tui.state.what_if import COVERAGE, WhatIf

_NUMBER_WIDTH = 12


class ModelPanel(TablePanel):
    NAME, KEY, TITLE = "model", "P", "Model"
    DESCRIPTION = "A model's scores and importances, a what-if row, and its evaluation on a table"
    UNAVAILABLE_MESSAGE = "There is no model. Open one with O, or on a table press M to fit one."
    NEEDS_FULL_WIDTH = True
    BINDINGS = [
        bind_key("enter", "edit_value", "edit", "Enter a what-if value", footer="enter"),
        bind_key("left,h", "step_value(-1)", "step", "Lower the what-if value", footer="←→"),
        bind_key("right,l", "step_value(1)", "step up", "Raise the what-if value"),
        bind_key("backspace", "reset_row", "reset", "Go back to the typical row", footer="bksp"),
        bind_key("t", "evaluate", "evaluate", "Score the model on a labelled table", footer="t"),
        bind_key("v", "cycle('prefers_evaluation')", "view", "What-if or evaluation", footer="v"),
        bind_key("w", "show_warnings", "warnings", "Read the evaluation's warnings", footer="w"),
    ]
    _evaluated_model: Model | None = None
    _evaluated_path: Path
    _evaluation: Evaluation
    prefers_evaluation = False

    @property
    def is_available(self) -> bool:
        what_if = self.state.results.what_if
        return what_if is not None and what_if.dataset in (None, self.state.experiment.dataset)

    @property
    def what_if(self) -> WhatIf:
        assert self.state.results.what_if is not None
        return self.state.results.what_if

    @property
    def row_count(self) -> int:
        return len(self.what_if.cells)

    @property
    def column_name(self) -> str:
        return self.what_if.importances[self.cursor][0]

    @property
    def has_evaluation(self) -> bool:
        return self.is_available and self._evaluated_model is self.what_if.model

    @property
    def shows_evaluation(self) -> bool:
        return self.prefers_evaluation and self.has_evaluation

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("edit_value", "step_value", "reset_row"):
            return not self.shows_evaluation
        if action == "show_warnings":
            return self.shows_evaluation and bool(self._list_warnings())
        return action != "cycle" or self.has_evaluation

    def handle_activation(self) -> None:
        if self.what_if.dataset is None:  # The other panels are about something else.
            self._maximise()

    def get_subtitle(self) -> str:
        if self.shows_evaluation:
            return f"on {self._evaluated_path.name}"
        validation = self.what_if.model.manifest.validation
        return validation.label if validation else ""

    def get_hint(self) -> str:
        if self.shows_evaluation:
            return self._evaluation.describe_rows()
        return "Importance: the rise in out-of-fold error when the column is permuted."

    def render_body(self, width: int, height: int) -> list[Text]:
        what_if, theme = self.what_if, self.theme
        if self.shows_evaluation:
            return render_evaluation(self._evaluation, theme, width, height)
        footer = truncate_lines(self._render_footer(width), width, max(height // 2, 1))
        importances, explanation = what_if.importances, what_if.explanation
        contributions = dict(zip(explanation.columns, explanation.contributions[0], strict=True))
        name_width = min(max(make_text(x).cell_len for x in ("column", *contributions)), width // 5)
        value_width = min(width // 6, 20)
        bar_width = max((width - name_width - value_width - 2 * _NUMBER_WIDTH - 8) // 2, 0)

        def render_number(value: float, values: list[float], colour: str) -> Text:
            if math.isnan(value):
                return fit_text("", _NUMBER_WIDTH + bar_width + 1)
            largest = max(map(abs, values))
            text = format_number(value, sign=True, like=largest)
            bar = "█░"[value < 0] * round(bar_width * abs(value) / largest) if largest else ""
            number = fit_text(text, _NUMBER_WIDTH, align_right=True)
            return number + fit_text(f" {bar}", bar_width + 1, colour)

        headings = (
            fit_text("column", name_width),
            fit_text("importance".rjust(_NUMBER_WIDTH), _NUMBER_WIDTH + bar_width + 1),
            fit_text("what if", value_width),
            make_text("contribution"),
        )
        lines = [fit_text(Text(" ").join(headings).plain, width, theme.muted)]
        for index in self.scroll_rows(height - 2 - len(footer)):
            name, importance = importances[index]
            cells = (
                fit_text(name, name_width),
                render_number(importance, [value for _, value in importances], theme.muted),
                fit_text(what_if.get_text(name) or "missing", value_width, "bold"),
                render_number(float(contributions[name]), [*contributions.values()], theme.accent),
            )
            lines.append(self.decorate_row(Text(" ").join(cells), index, width))
        return [*lines, Text(), *footer]

    def _render_footer(self, width: int) -> list[Text]:
        what_if, explanation = self.what_if, self.what_if.explanation
        prediction, model = float(explanation.predictions[0]), what_if.model
        subject, range_name = explanation.target_name, f"{COVERAGE:.0%} prediction interval"
        if explanation.labels:
            subject, range_name = f"P({subject} = {explanation.labels[0]})", "ensemble spread"
        parts = [f"Baseline {format_number(explanation.baseline[0])}"]
        if what_if.bounds is not None:
            parts.append(f"{range_name} {' to '.join(map(format_number, what_if.bounds))}")
        result = make_text(f"{subject}: {format_number(prediction)}. ", "bold")
        lines = wrap_text(result + make_text(f"{'; '.join(parts)}."), width)
        for warning in what_if.warnings:
            lines += wrap_text(str(warning), width, self.theme.warning)
        if not (diagnostics := model.manifest.diagnostics):
            text = f"{model.summary} It is of format 1: fit it again for importances and intervals."
            return lines + wrap_text(text, width, self.theme.muted)
        rows = [format_metric_row(estimate, "value") for estimate in diagnostics.metrics]
        scores = [
            f"{row['metric']} {row['value']} ({row['95% interval']})".removesuffix(" ()")
            for row in rows
        ]
        text = f"Out of fold, with 95% intervals: {', '.join(scores)}."
        return lines + wrap_text(text, width, self.theme.muted)

    def action_evaluate(self) -> None:
        self.start_flow(self._evaluate)

    def action_show_warnings(self) -> None:
        self.app.push_screen(TextDialog.from_paragraphs("Warnings", self._list_warnings()))

    def _list_warnings(self) -> list[str]:
        texts = [self._evaluation.describe_drift(), *map(str, self._evaluation.warnings)]
        return [text for text in texts if text]

    def action_edit_value(self) -> None:
        self.start_flow(self._edit_value)

    async def action_step_value(self, direction: int) -> None:
        await self._change_row(lambda: self.what_if.with_step(self.column_name, direction))

    async def action_reset_row(self) -> None:
        what_if = self.what_if
        await self._change_row(lambda: WhatIf.from_typical_row(what_if.dataset, what_if.model))

    async def _evaluate(self) -> None:
        model = self.what_if.model
        if result := await ask_evaluation(self.app, model):
            self._evaluated_path, self._evaluation = result
            self._evaluated_model, self.prefers_evaluation = model, True
            self._maximise()
            self.refresh_view()

    def _maximise(self) -> None:
        if isinstance(self.screen, MainScreen) and not self.screen.maximised_panel:
            self.screen.action_toggle_maximised()

    async def _edit_value(self) -> None:
        what_if, name = self.what_if, self.column_name
        text, schema = what_if.get_text(name), what_if.model.manifest.table_schema.get_column(name)

        def parse_cell(cell: str) -> str:
            if cell and not what_if.with_cell(name, cell).get_text(name):
                raise InputError(f"{cell!r} cannot be read as a value of {name!r}.")
            return cell

        dialog: Dialog[Any]
        if levels := schema.levels:
            options = [*(Option(level, level) for level in levels), Option("", "(missing)")]
            dialog = ChoiceDialog(name, options, (), levels.index(text) if text in levels else 0)
        else:
            dialog = PromptDialog(name, "Leave it empty for a missing value.", parse_cell, text)
        if (value := await self.app.push_screen_wait(dialog)) is not None and value != text:
            await self._change_row(lambda: what_if.with_cell(name, value))

    async def _change_row(self, create_row: Callable[[], WhatIf]) -> None:
        try:
            self.state.results.what_if = await run_in_thread(create_row)
        except InputError as error:
            self.state.notify(str(error), "warning")
        self.refresh_view()


PANEL = ModelPanel
