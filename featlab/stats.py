"""The paired t-test, with corrections for overlapping trials and for multiple comparisons."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
lazy from scipy import special

SIGNIFICANCE_LEVEL = 0.05
_POWER = 0.8


class Estimate(NamedTuple):
    """A mean with its standard error."""

    mean: float
    standard_error: float
    degrees_of_freedom: int

    def get_half_width(self, level: float = 0.95) -> float:
        return self._get_t_quantile(0.5 + level / 2) * self.standard_error

    def get_interval(self, level: float = 0.95) -> tuple[float, float]:
        half_width = self.get_half_width(level)
        return self.mean - half_width, self.mean + half_width

    @property
    def p_value(self) -> float:
        """Two-sided, against a mean of zero."""
        if self.standard_error == 0:
            return float(self.mean == 0)
        statistic = abs(self.mean) / self.standard_error
        return float(2 * special.stdtr(self.degrees_of_freedom, -statistic))

    @property
    def minimum_detectable_effect(self) -> float:
        """The true mean that a two-sided test at 5% detects with 80% power."""
        return self.get_half_width() + self._get_t_quantile(_POWER) * self.standard_error

    def _get_t_quantile(self, probability: float) -> float:
        return float(special.stdtrit(self.degrees_of_freedom, probability))


def compute_variance_factor(count: int | np.ndarray, overlap: float) -> float | np.ndarray:
    """Returns the variance of a mean of `count` trials over the variance of one trial.

    Splits of one table are not independent, so they get the extra term of Nadeau and Bengio
    (2003): `overlap` is test rows over training rows, and 0 for independent trials.
    """
    return 1 / count + overlap


def estimate_mean(
    values: np.ndarray, overlap: float = 0.0, cluster_count: int | None = None
) -> Estimate:
    """Needs at least two values. If the trials resample `cluster_count` independent groups of
    rows, more trials than groups add no degrees of freedom."""
    variance = values.var(ddof=1) * compute_variance_factor(len(values), overlap)
    degrees_of_freedom = max(min(len(values), cluster_count or len(values)) - 1, 1)
    return Estimate(float(values.mean()), float(np.sqrt(variance)), degrees_of_freedom)


def adjust_p_values(p_values: Sequence[float] | np.ndarray) -> np.ndarray:
    """Holm's correction: rejecting where the result is below a level keeps the probability of any
    false rejection within that level, under any dependence between the tests."""
    values = np.asarray(p_values, float)
    order = np.argsort(values)
    adjusted = np.empty_like(values)
    adjusted[order] = np.maximum.accumulate(values[order] * np.arange(len(values), 0, -1))
    return np.minimum(adjusted, 1.0)


def compute_ratio_interval(
    numerators: np.ndarray, denominators: np.ndarray, level: float
) -> tuple[float, float]:
    """Fieller's interval for the ratio of two paired, positive means: every r for which the paired
    test accepts that `numerators` is r times `denominators`."""
    count = len(numerators)
    means = np.array([numerators.mean(), denominators.mean()])
    scale = special.stdtrit(count - 1, 0.5 + level / 2) ** 2 / count
    (c, b), (_, a) = np.outer(means, means) - scale * np.cov(numerators, denominators)
    if a <= 0:  # The denominator's mean does not differ significantly from zero.
        return 0.0, np.inf
    root = np.sqrt(max(b * b - a * c, 0))
    return max(float((b - root) / a), 0.0), float((b + root) / a)
