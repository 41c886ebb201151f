"""The columns of a table that training uses, and each trial's arrays from them."""

import hashlib
import json
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from featlab.datasets.encoders import (
    ColumnEncoder,
    NumericEncoding,
    TargetEncoder,
    encode_columns,
    encode_output,
    get_input_slices,
)
from featlab.datasets.splitters import Split, Splitter
from featlab.datasets.trial import ExtraOutput, Subset, TrialData
from featlab.datasets.validation.unlabelled import UnlabelledRows
from featlab.tables.table import Column, Table

# Every net has a few spare output units, so that trying an extra output compiles nothing new.
_EXTRA_OUTPUT_CAPACITY = 4
_MAX_CACHED_ENCODINGS = 6
_CACHED_ARRAYS = ("all_columns", "_all_units")
_TYPICAL_BINNED_WIDTH = 8


class EncodedTable(NamedTuple):
    encoders: list[ColumnEncoder]
    target_encoder: TargetEncoder
    inputs: np.ndarray


@dataclass(frozen=True, eq=False)
class TableArrays:
    """The target and the columns in use. It is sent to each worker once.

    The fields hold the labelled rows. Row indices from `row_count` on refer to `unlabelled`.
    """

    target: Column
    columns: dict[str, Column]
    splitter: Splitter
    weights: np.ndarray | None = None
    unlabelled: UnlabelledRows | None = None
    _encoded: dict[Any, EncodedTable] = field(default_factory=dict, init=False, repr=False)

    @property
    def row_count(self) -> int:
        return len(self.target.values)

    @property
    def unlabelled_count(self) -> int:
        return self.unlabelled.row_count if self.unlabelled else 0

    @property
    def nbytes(self) -> int:
        return 8 * (self.row_count + self.unlabelled_count) * (1 + len(self.columns))

    @cached_property
    def all_columns(self) -> dict[str, Column]:
        """The labelled rows followed by the unlabelled ones."""
        if self.unlabelled is None:
            return self.columns
        tails = self.unlabelled.columns
        return {
            name: replace(column, values=np.concatenate([column.values, tails[name].values]))
            for name, column in self.columns.items()
        }

    @cached_property
    def fingerprint(self) -> str:
        table = Table("", {**self.columns, self.target.name: self.target}, self.row_count)
        digest = hashlib.sha256(json.dumps([table.fingerprint, self.target.name]).encode())
        for array in (self.splitter.strata, self.splitter.units, self.splitter.times):
            digest.update(b"-" if array is None else array.tobytes())
        # Absent parts add nothing, which keeps the fingerprints of stored runs valid.
        parts = [self.weights]
        if unlabelled := self.unlabelled:
            digest.update(Table("", unlabelled.columns, unlabelled.row_count).fingerprint.encode())
            parts += [unlabelled.units, unlabelled.labelled_units, unlabelled.times]
        for array in parts:
            digest.update(b"" if array is None else array.tobytes())
        return digest.hexdigest()[:32]

    def take(self, rows: np.ndarray) -> TableArrays:
        """Keeps the labelled `rows`, and the unlabelled rows that may train beside them."""
        return TableArrays(
            self.target.take(rows),
            {name: column.take(rows) for name, column in self.columns.items()},
            self.splitter.take(rows),
            None if self.weights is None else self.weights[rows],
            self.unlabelled and self.unlabelled.take(rows),
        )

    def replace_columns(self, columns: Mapping[str, Column]) -> TableArrays:
        """Each of `columns` has the rows of `all_columns`."""

        def take_rows(rows: slice) -> dict[str, Column]:
            return {name: each.take(rows) for name, each in {**self.all_columns, **columns}.items()}

        tails = take_rows(slice(self.row_count, None))
        unlabelled = self.unlabelled and replace(self.unlabelled, columns=tails)
        return replace(self, columns=take_rows(slice(self.row_count)), unlabelled=unlabelled)

    def select_unlabelled_rows(self, held_out_rows: np.ndarray) -> np.ndarray:
        """Returns the unlabelled rows that may train while `held_out_rows` are held out."""
        if self.unlabelled is None:
            return held_out_rows[:0]
        return self.row_count + self.unlabelled.select_rows(held_out_rows)

    @cached_property
    def trial_unlabelled_count(self) -> int:
        """The unlabelled rows that a trial may train on. Under forward validation, the last one."""
        if self.unlabelled is None:
            return 0
        _, *held_out = self.splitter.split_trial(0, self.splitter.fold_count - 1)
        return len(self.select_unlabelled_rows(np.concatenate(held_out)))

    def get_weights(self, rows: np.ndarray) -> np.ndarray | None:
        """Returns weights relative to the mean. An unlabelled row has weight 1."""
        if self.weights is None:
            return None
        return np.append(self.weights / self.weights.mean(), 1.0).take(rows, mode="clip")

    def encode_targets(self, encoder: TargetEncoder) -> np.ndarray:
        """Returns (outputs, rows), with NaN for the unlabelled rows."""
        return encoder.encode(np.append(self.target.values, np.full(self.unlabelled_count, np.nan)))

    def estimate_input_width(self, inputs: Collection[str], encoding: NumericEncoding) -> int:
        numeric_width = _TYPICAL_BINNED_WIDTH if encoding == "bins" else 1
        return sum(len(self.columns[name].levels) or numeric_width for name in inputs)

    def encode_rows(
        self, inputs: tuple[str, ...], input_rows: np.ndarray, target_rows: np.ndarray
    ) -> EncodedTable:
        """Encodes every row, with encoders that are fitted on `input_rows` and `target_rows`."""
        columns = (self.all_columns[name].take(input_rows) for name in inputs)
        encoders = [ColumnEncoder.fit(column, "plain") for column in columns]
        return self._apply_encoders(encoders, TargetEncoder.fit(self.target.take(target_rows)))

    def encode_with_unlabelled_rows(
        self, inputs: tuple[str, ...], encoding: NumericEncoding
    ) -> EncodedTable:
        """Fits the encoders on every row, so that the nets of all folds share them."""
        if (table := self._encoded.get((inputs, encoding))) is None:
            if len(self._encoded) >= _MAX_CACHED_ENCODINGS:
                self._encoded.clear()
            encoders = [ColumnEncoder.fit(self.all_columns[name], encoding) for name in inputs]
            table = self._apply_encoders(encoders, TargetEncoder.fit(self.target))
            self._encoded[inputs, encoding] = table
        return table

    def build_trial_data(self, table: EncodedTable, targets: np.ndarray, split: Split) -> TrialData:
        """`targets` is (outputs, rows), encoded by `table.target_encoder`."""
        target_encoder = table.target_encoder
        train, halt, test = (
            Subset(table.inputs.take(rows, axis=0), targets[:, rows], self.get_weights(rows))
            for rows in split
        )
        return TrialData(
            train,
            halt,
            test,
            link=target_encoder.link,
            scale=target_encoder.scale,
            input_slices=get_input_slices(table.encoders),
            outputs=_LazyOutputs(self.all_columns, split),
            extra_link="softmax",
            extra_output_capacity=_EXTRA_OUTPUT_CAPACITY,
            initial_output_bias=target_encoder.compute_initial_bias(train.target, train.weights),
            target_offset=target_encoder.center,
            train_groups=self._all_units[split.train],
        )

    @cached_property
    def _all_units(self) -> np.ndarray:
        if self.unlabelled is None:
            return self.splitter.units
        return np.concatenate([self.unlabelled.labelled_units, self.unlabelled.units])

    def _apply_encoders(self, encoders: list[ColumnEncoder], target: TargetEncoder) -> EncodedTable:
        columns = [self.all_columns[encoder.name] for encoder in encoders]
        inputs = encode_columns(encoders, columns, self.row_count + self.unlabelled_count)
        return EncodedTable(encoders, target, inputs)

    def __getstate__(self) -> dict[str, Any]:
        """Omits the cached arrays, which a worker computes again."""
        state = {key: value for key, value in vars(self).items() if key not in _CACHED_ARRAYS}
        return state | {"_encoded": {}}


class _LazyOutputs(Mapping[str, ExtraOutput]):
    """Encodes a column as an extra output when it is first requested."""

    def __init__(self, columns: dict[str, Column], split: Split) -> None:
        self._columns, self._split = columns, split
        self._encoded: dict[str, ExtraOutput] = {}

    def __getitem__(self, name: str) -> ExtraOutput:
        if name not in self._encoded:
            train, halt, _ = self._split
            column = self._columns[name].take(np.concatenate([train, halt]))
            output = encode_output(column, slice(len(train)))
            values, halt_values = np.split(output.values, [len(train)], axis=1)
            self._encoded[name] = output._replace(values=values, halt_values=halt_values)
        return self._encoded[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)
