"""Renders samples as swarm plots along one shared axis."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from rich.cells import cell_len
from rich.text import Text

from featlab.charts.axis import Axis
from featlab.charts.cell_buffer import CellBuffer
from featlab.charts.raster import Stroke, rasterise_strokes
from featlab.charts.text import fit_text
from featlab.charts.theme import ChartTheme, SeriesStyle

_MAX_SWARM_HEIGHT = 5
_MAX_DOTS = 300


class Swarm(NamedTuple):
    name: str
    note: str
    values: np.ndarray
    style: SeriesStyle


class SwarmPlot:
    """One swarm above another, each with its marker at the mean."""

    def __init__(
        self, swarms: Sequence[Swarm], width: int, height: int, *, includes_zero: bool = False
    ) -> None:
        self._swarms, self._width, self._includes_zero = swarms, width, includes_zero
        self._swarm_height = min(max((height - 1) // len(swarms), 1), _MAX_SWARM_HEIGHT)
        self._axis_row = min(self._swarm_height * len(swarms), height - 1)
        label_width = max(max(cell_len(swarm.name), len(swarm.note)) for swarm in swarms)
        self._left = min(label_width + 1, width // 3)
        self._axis = Axis.from_values(*(swarm.values for swarm in swarms), [0] * includes_zero)

    def render(self, theme: ChartTheme, selected_index: int | None = None) -> list[Text]:
        """Marks each swarm's value at `selected_index` with a cross."""
        buffer = CellBuffer(self._width, self._axis_row + 1)
        column_count = self._width - self._left
        buffer.write_text(self._left, self._axis_row, "─" * column_count, theme.border)
        for value, label in self._axis.get_ticks(max(column_count // 10, 2)):
            start = min(self._get_column(value) - len(label) // 2, self._width - len(label))
            buffer.write_text(start, self._axis_row, label, theme.muted)
        for row in range(self._axis_row if self._includes_zero else 0):
            buffer.set_cell(self._get_column(0), row, "┊", theme.guide)
        for index, swarm in enumerate(self._swarms[: self._axis_row]):
            self._draw_swarm(buffer, swarm, index * self._swarm_height, theme, selected_index)
        return buffer.to_lines()

    def find_nearest(self, column: int, row: int) -> int | None:
        """Returns the index of the value nearest to a cell, in the swarm of that row."""
        if not 0 <= row < self._axis_row:
            return None
        position = (column + 0.5 - self._left) / (self._width - self._left)
        values = self._swarms[row // self._swarm_height].values
        distances = np.abs(self._axis.normalise(values) - position)
        return int(np.nanargmin(distances)) if np.isfinite(distances).any() else None

    def _get_column(self, value: float) -> int:
        return self._left + self._axis.get_cell_index(value, self._width - self._left)

    def _draw_swarm(
        self,
        buffer: CellBuffer,
        swarm: Swarm,
        top: int,
        theme: ChartTheme,
        selected_index: int | None,
    ) -> None:
        height, left, colour = self._swarm_height, self._left, swarm.style.colour
        middle, column_count = top + (height - 1) // 2, self._width - left
        buffer.write_text(0, middle, fit_text(swarm.name, left - 1).plain, colour)
        if height > 1:
            buffer.write_text(0, middle + 1, fit_text(swarm.note, left - 1).plain, theme.muted)
        is_finite = np.isfinite(swarm.values)
        if not is_finite.any():
            return
        x = self._axis.normalise(swarm.values[is_finite][:_MAX_DOTS])
        y = (top + height - middle - 0.4 + _compute_stack_offsets(x, column_count) / 4) / height
        dots = [Stroke(x, y.clip(0.01, 0.99), colour, is_connected=False)]
        for column, row, glyph, _ in rasterise_strokes(dots, column_count, height, theme.glyphs):
            buffer.set_cell(left + column, top + row, glyph, colour)
        mean_column = self._get_column(swarm.values[is_finite].mean())
        buffer.set_cell(mean_column, middle, swarm.style.marker, colour)
        if selected_index is not None and is_finite[selected_index : selected_index + 1].any():
            buffer.set_cell(self._get_column(swarm.values[selected_index]), middle, "×", "bold")


def _compute_stack_offsets(x: np.ndarray, column_count: int) -> np.ndarray:
    """Returns 0, 1, -1, 2, -2 and so on for the dots that share a column."""
    counts: Counter[int] = Counter()
    offsets = []
    for column in (x * column_count).astype(int).tolist():
        counts[column] += 1
        offsets.append(counts[column] // 2 * (-1) ** counts[column])
    return np.array(offsets)
