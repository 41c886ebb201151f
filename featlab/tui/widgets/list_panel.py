"""The base class of panels that have a cursor on one of their rows."""

from typing import ClassVar

from rich.text import Text

from featlab.charts.text import fit_text
from featlab.tui.bindings import bind_key
from featlab.tui.widgets.panel import Panel


class ListPanel(Panel):
    BINDINGS = [
        bind_key("up,k", "move_cursor(-1)", "up", "Go to the row above"),
        bind_key("down,j", "move_cursor(1)", "down", "Go to the row below"),
        bind_key("pageup", "move_page(-1)", "page up", "Go up a page"),
        bind_key("pagedown", "move_page(1)", "page down", "Go down a page"),
        bind_key("home", "move_page(-1_000_000_000)", "first", "Go to the first row"),
        bind_key("end", "move_page(1_000_000_000)", "last", "Go to the last row"),
    ]
    HEADER_HEIGHT: ClassVar[int] = 0

    def reset_view(self) -> None:
        self._cursor = 0
        self._visible_rows = range(0)

    @property
    def row_count(self) -> int:
        raise NotImplementedError

    @property
    def cursor(self) -> int:
        return max(min(self._cursor, self.row_count - 1), 0)

    def set_cursor(self, index: int) -> None:
        self._cursor = max(min(index, self.row_count - 1), 0)
        self.refresh_view()

    def scroll_rows(self, height: int) -> range:
        """Scrolls as little as keeps the cursor visible, and returns the visible row indices."""
        cursor, height = self.cursor, max(height, 1)
        first = max(self._visible_rows.start, cursor - height + 1)
        first = max(min(first, cursor, self.row_count - height), 0)
        self._visible_rows = range(first, min(first + height, self.row_count))
        return self._visible_rows

    def get_row_index(self, body_row: int) -> int | None:
        index = self._visible_rows.start + body_row - self.HEADER_HEIGHT
        return index if index in self._visible_rows and index < self.row_count else None

    def decorate_row(self, line: Text, index: int, width: int, *, highlight: bool = True) -> Text:
        """Adds the cursor's highlight, and an arrow if more rows are scrolled out of view."""
        has_more_above = index == self._visible_rows.start > 0
        has_more_below = index + 1 == self._visible_rows.stop < self.row_count
        arrow = "↑" if has_more_above else "↓" if has_more_below else " "
        line = fit_text(line, width - 1) + Text.assemble((arrow, self.theme.muted))
        if highlight and index == self.cursor and self.has_focus:
            line.stylize(self.theme.selected)
        return line

    def handle_click(self, column: int, row: int) -> None:
        if (index := self.get_row_index(row)) is not None:
            self.set_cursor(index)

    def handle_scroll(self, step: int, column: int) -> None:
        self.action_move_cursor(step)

    def action_move_cursor(self, step: int) -> None:
        self.set_cursor(self.cursor + step)

    def action_move_page(self, step: int) -> None:
        self.action_move_cursor(step * max(len(self._visible_rows) - 1, 1))
