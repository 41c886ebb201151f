"""Loads in-memory data: data frames, dicts of columns, lists of records and 2-D arrays."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
lazy import narwhals.stable.v2 as nw

from featlab._base.errors import InputError
from featlab.tables.formats import LabelDtype, SourceFormat
from featlab.tables.limits import check_size
from featlab.tables.parsing.zones import parse_zone
from featlab.tables.sources.grid import Grid, RawColumn
from featlab.tables.table import MAX_EXACT_INTEGER

_LABEL_DTYPES: dict[str, LabelDtype] = {"i": "int", "u": "int", "f": "float"}


def load_data(data: Any) -> Grid:
    labels, columns, has_names = _split_columns(data)
    lengths = {len(column) for column in columns}
    if len(lengths) > 1:
        raise InputError(f"The columns differ in length: {min(lengths):,} to {max(lengths):,}.")
    check_size(max(lengths, default=0), len(columns))
    names = [str(label) for label in labels]
    converted = [convert_column(*pair) for pair in zip(names, columns, strict=True)]
    return Grid(names, converted, source=SourceFormat(header_rows=int(has_names)))


def _split_columns(data: Any) -> tuple[Iterable[Any], list[Any], bool]:
    """Returns the labels, the columns, and whether the labels are names and not positions."""
    if isinstance(data, pd.DataFrame):  # narwhals rejects duplicate names
        return data.columns, [series for _, series in data.items()], True
    if isinstance(data, pd.Series) and all(isinstance(label, str) for label in data.index):
        return data.index, [[cell] for cell in data], True  # one row of a data frame
    if isinstance(data, Mapping):
        return data.keys(), _align_columns(list(data.values())), True
    try:
        frame = nw.from_native(data, pass_through=True)
    except nw.exceptions.DuplicateError:
        raise InputError("The table has more than one column with the same name.") from None
    if isinstance(frame, nw.DataFrame | nw.LazyFrame):
        eager = frame.collect() if isinstance(frame, nw.LazyFrame) else frame
        return eager.columns, list(eager.iter_columns()), True
    if hasattr(data, "__arrow_c_stream__") and hasattr(data, "schema"):
        return _split_columns(nw.from_arrow(data, backend="pyarrow"))
    data = list(data) if isinstance(data, Iterator) else data
    if isinstance(data, Sequence) and data:
        records = [row._asdict() if hasattr(row, "_asdict") else row for row in data]
        if all(isinstance(row, Mapping | pd.Series) for row in records):
            names = dict.fromkeys(name for row in records for name in row.keys())  # noqa: SIM118
            return names, [[row.get(name) for row in records] for name in names], True
    array = np.asanyarray(data, dtype=object if isinstance(data, Sequence) else None)
    if array.dtype.names:
        return array.dtype.names, [array[name] for name in array.dtype.names], True
    if array.ndim != 2:
        raise InputError(
            "Expected a path, a data frame, a dict of columns, a list of dicts or a 2-D array, "
            f"not a {array.ndim}-D {type(data).__name__}."
        )
    array = np.asarray(array) if isinstance(array, np.matrix) else array
    return range(array.shape[1]), list(array.T), False


def _align_columns(columns: list[Any]) -> list[Any]:
    """Repeats scalars, and checks that the columns that have an index have the same one."""
    columns = [pd.Series(each) if isinstance(each, Mapping) else each for each in columns]
    is_list = [pd.api.types.is_list_like(each) or hasattr(each, "to_pylist") for each in columns]
    row_count = len(columns[is_list.index(True)]) if any(is_list) else 1
    series = [each for each in columns if isinstance(each, pd.Series)]
    if any(not each.index.equals(series[0].index) for each in series[1:]):
        raise InputError(
            "The columns are Series with different indexes. Align them in a DataFrame."
        )
    return [
        column if is_column else [column] * row_count
        for column, is_column in zip(columns, is_list, strict=True)
    ]


def convert_column(name: str, column: Any) -> RawColumn:
    """Converts a series of any library, an array or a list."""
    if isinstance(column, pd.Index | pd.api.extensions.ExtensionArray):
        column = pd.Series(column)
    if isinstance(column, pd.Series) and isinstance(column.dtype, np.dtype):
        column = column.to_numpy()
    if isinstance(column, np.ndarray):
        return _convert_array(name, column)
    series = nw.from_native(column, series_only=True, pass_through=True)
    if isinstance(series, nw.Series):
        return _convert_series(series)
    return _convert_objects(column.to_pylist() if hasattr(column, "to_pylist") else column)


def _convert_array(name: str, array: np.ndarray) -> RawColumn:
    if array.ndim != 1:
        raise InputError(f"Column {name!r} has shape {array.shape}, and must be one-dimensional.")
    if array.dtype.kind == "c":
        raise InputError(f"Complex data not supported: see column {name!r}.")
    if np.ma.isMaskedArray(array) or array.dtype.kind not in "iufmM":
        return _convert_objects(array if array.dtype == object else array.tolist())
    if array.dtype.kind in "mM":
        return RawColumn(array.astype(f"{array.dtype.kind}8[us]"), label_dtype="float")
    return RawColumn(np.ascontiguousarray(array), label_dtype=_LABEL_DTYPES[array.dtype.kind])


def _convert_series(series: nw.Series[Any]) -> RawColumn:
    dtype = series.dtype
    if dtype.is_float() or (dtype.is_integer() and dtype not in (nw.Int128, nw.UInt128)):
        values = series.to_numpy()
        is_exact = dtype.is_float() or not series.null_count()
        if values.dtype.kind in "iuf" and (
            is_exact or not (abs(values) >= MAX_EXACT_INTEGER).any()
        ):
            return RawColumn(values, label_dtype="float" if dtype.is_float() else "int")
    elif isinstance(dtype, nw.Datetime):
        zone = dtype.time_zone and (parse_zone(dtype.time_zone) or "UTC")
        utc = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None) if zone else series
        return RawColumn(utc.to_numpy().astype("datetime64[us]"), time_zone=zone)
    native = series.to_native()
    if isinstance(native, pd.Series) and isinstance(native.dtype, pd.StringDtype):
        return replace(RawColumn.from_cells(native), label_dtype="str")
    if isinstance(native, pd.Series) and isinstance(native.dtype, pd.CategoricalDtype):
        native = native.astype(object)  # `tolist` would turn integers into floats beside a NaN
    column = _convert_objects(
        native.tolist() if isinstance(native, pd.Series) else series.to_list()
    )
    # A dictionary encoding is only storage in Arrow and polars, but levels in pandas.
    is_levels = column.label_dtype != "str" or series.implementation.is_pandas()
    return replace(column, is_categorical=dtype in (nw.Categorical, nw.Enum) and is_levels)


def _convert_objects(objects: Any) -> RawColumn:
    cells = objects if isinstance(objects, np.ndarray) else np.fromiter(objects, object)
    try:
        column = RawColumn.from_cells(cells)
    except TypeError:  # Lists and dicts are not hashable.
        column = RawColumn.from_cells(np.fromiter(map(_serialize_nested, cells), object))
    distinct = (column.cells or [])[:-1]
    types = set(map(type, distinct))
    label_dtype: LabelDtype = "str"
    if types and all(issubclass(each, bool | np.bool_) for each in types):
        label_dtype = "bool"
    elif types and all(issubclass(each, Real) for each in types):
        label_dtype = "int" if all(issubclass(each, Integral) for each in types) else "float"
        if max(map(abs, distinct)) < MAX_EXACT_INTEGER:
            values = np.array([*distinct, np.nan], dtype=float)[column.values]
            return RawColumn(values, label_dtype=label_dtype)
    return replace(column, label_dtype=label_dtype)


class NestedValue(str):
    """The JSON text of a list or a struct."""


def _serialize_nested(cell: Any) -> Any:
    if not isinstance(cell, list | dict | set | np.ndarray | bytearray):
        return cell
    value = cell.tolist() if isinstance(cell, np.ndarray) else cell
    return NestedValue(json.dumps(value, default=str, skipkeys=True))
