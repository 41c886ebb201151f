"""The paired comparison of two arms, and its verdict. Lower scores are better."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from featlab.experiments.condition_result import ConditionResult
from featlab.experiments.convergence import compute_stopping_shift
from featlab.experiments.point import Point
from featlab.stats import SIGNIFICANCE_LEVEL, Estimate, adjust_p_values

type Verdict = Literal["better", "worse", "unclear"]
type Caveat = Literal["diverged", "unfinished", "one trial", "plateau", "control"]


@dataclass(frozen=True, eq=False)
class Comparison:
    row: ConditionResult
    baseline_row: ConditionResult
    difference: Estimate | None
    """The arm's score minus the baseline's. None after a divergence, or with one trial."""
    control_difference: Estimate | None = None
    """The arm's score minus that of its shuffled control."""
    needs_control: bool = False
    is_final: bool = True
    adjusted_p_value: float | None = None
    """Set where the comparison is one of a family. It then decides the verdict."""

    @property
    def point(self) -> Point:
        """The swept settings that either arm depends on."""
        values = self.baseline_row.point | self.row.point
        return frozendict({key: values[key] for key, _ in self.row.plan.sweeps if key in values})

    @property
    def differences(self) -> np.ndarray:
        return self.row.scores - self.baseline_row.scores

    @property
    def relative_difference(self) -> float | None:
        """The difference as a fraction of the baseline's error."""
        if self.difference is None or not self.baseline_row.mean:
            return None
        return self.difference.mean / self.baseline_row.mean

    @cached_property
    def p_value(self) -> float:
        """Unadjusted. 1 if there is no difference to test."""
        return self.difference.p_value if self.difference else 1.0

    @property
    def sign(self) -> int:
        """-1 if the arm is better, 1 if it is worse, and otherwise 0. Provisional in mid-run."""
        p_value = self.p_value if self.adjusted_p_value is None else self.adjusted_p_value
        if p_value >= SIGNIFICANCE_LEVEL or self.is_withheld or self._fails_control:
            return 0
        return _get_sign(self.difference)

    @property
    def verdict(self) -> Verdict:
        if not self.sign or not self.is_final:
            return "unclear"
        return "better" if self.sign < 0 else "worse"

    @property
    def caveat(self) -> Caveat | None:
        """Why the verdict is unclear whatever the p-value."""
        if self.row.diverged_count or self.baseline_row.diverged_count:
            return "diverged"
        if not self.is_final:
            return "unfinished"
        if self.difference is None:
            return "one trial"
        if self.is_withheld:
            return "plateau"
        return "control" if self._fails_control else None

    @cached_property
    def is_withheld(self) -> bool:
        """Whether early stopping may have decided the verdict.

        Longer training shifts the difference by the gap between the arms' remaining gains. A
        significant difference stands if it survives that shift. An inconclusive one stands only if
        the shift is small beside its standard error, since a few probes can understate it.
        """
        shift = compute_stopping_shift(self.row, self.baseline_row)
        if self.difference is None or not shift:
            return False
        sign = _get_sign(self.difference)
        shifted = self.difference._replace(mean=self.difference.mean + shift)
        if sign == 0:
            return abs(shift) > self.difference.standard_error / 2
        return sign != _get_sign(shifted)

    @property
    def plateau_row(self) -> ConditionResult:
        """The arm that gains more from longer training."""
        return max(self.row, self.baseline_row, key=lambda row: row.remaining_gain)

    @cached_property
    def _fails_control(self) -> bool:
        is_better = _get_sign(self.difference) < 0
        return self.needs_control and is_better and _get_sign(self.control_difference) >= 0


def adjust_comparisons(family: Sequence[Comparison]) -> list[Comparison]:
    """Applies Holm's correction. A comparison that occurs several times, because neither arm
    depends on a swept setting, counts once."""

    def get_identity(each: Comparison) -> tuple[frozenset[str], Point]:
        return frozenset({each.row.arm, each.baseline_row.arm}), each.point

    p_values = {get_identity(each): each.p_value for each in family}
    adjusted = dict(zip(p_values, adjust_p_values([*p_values.values()]).tolist(), strict=True))
    return [replace(each, adjusted_p_value=adjusted[get_identity(each)]) for each in family]


def _get_sign(estimate: Estimate | None) -> int:
    """Returns the sign of a significant mean, and otherwise 0."""
    if estimate is None or estimate.p_value >= SIGNIFICANCE_LEVEL:
        return 0
    return 1 if estimate.mean > 0 else -1
