"""Charts that occupy a single line."""

from rich.text import Text

from featlab.charts.axis import Axis
from featlab.charts.cell_buffer import CellBuffer
from featlab.charts.theme import ChartTheme, SeriesStyle


def render_progress_bar(fraction: float, width: int, colour: str, theme: ChartTheme) -> Text:
    filled = round(min(fraction, 1) * width) if fraction > 0 else 0  # Also for NaN.
    track = "━" if theme.has_half_blocks else "─"
    return Text.assemble(("━" * filled, colour), (track * (width - filled), theme.border))


def render_labelled_bar(
    label: Text, value: float, maximum: float, width: int, colour: str, theme: ChartTheme
) -> Text:
    """Returns `label`, a bar of `value / maximum`, and `value`, in `width` cells."""
    bar = render_progress_bar(value / (maximum or 1), width - label.cell_len - 5, colour, theme)
    return label + bar + Text.assemble((f"{value:5.2f}", theme.muted))


def render_interval_bar(
    interval: tuple[float, float, float] | None,
    axis: Axis,
    width: int,
    style: SeriesStyle,
    theme: ChartTheme,
) -> Text:
    """Draws `interval` (lower bound, estimate, upper bound) against a line at zero."""
    buffer = CellBuffer(width, 1)
    zero = axis.get_cell_index(0, width)
    buffer.set_cell(zero, 0, "│", theme.guide)
    if interval is not None:
        columns = [axis.get_cell_index(value, width) for value in interval]
        # The bar touches the line only if the interval contains zero, whatever the resolution.
        if interval[0] > 0:
            columns = [max(column, zero + 1) for column in columns]
        elif interval[2] < 0:
            columns = [min(column, zero - 1) for column in columns]
        for column in range(columns[0], columns[2] + 1):
            buffer.set_cell(column, 0, "┼" if column == zero else "─", style.colour)
        buffer.set_cell(columns[1], 0, style.marker, style.colour)
    return buffer.to_lines()[0]
