"""What training learned about how to read a table. A model stores it, and prediction applies it."""

import re
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from typing import Self

from pydantic import BaseModel, ConfigDict
lazy import numpy as np

from featlab._base.errors import InputError, suggest_name
from featlab.tables.formats import CellFormat, ColumnKind, SourceFormat
from featlab.tables.limits import MAX_LEVELS
from featlab.tables.options import ReadOptions

_FORMAT_1_CENTURY_START = 1969
_POSITIONAL_NAME = re.compile(r"col([1-9]\d{0,3})")


class StoredRecord(BaseModel):
    """Field names are keys in a model file. Unknown keys and non-finite numbers are errors."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class ColumnSchema(StoredRecord):
    """One column's kind, format and training distribution. Dates are in days since 1970."""

    name: str
    position: int
    kind: ColumnKind
    format: CellFormat = CellFormat()
    levels: tuple[str, ...] = ()
    minimum: float | None = None
    median: float | None = None
    maximum: float | None = None
    missing_rate: float | None = None

    def restore_labels(self, classes: Sequence[str]) -> np.ndarray:
        """Converts levels to the values that the training column held."""
        match self.format.label_dtype:
            case "bool":
                return np.array([label.casefold() in ("true", "1") for label in classes])
            case "int":
                return np.array([int(Decimal(label)) for label in classes])
            case "float":
                return np.array([float(label) for label in classes])
        spellings = dict(self.format.label_spellings)
        return np.array([spellings.get(label, label) for label in classes], dtype=object)


class Schema(StoredRecord):
    """The columns that new data must have, and how to read them.

    `column_names` lists every column of the training table in order, and `omissible` those that
    new data may lack, the target first. Together they identify the columns of an array, or of a
    file with no header.
    """

    columns: tuple[ColumnSchema, ...]
    column_names: tuple[str, ...]
    omissible: tuple[str, ...] = ()
    source: SourceFormat = SourceFormat()

    def get_column(self, name: str) -> ColumnSchema:
        return self.select([name]).columns[0]

    def select(self, names: Iterable[str], omissible: Iterable[str] | None = None) -> Self:
        """Keeps the columns `names`, in that order. Of the others only the names remain."""
        by_name = {column.name: column for column in self.columns}
        columns = []
        for name in dict.fromkeys(names):
            if name not in by_name:
                raise InputError(
                    f"The schema has no column {name!r}. {suggest_name(name, by_name)}"
                )
            columns.append(by_name[name])
        omissible = self.omissible if omissible is None else tuple(omissible)
        return self.model_copy(update={"columns": tuple(columns), "omissible": omissible})


def describe_values(values: np.ndarray, levels: Sequence[str]) -> dict[str, object]:
    """Returns the fields of `ColumnSchema` that describe a column's distribution."""
    present = values[~np.isnan(values)]
    fields: dict[str, object] = {"missing_rate": 1 - len(present) / max(len(values), 1)}
    if levels:
        used = np.flatnonzero(np.bincount(present.astype(np.intp))).tolist()
        fields["levels"] = tuple(levels[i] for i in used) if len(used) <= MAX_LEVELS else ()
    elif len(present):
        quantiles = np.quantile(present, [0, 0.5, 1]).tolist()
        fields |= zip(("minimum", "median", "maximum"), quantiles, strict=True)
    return fields


def create_format_1_schema(
    kinds: Mapping[str, ColumnKind],
    options: ReadOptions,
    levels: Mapping[str, Sequence[str]] | None = None,
) -> Schema:
    """Builds the schema of a format 1 model, which stored only kinds, levels and `options`."""
    matches = [_POSITIONAL_NAME.fullmatch(name) for name in kinds]
    has_header = not kinds or not all(matches)
    width = max((int(match[1]) for match in matches if match), default=0)
    names = list(kinds) if has_header else [f"col{index + 1}" for index in range(width)]
    positions = {name: index for index, name in enumerate(names)}
    columns = [
        ColumnSchema(
            name=name,
            position=positions[name],
            kind=kind,
            levels=tuple((levels or {}).get(name, ())),
            format=CellFormat(
                decimal=options.decimal,
                date_order=options.dates,
                century_start=_FORMAT_1_CENTURY_START,
                missing_markers=options.get_missing_markers(name),
                is_legacy=True,
            ),
        )
        for name, kind in kinds.items()
    ]
    source = SourceFormat(header_rows=int(has_header))
    return Schema(columns=tuple(columns), column_names=tuple(names), source=source)
