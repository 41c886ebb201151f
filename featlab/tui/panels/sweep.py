"""Each arm's test error along a swept setting."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from rich.text import Text

from featlab._base.report import format_number
from featlab.charts.axis import Axis
from featlab.charts.plot import Plot
from featlab.experiments.figures.view import FigureView
from featlab.experiments.point import (
    Sweep,
    Value,
    format_point,
    format_setting_name,
    format_setting_value,
)
from featlab.experiments.result import ExperimentResult
from featlab.experiments.series import SweepSeries, compute_sweep_series
from featlab.tui.bindings import OPEN_CURVES_BINDING, bind_key
from featlab.tui.widgets.panel import Panel


class SweepPanel(Panel):
    NAME, KEY, TITLE = "sweep", "5", "Sweep"
    DESCRIPTION = "Test error at each value of the swept setting, ± one standard error"
    FOLLOWS_TRAINING = True
    BINDINGS = [
        bind_key("left,h", "move_along(-1)", "previous point", "Go down the sweep"),
        bind_key("right,l", "move_along(1)", "point", "Go up the sweep", footer="←→"),
        bind_key("d", "cycle('is_paired')", "differences", "Differences or errors", footer="d"),
        OPEN_CURVES_BINDING,
        bind_key("a", "swap_axes", "axis", "Plot against the grid's other setting", footer="a"),
        bind_key("down,j", "move_across(-1)", "lower slice", "Lower the grid's other setting"),
        bind_key("up,k", "move_across(1)", "higher slice", "Raise the grid's other setting"),
        bind_key("y", "cycle('is_log')", "log", "Use a linear or a log scale", footer="y"),
        bind_key("plus,equals_sign", "zoom(-1)", "zoom", "Zoom in at the point", footer="+-"),
        bind_key("minus", "zoom(1)", "zoom out", "Show more points"),
        bind_key("0", "zoom(1000)", "fit", "Show every point"),
    ]

    def reset_view(self) -> None:
        self.is_paired = self.is_log = False
        self._zoom_radius: int | None = None
        """The points shown on either side of the selected one. None shows all."""
        self._sweep_index = 0
        self._plot: Plot | None = None

    @property
    def has_content(self) -> bool:
        return bool(self.state.config.sweeps)

    @property
    def result(self) -> ExperimentResult | None:
        result = self.state.results.scored
        return result if self.has_content and result is not None and result.plan.sweeps else None

    def get_subtitle(self) -> str:
        if (result := self.result) is None:
            return ""
        key, point = self._get_sweep(result).key, self.selection.get_point(result.plan)
        others = {name: value for name, value in point.items() if name != key}
        suffix = f" at {format_point(others)}" * bool(others)
        if self.is_paired:
            return f"change from {result.baseline}, 95% intervals{suffix}"
        return f"test {result.metric_name} ± SE{', log' * self.is_log}{suffix}"

    def get_figure_view(self) -> FigureView | None:
        if (result := self.result) is None:
            return None
        key, point = self._get_sweep(result).key, self.selection.get_point(result.plan)
        return FigureView("sweep", point, key=key, is_paired=self.is_paired, is_log=self.is_log)

    def describe_cell(self, column: int, row: int) -> str:
        if (result := self.result) is None or (index := self._get_index_at(result, column)) is None:
            return ""
        sweep, scale = self._get_sweep(result), result.rows[0].mean
        readings = [
            f"{arm} {format_number(series.means[index], sign=self.is_paired, like=scale)}"
            for arm, series in self._compute_series(result, sweep.key).items()
            if np.isfinite(series.means[index])
        ]
        return f"{format_point({sweep.key: sweep.values[index]})}:  {'   '.join(readings)}"

    def handle_click(self, column: int, row: int) -> None:
        if (result := self.result) and (index := self._get_index_at(result, column)) is not None:
            key, values = self._get_sweep(result)
            self.selection.select_values({key: values[index]})

    def handle_scroll(self, step: int, column: int) -> None:
        if step < 0:
            self.handle_click(column, 0)
        self.action_zoom(step)

    def render_body(self, width: int, height: int) -> list[Text]:
        self._plot = None
        if not self.has_content:
            return self.render_message("Nothing is swept. In Setup, press s.", width, height)
        if (result := self.result) is None:
            return self.render_placeholder(width, height)
        theme, sweep = self.theme, self._get_sweep(result)
        index = sweep.values.index(self.selection.get_point(result.plan)[sweep.key])
        radius = self._zoom_radius or len(sweep.values)
        visible, x = slice(max(index - radius, 0), index + radius + 1), _get_positions(sweep)
        series, pinned = self._compute_series(result, sweep.key), self._compute_pinned(sweep)

        limits = [each.means for each in pinned.values()]
        limits += [_compute_bounds(each)[:, visible] for each in series.values()]
        y_axis = Axis.from_values(*limits, is_log=self.is_log and not self.is_paired)
        plot = self._plot = Plot(_create_x_axis(sweep, visible), y_axis, theme)
        plot.cursor = x[index]
        for arm, each in pinned.items():
            positions = _get_positions(sweep, each.values)
            plot.add_line(positions, each.means, self.get_pinned_colour(arm), is_behind=True)
        for arm, each in series.items():
            style, means = self.get_plot_style(arm), each.means[visible]
            lows, highs = _compute_bounds(each)[:, visible]
            plot.add_line(x[visible], means, style.colour)
            plot.add_label(means[-1], arm, style)
            if each.is_constant and len(means) > 1:
                plot.add_band(x[visible], lows, highs, style.colour)
                continue
            for position, mean, low, high in zip(x[visible], means, lows, highs, strict=True):
                plot.add_error_bar(position, low, high, theme.fade(style.colour, 0.75))
                plot.add_marker(position, mean, style)
        legend = self.render_pinned_legend(width) if pinned else []
        return [*plot.render(width, height - len(legend)), *legend]

    def _get_sweep(self, result: ExperimentResult) -> Sweep:
        return result.plan.sweeps[self._sweep_index * result.plan.is_grid]

    def _compute_series(self, result: ExperimentResult, key: str) -> dict[str, SweepSeries]:
        point = self.selection.get_point(result.plan)
        baseline = result.baseline if self.is_paired else None
        return {arm: compute_sweep_series(result, arm, key, point, baseline) for arm in result.arms}

    def _compute_pinned(self, sweep: Sweep) -> dict[str, SweepSeries]:
        pinned = self.state.results.comparable_pinned
        values = dict(pinned.result.plan.sweeps).get(sweep.key) if pinned else None
        if pinned and values and (sweep.is_numeric or values == sweep.values):
            return self._compute_series(pinned.result, sweep.key)
        return {}

    def _get_index_at(self, result: ExperimentResult, column: int) -> int | None:
        if self._plot is None or (value := self._plot.get_x_value(column)) is None:
            return None
        axis, positions = self._plot.x_axis, _get_positions(self._get_sweep(result))
        return int(np.abs(axis.normalise(positions) - axis.normalise(value)).argmin())

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action not in ("swap_axes", "move_across") or self.state.experiment.plan.is_grid

    def action_move_along(self, step: int) -> None:
        self.selection.move_point(step, self._sweep_index * self.state.experiment.plan.is_grid)

    def action_move_across(self, step: int) -> None:
        self.selection.move_point(step, 1 - self._sweep_index)

    def action_swap_axes(self) -> None:
        self.action_cycle("_sweep_index", (0, 1))

    def action_zoom(self, step: int) -> None:
        if result := self.result:
            max_radius = len(self._get_sweep(result).values) // 2
            radius = max((self._zoom_radius or max_radius) + step, 1)
            self._zoom_radius = radius if radius < max_radius else None
            self.refresh_view()


def _compute_bounds(series: SweepSeries) -> np.ndarray:
    """Returns the lower and upper ends of the error bars, with shape (2, points)."""
    return series.means + np.outer([-1, 1], np.nan_to_num(series.half_widths))


def _get_positions(sweep: Sweep, values: Sequence[Value] = ()) -> list[float]:
    """Returns the x coordinates of `values`, by default all of the sweep's."""
    values = values or sweep.values
    return [float(x if sweep.is_numeric else sweep.values.index(x)) for x in values]


def _create_x_axis(sweep: Sweep, visible: slice) -> Axis:
    title = format_setting_name(sweep.key)
    if sweep.is_numeric:
        return Axis.from_ticks(_get_positions(sweep)[visible], title)
    axis = Axis.from_categories([format_setting_value(value) for value in sweep.values], title)
    positions = axis.tick_values[visible]
    return replace(axis, low=positions[0] - 0.5, high=positions[-1] + 0.5)


PANEL = SweepPanel
