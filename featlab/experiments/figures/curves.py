"""Each arm's learning curve at one point."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator

from featlab._base.errors import InputError
from featlab.experiments.curves import compute_learning_curves
from featlab.experiments.figures.style import draw_band, draw_legend, get_arm_style
from featlab.experiments.figures.view import FigureView
from featlab.experiments.point import Point
from featlab.experiments.result import ExperimentResult
from featlab.training.result import EXTRA, HALT, TRAIN


def draw_curves(axes: Axes, result: ExperimentResult, view: FigureView) -> Point:
    point = result.plan.get_nearest_point(view.point)
    handles: dict[str, Any] = {}
    bounds = []
    for arm in result.arms:
        if curves := compute_learning_curves(result, arm, point, view.curve_column):
            style, mean, error = get_arm_style(arm, result), curves.mean, curves.standard_error
            marker_step = max(len(mean) // 8, 1)
            (handles[arm],) = axes.plot(curves.epochs, mean, markevery=marker_step, **style)
            draw_band(axes, curves.epochs, mean, error, style["color"])
            bounds += [np.nanmin(mean - error), np.nanmax(mean + error)]
    if not handles:
        raise InputError("There is no curve to draw at this point.")
    low, high = min(bounds), max(bounds)
    if (low > 0 and high > 3 * low) if view.is_log is None else view.is_log:
        axes.set_yscale("log")
        steps = (1, 2, 3, 5, 7) if high < 20 * low else (1, 3) if high < 1000 * low else (1,)
        axes.yaxis.set_major_locator(LogLocator(subs=steps))
        axes.yaxis.set_major_formatter("{x:g}")
        axes.minorticks_off()
    metric = result.metric_name
    labels = {HALT: f"halt {metric}", TRAIN: f"training {metric}", EXTRA: "extra outputs' error"}
    axes.set_xlabel("epoch")
    axes.set_ylabel(f"{labels[view.curve_column]} (mean ± SE)")
    draw_legend(axes, handles, result)
    return point
