"""Renders a matrix of values from 0 to 1 as an image, and its colour bar."""

from collections.abc import Iterable

import numpy as np
from rich.text import Text

from featlab.charts.cell_buffer import CellBuffer
from featlab.charts.text import make_text
from featlab.charts.theme import ChartTheme

_DENSITY_RAMP = " .:-=+*#%@"
_MAX_LEVEL = len(_DENSITY_RAMP) - 1


def render_heat_map(
    values: np.ndarray,
    width: int,
    height: int,
    colour: str,
    theme: ChartTheme,
    points: Iterable[tuple[float, float]] = (),
) -> list[Text]:
    """Row 0 of `values` is at the bottom. Each of `points`, in the unit square, is marked."""
    buffer = CellBuffer(width, height)
    pixel_rows = height * (2 if theme.has_half_blocks else 1)
    pixels = _resample_rows(_resample_rows(values[::-1], pixel_rows).T, width).T
    levels = np.round(np.nan_to_num(pixels).clip(0, 1) * _MAX_LEVEL).astype(int).tolist()
    if theme.has_half_blocks:
        shades = [theme.fade(colour, 0.1 + 0.9 * x / _MAX_LEVEL) for x in range(_MAX_LEVEL + 1)]
        for row in range(height):
            buffer.characters[row] = ["▀"] * width
            buffer.foregrounds[row] = [shades[level] for level in levels[2 * row]]
            buffer.backgrounds[row] = [shades[level] for level in levels[2 * row + 1]]
    else:
        for row in range(height):
            buffer.write_text(0, row, "".join(_DENSITY_RAMP[x] for x in levels[row]), colour)
    for x, y in points:
        if 0 <= x < 1 and 0 < y <= 1:
            character = "•" if theme.has_half_blocks else "o"
            buffer.set_cell(int(x * width), int((1 - y) * height), character, theme.warning)
    return buffer.to_lines()


def render_colour_bar(low: float, high: float, colour: str, theme: ChartTheme) -> Text:
    """The scale of `render_heat_map`, with 0 labelled as `low` and 1 as `high`."""
    ramp = np.linspace(0, 1, _MAX_LEVEL + 1)[None]
    bar = render_heat_map(ramp, ramp.size, 1, colour, theme)[0]
    return make_text(f"{low:.3g} ", theme.muted) + bar + make_text(f" {high:.3g}", theme.muted)


def _resample_rows(values: np.ndarray, row_count: int) -> np.ndarray:
    """Averages rows to shrink the matrix, and repeats rows to enlarge it."""
    starts = np.arange(row_count) * len(values) // row_count
    counts = np.diff(starts, append=len(values)).clip(1)
    return np.add.reduceat(values, starts) / counts[:, None]
