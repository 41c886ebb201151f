"""The trials of one arm at one point."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from featlab.experiments.plan import Condition, Plan
from featlab.experiments.point import Point
from featlab.stats import Estimate, estimate_mean
from featlab.training.result import FitResult


@dataclass(frozen=True, eq=False)
class ConditionResult:
    plan: Plan
    condition: Condition
    fit_results: list[FitResult]
    """The leading trials that every arm at this point has finished."""
    remaining_gain: float = 0.0
    """The mean fall in error when the first trials were trained again with more patience."""

    @property
    def arm(self) -> str:
        return self.condition.arm

    @property
    def point(self) -> Point:
        return self.condition.point

    @cached_property
    def scores(self) -> np.ndarray:
        """By trial; NaN for a diverged net."""
        return np.array([result.score for result in self.fit_results], float)

    @cached_property
    def mean(self) -> float | None:
        return self.get_mean("score")

    @cached_property
    def standard_error(self) -> float | None:
        finite = self.scores[~np.isnan(self.scores)]
        return estimate_mean(finite, self.plan.overlap).standard_error if len(finite) > 1 else None

    @cached_property
    def diverged_count(self) -> int:
        return sum(result.stop_reason == "diverged" for result in self.fit_results)

    @cached_property
    def cut_short_count(self) -> int:
        return sum(result.stop_reason == "cut_short" for result in self.fit_results)

    @property
    def is_cut_short(self) -> bool:
        """Whether most nets were still improving at the epoch limit."""
        return 2 * self.cut_short_count > len(self.fit_results)

    def get_mean(self, name: str) -> float | None:
        """Returns the mean of a field of `FitResult`, over the nets that have it."""
        values = [value for each in self.fit_results if (value := getattr(each, name)) is not None]
        return float(np.mean(values)) if values else None

    def get_total(self, name: Literal["confusion", "calibration"]) -> np.ndarray | None:
        tables = [table for each in self.fit_results if (table := getattr(each, name)) is not None]
        return np.sum(tables, axis=0) if tables else None

    def estimate_difference(self, other: ConditionResult) -> Estimate | None:
        """Returns this score minus the other's. None after a divergence, or with one trial."""
        is_paired = 1 < len(self.scores) == len(other.scores)
        if self.diverged_count or other.diverged_count or not is_paired:
            return None
        return estimate_mean(self.scores - other.scores, self.plan.overlap, self.plan.cluster_count)
