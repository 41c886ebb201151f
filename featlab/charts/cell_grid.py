"""A heat map whose cells carry text, so that it is readable without colour."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from rich.cells import cell_len
from rich.text import Text

from featlab.charts.text import centre_text, fit_text, make_text
from featlab.charts.theme import ChartTheme

_MIN_CELL_WIDTH, _MAX_CELL_WIDTH = 3, 22
_MAX_CELL_HEIGHT = 5

type CellIndex = tuple[int, int]
"""The index along the x axis, and along the y axis."""


class CategoryAxis(NamedTuple):
    title: str
    labels: Sequence[str]


class CellContent(NamedTuple):
    labels: Sequence[str]
    """Alternatives, from the longest to the shortest. The first that fits is shown."""
    style: str = ""


class CellGrid:
    """Index 0 is at the bottom left. A grid that does not fit scrolls around `selected`."""

    def __init__(
        self, x: CategoryAxis, y: CategoryAxis, selected: CellIndex, width: int, height: int
    ) -> None:
        self._x, self._y, self._selected = x, y, selected
        self._left = min(max(map(cell_len, y.labels)), width // 4) + 1
        grid_width, grid_height = width - self._left, max(height - 3, 1)
        self._cell_width = min(max(grid_width // len(x.labels), _MIN_CELL_WIDTH), _MAX_CELL_WIDTH)
        self._cell_height = min(max(grid_height // len(y.labels), 1), _MAX_CELL_HEIGHT)
        self._columns = _get_window(len(x.labels), grid_width // self._cell_width, selected[0])
        self._rows = _get_window(len(y.labels), grid_height // self._cell_height, selected[1])[::-1]

    def render(
        self, get_content: Callable[[CellIndex], CellContent], theme: ChartTheme
    ) -> list[Text]:
        def get_label_style(index: int, dimension: int) -> str:
            return f"bold {theme.accent}" if index == self._selected[dimension] else theme.muted

        lines = [make_text(f"{self._y.title} ↑", f"italic {theme.muted}")]
        for y in self._rows:
            cells = [self._render_cell((x, y), get_content((x, y))) for x in self._columns]
            for offset, row in enumerate(zip(*cells, strict=True)):
                label = f"{self._y.labels[y]} " * (offset == (self._cell_height - 1) // 2)
                left = fit_text(label, self._left, get_label_style(y, 1), align_right=True)
                lines.append(left + Text().join(row))
        lines.append(Text(" " * self._left))
        for x in self._columns:
            lines[-1] += centre_text(self._x.labels[x], self._cell_width, get_label_style(x, 0))
        title_style, width = f"italic {theme.muted}", lines[-1].cell_len
        return [*lines, fit_text(f"{self._x.title} →", width, title_style, align_right=True)]

    def get_cell_at(self, column: int, row: int) -> CellIndex | None:
        x, y = (column - self._left) // self._cell_width, (row - 1) // self._cell_height
        if 0 <= x < len(self._columns) and 0 <= y < len(self._rows):
            return self._columns[x], self._rows[y]
        return None

    def _render_cell(self, index: CellIndex, content: CellContent) -> list[Text]:
        inner_width = self._cell_width - 2
        label = next((x for x in content.labels if cell_len(x) <= inner_width), content.labels[-1])
        left, right = "[]" if index == self._selected else "  "
        texts = [" " * self._cell_width] * self._cell_height
        texts[(self._cell_height - 1) // 2] = left + centre_text(label, inner_width).plain + right
        style = f"{content.style} bold" if index == self._selected else content.style
        return [make_text(text, style.strip()) for text in texts]


def _get_window(count: int, capacity: int, selected: int) -> range:
    capacity = min(max(capacity, 1), count)
    start = min(max(selected - capacity // 2, 0), count - capacity)
    return range(start, start + capacity)
