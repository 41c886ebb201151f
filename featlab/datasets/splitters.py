"""Splitters divide a table's rows into training, halt and test sets, or into folds."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from featlab._base.errors import InputError
from featlab.datasets.grouping import renumber_keys

FOLD_COUNT = 5
MIN_ROWS = 10
MIN_UNITS = 3
"""One each for the training, halt and test sets."""
MIN_TIMES = FOLD_COUNT + 2
_FIRST_ORIGIN = 0.5
"""The fraction of rows before the first test window. Less would overstate the error."""
_TIME_BLOCK_COUNT = 40


class Split(NamedTuple):
    train: np.ndarray
    halt: np.ndarray
    test: np.ndarray


class Fold(NamedTuple):
    train: np.ndarray
    validation: np.ndarray


@dataclass(frozen=True, eq=False)
class Splitter(ABC):
    """Splits depend only on these per-row arrays, the seed and the trial."""

    strata: np.ndarray
    """The class, or the quantile bin of a numeric target."""
    units: np.ndarray
    """The id of a set of rows that no split divides: a group, or the duplicates of one row."""
    times: np.ndarray | None = None

    @property
    def row_count(self) -> int:
        return len(self.units)

    @property
    def fold_count(self) -> int:
        """The number of consecutive trials whose test sets are disjoint."""
        return FOLD_COUNT

    @property
    def cluster_ids(self) -> np.ndarray:
        """Rows that share an id are not independent. Standard errors are clustered on these."""
        return self.units

    def take(self, rows: np.ndarray) -> Self:
        """Returns a splitter for `rows` only, whose splits index into `rows`."""
        times = None if self.times is None else self.times[rows]
        units = renumber_keys(self.units[rows])
        return replace(self, strata=self.strata[rows], units=units, times=times)

    @abstractmethod
    def split_trial(self, seed: int, trial: int) -> Split:
        """Tests on fold `trial % fold_count` and halts on a fifth of the remaining rows."""

    @abstractmethod
    def split_folds(self, seed: int, count: int) -> list[Fold]:
        """Returns at most `count` folds with disjoint validation sets."""


class StratifiedSplitter(Splitter):
    """Assigns units to folds at random, balancing the target's quantiles and the units' sizes."""

    @property
    def fold_count(self) -> int:
        return min(FOLD_COUNT, len(self.get_testable_units()))

    def get_testable_units(self, min_class_units: int = MIN_UNITS) -> np.ndarray:
        """Returns the units that may be held out of training."""
        return np.arange(len(self._unit_bins))

    def split_trial(self, seed: int, trial: int) -> Split:
        testable_units = self.get_testable_units()
        _require_count(len(testable_units), MIN_UNITS, "distinct rows or groups")
        repeat, fold = divmod(trial, self.fold_count)
        repeat_rng, trial_rng = _create_trial_rngs(seed, repeat, trial)
        subset_indices = np.zeros(len(self._unit_bins), np.int8)
        subset_indices[self._partition_units(testable_units, FOLD_COUNT, repeat_rng)[fold]] = 2
        remaining_units = testable_units[subset_indices[testable_units] == 0]
        subset_indices[self._partition_units(remaining_units, FOLD_COUNT, trial_rng)[0]] = 1
        train, halt, test = (np.flatnonzero(subset_indices[self.units] == i) for i in range(3))
        return Split(trial_rng.permutation(train), halt, test)

    def split_folds(self, seed: int, count: int) -> list[Fold]:
        rng = np.random.default_rng([seed, 2])
        testable_units = self.get_testable_units(min_class_units=2)
        _require_count(len(testable_units), 2, "distinct rows or groups")
        partitions = self._partition_units(testable_units, max(count, 2), rng)[:count]
        masks = (np.isin(self.units, units) for units in partitions)
        return [Fold(rng.permutation(np.flatnonzero(~m)), np.flatnonzero(m)) for m in masks]

    @cached_property
    def _unit_strata(self) -> np.ndarray:
        mean_strata = np.bincount(self.units, self.strata) / np.bincount(self.units)
        return mean_strata.round().astype(np.intp)

    @cached_property
    def _unit_bins(self) -> np.ndarray:
        """Units in one bin have the same stratum, and sizes within a factor of two."""
        log_sizes = np.log2(np.bincount(self.units)).astype(np.intp)
        bins = self._unit_strata * (log_sizes.max() + 1) + log_sizes
        return bins.astype(np.min_scalar_type(bins.max()))  # small integers are radix-sorted

    def _partition_units(
        self, units: np.ndarray, count: int, rng: np.random.Generator
    ) -> list[np.ndarray]:
        """Shuffles `units` within bins and assigns them round-robin to at most `count` parts."""
        shuffled = rng.permutation(units)
        ordered = shuffled[np.argsort(self._unit_bins[shuffled], kind="stable")]
        return [ordered[offset::count] for offset in rng.permutation(min(count, len(ordered)))]


class ClassSplitter(StratifiedSplitter):
    """Stratifies by class. A unit with a class that is too rare to test stays in training."""

    @cached_property
    def class_unit_counts(self) -> np.ndarray:
        """The number of units in which each class occurs."""
        if self.units.max() + 1 == self.row_count:
            return np.bincount(self.strata)
        class_count = int(self.strata.max()) + 1
        pairs = np.unique(self.units.astype(np.int64) * class_count + self.strata)
        return np.bincount(pairs % class_count)

    def get_testable_units(self, min_class_units: int = MIN_UNITS) -> np.ndarray:
        return np.flatnonzero(self.class_unit_counts[self._unit_strata] >= min_class_units)

    @cached_property
    def _unit_strata(self) -> np.ndarray:
        """Each unit's rarest class."""
        classes_by_rarity = np.lexsort((np.bincount(self.strata), self.class_unit_counts))
        rarest_ranks = np.full(self.units.max() + 1, len(classes_by_rarity))
        np.minimum.at(rarest_ranks, self.units, np.argsort(classes_by_rarity)[self.strata])
        return classes_by_rarity[rarest_ranks]


