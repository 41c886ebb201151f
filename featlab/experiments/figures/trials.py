"""Each trial's score at one point, with the arms' means."""

import numpy as np
from matplotlib.axes import Axes

from featlab.experiments.figures.style import format_label, get_arm_style
from featlab.experiments.figures.view import FigureView
from featlab.experiments.plan import CONSTANT
from featlab.experiments.point import Point
from featlab.experiments.result import ExperimentResult


def draw_trials(axes: Axes, result: ExperimentResult, view: FigureView) -> Point:
    point, baseline = result.plan.get_nearest_point(view.point), view.baseline or result.baseline
    # A constant prediction is so far behind that it would flatten the rest.
    arms = [each.arm for each in result.plan.list_conditions(point) if each.arm != CONSTANT]
    is_paired = view.is_paired and len(arms) > 1
    for index, arm in enumerate(arms):
        row = result.get_row(arm, point)
        scores, mean, half_width = row.scores, row.mean, row.standard_error
        if is_paired:
            comparison = result.compare(arm, baseline, point)
            scores, difference = comparison.differences, comparison.difference
            mean = difference and difference.mean
            half_width = difference and difference.get_half_width()
        style = get_arm_style(arm, result)
        style.update(linestyle="", markersize=5)
        jitter = np.linspace(-0.25, 0.25, len(scores))
        axes.scatter(scores, index + jitter, s=5, color=style["color"], alpha=0.35, linewidths=0)
        if mean is not None:
            axes.errorbar(mean, index, xerr=half_width, capsize=3, **style)
    axes.set_yticks(range(len(arms)), list(map(format_label, arms)), parse_math=False)
    axes.set_ylim(len(arms) - 0.5, -0.5)
    axes.locator_params(axis="x", nbins=4)
    label = "(mean ± SE)"
    if is_paired:
        axes.axvline(0, color="#BBBBBB", linewidth=0.8, zorder=0)
        label = f"minus {format_label(baseline)}'s\n(paired, 95% interval)"
    axes.set_xlabel(f"test {result.metric_name} {label}")
    return point
