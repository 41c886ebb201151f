"""A heat map over two swept settings."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm, LinearSegmentedColormap, to_rgb
from matplotlib.patches import Patch, Rectangle
from matplotlib.ticker import PercentFormatter

from featlab.experiments.figures.style import format_label, get_arm_style
from featlab.experiments.figures.view import FigureView
from featlab.experiments.point import NO_POINT, Point, format_setting_name, format_setting_value
from featlab.experiments.result import ExperimentResult
from featlab.experiments.series import Grid, GridCell, compute_grid

_MAX_ANNOTATED_CELLS = 120
_MAX_TICKS = 12
_HATCH = {"hatch": "///", "facecolor": "none", "edgecolor": "#00000030", "linewidth": 0}
# Lightened, so that black text stays legible on every cell.
_TINT = 0.55


def draw_grid(axes: Axes, result: ExperimentResult, view: FigureView) -> Point:
    grid = compute_grid(result, view.grid_mode, view.arm, view.baseline)
    rows = [
        [grid.cells[frozendict({grid.x.key: x, grid.y.key: y})] for x in grid.x.values]
        for y in grid.y.values
    ]
    draw_cells = _draw_winners if grid.mode == "winner" else _draw_differences
    handles = draw_cells(axes, result, grid, rows)
    for y, row in enumerate(rows):
        for x, cell in enumerate(row):
            if not cell.is_conclusive:
                axes.add_patch(Rectangle((x - 0.5, y - 0.5), 1, 1, **_HATCH))  # type: ignore[arg-type]
            if len(grid.cells) <= _MAX_ANNOTATED_CELLS:
                axes.text(x, y, _describe_cell(grid, cell), ha="center", va="center", fontsize=7)
    for axis, sweep in ((axes.xaxis, grid.x), (axes.yaxis, grid.y)):
        ticks = range(0, len(sweep.values), -(-len(sweep.values) // _MAX_TICKS))
        axis.set_ticks(ticks, [format_setting_value(sweep.values[index]) for index in ticks])
        axis.set_label_text(format_setting_name(sweep.key))
    handles.append(Patch(label="inconclusive (Holm, 5%)", **_HATCH))  # type: ignore[arg-type]
    labels = [str(handle.get_label()) for handle in handles]
    axes.legend(handles, labels, loc="upper center", bbox_to_anchor=(0.5, -0.16), ncols=2)
    return NO_POINT


def _draw_differences(
    axes: Axes, result: ExperimentResult, grid: Grid, rows: list[list[GridCell]]
) -> list[Patch]:
    """Each side of the scale has the colour of the arm that is better there."""
    values = np.array([[cell.relative_difference for cell in row] for row in rows], float)
    colours = [_get_tint(grid.arm, result), (1.0, 1.0, 1.0), _get_tint(grid.baseline, result)]
    # The upper quartile, so that one extreme cell does not wash out the rest.
    norm = CenteredNorm(halfrange=float(np.quantile(np.abs(np.nan_to_num(values)), 0.75)) or 1.0)
    colour_map = LinearSegmentedColormap.from_list("", colours)
    image = axes.imshow(values, colour_map, norm, aspect="auto", origin="lower")
    arm, baseline = format_label(grid.arm), format_label(grid.baseline)
    axes.figure.colorbar(
        image,
        ax=axes,
        format=PercentFormatter(1),
        extend="both",
        label=f"test {result.metric_name} of {arm} relative to {baseline}",
    )
    return [
        Patch(color=colours[0], label=f"{arm} is better"),
        Patch(color=colours[2], label=f"{baseline} is better"),
    ]


def _draw_winners(
    axes: Axes, result: ExperimentResult, grid: Grid, rows: list[list[GridCell]]
) -> list[Patch]:
    winners = {cell.winner for cell in grid.cells.values()}
    colours = {arm: _get_tint(arm, result) for arm in result.arms if arm in winners}
    image = [[colours.get(cell.winner or "", (1.0, 1.0, 1.0)) for cell in row] for row in rows]
    axes.imshow(image, aspect="auto", origin="lower")
    return [
        Patch(color=colour, label=f"{format_label(arm)} is best") for arm, colour in colours.items()
    ]


def _get_tint(arm: str, result: ExperimentResult) -> Any:
    return 1 - _TINT * (1 - np.array(to_rgb(get_arm_style(arm, result)["color"])))


def _describe_cell(grid: Grid, cell: GridCell) -> str:
    if cell.relative_difference is None:
        return "diverged" if cell.caveat == "diverged" else ""
    difference = f"{cell.relative_difference:+.{int(abs(cell.relative_difference) < 0.1)}%}"
    if grid.mode == "winner" and cell.winner:
        return f"{format_label(cell.winner.removeprefix('STD+'), 9)}\n{difference}"
    return difference
