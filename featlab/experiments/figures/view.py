"""What a figure shows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from featlab.experiments.point import NO_POINT, Point, Value
from featlab.experiments.series import GridMode
from featlab.training.result import HALT

FigureKind = Literal["curves", "sweep", "grid", "trials"]


@dataclass(frozen=True)
class FigureView:
    kind: FigureKind | None = None
    """By default the grid, or else the sweep, or else the curves."""
    point: Point = NO_POINT
    """The value of each swept setting that is not on an axis."""
    arm: str | None = None
    """With `baseline`, the pair whose difference a grid shows."""
    baseline: str | None = None
    key: str | None = None
    """The swept setting on a sweep's x axis. By default, the first that `point` leaves free."""
    is_paired: bool = False
    """Whether a sweep or the trials are drawn as differences from the baseline."""
    is_log: bool | None = None
    """Whether errors are on a log axis. By default, their range decides."""
    grid_mode: GridMode = "difference"
    curve_column: int = HALT
    subtitle: str = ""
    """By default, the settings that differ from the preset's."""


def create_figure_view(
    kind: Any, at: Mapping[str, Value] | None, arm: str | None, baseline: str | None, paired: bool
) -> FigureView:
    """Takes the options of the command line and Python, where `kind` may also be "winner"."""
    return FigureView(
        kind="grid" if kind == "winner" else kind,
        point=frozendict(at or {}),
        arm=arm,
        baseline=baseline,
        is_paired=paired,
        grid_mode="winner" if kind == "winner" else "difference",
    )