class ForwardSplitter(Splitter):
    """Rolling-origin validation: every training row precedes every row that is held out.

    A unit belongs to the window in which it starts, and its rows after that window are omitted.
    A row whose time is missing is in no window.
    """

    times: np.ndarray

    @cached_property
    def start_times(self) -> np.ndarray:
        """For each row, the first time of its unit."""
        first_times = np.full(self.units.max() + 1, np.nan)
        np.fmin.at(first_times, self.units, self.times)
        return first_times[self.units]

    @cached_property
    def timeline(self) -> tuple[np.ndarray, np.ndarray]:
        """The distinct start times, and the fraction of rows that start before each."""
        times, counts = np.unique(self.start_times[~np.isnan(self.times)], return_counts=True)
        return times, (np.cumsum(counts) - counts) / counts.sum()

    @cached_property
    def cluster_ids(self) -> np.ndarray:
        """Blocks of consecutive times."""
        times, fractions = self.timeline
        blocks = np.append(fractions * _TIME_BLOCK_COUNT, _TIME_BLOCK_COUNT).astype(np.intp)
        return renumber_keys(blocks[np.searchsorted(times, self.start_times)])

    def split_trial(self, seed: int, trial: int) -> Split:
        times, fractions = self.timeline
        _require_count(len(times), MIN_TIMES, "distinct times")
        repeat, fold = divmod(trial, FOLD_COUNT)
        repeat_rng, trial_rng = _create_trial_rngs(seed, repeat, trial)
        # The order of rows is fixed, so later repeats move the first origin instead.
        first_origin = repeat_rng.uniform(0.4, 0.6) if repeat else _FIRST_ORIGIN
        origins = np.linspace(first_origin, 1, FOLD_COUNT + 1)[:-1]
        test_start, test_end = self._find_boundaries(origins, min_index=2)[fold : fold + 2]
        halt_fraction = fractions[test_start] * (1 - 1 / FOLD_COUNT)
        halt_start = int(np.clip(np.searchsorted(fractions, halt_fraction), 1, test_start - 1))
        return Split(
            trial_rng.permutation(self._select_rows(0, halt_start)),
            self._select_rows(halt_start, test_start),
            self._select_rows(test_start, test_end),
        )

    def split_folds(self, seed: int, count: int) -> list[Fold]:
        rng, time_count = np.random.default_rng([seed, 2]), len(self.timeline[0])
        _require_count(time_count, 2, "distinct times")
        count = min(count, time_count - 1)
        origins = np.linspace(_FIRST_ORIGIN, 1, count + 1)[:-1]
        return [
            Fold(rng.permutation(self._select_rows(0, start)), self._select_rows(start, end))
            for start, end in pairwise(self._find_boundaries(origins, min_index=1))
        ]

    def _find_boundaries(self, origins: np.ndarray, min_index: int) -> list[int]:
        """Returns increasing timeline indices near the row fractions `origins`, then the end."""
        fractions, steps = self.timeline[1], np.arange(len(origins))
        indices = np.searchsorted(fractions, origins - 1e-9) - steps
        indices = np.maximum.accumulate(indices.clip(min_index, len(fractions) - len(origins)))
        return [*(indices + steps).tolist(), len(fractions)]

    def _select_rows(self, start: int, end: int) -> np.ndarray:
        """Returns the rows of the window between two timeline indices."""
        times = np.append(self.timeline[0], np.inf)
        return np.flatnonzero((self.start_times >= times[start]) & (self.times < times[end]))


def _create_trial_rngs(
    seed: int, repeat: int, trial: int
) -> tuple[np.random.Generator, np.random.Generator]:
    return np.random.default_rng([seed, 0, repeat]), np.random.default_rng([seed, 1, trial])


def _require_count(count: int, min_count: int, noun: str) -> None:
    if count < min_count:
        raise InputError(f"At least {min_count} {noun} are needed to split the rows, not {count}.")
