"""A two-axis plot of lines, points, bands, error bars, markers and a cursor."""

from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from rich.cells import cell_len
from rich.text import Text

from featlab.charts.axis import Axis, Tick
from featlab.charts.cell_buffer import CellBuffer
from featlab.charts.raster import Stroke, rasterise_strokes
from featlab.charts.text import fit_text
from featlab.charts.theme import ChartTheme, SeriesStyle, blend_colours

_BAND_OPACITY = 0.1
_MAX_LABEL_WIDTH = 14

type _Tints = tuple[tuple[str, float], ...]
"""The colour of each band in a cell, and the fraction of the cell that it covers."""


class _DataArea(NamedTuple):
    """The cells between the axes. Its methods take positions from 0 to 1."""

    left: int
    width: int
    height: int

    def get_column(self, x: float) -> int:
        return self.left + int(min(max(x * self.width, 0), self.width - 1))

    def get_row(self, y: float) -> int:
        return self.height - 1 - int(min(max(y * self.height, 0), self.height - 1))


class Plot:
    """The `add_*` methods take values in data units."""

    def __init__(self, x_axis: Axis, y_axis: Axis, theme: ChartTheme) -> None:
        self.x_axis, self.y_axis, self.theme = x_axis, y_axis, theme
        self.cursor: float | None = None
        self._area = _DataArea(0, 0, 0)
        self._background_strokes: list[Stroke] = []
        self._strokes: list[Stroke] = []
        self._bands: list[tuple[np.ndarray, np.ndarray, np.ndarray, str]] = []
        self._markers: list[tuple[float, float, SeriesStyle]] = []
        self._error_bars: list[tuple[float, float, float, str]] = []
        self._labels: list[tuple[float, str, SeriesStyle]] = []

    def add_line(self, x: ArrayLike, y: ArrayLike, style: str, *, is_behind: bool = False) -> None:
        """`x` must be in ascending order."""
        stroke = Stroke(self.x_axis.normalise(x), self.y_axis.normalise(y), style)
        (self._background_strokes if is_behind else self._strokes).append(stroke)

    def add_scatter(
        self, x: ArrayLike, y: ArrayLike, style: str, *, is_behind: bool = False
    ) -> None:
        stroke = Stroke(self.x_axis.normalise(x), self.y_axis.normalise(y), style, False)
        (self._background_strokes if is_behind else self._strokes).append(stroke)

    def add_band(self, x: ArrayLike, low: ArrayLike, high: ArrayLike, colour: str) -> None:
        bottom, top = self.y_axis.normalise(low), self.y_axis.normalise(high)
        self._bands.append((self.x_axis.normalise(x), bottom, top, colour))

    def add_marker(self, x: float, y: float, style: SeriesStyle) -> None:
        position = float(self.x_axis.normalise(x)), float(self.y_axis.normalise(y))
        self._markers.append((*position, style))

    def add_error_bar(self, x: float, low: float, high: float, style: str) -> None:
        bottom, top = self.y_axis.normalise([low, high]).tolist()
        self._error_bars.append((float(self.x_axis.normalise(x)), bottom, top, style))

    def add_label(self, y: float, name: str, style: SeriesStyle) -> None:
        """Names a series in the right margin. A narrow plot shows only its marker."""
        self._labels.append((float(np.nan_to_num(self.y_axis.normalise(y))), name, style))

    def get_x_value(self, column: int) -> float | None:
        """Returns the x value under a column of the last rendering, if it is in the data area."""
        offset = column - self._area.left
        if not 0 <= offset < self._area.width:
            return None
        return self.x_axis.denormalise((offset + 0.5) / self._area.width)

    def add_diagonal(self) -> None:
        limits = [self.x_axis.low, self.x_axis.high]
        self.add_line(limits, limits, self.theme.guide, is_behind=True)

    def render_titled(self, title: str, width: int, height: int) -> list[Text]:
        return [fit_text(title, width, self.theme.muted), *self.render(width, height - 1)]

    def render(self, width: int, height: int) -> list[Text]:
        buffer = CellBuffer(width, height)
        row_count = height - (2 if height >= 14 else 1)
        y_ticks = self.y_axis.get_ticks(max(row_count // (2 if row_count < 14 else 3), 2))
        left = max((len(label) for _, label in y_ticks), default=0) + 1
        name_width = min(max((cell_len(x[1]) for x in self._labels), default=0), _MAX_LABEL_WIDTH)
        name_width *= width >= 5 * name_width + 10
        right = 3 + name_width if self._labels else 0
        area = self._area = _DataArea(left, width - left - right, row_count)
        if area.height < 2 or area.width < 4:
            return buffer.to_lines()

        self._draw_y_axis(buffer, y_ticks)
        self._draw_x_axis(buffer)
        self._draw_error_bars(buffer)
        for strokes in ([*self._draw_bands(buffer), *self._background_strokes], self._strokes):
            resampled = [_downsample_line(stroke, area.width) for stroke in strokes]
            cells = rasterise_strokes(resampled, area.width, area.height, self.theme.glyphs)
            for column, row, character, style in cells:
                buffer.set_cell(left + column, row, character, style)
        self._alternate_overlaps(buffer)
        self._draw_markers(buffer)
        self._draw_legend(buffer, name_width)
        return buffer.to_lines()

    def _draw_y_axis(self, buffer: CellBuffer, ticks: list[Tick]) -> None:
        area, theme = self._area, self.theme
        for row in range(area.height):
            buffer.set_cell(area.left - 1, row, "│", theme.border)
        for value, label in ticks:
            row = area.height - 1 - self.y_axis.get_cell_index(value, area.height)
            buffer.write_text(0, row, label.rjust(area.left - 1), theme.muted)
            buffer.set_cell(area.left - 1, row, "┤", theme.border)

    def _draw_x_axis(self, buffer: CellBuffer) -> None:
        """In a low plot the tick labels are written on the axis line itself."""
        area, theme, axis, label_row = self._area, self.theme, self.x_axis, buffer.height - 1
        buffer.write_text(area.left - 1, area.height, "└" + "─" * area.width, theme.border)
        ticks = axis.get_ticks(max(area.width // 9, 2))
        if self.cursor is not None and axis.low <= self.cursor <= axis.high:
            column = area.left + axis.get_cell_index(self.cursor, area.width)
            for row in range(area.height):
                buffer.set_cell(column, row, "┊", theme.guide)
            ticks.insert(0, (self.cursor, axis.format_value(self.cursor)))
        title = fit_text(axis.title, min(cell_len(axis.title), buffer.width // 3)).plain
        title_start = 0 if cell_len(title) < area.left - 1 else buffer.width - cell_len(title)
        buffer.write_text(title_start, label_row, title, f"italic {theme.muted}")
        occupied = set(range(title_start, title_start + cell_len(title)))
        for value, label in ticks:
            column = area.left + axis.get_cell_index(value, area.width)
            start = max(min(column - len(label) // 2, buffer.width - len(label)), area.left)
            if occupied.isdisjoint(range(start - 1, start + len(label) + 1)):
                occupied.update(range(start, start + len(label)))
                buffer.set_cell(column, area.height, "┬", theme.border)
                style = f"bold {theme.accent}" if value == self.cursor else theme.muted
                buffer.write_text(start, label_row, label, style)

    def _draw_error_bars(self, buffer: CellBuffer) -> None:
        """The resolution is half a cell."""
        area = self._area
        for x, bottom, top, style in self._error_bars:
            for row in range(area.height):
                upper, lower = (bottom <= 1 - (row + x) / area.height <= top for x in (0.25, 0.75))
                if upper or lower:
                    buffer.set_cell(area.get_column(x), row, " ╷╵│"[2 * upper + lower], style)

    def _draw_bands(self, buffer: CellBuffer) -> list[Stroke]:
        """Tints the covered cells. If the theme cannot blend, returns the bands' edges instead."""
        area, theme, edges = self._area, self.theme, []
        centres = (np.arange(area.width) + 0.5) / area.width
        floors = np.arange(area.height)[::-1, None]
        tints: dict[tuple[int, int], _Tints] = defaultdict(tuple)
        for x, low, high, colour in self._bands:
            low, high = (np.interp(centres, x, edge, np.nan, np.nan) for edge in (low, high))
            if not theme.can_blend:
                style = theme.fade(colour, 0.5)
                edges += [Stroke(centres[::3], edge[::3], style, False) for edge in (low, high)]
                continue
            top, bottom = high * area.height, low * area.height
            overlap = np.minimum(top, floors + 1) - np.maximum(bottom, floors)
            coverage = (np.round(3 * np.nan_to_num(overlap).clip(0, 1)) / 3).tolist()
            # The only dark tints among the 256 colours are greys.
            tint = colour if theme.depth == "full" else theme.foreground
            for row, column in np.argwhere(coverage).tolist():
                tints[row, column] += ((tint, coverage[row][column]),)
        for (row, column), cell_tints in tints.items():
            buffer.backgrounds[row][area.left + column] = _blend_tints(theme.background, cell_tints)
        return edges

    def _alternate_overlaps(self, buffer: CellBuffer) -> None:
        """A cell has one foreground, so lines that share cells take turns along the x axis."""
        area = self._area
        centres = (np.arange(area.width) + 0.5) / area.width
        styles: dict[tuple[int, int], list[str]] = defaultdict(list)
        for line in (stroke for stroke in self._strokes if stroke.is_connected and len(stroke.x)):
            for column, y in enumerate(np.interp(centres, line.x, line.y, np.nan, np.nan).tolist()):
                if 0 <= y <= 1:
                    styles[area.get_row(y), area.left + column].append(line.style)
        for (row, column), cell_styles in styles.items():
            if len(cell_styles) > 1:
                buffer.foregrounds[row][column] = cell_styles[column // 2 % len(cell_styles)]

    def _draw_markers(self, buffer: CellBuffer) -> None:
        """A marker that would hide another series' marker moves to a neighbouring column."""
        area = self._area
        occupants: dict[tuple[int, int], SeriesStyle] = {}
        for x, y, style in self._markers:
            if 0 <= x <= 1 and 0 <= y <= 1:
                row = area.get_row(y)
                for column in (area.get_column(x) + offset for offset in (0, 1, -1, 2, -2)):
                    is_inside = 0 <= column - area.left < area.width
                    if is_inside and occupants.setdefault((column, row), style) == style:
                        buffer.set_cell(column, row, style.marker, style.colour)
                        break

    def _draw_legend(self, buffer: CellBuffer, name_width: int) -> None:
        """A border separates the legend from the data, so that its markers are not misread."""
        area = self._area
        labels = sorted(self._labels, key=lambda label: -label[0])[: area.height]
        right = area.left + area.width
        for row in range(area.height + 1 if labels else 0):
            if buffer.characters[row][right] == " ":
                buffer.set_cell(right, row, "│" if row < area.height else "┘", self.theme.border)
        rows = _separate_rows([area.get_row(y) for y, _, _ in labels], area.height)
        for row, (_, name, style) in zip(rows, labels, strict=True):
            text = f"{fit_text(name, min(cell_len(name), name_width)).plain} {style.marker}"
            buffer.write_text(right + 1, row, text, style.colour)


@lru_cache(maxsize=4096)
def _blend_tints(background: str, tints: _Tints) -> str:
    """Overlapping bands mix their colours, and the opacity does not accumulate."""
    colour, total = background, 0.0
    for tint, coverage in tints:
        total += coverage
        colour = blend_colours(colour, tint, coverage / total)
    return blend_colours(background, colour, _BAND_OPACITY * max(x for _, x in tints))


def _downsample_line(stroke: Stroke, column_count: int) -> Stroke:
    """plotext's cost is per point, and a line needs at most one point per column."""
    if not stroke.is_connected or len(stroke.x) <= column_count:
        return stroke
    x = np.linspace(max(stroke.x[0], 0), min(stroke.x[-1], 1), column_count + 1)
    return stroke._replace(x=x, y=np.interp(x, stroke.x, stroke.y))


def _separate_rows(preferred_rows: list[int], row_count: int) -> list[int]:
    """Returns distinct rows in the same order, each as near as possible to its preferred row."""
    rows: list[int] = []
    for index, row in enumerate(preferred_rows):
        min_row = rows[-1] + 1 if rows else 0
        rows.append(min(max(row, min_row), row_count - len(preferred_rows) + index))
    return rows
