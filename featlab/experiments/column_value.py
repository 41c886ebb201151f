"""What a table's train-only columns are worth: the error without them, with their best deployable
use, and with them measured as inputs."""

from typing import Any, NamedTuple

import numpy as np

from featlab.experiments.comparison import Comparison
from featlab.experiments.condition_result import ConditionResult
from featlab.experiments.plan import BASELINE_ARM, BEST_USE, MEASURED, Plan
from featlab.experiments.point import Point
from featlab.stats import estimate_mean
lazy from featlab.experiments.result import ExperimentResult

VALUE_LABELS = {
    "without": "without them",
    "best_use": "best deployable use",
    "measured": "measured (not deployable)",
}
_KEYS = {BASELINE_ARM: "without", BEST_USE: "best_use", MEASURED: "measured"}


class ValueFigure(NamedTuple):
    row: ConditionResult
    comparison: Comparison | None
    """Against the baseline, and None for the baseline itself."""

    @property
    def key(self) -> str:
        return _KEYS[self.row.arm]

    @property
    def interval(self) -> list[float] | None:
        """The 95% interval of the mean error."""
        scores, plan = self.row.scores, self.row.plan
        if len(scores) < 2 or np.isnan(scores).any():
            return None
        low, high = estimate_mean(scores, plan.overlap, plan.cluster_count).get_interval()
        return [max(low, 0.0), high]

    @property
    def change_interval(self) -> list[float] | None:
        """The 95% interval of the paired difference, as fractions of the baseline's error."""
        comparison = self.comparison
        if not (comparison and comparison.difference and (error := comparison.baseline_row.mean)):
            return None
        return [max(end / error, -1.0) for end in comparison.difference.get_interval()]

    def to_dict(self) -> dict[str, Any]:
        values: dict[str, Any] = {"mean": self.row.mean, "interval": self.interval}
        values |= {"deployable": self.row.arm != MEASURED}
        if comparison := self.comparison:
            values |= {"change": comparison.relative_difference}
            values |= {"change_interval": self.change_interval}
            values |= {"verdict": comparison.verdict, "caveat": comparison.caveat}
        return values


def has_value_figures(plan: Plan) -> bool:
    return {BEST_USE, MEASURED} <= {each.arm for each in plan.conditions if each.is_reference}


def list_value_figures(result: ExperimentResult, point: Point) -> list[ValueFigure]:
    """Returns the three figures, or none for data with no train-only column."""
    if not has_value_figures(result.plan):
        return []
    comparisons = [result.compare(name, BASELINE_ARM, point) for name in (BEST_USE, MEASURED)]
    baseline = ValueFigure(result.get_row(BASELINE_ARM, point), None)
    return [baseline, *(ValueFigure(each.row, each) for each in comparisons)]
