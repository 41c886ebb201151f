"""Asks how each column of a table is to be used, and takes corrections to how it was read."""

from collections.abc import Sequence
from typing import Any, get_args

from rich.text import Text
from textual import events, work
from textual.widget import Widget

from featlab._base.errors import InputError
from featlab.charts.text import fit_text, wrap_text
from featlab.datasets.table_spec import TableSpec, parse_table_spec
from featlab.datasets.tabular import load_table
from featlab.tables.formats import ColumnKind
from featlab.tables.summary import summarise_table
from featlab.tables.table import Table
from featlab.tui.bindings import bind_key, get_bindings, render_key_label
from featlab.tui.dialogs.base import Dialog, TextDialog
from featlab.tui.dialogs.choice import ChoiceDialog, Option
from featlab.tui.dialogs.prompt import PromptDialog
from featlab.tui.dialogs.read_options import ask_read_option
from featlab.tui.dialogs.validation import load_dataset_with_prompts
from featlab.tui.state.column_draft import ColumnDraft, ColumnUsage
from featlab.tui.threads import run_in_thread
from featlab.tui.widgets.canvas import Canvas
from featlab.tui.widgets.table_text import ColumnSummary, render_column_summaries, render_table_rows

_USAGE_DESCRIPTIONS: dict[ColumnUsage, str] = {
    "target": "what to predict",
    "input": "known when predicting, so an input in every arm",
    "extra": "known when predicting, and tried in every role",
    "train-only": "known only in training, so tried as an extra output",
    "excluded": "not used",
    "group": "rows that share its value stay on one side of a split",
    "time": "earlier rows train, later rows test",
}


async def load_summaries(table: Table) -> list[ColumnSummary]:
    return (await run_in_thread(summarise_table, table))["columns"]


