"""Each arm's mean error over the epochs."""

from typing import NamedTuple

import numpy as np
from rich.text import Text

from featlab.charts.axis import Axis
from featlab.charts.plot import Plot
from featlab.charts.text import fit_text, make_text
from featlab.experiments.curves import compute_learning_curves
from featlab.experiments.figures.view import FigureView
from featlab.experiments.result import ExperimentResult
from featlab.training.result import EPOCH, EXTRA, HALT, TRAIN
from featlab.tui.bindings import bind_key
from featlab.tui.state.result_cache import compute_cached
from featlab.tui.widgets.panel import Panel

_CYCLE_COLUMN = f"cycle('_column', {[HALT, TRAIN, EXTRA]})"
_CYCLE_SPREAD = "cycle('_spread', ['± SE', '± SD', 'single trials', ''])"
_CYCLE_SMOOTHING = "cycle('_smoothing', [0, 0.03, 0.1])"
_MAX_TRIAL_LINES = 30
_CURSOR_STEP_COUNT = 40


class _Series(NamedTuple):
    """An arm's curve as it is drawn: smoothed, and padded to the longest arm's length."""

    epochs: np.ndarray
    mean: np.ndarray
    spread: np.ndarray
    trials: np.ndarray
    best_epoch: float | None

    def get_mean_at(self, epoch: float) -> float:
        return float(np.interp(epoch, self.epochs, self.mean))


