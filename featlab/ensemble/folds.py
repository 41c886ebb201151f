"""The rows and targets of each cross-validation fold, in the form that workers load."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from featlab.datasets.arrays import TableArrays
from featlab.datasets.encoders import NumericEncoding, TargetEncoder
from featlab.datasets.splitters import Fold, Split
from featlab.datasets.trial import DataSize, Link, TrialData, create_rng

_MIN_LOG_SKEWNESS = 0.7
_REFIT_CHECK_ROW_COUNT = 8


class Supervision(NamedTuple):
    """What nets train on: one entry for each fold, then one for the refit on all rows."""

    folds: Sequence[Fold]
    targets: Sequence[np.ndarray]
    """(outputs, rows) each, NaN where unknown."""
    link: Link
    unlabelled_rows: Sequence[np.ndarray] = ()
    """If given, the rows that also train a net with extra outputs."""


class LogTransform(NamedTuple):
    """Maps standardised targets t to (log(max(t, minimum) + shift) - center) / scale."""

    minimum: float
    shift: float
    center: float
    scale: float

    @classmethod
    def fit(cls, encoder: TargetEncoder, targets: np.ndarray) -> LogTransform | None:
        """Returns None unless the target is non-negative and right-skewed."""
        if not encoder.is_nonnegative or np.mean(targets**3) < _MIN_LOG_SKEWNESS:
            return None
        # Values below a tenth of the mean would dominate the loss on the log scale.
        mean, minimum = encoder.center / encoder.scale, float(targets.min())
        shift = max(mean, 0.1 * mean - minimum)
        logs = np.log(targets.astype(float) + shift)
        return cls(minimum, shift, float(logs.mean()), float(logs.std()))

    def apply(self, targets: np.ndarray) -> np.ndarray:
        return (np.log(np.maximum(targets, self.minimum) + self.shift) - self.center) / self.scale


@dataclass(frozen=True, eq=False)
class FoldArrays(TableArrays):
    supervision: Supervision = field(kw_only=True)

    @classmethod
    def create(cls, arrays: TableArrays, supervision: Supervision) -> FoldArrays:
        values = {
            each.name: getattr(arrays, each.name) for each in fields(TableArrays) if each.init
        }
        return cls(**values, supervision=supervision)

    @cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(super().fingerprint.encode())
        folds, targets, _, unlabelled_rows = self.supervision
        for array in chain(*folds, targets, unlabelled_rows):
            digest.update(array.tobytes() + b"|")
        return digest.hexdigest()[:32]


@dataclass(frozen=True)
class FoldSource:
    """Trial k is fold k, and each later trial is a refit. There are no halt rows, so validation
    rows score a net and have no effect on it."""

    fingerprint: str
    inputs: tuple[str, ...]
    size: DataSize
    encoding: NumericEncoding
    log_transform: LogTransform | None = None
    includes_unlabelled_rows: bool = False

    @property
    def identity(self) -> dict[str, Any]:
        return asdict(self)

    def restrict_to(self, features: Collection[str]) -> FoldSource:
        return self

    def load_trial(self, seed: int, trial: int, arrays: FoldArrays) -> TrialData:
        folds, targets_by_fold, link, unlabelled_rows = arrays.supervision
        index = min(trial, len(folds) - 1)
        (train, validation), targets = folds[index], targets_by_fold[index]
        if index == len(folds) - 1:
            # The engine detects divergence on its test rows, so a refit is given a few.
            validation = train[:_REFIT_CHECK_ROW_COUNT]
            train = create_rng(seed, trial, 5).permutation(train)
        if self.includes_unlabelled_rows:
            train = np.concatenate([train, unlabelled_rows[index]])
        if self.log_transform:
            targets = self.log_transform.apply(targets)
        table = arrays.encode_with_unlabelled_rows(self.inputs, self.encoding)
        if link != table.target_encoder.link:  # The targets are train-only columns, not classes.
            table = table._replace(target_encoder=TargetEncoder(arrays.target.name))
        return arrays.build_trial_data(table, targets, Split(train, train[:0], validation))
