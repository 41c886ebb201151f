"""Renders what a net has learned, on scales that all the compared nets share."""

from collections.abc import Sequence

import numpy as np
from rich.cells import cell_len
from rich.text import Text

from featlab.charts.axis import Axis
from featlab.charts.bars import render_labelled_bar
from featlab.charts.heat_map import render_colour_bar, render_heat_map
from featlab.charts.plot import Plot
from featlab.charts.text import fit_text, join_columns, make_text
from featlab.charts.theme import ChartTheme, SeriesStyle
from featlab.datasets.base import FunctionGrid
from featlab.datasets.trial import CLASS_LINKS
from featlab.experiments.net_frame import Frame
from featlab.training.forward import apply_link

MAX_SCATTER_POINTS = 400


def render_function_map(
    grid: FunctionGrid, values: np.ndarray, height: int, theme: ChartTheme, *, marks_rows: bool
) -> list[Text]:
    """Draws `values` over two variables, on the colour scale of the true function."""
    low, high = np.array(grid.ranges).T[..., None]
    points = ((grid.train_latents - low) / (high - low)).T.tolist() if marks_rows else []
    scaled = _create_value_axis(grid).normalise(values)
    return render_heat_map(scaled, 2 * height, height, theme.accent, theme, points[: height**2])


def render_function_scale(grid: FunctionGrid, theme: ChartTheme) -> Text:
    axis = _create_value_axis(grid)
    decimals = 2 - int(np.ceil(np.log10(axis.high - axis.low)))
    low, high = (round(limit, decimals) + 0.0 for limit in (axis.low, axis.high))
    return render_colour_bar(low, high, theme.accent, theme)


def create_function_plot(
    grid: FunctionGrid, is_probability: bool, theme: ChartTheme, selected_row: int | None = None
) -> Plot:
    """Plots the true function of one variable, and the labelled training rows."""
    x, y = grid.train_latents[0], grid.train_target == 1 if is_probability else grid.train_target
    plot = Plot(Axis(*grid.ranges[0], title=grid.names[0]), Axis.from_values(grid.values, y), theme)
    positions = np.linspace(*grid.ranges[0], len(grid.values))
    plot.add_line(positions, grid.values, theme.guide, is_behind=True)
    add_training_rows(plot, x, y, selected_row)
    return plot


def add_training_rows(plot: Plot, x: np.ndarray, y: np.ndarray, selected_row: int | None) -> None:
    plot.add_scatter(x[:MAX_SCATTER_POINTS], y[:MAX_SCATTER_POINTS], plot.theme.warning)
    if selected_row is not None and selected_row < len(y):
        plot.add_marker(x[selected_row], y[selected_row], SeriesStyle("bold", "×"))


def _create_value_axis(grid: FunctionGrid) -> Axis:
    return Axis.from_values(grid.values, margin=0)


