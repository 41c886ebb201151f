"""Each arm's error along one swept setting."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from featlab._base.errors import InputError
from featlab.experiments.figures.style import draw_band, draw_legend, format_label, get_arm_style
from featlab.experiments.figures.view import FigureView
from featlab.experiments.point import Point, format_setting_name, format_setting_value
from featlab.experiments.result import ExperimentResult
from featlab.experiments.series import compute_sweep_series


def draw_sweep(axes: Axes, result: ExperimentResult, view: FigureView) -> Point:
    sweeps = sorted(result.plan.sweeps, key=lambda each: each.key in view.point)
    sweep = next((each for each in sweeps if view.key in (None, each.key)), None)
    if sweep is None:
        raise InputError(f"This run does not sweep {view.key or 'any setting'}.")
    x = np.array(sweep.values, float) if sweep.is_numeric else np.arange(len(sweep.values))
    baseline = (view.baseline or result.baseline) if view.is_paired else None
    handles: dict[str, Any] = {}
    for arm in result.arms:
        series = compute_sweep_series(result, arm, sweep.key, view.point, baseline)
        style = get_arm_style(arm, result)
        if series.is_constant or arm == baseline:
            style["marker"] = ""
            (handles[arm],) = axes.plot(x, series.means, **style)
            draw_band(axes, x, series.means, series.half_widths, style["color"])
        else:
            handles[arm] = axes.errorbar(
                x, series.means, series.half_widths, capsize=2, elinewidth=0.8, **style
            )
    if sweep.is_numeric:
        _scale_x_axis(axes, x)
    else:
        axes.set_xticks(x, list(map(format_setting_value, sweep.values)))
    if view.is_log and not baseline:
        axes.set_yscale("log")
    axes.set_xlabel(format_setting_name(sweep.key))
    label = f"minus {format_label(baseline)}'s (95% interval)" if baseline else "(mean ± SE)"
    axes.set_ylabel(f"test {result.metric_name} {label}")
    draw_legend(axes, handles, result)
    point = result.plan.get_nearest_point(view.point)
    return frozendict({key: value for key, value in point.items() if key != sweep.key})


def _scale_x_axis(axes: Axes, values: np.ndarray) -> None:
    """A sweep over orders of magnitude gets a log axis, with a linear segment for 0."""
    positive = values[values > 0]
    if values.min() < 0 or len(positive) < 3 or values.max() < 4 * np.median(values):
        return
    if values.min() == 0:
        axes.set_xscale("symlog", linthresh=positive.min(), linscale=0.3)
    else:
        axes.set_xscale("log")
    positions = axes.xaxis.get_transform().transform(values)
    ticks = [0]
    for index, position in enumerate(positions):
        if position - positions[ticks[-1]] > np.ptp(positions) / 14:
            ticks.append(index)
    axes.set_xticks(values[ticks], [f"{value:g}" for value in values[ticks]])
    axes.minorticks_off()
