"""The search for every column's role. Its answer is added as an arm."""

from functools import partial
from itertools import repeat
from typing import Any

from rich.text import Text

from featlab import api
from featlab.charts.table import Row, drop_columns, measure_columns, render_table
from featlab.charts.text import fit_text, make_text, wrap_text
from featlab.tui.bindings import bind_key
from featlab.tui.dialogs.base import TextDialog
from featlab.tui.flows.export import save_content
from featlab.tui.state.arm_edits import build_arm_edit
from featlab.tui.state.job_runner import JobKind, JobRunner
from featlab.tui.widgets.table_panel import TablePanel
lazy from featlab.role_search.advice import Advice, ColumnAdvice

_ARM_NAME = "advised"
_MIN_VALUE_HEIGHT = 16
"""In a lower panel, the summary alone gives the value of the train-only columns."""
_DROP_ORDER = ("reason", "stability", "verdict", "effect")
"""Headings to omit, in this order, until the table fits."""


class AdvicePanel(TablePanel):
    NAME, KEY, TITLE = "advice", "A", "Advice"
    DESCRIPTION = "Search for every column's role, and add the answer as an arm"
    FOLLOWS_TRAINING = NEEDS_FULL_WIDTH = True
    BINDINGS = [
        bind_key("enter", "start_search", "search", "Search for roles again", footer="enter"),
        bind_key("s", "save_roles", "save roles", "Write a roles file for fit", footer="s"),
        bind_key("i", "show_legend", "explain", "Explain the headings", footer="i"),
    ]

    @property
    def advice(self) -> Advice | None:
        advice = self.state.results.advice
        return advice if advice and advice.dataset is self.state.experiment.dataset else None

    @property
    def columns(self) -> list[ColumnAdvice]:
        return [
            column._replace(reason="not tested yet")
            if column.verdict == "undecided" and self.is_searching
            else column
            for column in (self.advice.columns if self.advice else ())
        ]

    @property
    def row_count(self) -> int:
        return len(self.columns)

    @property
    def is_searching(self) -> bool:
        return self.state.training.is_running(JobKind.ROLE_SEARCH)

    def handle_activation(self) -> None:
        if self.advice is None and not self.is_searching:
            self.action_start_search()

    def get_hint(self) -> str:
        columns = self.columns
        return f"{columns[self.cursor].name}: {columns[self.cursor].reason}" if columns else ""

    def render_body(self, width: int, height: int) -> list[Text]:
        if (advice := self.advice) is None:
            text = "Starting the search." if self.is_searching else "Press Enter to search."
            return self.render_message(text, width, height)
        rows = [self._format_row(column.cells) for column in self.columns]
        widths = measure_columns(rows, [*rows[0]], width // 3)
        unused_width = drop_columns(widths, _DROP_ORDER, width - 1)
        if "reason" in widths:
            widths["reason"] += unused_width
        footer = self._render_value(advice, width) if height >= _MIN_VALUE_HEIGHT else []
        footer += self._render_conclusion(advice, width, 2 * height // 3 - len(footer))
        visible = self.scroll_rows(height - 2 - len(footer))
        header, *lines = render_table([rows[index] for index in visible], widths, self.theme.muted)
        return [header, *map(self.decorate_row, lines, visible, repeat(width)), Text(), *footer]

    def _format_row(self, cells: dict[str, str]) -> Row:
        theme, output_colour = self.theme, self.get_arm_style("STD+OUT").colour
        role_styles = {"input": "", "output": output_colour, "both": theme.success}
        style = role_styles.get(cells["role"], theme.muted)
        styles = {"column": style, "role": style, "effect": ""}
        return {x: make_text(text, styles.get(x, theme.muted)) for x, text in cells.items()}

    def _render_value(self, advice: Advice, width: int) -> list[Text]:
        rows = [{x: make_text(text) for x, text in row.items()} for row in advice.value_cells]
        if not rows:
            return []
        lines = render_table(rows, measure_columns(rows, [*rows[0]], width), self.theme.muted)
        return [*(fit_text(line, width) for line in lines), Text()]

    def _render_conclusion(self, advice: Advice, width: int, max_lines: int) -> list[Text]:
        if self.is_searching:
            return wrap_text("Searching. x stops, and keeps the best answer so far.", width, "bold")
        text = make_text(advice.summary, "bold")
        if arm := self.state.results.advised_arm:
            note = (
                f" The arm {arm} has these roles. Results tests it on rows that the search saw, "
                "so trust the score here."
            )
            text += make_text(note, self.theme.muted)
        return wrap_text(text, width, max_lines=max_lines)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("save_roles", "show_legend"):
            return self.advice is not None and not self.is_searching
        return action != "start_search" or not self.is_searching

    def action_start_search(self) -> None:
        self.state.tasks.start(self._search_roles)

    def action_save_roles(self) -> None:
        if advice := self.advice:
            text = advice.to_toml()
            self.start_flow(partial(save_content, self.app, self.state, "-roles.toml", text))

    def action_show_legend(self) -> None:
        if advice := self.advice:
            self.app.push_screen(TextDialog.from_paragraphs("Advice", [advice.legend]))

    async def _search_roles(self) -> None:
        state, dataset, seed = self.state, self.state.get_table_dataset(), self.state.config.seed
        show_advice = partial(setattr, state.results, "advice")
        runner = JobRunner(
            JobKind.ROLE_SEARCH,
            lambda control: api.create_advice_job(dataset, seed=seed, control=control),
            snapshot_interval=1,
        )
        await state.training.run_job(runner, lambda job: job.get_result(), show_advice)
        if (advice := self.advice) and advice.scores:
            self._add_advised_arm(advice)

    def _add_advised_arm(self, advice: Advice) -> None:
        experiment, arm = self.state.experiment, self.state.results.advised_arm
        changes: dict[str, Any] = {}
        if arm is None:
            roles = {feature.name: advice.roles[feature.name] for feature in experiment.features}
            previous = _ARM_NAME if _ARM_NAME in experiment.roles else None
            changes, arm = build_arm_edit(
                experiment, roles, previous, replaces_source=True, base_name=_ARM_NAME
            )
        if advice.extra_weight:
            changes["arm_settings"] = {arm: {"extra_weight": advice.extra_weight}}
        self.state.change_settings(changes)
        self.selection.select_arm(arm)


PANEL = AdvicePanel
