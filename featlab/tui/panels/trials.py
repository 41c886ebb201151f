"""Each trial as a dot: its paired difference from the baseline, or its own test error."""

import numpy as np
from rich.text import Text

from featlab._base.report import format_number
from featlab.charts.swarm import Swarm, SwarmPlot
from featlab.experiments.figures.view import FigureView
from featlab.experiments.result import ExperimentResult
from featlab.tui.bindings import bind_key
from featlab.tui.widgets.panel import Panel


class TrialsPanel(Panel):
    NAME, KEY, TITLE = "trials", "6", "Trials"
    DESCRIPTION = "A dot for each trial and a marker at the mean. Left is better"
    FOLLOWS_TRAINING = True
    BINDINGS = [
        bind_key("left,h", "move_trial(-1)", "previous trial", "Select the previous trial"),
        bind_key("right,l", "move_trial(1)", "trial", "Select the next trial", footer="←→"),
        bind_key(
            "d", "cycle('prefers_paired')", "differences", "Differences or errors", footer="d"
        ),
        bind_key("enter", "screen.show_panel('inside')", "inside", "See its nets", footer="enter"),
    ]

    def reset_view(self) -> None:
        self.prefers_paired = True
        self._plot: SwarmPlot | None = None

    @property
    def result(self) -> ExperimentResult | None:
        return self.state.results.scored

    def get_subtitle(self) -> str:
        if (result := self.result) is None:
            return ""
        paired = f"{'change from' if self.size.width > 46 else 'vs'} {result.baseline}"
        quantity = paired if self._is_paired(result) else f"test {result.metric_name}"
        return quantity + self.selection.format_point(result.plan)

    def get_hint(self) -> str:
        return self._describe_trial(self.selection.trial)

    def get_figure_view(self) -> FigureView | None:
        result, point = self.result, self.selection.get_point()
        return FigureView("trials", point, is_paired=self._is_paired(result)) if result else None

    def describe_cell(self, column: int, row: int) -> str:
        trial = self._plot.find_nearest(column, row) if self._plot else None
        return "" if trial is None else self._describe_trial(trial)

    def handle_click(self, column: int, row: int) -> None:
        if self._plot and (trial := self._plot.find_nearest(column, row)) is not None:
            self.selection.select_trial(trial)

    def render_body(self, width: int, height: int) -> list[Text]:
        if (result := self.result) is None:
            return self.render_placeholder(width, height)
        is_paired, swarms = self._is_paired(result), []
        for arm, values in self._get_values(result).items():
            note = f"wins {(values < 0).sum()}/{len(values)}" if is_paired else ""
            swarms.append(Swarm(arm, note, values, self.get_plot_style(arm)))
        self._plot = SwarmPlot(swarms, width, height, includes_zero=is_paired)
        return self._plot.render(self.theme, self.selection.trial if self.has_focus else None)

    def _is_paired(self, result: ExperimentResult) -> bool:
        return self.prefers_paired and len(result.arms) > 1

    def _get_values(self, result: ExperimentResult) -> dict[str, np.ndarray]:
        point, baseline = self.selection.get_point(result.plan), result.baseline
        if not self._is_paired(result):
            return {arm: result.get_row(arm, point).scores for arm in result.arms}
        rivals = [arm for arm in result.arms if arm != baseline]
        return {arm: result.compare(arm, baseline, point).differences for arm in rivals}

    def _describe_trial(self, trial: int) -> str:
        if (result := self.result) is None:
            return ""
        is_paired, scale = self._is_paired(result), result.rows[0].mean
        readings = [
            f"{arm} {format_number(values[trial], sign=is_paired, like=scale)}"
            for arm, values in self._get_values(result).items()
            if trial < len(values) and np.isfinite(values[trial])
        ]
        return f"Trial {trial + 1}:  {'   '.join(readings)}"


PANEL = TrialsPanel
