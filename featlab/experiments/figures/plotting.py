"""Draws a view of a result on matplotlib axes, or as a whole figure."""

import textwrap

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
lazy from matplotlib import pyplot

from featlab._base.errors import InputError, suggest_name
from featlab._base.text import format_count
from featlab.experiments.figures.curves import draw_curves
from featlab.experiments.figures.grid import draw_grid
from featlab.experiments.figures.style import RC_PARAMS, format_label
from featlab.experiments.figures.sweep import draw_sweep
from featlab.experiments.figures.trials import draw_trials
from featlab.experiments.figures.view import FigureView
from featlab.experiments.point import Point, format_point
from featlab.experiments.result import ExperimentResult

# Each returns the values of the swept settings that it holds fixed.
_DRAWERS = {"curves": draw_curves, "sweep": draw_sweep, "grid": draw_grid, "trials": draw_trials}


def draw_on_axes(result: ExperimentResult, view: FigureView, axes: Axes | None = None) -> Axes:
    """With no `axes`, draws on a new pyplot figure."""
    _check_view(result, view)
    kind = view.kind or ("curves", "sweep", "grid")[len(result.plan.sweeps)]
    with matplotlib.rc_context(RC_PARAMS):
        axes = axes or pyplot.subplots(layout="constrained")[1]
        axes.set_title(_format_title(result, view, _DRAWERS[kind](axes, result, view)))
    return axes


def draw_figure(result: ExperimentResult, view: FigureView) -> Figure:
    """By default, a run with no sweep gets its curves beside its paired differences."""
    if view.kind or result.plan.sweeps:
        figure = Figure(figsize=(6.0, 4.4), layout="constrained")
        draw_on_axes(result, view, figure.subplots())
        return figure
    _check_view(result, view)
    figure = Figure(figsize=(7.2, 3.4), layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=(3, 2))
    point = draw_curves(left, result, view)
    draw_trials(right, result, FigureView(baseline=view.baseline, is_paired=True))
    figure.suptitle(_format_title(result, view, point), fontsize=10)
    return figure


def _check_view(result: ExperimentResult, view: FigureView) -> None:
    if all(row.mean is None for row in result.rows):
        raise InputError(f"There is nothing to draw. {result.sentence()}")
    if view.kind and view.kind not in _DRAWERS:
        raise InputError(f"There is no figure {view.kind!r}. {suggest_name(view.kind, _DRAWERS)}")
    for arm in filter(None, (view.arm, view.baseline)):
        if arm not in result.arms:
            raise InputError(f"This run has no arm {arm!r}. {suggest_name(arm, result.arms)}")
    result.get_row(result.baseline, view.point)  # Raises InputError for a point that was not run.


def _format_title(result: ExperimentResult, view: FigureView, point: Point) -> str:
    trials = result.trial_count_text
    if point and not result.is_complete:
        trials = f"{format_count(result.count_trials(point), 'trial')} so far"
    changes = view.subtitle or result.plan.changes
    details = "; ".join(filter(None, (format_point(point), trials, changes and f"with {changes}")))
    lines = textwrap.wrap(format_label(details, 240), 68)
    return "\n".join([format_label(result.plan.title, 70), *lines])
