"""Rasterises lines and points at sub-cell resolution. The only module that imports plotext."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import plotext

from featlab.charts.theme import GlyphSet

_PLOTEXT_MARKERS = {"braille": "braille", "blocks": "hd", "ascii": "."}
_COLOURED_RUN = re.compile(r"\x1b\[(?:38;5;(\d+)|[\d;]*)m([^\x1b]*)")
_FIRST_COLOUR_CODE = 16


class Stroke(NamedTuple):
    """Points in the unit square, with the origin at the bottom left."""

    x: np.ndarray
    y: np.ndarray
    style: str
    is_connected: bool = True


def rasterise_strokes(
    strokes: Sequence[Stroke], width: int, height: int, glyphs: GlyphSet
) -> Iterator[tuple[int, int, str, str]]:
    """Yields (column, row, character, style) for each touched cell. The last style wins."""
    if not strokes or width < 1 or height < 1:
        return
    plotext.terminal.limit(False, False)
    figure = plotext.figure  # A global, so only one thread may draw.
    figure.clear()
    figure.plot_size(width, height).theme("colorless").axes(False)
    for axis_name in "xy":
        figure.ruler(axis_name).ticks([]).lim(0, 1).alignment(lim="edge")
    # plotext gets each style's index as a colour code, so that any Rich style can be used.
    styles = list(dict.fromkeys(stroke.style for stroke in strokes))
    for stroke in strokes:
        # A NaN aborts plotext, and a point far outside the limits stalls it.
        is_finite = np.isfinite(stroke.x) & np.isfinite(stroke.y)
        if is_finite.any():
            x, y = (np.clip(values[is_finite], -2, 3).tolist() for values in (stroke.x, stroke.y))
            pixel = plotext.pixel(_FIRST_COLOUR_CODE + styles.index(stroke.style))
            marker = plotext.marker(_PLOTEXT_MARKERS[glyphs], pixel=pixel)
            signal = figure.signal(x, y, marker=marker)
            figure.draw(signal.lines() if stroke.is_connected else signal)
    for row, line in enumerate(figure.build().string().split("\n")):
        column = 0
        for code, characters in _COLOURED_RUN.findall(f"\x1b[0m{line}"):
            for offset, character in enumerate(characters if code else ""):
                yield column + offset, row, character, styles[int(code) - _FIRST_COLOUR_CODE]
            column += len(characters)
