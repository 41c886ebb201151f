"""How the user's table was read and how each column is used, or its rows."""

from itertools import repeat

from rich.text import Text

from featlab._base.text import format_count
from featlab.charts.text import truncate_lines, wrap_text
from featlab.datasets.tabular import TabularDataset
from featlab.tables.summary import summarise_table
from featlab.tui.bindings import bind_key
from featlab.tui.state.column_draft import ColumnDraft
from featlab.tui.widgets.table_panel import TablePanel
from featlab.tui.widgets.table_text import (
    ColumnSummary,
    render_column_summaries,
    render_table_rows,
)


class TableDataPanel(TablePanel):
    NAME, KEY, TITLE = "data", "8", "Data"
    DESCRIPTION = "The rows that the nets learn from"
    BINDINGS = [
        bind_key("v", "toggle_rows", "rows", "Show the rows, or the columns", footer="v"),
        bind_key("left,h", "scroll_columns(-1)", "scroll left", "Show earlier columns of the rows"),
        bind_key("right,l", "scroll_columns(1)", "scroll right", "Show later columns of the rows"),
        bind_key("enter", "screen.start_flow('tables:edit_columns')", "edit", "Edit the columns"),
        bind_key(
            "w", "screen.start_flow('help:show_warnings')", "warnings", "Read all", footer="w"
        ),
    ]

    def reset_view(self) -> None:
        super().reset_view()
        self._shows_rows, self._first_column = False, 0

    @property
    def dataset(self) -> TabularDataset:
        return self.state.get_table_dataset()

    @property
    def row_count(self) -> int:
        table = self.dataset.table
        return table.row_count if self._shows_rows else len(table.columns)

    def get_subtitle(self) -> str:
        row_count, column_count = self.dataset.table.row_count, len(self.dataset.table.columns)
        return f"{format_count(row_count, 'row')}, {format_count(column_count, 'column')}"

    def get_hint(self) -> str:
        if self._shows_rows or not (summaries := self._fetch_summaries()):
            return "←→ scrolls through the columns."
        summary, excluded = summaries[self.cursor], self.dataset.excluded
        reason = f" Excluded: {excluded[summary['name']]}." if summary["name"] in excluded else ""
        return f"{summary['name']}: {summary['distribution']}.{reason}"

    def render_body(self, width: int, height: int) -> list[Text]:
        theme, table = self.theme, self.dataset.table
        usages = ColumnDraft.from_spec(self.dataset.spec, table).usages
        if self._shows_rows:
            notes, rows = [], self.scroll_rows(height - 1)
            lines = render_table_rows(table, rows, self._first_column, usages, width - 1, theme)
        elif summaries := self._fetch_summaries():
            notes = self._render_notes(width, max(height // 3, height - len(summaries) - 2))
            rows = self.scroll_rows(height - 1 - len(notes))
            lines = render_column_summaries(summaries, rows, usages, width - 1, theme)
        else:
            return []
        header, *body = lines
        return [header, *map(self.decorate_row, body, rows, repeat(width)), *notes]

    def action_toggle_rows(self) -> None:
        self._shows_rows = not self._shows_rows
        self.set_cursor(0)

    def action_scroll_columns(self, step: int) -> None:
        last_column = len(self.dataset.table.columns) - 1
        self._first_column = min(max(self._first_column + step, 0), last_column)
        self.refresh_view()

    def _render_notes(self, width: int, max_lines: int) -> list[Text]:
        lines = [*wrap_text(str(x), width, self.theme.warning) for x in self.dataset.warnings]
        return [Text(), *truncate_lines(lines, width, max_lines)] if lines else []

    def _fetch_summaries(self) -> list[ColumnSummary] | None:
        table = self.dataset.table
        return self.state.tasks.fetch(("columns", table), lambda: summarise_table(table)["columns"])


PANEL = TableDataPanel
