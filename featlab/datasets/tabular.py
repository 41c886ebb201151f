"""A user's table as a dataset: its target, features, validation scheme and warnings."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
lazy from sklearn.datasets import load_diabetes

from featlab._base.errors import InputError
from featlab._base.warnings import DataWarning
from featlab.datasets.arrays import TableArrays
from featlab.datasets.base import Dataset, LatentValues
from featlab.datasets.features import check_column_names, select_features
from featlab.datasets.leakage import LeakageError, LeakageReport, detect_leakage
from featlab.datasets.settings import DataSettings
from featlab.datasets.table_defaults import get_table_defaults
from featlab.datasets.table_rows import TableRows
from featlab.datasets.table_source import TabularSource, check_train_rows
from featlab.datasets.table_spec import TableSpec
from featlab.datasets.validation.scheme import AmbiguousValidationError, ValidationScheme
from featlab.datasets.validation.selection import create_stated_scheme, select_scheme
from featlab.roles import Feature
from featlab.tables.options import ReadOptions
from featlab.tables.sentinels import check_no_sentinels
from featlab.tables.table import Table
lazy from featlab.tables.read import read_table

BUILT_IN_TABLE = "sklearn:diabetes"
_MAX_LATENTS = 8


@dataclass(frozen=True, eq=False)
class TabularDataset(Dataset):
    spec: TableSpec
    table: Table
    arrays: TableArrays
    table_rows: np.ndarray
    """The index in `table` of each row of `arrays`."""
    features: tuple[Feature, ...]
    excluded: dict[str, str]
    """Each column that is neither the target nor a feature, with the reason."""
    validation: ValidationScheme
    table_warnings: tuple[DataWarning, ...]
    """The warnings that do not depend on which features are inputs."""
    _leakage_reports: dict[tuple[str, ...], LeakageReport] = field(
        default_factory=dict, init=False, repr=False
    )

    @property
    def input_names(self) -> tuple[str, ...]:
        """The features that are available at prediction time."""
        return tuple(feature.name for feature in self.features if "input" in feature.allowed_roles)

    def check_leakage(self, inputs: Iterable[str] | None = None) -> None:
        """Raises LeakageError if `inputs`, by default `input_names`, determine the target."""
        allowed_names, leaks = set(self.spec.allow_leakage), self._detect_leakage(inputs).leaks
        if leaks := tuple(leak for leak in leaks if allowed_names.isdisjoint(leak.columns)):
            raise LeakageError(leaks)

    def get_leakage_warnings(self, inputs: Iterable[str] | None = None) -> tuple[DataWarning, ...]:
        """Reports each leak among `inputs`, allowed or not, and the strong predictors."""
        return self._detect_leakage(inputs).to_warnings()

    def get_warnings(self, inputs: Iterable[str] | None = None) -> tuple[DataWarning, ...]:
        return (*self.table_warnings, *self.get_leakage_warnings(inputs))

    def _detect_leakage(self, inputs: Iterable[str] | None) -> LeakageReport:
        selected_names = set(self.input_names if inputs is None else inputs)
        names = tuple(name for name in self.input_names if name in selected_names)
        if names not in self._leakage_reports:
            columns = [self.arrays.columns[name] for name in names]
            group_ids = self.arrays.splitter.units if self.validation.separates_groups else None
            self._leakage_reports[names] = detect_leakage(self.arrays.target, columns, group_ids)
        return self._leakage_reports[names]

    @property
    def classes(self) -> tuple[str, ...]:
        return self.arrays.target.levels

    @property
    def target_name(self) -> str:
        return self.spec.target

    @property
    def shared_arrays(self) -> TableArrays:
        return self.arrays

    @property
    def fingerprint(self) -> str:
        return self.arrays.fingerprint

    @cached_property
    def default_settings(self) -> dict[str, Any]:
        return get_table_defaults(self.features, self.arrays.row_count)

    def create_source(self, settings: DataSettings) -> TabularSource:
        return TabularSource.create(self.arrays, self.features, settings)

    def count_training_rows(self, settings: DataSettings) -> tuple[int, int]:
        source = self.create_source(settings)
        return source.labelled_count, source.unlabelled_count

    def check_settings(self, settings: DataSettings) -> None:
        check_train_rows(self.arrays, settings.train_rows)

    def get_latents(self, settings: DataSettings, seed: int, trial: int) -> dict[str, LatentValues]:
        """Returns the first few numeric extra columns."""
        _, halt, test = self.create_source(settings).split_trial(self.arrays, seed, trial)
        extras = [self.arrays.columns[each.name] for each in self.features if each.is_extra]
        numeric = [column for column in extras if column.kind == "number"][:_MAX_LATENTS]
        return {each.name: LatentValues(each.values[halt], each.values[test]) for each in numeric}


def load_tabular_dataset(
    spec: TableSpec, table: Table | None = None, *, may_ask: bool = True
) -> TabularDataset:
    """`table` holds the rows if they are already in memory.

    Where two validation schemes disagree, this raises AmbiguousValidationError if `may_ask`,
    and otherwise takes the stricter one and warns.
    """
    table = _resolve_table(spec, table)
    check_no_sentinels(table.columns[spec.target])
    rows = TableRows.from_table(table, spec)
    try:
        scheme = select_scheme(spec, rows.table, rows.target)
    except AmbiguousValidationError as error:
        if may_ask:
            raise
        first, *others = error.choices
        scheme, alternatives = first.scheme, " ".join(f"{c.label}: {c.flags}." for c in others)
        message = f"Several validation schemes fit, so validation is {scheme.label}. {alternatives}"
        warning = DataWarning("ambiguous_validation", message, scheme.group)
        rows = replace(rows, warnings=(*rows.warnings, warning))
    return _build_dataset(spec, table, rows, scheme)


def restore_tabular_dataset(
    spec: TableSpec, table: Table | None, scheme: ValidationScheme | None
) -> TabularDataset:
    """Rebuilds a stored run's dataset under its `scheme`.

    A run of format 1 has none: it inferred nothing, its time column was not an input, and it
    used no unlabelled rows.
    """
    table = _resolve_table(spec, table)
    rows = TableRows.from_table(table, spec)
    if scheme is not None:
        return _build_dataset(spec, table, rows, scheme)
    scheme = create_stated_scheme(spec).model_copy(update={"reason": "the stored run used it"})
    requested_names = {*spec.input, *spec.extra, *spec.train_only, *spec.drop}
    dropped_names = (*spec.drop, *(name for name in spec.time if name not in requested_names))
    spec = spec.model_copy(update={"drop": dropped_names})
    return _build_dataset(spec, table, rows, scheme, keep_unlabelled=False)


def _resolve_table(spec: TableSpec, table: Table | None) -> Table:
    if table is None:
        if spec.path is None:
            raise InputError("This table came from Python. Pass the same DataFrame there again.")
        table = load_table(spec.path, spec.read_options)
    check_column_names(spec, table)
    return table


def _build_dataset(
    spec: TableSpec,
    table: Table,
    rows: TableRows,
    scheme: ValidationScheme,
    *,
    keep_unlabelled: bool = True,
) -> TabularDataset:
    selection = select_features(spec, rows.table, scheme, rows.labelled_rows)
    train_only = spec.train_only if keep_unlabelled else ()
    arrays, row_warnings = rows.build_arrays(selection.columns, scheme, train_only)
    unused_names = selection.excluded.keys() - {scheme.group, *scheme.time, spec.weight}
    reading_warnings = (each for each in table.warnings if each.column not in unused_names)
    return TabularDataset(
        spec,
        table,
        arrays,
        rows.indices[rows.labelled_rows],
        selection.features,
        selection.excluded,
        scheme,
        (*reading_warnings, *rows.warnings, *selection.warnings, *row_warnings),
    )


def load_table(path: str, options: ReadOptions) -> Table:
    """Caches the last table, so that a change of roles does not read the file again."""
    file = Path(path).expanduser()
    timestamps = (file.stat().st_mtime_ns, file.stat().st_ctime_ns) if file.is_file() else None
    return _read_cached_table(path, options.model_dump_json(), timestamps)


@lru_cache(maxsize=1)
def _read_cached_table(path: str, options_json: str, timestamps: object) -> Table:
    options = ReadOptions.model_validate_json(options_json)
    if path != BUILT_IN_TABLE:
        return read_table(path, options)
    frame = load_diabetes(as_frame=True, scaled=False).frame
    names = ["cholesterol", "ldl", "hdl", "cholesterol/hdl", "log triglycerides", "glucose"]
    frame.columns = [*frame.columns[:4], *names, "progression"]
    return replace(read_table(frame, options), name="diabetes")
