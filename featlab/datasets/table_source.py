"""The trials of a table in an experiment, possibly with fewer rows or labels, or added noise."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from featlab._base.errors import InputError
from featlab.datasets.arrays import TableArrays
from featlab.datasets.settings import DataSettings
from featlab.datasets.splitters import Split
from featlab.datasets.trial import DataSize, TrialData, count_labelled_rows, create_rng
from featlab.datasets.validation.unlabelled import MAX_UNLABELLED_ROWS
from featlab.roles import INPUT_ROLES, OUTPUT_ROLES, Feature, Role
from featlab.tables.table import Column

_SUBSAMPLE_STREAM, _NOISE_STREAM, _LABEL_STREAM = 11, 12, 13
"""A trial with more labelled rows than this takes as many unlabelled ones."""


@dataclass(frozen=True)
class TabularSource:
    """Each trial fits its own encoders. Its unlabelled rows follow its labelled training rows."""

    fingerprint: str
    input_widths: dict[str, int]
    """The columns that may be inputs, each with its approximate number of input units."""
    labelled_count: int
    unlabelled_count: int
    halt_count: int
    train_rows: int
    """0 for all. The halt and test rows do not depend on it."""
    labelled_fraction: float
    noise: float
    noisy_columns: tuple[str, ...]

    @classmethod
    def create(
        cls, arrays: TableArrays, features: Sequence[Feature], settings: DataSettings
    ) -> TabularSource:
        inputs = [feature.name for feature in features if "input" in feature.allowed_roles]
        row_count = settings.train_rows or int(0.64 * arrays.row_count)
        labelled_count = count_labelled_rows(row_count, settings.labelled_fraction)
        unlabelled_count = row_count - labelled_count + arrays.trial_unlabelled_count
        return cls(
            arrays.fingerprint,
            {name: arrays.estimate_input_width([name], "plain") for name in inputs},
            labelled_count,
            min(unlabelled_count, max(MAX_UNLABELLED_ROWS, labelled_count)),
            halt_count=int(0.16 * arrays.row_count),
            train_rows=settings.train_rows,
            labelled_fraction=settings.labelled_fraction,
            noise=settings.noise,
            noisy_columns=tuple(feature.name for feature in features if feature.is_extra),
        )

    @property
    def identity(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def size(self) -> DataSize:
        train_count = self.labelled_count + self.unlabelled_count
        return DataSize(train_count, self.halt_count, sum(self.input_widths.values()))

    def restrict_to(self, roles: Mapping[str, Role]) -> TabularSource:
        """Keeps only the columns that the net uses, so that its initial weights and its result do
        not depend on the others. A net with no input keeps the layout, to share compiled code.
        A net with no extra output gets no unlabelled rows."""
        widths = {x: width for x, width in self.input_widths.items() if roles.get(x) in INPUT_ROLES}
        has_outputs = any(role in OUTPUT_ROLES for role in roles.values())
        noisy_columns = tuple(name for name in self.noisy_columns if self.noise and name in roles)
        return replace(
            self,
            input_widths=widths or self.input_widths,
            unlabelled_count=self.unlabelled_count if has_outputs else 0,
            noise=self.noise if noisy_columns else 0.0,
            noisy_columns=noisy_columns,
        )

    def with_all_inputs(self, arrays: TableArrays) -> TabularSource:
        """Lets the train-only columns be inputs, for a model that is not deployable."""
        widths = {name: arrays.estimate_input_width([name], "plain") for name in arrays.columns}
        return replace(self, input_widths=widths)

    def split_trial(self, arrays: TableArrays, seed: int, trial: int) -> Split:
        split = arrays.splitter.split_trial(seed, trial)
        if not self.train_rows:
            return split
        rng = create_rng(seed, trial, _SUBSAMPLE_STREAM)
        order = _draw_stratified_order(arrays.splitter.strata[split.train], rng)
        return split._replace(train=np.sort(split.train[order[: self.train_rows]]))

    def load_trial(self, seed: int, trial: int, arrays: TableArrays) -> TrialData:
        if self.noise:
            arrays = self._degrade_columns(arrays, seed, trial)
        train, halt, test = self.split_trial(arrays, seed, trial)
        rng = create_rng(seed, trial, _LABEL_STREAM)
        labelled, hidden = self._hide_labels(train, arrays, rng)
        _, hidden_halt = self._hide_labels(halt, arrays, rng)
        train = labelled
        if self.unlabelled_count:
            rows = np.append(hidden, arrays.select_unlabelled_rows(np.append(halt, test)))
            max_count = max(MAX_UNLABELLED_ROWS, len(labelled))
            train = np.append(labelled, rng.permutation(rows)[:max_count])
        table = arrays.encode_rows(tuple(self.input_widths), train, labelled)
        targets = arrays.encode_targets(table.target_encoder)
        targets[:, np.append(hidden, hidden_halt)] = np.nan
        return arrays.build_trial_data(table, targets, Split(train, halt, test))

    def _hide_labels(
        self, rows: np.ndarray, arrays: TableArrays, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Returns the `rows` that keep their target, and the others."""
        if self.labelled_fraction == 1:
            return rows, rows[:0]
        ranks = np.argsort(_draw_stratified_order(arrays.splitter.strata[rows], rng))
        is_labelled = ranks < count_labelled_rows(len(rows), self.labelled_fraction)
        return rows[is_labelled], rows[~is_labelled]

    def _degrade_columns(self, arrays: TableArrays, seed: int, trial: int) -> TableArrays:
        noisy = {}
        for name in self.noisy_columns:
            rng = create_rng(seed, trial, _NOISE_STREAM, zlib.crc32(name.encode()))
            noisy[name] = add_noise(arrays.all_columns[name], self.noise, rng)
        return arrays.replace_columns(noisy)


def check_train_rows(arrays: TableArrays, train_rows: int) -> None:
    """Raises InputError if some fold has fewer training rows than `train_rows`."""
    if not train_rows:
        return
    splits = (arrays.splitter.split_trial(0, fold) for fold in range(arrays.splitter.fold_count))
    if train_rows > (limit := min(len(split.train) for split in splits)):
        raise InputError(
            f"train_rows must be at most {limit:,} on this table, not {train_rows:,}: "
            "the other rows are halt and test rows. 0 uses all."
        )


def add_noise(column: Column, noise: float, rng: np.random.Generator) -> Column:
    """Lowers the column's correlation with its original to 1 / sqrt(1 + noise²).

    A number gains Gaussian noise of `noise` standard deviations. A category is replaced by that of
    a random row with the matching probability. Missing values stay missing.
    """
    values, is_missing = column.values, np.isnan(column.values)
    if not column.levels:
        scale = noise * np.nanstd(values)
        return replace(column, values=values + scale * rng.normal(size=len(values)))
    is_kept = is_missing | (rng.random(len(values)) < (1 + noise**2) ** -0.5)
    substitutes = rng.choice(values[~is_missing], len(values))
    return replace(column, values=np.where(is_kept, values, substitutes))


def _draw_stratified_order(strata: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Returns a random order in which every prefix holds the strata in proportion."""
    positions = np.empty(len(strata))
    for stratum in np.unique(strata):
        members = np.flatnonzero(strata == stratum)
        positions[members] = (rng.permutation(len(members)) + rng.random()) / len(members)
    return np.argsort(positions, kind="stable")
