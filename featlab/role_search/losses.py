"""Paired comparisons of two models' losses on the same validation rows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
lazy from scipy.special import stdtr

from featlab.datasets.trial import create_rng
from featlab.stats import Estimate

ALPHA = 0.05
MARGIN = 0.01
"""Leaving columns out is harmless if it is shown to raise the error by less than this fraction."""

_MAX_HARMLESS_CHANGE = MARGIN / 4
_BOOTSTRAP_COUNT = 100


class ErrorChange(NamedTuple):
    """The change from one model's error to another's, as a fraction. Negative is a gain."""

    loss_change: Estimate
    """Of the mean loss. It has no degrees of freedom when one cluster holds most rows."""
    exponent: float
    """The error is the mean loss to this power: 0.5 for RMSE, 1 for cross-entropy."""

    @property
    def value(self) -> float:
        return self._to_error_scale(self.loss_change.mean)

    @property
    def interval(self) -> tuple[float, float] | None:
        """The 95% t interval."""
        if self.loss_change.degrees_of_freedom < 1:
            return None
        low, high = self.loss_change.get_interval()
        return self._to_error_scale(low), self._to_error_scale(high)

    @property
    def increase_p_value(self) -> float:
        """Two-sided, and 1 if the error fell."""
        return min(2 * self._compute_tail(self.loss_change.mean), 1.0)

    @property
    def decrease_p_value(self) -> float:
        """Two-sided, and 1 if the error rose."""
        return min(2 * self._compute_tail(-self.loss_change.mean), 1.0)

    @property
    def verdict(self) -> Literal["better", "worse", "unclear"]:
        if self.decrease_p_value < ALPHA:
            return "better"
        return "worse" if self.increase_p_value < ALPHA else "unclear"

    @property
    def non_inferiority_p_value(self) -> float:
        """One-sided, against an increase of `MARGIN`. It is 1 if the estimate itself is a loss of
        over a quarter of the margin, so that a large table gives up no measurable accuracy."""
        if self.value > _MAX_HARMLESS_CHANGE:
            return 1.0
        return self._compute_tail((1 + MARGIN) ** (1 / self.exponent) - 1 - self.loss_change.mean)

    def __str__(self) -> str:
        is_factor = self.value >= 1
        text = f"×{_format_factor(1 + self.value)}" if is_factor else f"{self.value:+z.1%}"
        if self.interval is None:
            return f"{text} (no interval)"
        half_width = (self.interval[1] - self.interval[0]) / 2
        if is_factor:
            return f"{text} ± {_format_factor(half_width)}"
        return f"{text} ± {max(half_width, 0.001):.{1 if half_width < 1 else 0}%}"

    def _to_error_scale(self, loss_change: float) -> float:
        return max(1 + loss_change, 0.0) ** self.exponent - 1

    def _compute_tail(self, distance: float) -> float:
        _, standard_error, degrees_of_freedom = self.loss_change
        if degrees_of_freedom < 1:
            return 1.0
        return float(stdtr(degrees_of_freedom, -distance / max(standard_error, 1e-30)))


@dataclass(frozen=True, eq=False)
class ValidationSample:
    """The validation rows of all folds, or a resample of them.

    The rows of a cluster (a group, a block of time or the copies of a row) are one observation.
    """

    cluster_ids: np.ndarray
    """For each row, from 0 with no gaps."""
    fold_ids: np.ndarray
    exponent: float
    row_weights: np.ndarray | None = None
    excluded_fold: int | None = None
    drawn_clusters: np.ndarray | slice = slice(None)

    def compute_error(self, losses: np.ndarray) -> float:
        mean_loss = float(self._sum_clusters(losses).sum() / self._sizes.sum())
        return max(mean_loss, 0.0) ** self.exponent

    def compare(
        self, new_losses: np.ndarray, old_losses: np.ndarray, variance_factor: float = 1.0
    ) -> ErrorChange:
        sizes, differences = self._sizes, self._sum_clusters(new_losses - old_losses)
        old_total = max(self._sum_clusters(old_losses).sum(), 1e-30)
        # Kish's effective count: clusters of unequal size are worth fewer equal ones.
        cluster_count = round(sizes.sum() ** 2 / np.square(sizes).sum())
        residuals = differences - sizes * differences.sum() / sizes.sum()
        variance = np.square(residuals).sum() * cluster_count / max(cluster_count - 1, 1)
        change = Estimate(
            float(differences.sum() / old_total),
            float(math.sqrt(variance_factor * variance) / old_total),
            cluster_count - 1,
        )
        return ErrorChange(change, self.exponent)

    def iter_without_each_fold(self) -> Iterator[tuple[np.ndarray, ValidationSample]]:
        """Yields a mask of each fold's rows, and the sample of the other folds."""
        for fold in np.unique(self.fold_ids):
            yield self.fold_ids == fold, replace(self, excluded_fold=int(fold))

    def iter_bootstrap(self) -> Iterator[ValidationSample]:
        """Every search draws the same resamples, so that they add no variation between seeds."""
        rng, cluster_count = create_rng(0, 0, 5), len(self._sizes)
        for _ in range(_BOOTSTRAP_COUNT):
            yield replace(self, drawn_clusters=rng.integers(cluster_count, size=cluster_count))

    @cached_property
    def _sizes(self) -> np.ndarray:
        """The total weight of each cluster. It is never quite 0, so that it can be divided by."""
        return self._sum_clusters(np.ones(len(self.cluster_ids))) + 1e-100

    def _sum_clusters(self, values: np.ndarray) -> np.ndarray:
        if self.row_weights is not None:
            values = values * self.row_weights
        if self.excluded_fold is not None:
            values = values * (self.fold_ids != self.excluded_fold)
        return np.bincount(self.cluster_ids, values)[self.drawn_clusters]


def _format_factor(factor: float) -> str:
    return f"{factor:.1f}" if factor < 9.95 else f"{float(f'{factor:.2g}'):,.0f}"
