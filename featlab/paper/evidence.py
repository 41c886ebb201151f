"""Relative differences with simultaneous intervals, and the verdicts that follow from them."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from featlab.experiments.condition_result import ConditionResult
from featlab.experiments.convergence import compute_stopping_shift
from featlab.experiments.result import ExperimentResult
from featlab.stats import SIGNIFICANCE_LEVEL, compute_ratio_interval

type Verdict = Literal["reproduced", "contradicted", "unclear"]

_BOOTSTRAP_SAMPLES = 2000


class NoVerdictError(Exception):
    """The fits allow no verdict, for the reason in the message."""


class Change(NamedTuple):
    """An arm's error minus another's, as a fraction of the other's. Negative is a gain."""

    mean: float
    low: float
    high: float
    value: float | None = None
    """The value of the swept setting."""

    def __str__(self) -> str:
        location = "" if self.value is None else f" at {self.value:g}"
        return f"{self.mean:+.1%} ({self.low:+.1%} to {self.high:+.1%}){location}"


class Crossing(NamedTuple):
    """A value of the swept setting with its 95% interval. Infinite if outside the sweep."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        value, low, high = (f"{each:.2f}" if np.isfinite(each) else "none" for each in self)
        return "no crossing" if value == "none" else f"crossing at {value} ({low} to {high})"


class Evidence:
    """The changes in a run with at most one numeric sweep.

    With `is_shifted`, each is moved by what longer training did to it in the convergence probes.
    """

    def __init__(self, result: ExperimentResult, *, is_shifted: bool = False) -> None:
        self._result, self._is_shifted = result, is_shifted
        self.values: list[float] = [*map(float, each.values) for each in result.plan.sweeps]

    def get_row(self, arm: str, value: float | None) -> ConditionResult:
        row = self._result.get_row(arm, value)
        if row.diverged_count or row.is_cut_short:
            raise NoVerdictError(f"{arm} {'diverged' if row.diverged_count else 'was cut short'}")
        if len(row.scores) < 2:
            raise NoVerdictError("one trial gives no interval")
        return row

    def compute_change(
        self, row: ConditionResult, baseline: ConditionResult, test_count: int = 1
    ) -> Change:
        """Bonferroni's correction makes `test_count` intervals hold simultaneously at 95%."""
        scores, baseline_scores = self._get_scores(row, baseline)
        level = 1 - SIGNIFICANCE_LEVEL / test_count
        low, high = compute_ratio_interval(scores, baseline_scores, level)
        return Change(scores.mean() / baseline_scores.mean() - 1, low - 1, high - 1)

    def list_changes(
        self, arm: str, baseline: str, values: Sequence[float] = (), family_size: int = 1
    ) -> list[Change]:
        """Returns the change at each of `values`, by default all. `family_size` is the number of
        such lists behind one verdict."""
        selected: Sequence[float | None] = values or self.values or [None]
        test_count = family_size * len(selected)
        rows = {each: (self.get_row(arm, each), self.get_row(baseline, each)) for each in selected}
        return [self.compute_change(*rows[each], test_count)._replace(value=each) for each in rows]

    def find_crossing(self, arm: str, baseline: str) -> Crossing:
        """Finds where `arm` goes from ahead to behind as the swept value grows. The interval is a
        bootstrap over the trials."""
        values = np.array(self.values)
        rows = [(self.get_row(arm, each), self.get_row(baseline, each)) for each in self.values]
        differences = np.array([np.subtract(*self._get_scores(*pair)) for pair in rows])
        trial_count = differences.shape[1]
        draws = np.random.default_rng(0).integers(
            trial_count, size=(_BOOTSTRAP_SAMPLES, trial_count)
        )
        samples = [_find_first_zero(values, differences[:, draw].mean(axis=1)) for draw in draws]
        low, high = np.quantile(samples, [0.025, 0.975], method="nearest")
        return Crossing(_find_first_zero(values, differences.mean(axis=1)), float(low), float(high))

    def _get_scores(
        self, row: ConditionResult, baseline: ConditionResult
    ) -> tuple[np.ndarray, np.ndarray]:
        if self._is_shifted and compute_stopping_shift(row, baseline):
            return row.scores - row.remaining_gain, baseline.scores - baseline.remaining_gain
        return row.scores, baseline.scores


def get_verdict(is_shown: bool, is_refuted: bool) -> Verdict:
    return "contradicted" if is_refuted else "reproduced" if is_shown else "unclear"


def judge_all_below(changes: Sequence[Change], bound: float = 0.0) -> Verdict:
    is_shown = all(change.high < bound for change in changes)
    return get_verdict(is_shown, any(change.low > bound for change in changes))


def judge_any_below(changes: Sequence[Change], bound: float = 0.0) -> Verdict:
    is_shown = any(change.high < bound for change in changes)
    return get_verdict(is_shown, all(change.low > bound for change in changes))


def judge_any_above(changes: Sequence[Change]) -> Verdict:
    return judge_any_below([Change(-each.mean, -each.high, -each.low) for each in changes])


def _find_first_zero(values: np.ndarray, differences: np.ndarray) -> float:
    behind = np.flatnonzero(differences > 0)
    if not len(behind) or behind[0] == 0:
        return -np.inf if len(behind) else np.inf
    bracket = slice(behind[0] - 1, behind[0] + 1)
    return float(np.interp(0, differences[bracket], values[bracket]))