class CurvesPanel(Panel):
    NAME, KEY, TITLE = "curves", "4", "Curves"
    DESCRIPTION = "Mean error over the epochs, with its spread and a marker at the best epoch"
    FOLLOWS_TRAINING = True
    BINDINGS = [
        bind_key("left,h", "move_cursor(-1)", "cursor left", "Read an earlier epoch"),
        bind_key("right,l", "move_cursor(1)", "cursor", "Read a later epoch", footer="←→"),
        bind_key("plus,equals_sign", "zoom(0.5)", "zoom", "Zoom in at the cursor", footer="+-"),
        bind_key("minus", "zoom(2)", "zoom out", "Show more epochs"),
        bind_key("0", "reset_zoom", "fit", "Reset the zoom and hide the cursor"),
        bind_key("t", _CYCLE_COLUMN, "error", "Show halt, training or extra error", footer="t"),
        bind_key("y", "cycle('is_log')", "log", "Use a linear or a log scale", footer="y"),
        bind_key("s", _CYCLE_SMOOTHING, "smooth", "Smooth a little, more, or not", footer="s"),
        bind_key("v", _CYCLE_SPREAD, "spread", "Show the SE, the SD, trials or none", footer="v"),
    ]

    def reset_view(self) -> None:
        self.cursor_epoch: float | None = None
        self.zoom_range: tuple[float, float] | None = None
        self.is_log = False
        self._column, self._spread, self._smoothing = HALT, "± SE", 0.0
        self._epochs, self._default_end = np.zeros(1), 1.0
        self._plot: Plot | None = None

    @property
    def result(self) -> ExperimentResult | None:
        return self.state.results.latest

    @property
    def _epoch_range(self) -> tuple[float, float]:
        return self.zoom_range or (0.0, self._default_end)

    def get_subtitle(self) -> str:
        if (result := self.result) is None:
            return ""
        metric = "error" if result.plan.classes and self.size.width < 56 else result.metric_name
        names = {HALT: f"halt {metric}", TRAIN: f"training {metric}", EXTRA: "extra outputs' error"}
        modes = "smoothed " * bool(self._smoothing) + "log " * self.is_log
        spread = f" {self._spread}" * self._spread.startswith("±")
        return modes + names[self._column] + spread + self.selection.format_point(result.plan)

    def get_figure_view(self) -> FigureView:
        point = self.selection.get_point()
        return FigureView("curves", point, is_log=self.is_log, curve_column=self._column)

    def describe_cell(self, column: int, row: int) -> str:
        if (epoch := self._get_epoch_at(column)) is None:
            return ""
        curves = self._get_curves(self.result).items()
        values = [f"{arm} {each.get_mean_at(epoch):#.4g}" for arm, each in curves]
        return f"Epoch {epoch:g}:  {'   '.join(values)}"

    def handle_click(self, column: int, row: int) -> None:
        self.cursor_epoch = self._get_epoch_at(column)
        self.refresh_view()

    def handle_scroll(self, step: int, column: int) -> None:
        self.action_zoom(1.5**step, self._get_epoch_at(column))

    def render_body(self, width: int, height: int) -> list[Text]:
        theme, self._plot = self.theme, None
        if not (curves := self._get_curves(self.result)):
            if self.result is not None and self.result.trial_count and self._column == EXTRA:
                return self.render_message("No arm has an extra output.", width, height)
            return self.render_placeholder(width, height)
        self._epochs = max((each.epochs for each in curves.values()), key=len)
        self._default_end = self._get_default_end()
        pinned = self.state.results.comparable_pinned
        pinned_curves = self._get_curves(pinned.result if pinned else None)
        x_axis = Axis(*self._epoch_range, title="epoch")
        y_axis = self._create_y_axis([*curves.values()], [*pinned_curves.values()], x_axis)
        plot = self._plot = Plot(x_axis, y_axis, theme)
        plot.cursor = self.cursor_epoch
        for arm, each in pinned_curves.items():
            plot.add_line(each.epochs, each.mean, self.get_pinned_colour(arm), is_behind=True)
        for arm in sorted(curves, key=lambda arm: arm == self.selection.arm):
            self._add_series(plot, arm, curves[arm], _MAX_TRIAL_LINES // len(curves))
        footer = self.render_pinned_legend(width)
        if (epoch := self.cursor_epoch) is not None:
            readout = make_text(f"epoch {epoch:g}", theme.muted)
            for arm, each in curves.items():
                colour, marker = self.get_arm_style(arm)
                readout += make_text(f"  {marker} {each.get_mean_at(epoch):#.4g}", colour)
            footer.append(fit_text(readout, width))
        return [*plot.render(width, height - len(footer)), *footer]

    def _add_series(self, plot: Plot, arm: str, curves: _Series, max_lines: int) -> None:
        style, x_axis = self.get_plot_style(arm), plot.x_axis
        is_faded = self.selection.is_faded(arm)
        if self._spread.startswith("±") and not is_faded:
            low, high = curves.mean - curves.spread, curves.mean + curves.spread
            plot.add_band(curves.epochs, low, high, style.colour)
        elif self._spread == "single trials" and not is_faded:
            colour = self.theme.fade(style.colour, 0.3)
            for trial in curves.trials[:max_lines]:
                plot.add_line(curves.epochs[: len(trial)], trial, colour, is_behind=True)
        plot.add_line(curves.epochs, curves.mean, style.colour)
        plot.add_label(curves.get_mean_at(x_axis.high), arm, style)
        marked_epochs = [] if curves.best_epoch is None else [curves.best_epoch]
        if self.theme.depth == "none":
            marked_epochs = np.linspace(x_axis.low, x_axis.high, 9)[1:-1].tolist()
        for epoch in marked_epochs:
            if epoch <= curves.epochs[-1]:
                plot.add_marker(epoch, curves.get_mean_at(epoch), style)

    def _get_curves(self, result: ExperimentResult | None) -> dict[str, _Series]:
        if result is None:
            return {}
        point = self.selection.get_point(result.plan)
        curves = {
            arm: each
            for arm in result.arms
            if (each := compute_cached(compute_learning_curves, result, arm, point, self._column))
        }
        longest = max((each.epochs for each in curves.values()), key=len, default=self._epochs)
        series = {}
        for arm, each in curves.items():
            padding = len(longest) - len(each.epochs) if result.trial_count else 0
            spread = each.standard_error
            if self._spread != "± SE":
                spread = np.ma.masked_invalid(each.trials).std(axis=0, ddof=1).filled(0)
            mean, spread = (
                np.pad(_smooth_values(values, self._smoothing), (0, padding), "edge")
                for values in (each.mean, spread)
            )
            series[arm] = _Series(longest[: len(mean)], mean, spread, each.trials, each.best_epoch)
        return series

    def _get_default_end(self) -> float:
        """Returns the epoch by which 90% of nets have stopped. The means are flat after it."""
        result, last_epoch = self.result, max(float(self._epochs[-1]), 1.0)
        if result is None or not result.trial_count:
            return last_epoch
        rows = [result.get_row(arm, self.selection.get_point(result.plan)) for arm in result.arms]
        stops = [np.quantile([x.curve[-1, EPOCH] for x in row.fit_results], 0.9) for row in rows]
        return min(float(max(stops)), last_epoch) or last_epoch

    def _create_y_axis(self, curves: list[_Series], pinned: list[_Series], x_axis: Axis) -> Axis:
        """Omits the steep first epochs, which would flatten everything after them."""
        epochs = np.linspace(x_axis.low, x_axis.high, 100)[0 if self.is_log or x_axis.low else 6 :]
        values = [np.interp(epochs, each.epochs, each.mean) for each in (*curves, *pinned)]
        if self._spread:
            edges = [(x.epochs, x.mean + sign * x.spread) for x in curves for sign in (-1, 1)]
            values += [np.interp(epochs[10:], *edge) for edge in edges]
        return Axis.from_values(*values, is_log=self.is_log)

    def _get_epoch_at(self, column: int) -> float | None:
        value = self._plot.get_x_value(column) if self._plot else None
        return None if value is None else float(self._epochs[np.abs(self._epochs - value).argmin()])

    def action_move_cursor(self, step: int) -> None:
        (low, high), epochs = self._epoch_range, self._epochs
        visible = np.flatnonzero((epochs >= low) & (epochs <= high))
        if self.cursor_epoch is None:
            index = visible[len(visible) // 2] if len(visible) else 0
        else:
            stride = max(len(visible) // _CURSOR_STEP_COUNT, 1)
            index = epochs.searchsorted(self.cursor_epoch) + step * stride
        epoch = self.cursor_epoch = float(epochs[np.clip(index, 0, len(epochs) - 1)])
        if shift := max(epoch - high, 0) + min(epoch - low, 0):
            self.zoom_range = (low + shift, high + shift)
        self.refresh_view()

    def action_zoom(self, factor: float, anchor: float | None = None) -> None:
        """The epoch `anchor`, by default the cursor's, keeps its position on the screen."""
        (low, high), last_epoch = self._epoch_range, float(self._epochs[-1])
        length = min(max((high - low) * factor, 4 * last_epoch / len(self._epochs)), last_epoch)
        anchor = next(x for x in (anchor, self.cursor_epoch, low) if x is not None)
        start = min(max(anchor - length * (anchor - low) / (high - low), 0), last_epoch - length)
        self.zoom_range = (start, start + length) if length not in (0, self._default_end) else None
        self.refresh_view()

    def action_reset_zoom(self) -> None:
        self.cursor_epoch = self.zoom_range = None
        self.refresh_view()


def _smooth_values(values: np.ndarray, window_fraction: float) -> np.ndarray:
    """A centred moving average. Its window narrows at the ends, so that nothing shifts."""
    if not window_fraction:
        return values
    index = np.arange(len(values))
    max_radius = max(round(window_fraction * len(values) / 2), 1)
    radius = np.minimum(np.minimum(index, index[::-1]), max_radius)
    sums = np.concatenate([[0], np.cumsum(values)])
    return (sums[index + radius + 1] - sums[index - radius]) / (2 * radius + 1)


PANEL = CurvesPanel
