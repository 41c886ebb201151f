"""For classification: each arm's confusion matrix and calibration curve."""

import numpy as np
from rich.cells import cell_len
from rich.text import Text

from featlab._base.report import format_number
from featlab.charts.axis import Axis
from featlab.charts.plot import Plot
from featlab.charts.text import fit_text, join_columns, make_text
from featlab.experiments.result import ExperimentResult
from featlab.tui.bindings import bind_key
from featlab.tui.widgets.panel import Panel

_CELL_WIDTH = 7
_MIN_BIN_FRACTION = 0.002
"""A calibration bin with a smaller fraction of the rows is too noisy to draw."""


class ClassesPanel(Panel):
    NAME, KEY, TITLE = "classes", "K", "Classes"
    DESCRIPTION = "Each arm's confusion matrix and calibration"
    UNAVAILABLE_MESSAGE = "This task predicts a number, so it has no classes."
    IS_LARGE = FOLLOWS_TRAINING = True
    BINDINGS = [
        bind_key("up,k", "move_arm(-1)", "previous arm", "Show the previous arm's matrix"),
        bind_key("down,j", "move_arm(1)", "arm", "Show the next arm's matrix", footer="↑↓"),
    ]

    @property
    def is_available(self) -> bool:
        return bool(self.state.experiment.plan.classes)

    @property
    def result(self) -> ExperimentResult | None:
        result = self.state.results.scored
        return result if result is not None and result.plan.classes else None

    def get_subtitle(self) -> str:
        if self.result is None:
            return ""
        return f"test rows of all trials{self.selection.format_point(self.result.plan)}"

    def get_hint(self) -> str:
        return "A row is a true class, split by predicted class. Calibrated is on the diagonal."

    def render_body(self, width: int, height: int) -> list[Text]:
        if (result := self.result) is None:
            return self.render_placeholder(width, height)
        visible_count = max((height + 1) // (len(result.plan.classes) + 4), 1)
        matrices = [
            line
            for arm in self.selection.get_visible_arms(result.arms, visible_count)
            for line in (*self._render_matrix(result, arm, width * 55 // 100, height), Text())
        ]
        plot_width = min(width - 3 - max(line.cell_len for line in matrices), 4 * height)
        return join_columns([matrices, self._render_calibration(result, plot_width, height)], gap=3)

    def _render_matrix(
        self, result: ExperimentResult, arm: str, width: int, height: int
    ) -> list[Text]:
        theme, row = self.theme, result.get_row(arm, self.selection.get_point(result.plan))
        if (counts := row.get_total("confusion")) is None:
            return [self.render_arm_label(arm), make_text("Its nets diverged.", theme.error)]
        label_width = min(max(5, *map(cell_len, result.plan.classes)) + 1, width // 3)
        max_classes = max(min((width - label_width) // _CELL_WIDTH, height - 4), 1)
        classes = sorted(np.argsort(-counts.sum(axis=1), kind="stable")[:max_classes])
        labels = [result.plan.classes[index] for index in classes]
        headers = (fit_text(f"{x} ", _CELL_WIDTH, theme.muted, align_right=True) for x in labels)
        auc, brier = (format_number(row.get_mean(name), like=1) for name in ("auc", "brier"))
        accuracy = make_text(f"  accuracy {row.get_mean('accuracy'):.1%}", theme.muted)
        lines = [
            self.render_arm_label(arm) + accuracy,
            make_text(f"AUC {auc}  Brier {brier}", theme.muted),
            fit_text("true", label_width, theme.muted) + Text().join(headers),
        ]
        colour = self.get_arm_style(arm).colour
        for true_class, label in zip(classes, labels, strict=True):
            line = fit_text(label, label_width)
            for fraction in counts[true_class, classes] / max(counts[true_class].sum(), 1):
                style = f"on {theme.fade(colour, 0.45 * fraction)}" * theme.can_blend
                line += make_text(f"{fraction:.1%} ".rjust(_CELL_WIDTH), style)
            lines.append(line)
        if len(classes) < len(counts):
            lines.append(make_text(f"{len(classes)} of {len(counts)} classes", theme.muted))
        return lines

    def _render_calibration(self, result: ExperimentResult, width: int, height: int) -> list[Text]:
        axis = Axis(0, 1, tick_values=(0, 0.25, 0.5, 0.75, 1))
        plot, point = Plot(axis, axis, self.theme), self.selection.get_point(result.plan)
        plot.add_diagonal()
        for arm in result.arms:
            if (bins := result.get_row(arm, point).get_total("calibration")) is not None:
                counts, predicted, observed = bins[:, bins[0] > _MIN_BIN_FRACTION * bins[0].sum()]
                style = self.get_plot_style(arm)
                plot.add_line(predicted / counts, observed / counts, style.colour)
                plot.add_label(observed[-1] / counts[-1], arm, style)
        return plot.render_titled("observed vs predicted probability", width, height)


PANEL = ClassesPanel