class FunctionView:
    """The learned function with the training rows on it, beside the most active hidden units.

    `best_frames`, one for each arm, fix the scales and the order of the units.
    """

    def __init__(self, grid: FunctionGrid, best_frames: Sequence[Frame], theme: ChartTheme) -> None:
        self._grid, self._theme, self._is_map = grid, theme, grid.values.ndim == 2
        self._unit_ranges = {_get_arm_key(x): x.unit_ranges for x in best_frames}
        self._unit_limit = max(x.unit_ranges.max(initial=1e-6) for x in best_frames)
        self._unit_colour = theme.success

    def render_frame(self, frame: Frame, style: SeriesStyle, width: int, height: int) -> list[Text]:
        theme, grid = self._theme, self._grid
        if self._is_map:
            size = max(min(height - 1, width // 4), 1)
            picture = render_function_map(grid, frame.function, size, theme, marks_rows=True)
            function = [fit_text("learned", 2 * size, theme.muted), *picture]
        else:
            function = self._render_curve(frame, style, width * 62 // 100, height)
        units = self._render_units(frame, width - function[0].cell_len - 2, len(function) - 1)
        return join_columns([function, units])

    def render_legend(self, width: int, height: int) -> list[Text]:
        theme, grid, limit = self._theme, self._grid, round(self._unit_limit, 2)
        units = [make_text("unit, minus its mean", theme.muted)]
        units.append(render_colour_bar(-limit, limit, self._unit_colour, theme))
        rows = make_text("•", theme.warning) + make_text(" training row", theme.muted)
        if not self._is_map:
            truth = make_text("·· ", theme.guide) + make_text("true function", theme.muted)
            return [rows, truth, *units]
        size = max(min(height - 1, (width - 10) // 2), 1)
        truth_map = render_function_map(grid, grid.values, size, theme, marks_rows=False)
        axes = make_text(f"{grid.names[0]} →  {grid.names[1]} ↑", theme.muted)
        notes = [axes, render_function_scale(grid, theme), rows, *units]
        return join_columns([[make_text("true", theme.muted), *truth_map], notes], gap=1)

    def _render_curve(
        self, frame: Frame, style: SeriesStyle, width: int, height: int
    ) -> list[Text]:
        grid, is_probability = self._grid, frame.nets[0].data.link in CLASS_LINKS
        plot = create_function_plot(grid, is_probability, self._theme)
        plot.add_line(np.linspace(*grid.ranges[0], len(grid.values)), frame.function, style.colour)
        title = "learned P(class 1)" if is_probability else "learned function"
        return plot.render_titled(title, width, height)

    def _render_units(self, frame: Frame, width: int, height: int) -> list[Text]:
        theme, ranges = self._theme, self._unit_ranges[_get_arm_key(frame)]
        if not len(ranges) or width < 4:
            return []
        maps = frame.compute_unit_maps()[np.argsort(-ranges)] / (2 * self._unit_limit) + 0.5
        if self._is_map:
            size = 4 if height >= 14 else 3 if height >= 7 else 2
            per_row = max((width + 1) // (2 * size + 1), 1)
            shown = maps[: per_row * max((height + 1) // (size + 1), 1)]
            tiles = [render_heat_map(x, 2 * size, size, self._unit_colour, theme) for x in shown]
            rows = (tiles[start : start + per_row] for start in range(0, len(tiles), per_row))
            lines = [line for row in rows for line in (*join_columns(row, gap=1), Text())][:height]
        else:
            shown = maps[:height]
            lines = [*render_heat_map(x[None], width, 1, self._unit_colour, theme) for x in shown]
        title = f"{len(shown)} of {len(maps)} units"
        title += f" along {self._grid.names[0]}" * (not self._is_map and width >= len(title) + 8)
        return [fit_text(title, width, theme.muted), *lines]


def render_predictions(
    frame: Frame, style: SeriesStyle, width: int, height: int, theme: ChartTheme
) -> list[Text]:
    """Where the true function is unknown: predicted against actual values, on the test rows."""
    extras_width = width * 45 // 100 if frame.latents else 0
    title, plot = _create_prediction_plot(frame, style, theme)
    scatter = plot.render_titled(title, width - extras_width - 2, height)
    if not (correlations := frame.extra_output_correlations):
        return scatter
    name_width = min(max(map(cell_len, correlations)) + 1, extras_width - 5)
    extras = [fit_text("extra outputs, r", extras_width, theme.muted)]
    for name, correlation in correlations.items():
        label = fit_text(name, name_width)
        extras.append(render_labelled_bar(label, correlation, 1, extras_width, style.colour, theme))
    return join_columns([scatter, extras[:height]])


def _create_prediction_plot(
    frame: Frame, style: SeriesStyle, theme: ChartTheme
) -> tuple[str, Plot]:
    test, rows = frame.test_predictions, slice(MAX_SCATTER_POINTS)
    outputs = apply_link(test.raw, test.link)[:, rows]
    if test.link not in CLASS_LINKS:
        actual = frame.to_target_units(test.targets[0, rows])
        axis = Axis.from_values(actual)
        plot = Plot(axis, axis, theme)
        plot.add_diagonal()
        plot.add_scatter(actual, frame.to_target_units(outputs[0]), style.colour)
        return "predicted vs actual", plot
    classes, is_binary = test.get_true_classes()[rows], len(outputs) == 2
    jitter = np.arange(len(classes)) * 0.618 % 1 * 0.6 - 0.3
    x_axis = Axis.from_categories([str(index) for index in range(len(outputs))])
    plot = Plot(x_axis, Axis(0, 1, tick_values=(0, 0.5, 1)), theme)
    predicted = outputs[1] if is_binary else outputs[classes, np.arange(len(classes))]
    plot.add_scatter(classes + jitter, predicted, style.colour)
    return f"P({'class 1' if is_binary else 'actual'}) by class", plot


def _get_arm_key(frame: Frame) -> tuple[str, ...]:
    return tuple(net.spec.key for net in frame.nets)