class ColumnList(Canvas, can_focus=True):
    DEFAULT_CSS = "ColumnList { height: 1fr; }"

    def __init__(self, dialog: ColumnDialog) -> None:
        super().__init__()
        self._dialog = dialog
        self._visible_rows = range(0)

    def render_text(self, width: int, height: int) -> list[Text]:
        theme, dialog, draft = self.theme, self._dialog, self._dialog.draft
        footer = self._render_footer(width, height)
        list_height, count = max(height - 1 - len(footer), 1), len(dialog.summaries)
        if dialog.shows_rows:
            rows = range(min(list_height, draft.table.row_count))
            lines = render_table_rows(draft.table, rows, dialog.cursor, draft.usages, width, theme)
            self._visible_rows = range(0)
        else:
            first = max(min(dialog.cursor - list_height // 2, count - list_height), 0)
            rows = self._visible_rows = range(first, min(first + list_height, count))
            lines = render_column_summaries(dialog.summaries, rows, draft.usages, width, theme)
            lines[1 + dialog.cursor - first].stylize(theme.selected)
        return [*lines, *[Text()] * (list_height - len(rows)), *footer]

    def _render_footer(self, width: int, height: int) -> list[Text]:
        theme, dialog, draft = self.theme, self._dialog, self._dialog.draft
        key_lines = [Text()]
        for binding in (x for x in get_bindings(dialog) if x.key_display):
            keys, action = binding.key_display or "", f"screen.{binding.action}"
            label = render_key_label(keys, binding.description, theme, action)
            if key_lines[-1].cell_len + label.cell_len - 2 > width:
                key_lines.append(Text())
            key_lines[-1] += label
        name = dialog.column_name
        hint = f"{name}: {_USAGE_DESCRIPTIONS[draft.usages[name]]}."
        style = theme.error if dialog.error else f"italic {theme.muted}"
        warnings = dialog.warnings[: height // 10]
        return [
            Text(),
            *(fit_text(warning, width, theme.warning) for warning in warnings),
            fit_text(draft.format_summary(), width, "bold"),
            *wrap_text(dialog.error or hint, width, style, max_lines=3 if dialog.error else 1),
            *key_lines,
        ]

    def on_click(self, event: events.Click) -> None:
        if (index := self._visible_rows.start + event.y - 1) in self._visible_rows:
            self._dialog.action_move_cursor(index - self._dialog.cursor)

    def on_mouse_scroll_up(self) -> None:
        self._dialog.action_move_cursor(-1)

    def on_mouse_scroll_down(self) -> None:
        self._dialog.action_move_cursor(1)


class ColumnDialog(Dialog[TableSpec]):
    DEFAULT_CSS = "ColumnDialog > Vertical { width: 110; height: 100%; }"
    KEY_HELP = "↑↓ move · enter train · esc cancel"
    BINDINGS = [
        bind_key("up,k,left", "move_cursor(-1)", "up", "Go to the previous column"),
        bind_key("down,j,right", "move_cursor(1)", "down", "Go to the next column"),
        bind_key("pageup", "move_cursor(-10)", "page up", "Go up ten columns"),
        bind_key("pagedown", "move_cursor(10)", "page down", "Go down ten columns"),
        bind_key("home", "move_cursor(-1_000_000)", "first", "Go to the first column"),
        bind_key("end", "move_cursor(1_000_000)", "last", "Go to the last column"),
        bind_key("i", "set_usage('input')", "input", "It will be known", footer="i"),
        bind_key("l,space", "set_usage('train-only')", "train-only", "Known too late", footer="l"),
        bind_key("e", "set_usage('extra')", "try every role", "Compare its roles", footer="e"),
        bind_key("d", "set_usage('excluded')", "exclude", "Do not use it", footer="d"),
        bind_key("t", "set_usage('target')", "target", "Predict it", footer="t"),
        bind_key("g", "set_usage('group')", "group", "Keep its groups together", footer="g"),
        bind_key("T", "set_usage('time')", "time", "Split by it", footer="T"),
        bind_key("v", "toggle_rows", "rows", "Show the first rows, or the columns", footer="v"),
        bind_key("K", "start_step('ask_kind')", "kind", "Read it as another kind", footer="K"),
        bind_key("m", "start_step('ask_missing')", "missing value", "Name a marker", footer="m"),
        bind_key("o", "start_step('ask_options')", "file options", "Sheet and more", footer="o"),
        bind_key("slash", "start_step('find_column')", "find", "Go to a column", footer="/"),
        bind_key("w", "show_warnings", "warnings", "Read every warning", footer="w"),
        bind_key("enter", "start_step('finish')", "done", "Go on with these columns"),
    ]

    def __init__(self, draft: ColumnDraft, summaries: Sequence[ColumnSummary]) -> None:
        super().__init__("Which columns will be known when predicting?")
        self.draft, self.summaries = draft, summaries
        self.cursor, self.error, self.shows_rows = 0, "", False
        self._list = ColumnList(self)

    def create_widgets(self) -> list[Widget]:
        return [self._list]

    @property
    def column_name(self) -> str:
        return self.summaries[self.cursor]["name"]

    @property
    def warnings(self) -> list[str]:
        return [str(warning) for warning in self.draft.table.warnings]

    def action_move_cursor(self, step: int) -> None:
        self.cursor = max(min(self.cursor + step, len(self.summaries) - 1), 0)
        self.error = ""
        self._list.redraw()

    def action_set_usage(self, usage: ColumnUsage) -> None:
        self.draft.set_usage(self.column_name, usage)
        self.action_move_cursor(1)

    def action_toggle_rows(self) -> None:
        self.shows_rows = not self.shows_rows
        self._list.redraw()

    def action_show_warnings(self) -> None:
        paragraphs = self.warnings or ["There are no warnings about this file."]
        self.app.push_screen(TextDialog.from_paragraphs("Warnings", paragraphs))

    @work(exclusive=True)
    async def action_start_step(self, name: str) -> None:
        try:
            await getattr(self, f"_{name}")()
        except InputError as error:
            self.error = str(error)
        self._list.redraw()

    async def _finish(self) -> None:
        spec, table = self.draft.to_spec(), self.draft.table
        if dataset := await load_dataset_with_prompts(self.app, spec, table):
            self.submit(dataset.spec)

    async def _find_column(self) -> None:
        options = [Option(i, x["name"], x["distribution"]) for i, x in enumerate(self.summaries)]
        index = await self.app.push_screen_wait(ChoiceDialog("Go to a column", options))
        self.cursor = self.cursor if index is None else index

    async def _ask_kind(self) -> None:
        name, options = self.column_name, [Option(kind, kind) for kind in get_args(ColumnKind)]
        if kind := await self.app.push_screen_wait(ChoiceDialog(f"Read {name} as", options)):
            await self._reload_table({"kinds": self.draft.initial_spec.kinds | {name: kind}})

    async def _ask_missing(self) -> None:
        description = "A marker of missing values in this column, such as -999. Empty clears them."
        marker = await self.app.push_screen_wait(PromptDialog(self.column_name, description, str))
        if marker is not None:
            markers, prefix = self.draft.initial_spec.missing, f"{self.column_name}="
            others = [each for each in markers if not each.startswith(prefix)]
            await self._reload_table({"missing": [*markers, prefix + marker] if marker else others})

    async def _ask_options(self) -> None:
        if changes := await ask_read_option(self.app, dict(self.draft.initial_spec)):
            await self._reload_table(changes)

    async def _reload_table(self, changes: dict[str, Any]) -> None:
        spec = parse_table_spec(dict(self.draft.to_spec()) | changes)
        table = await run_in_thread(load_table, spec.path or "", spec.read_options)
        if not set(self.draft.usages) <= set(table.columns):  # Another sheet, or other headers.
            options = spec.model_dump(include={"path", *type(spec.read_options).model_fields})
            spec = parse_table_spec(options | {"target": list(table.columns)[-1]})
        self.draft, self.summaries = ColumnDraft.from_spec(spec, table), await load_summaries(table)
        self.action_move_cursor(0)
