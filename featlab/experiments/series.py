"""The numbers that a sweep's plot and a grid's heat map draw, on screen and in figures."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from featlab._base.errors import InputError
from featlab.experiments.arms import STANDARD_ARMS
from featlab.experiments.comparison import Caveat, Comparison, adjust_comparisons
from featlab.experiments.point import NO_POINT, Point, Sweep, Value
from featlab.experiments.result import ExperimentResult
from featlab.experiments.summary import get_focal_pair

type GridMode = Literal["difference", "winner"]

_STYLE_COUNT = 8


class SweepSeries(NamedTuple):
    values: tuple[Value, ...]
    means: np.ndarray
    """NaN where no trial has finished."""
    half_widths: np.ndarray
    """Standard errors, or for paired differences half of the 95% interval. NaN if unknown."""
    is_constant: bool
    """Whether the series does not depend on the swept setting."""


class GridCell(NamedTuple):
    point: Point
    trial_count: int
    relative_difference: float | None
    """The arm against the baseline, or the winner against the runner-up. Negative is a gain."""
    winner: str | None
    """The arm with the lowest mean error, whether or not its lead is conclusive."""
    is_conclusive: bool
    """After Holm's correction over the cells. Provisional unless `is_final`."""
    is_final: bool
    caveat: Caveat | None


class Grid(NamedTuple):
    x: Sweep
    y: Sweep
    mode: GridMode
    arm: str
    baseline: str
    """With `arm`, the pair that the mode "difference" compares."""
    cells: dict[Point, GridCell]


def get_arm_style_index(arm: str, arms: Sequence[str]) -> int:
    """Selects a colour and a marker. A standard arm has the same index in every experiment, and
    each other arm takes the lowest index that is free in this one."""
    standard = {name: index for index, name in enumerate(STANDARD_ARMS) if index < _STYLE_COUNT}
    if arm in standard:
        return standard[arm]
    others = [name for name in dict.fromkeys([*arms, arm]) if name not in standard]
    used = {standard[name] for name in arms if name in standard}
    free = [index for index in range(len(used) + len(others)) if index not in used]
    return free[others.index(arm)]


def compute_sweep_series(
    result: ExperimentResult,
    arm: str,
    key: str | None = None,
    point: Point = NO_POINT,
    baseline: str | None = None,
) -> SweepSeries:
    """Returns an arm's error along the swept setting `key`, by default the first.

    `point` fixes a grid's other setting. With `baseline`, the series is the paired difference.
    """
    sweep = next(each for each in result.plan.sweeps if key in (None, each.key))
    start = result.plan.get_nearest_point(point)
    estimates: list[tuple[float | None, float | None]] = []
    for value in sweep.values:
        if baseline is None:
            row = result.get_row(arm, start | {sweep.key: value})
            estimates.append((row.mean, row.standard_error))
        else:
            found = result.compare(arm, baseline, start | {sweep.key: value}).difference
            estimates.append((found.mean, found.get_half_width()) if found else (None, None))
    conditions = [result.plan.get_condition(name) for name in (arm, baseline or arm)]
    is_constant = all(sweep.key not in condition.point for condition in conditions)
    means, half_widths = np.array(estimates, float).T
    return SweepSeries(sweep.values, means, half_widths, is_constant)


def compute_grid(
    result: ExperimentResult,
    mode: GridMode = "difference",
    arm: str | None = None,
    baseline: str | None = None,
) -> Grid:
    """Returns every cell of a grid, from the trials that it has so far.

    By default the difference is that of STD+OUT and STD+IN, or else that of the first other arm
    and the baseline. A winner is never a control, and is conclusive if it beats every other arm.
    """
    if not result.plan.is_grid or len(result.arms) < 2:
        raise InputError("A heat map needs two swept settings and at least two arms.")
    if arm is None:
        focal_arm, focal_baseline = get_focal_pair(result)
        baseline = baseline or focal_baseline
        arm = focal_baseline if baseline == focal_arm else focal_arm
    baseline = baseline or result.baseline
    arms = result.candidate_arms if mode == "winner" else [arm, baseline]
    points = result.plan.points
    rankings = [_rank_arms(result, arms, point) for point in points]
    pairs = [
        [(best, other) for other in others] if mode == "winner" else [(arm, baseline)]
        for best, *others in rankings
    ]
    comparisons = [
        [result.compare(*pair, point) for pair in cell_pairs]
        for point, cell_pairs in zip(points, pairs, strict=True)
    ]
    weakest = adjust_comparisons([max(each, key=_get_weakness) for each in comparisons])
    cells = {}
    for point, ranking, cell, test in zip(points, rankings, comparisons, weakest, strict=True):
        best_row = result.get_row(ranking[0], point)
        cells[point] = GridCell(
            point=point,
            trial_count=len(best_row.fit_results),
            relative_difference=cell[0].relative_difference,
            winner=None if best_row.mean is None else best_row.arm,
            is_conclusive=test.sign != 0,
            is_final=test.is_final,
            caveat=test.caveat,
        )
    x, y = result.plan.sweeps
    return Grid(x, y, mode, arm, baseline, cells)


def _rank_arms(result: ExperimentResult, arms: Sequence[str], point: Point) -> list[str]:
    means = {arm: result.get_row(arm, point).mean for arm in arms}
    return sorted(arms, key=lambda arm: np.inf if (mean := means[arm]) is None else mean)


def _get_weakness(comparison: Comparison) -> tuple[bool, float]:
    """A winner must beat every other arm, so its weakest comparison decides."""
    return comparison.sign == 0, comparison.p_value
