"""Reads new data by a model's schema, and pairs it with targets and weights given apart."""

import os
from collections.abc import Mapping, Sequence, Sized
from typing import Any

import numpy as np
lazy import narwhals.stable.v2 as nw
lazy import pandas as pd

from featlab._base.errors import InputError
from featlab._base.text import format_count
from featlab._base.warnings import DataWarning
from featlab.tables.options import ReadOptions
from featlab.tables.table import Column, Table
lazy from featlab.datasets.tabular import BUILT_IN_TABLE, load_table
lazy from featlab.ensemble.model import Model
lazy from featlab.tables.read import read_table

_NO_OPTIONS = ReadOptions()


def read_inputs(
    model: Model,
    source: Any,
    options: ReadOptions = _NO_OPTIONS,
    *,
    with_target: bool = False,
    verbatim: Sequence[str] = (),
) -> Table:
    """Returns the model's inputs, one row for each row of `source`. Emits no warning."""
    names = [*model.required_columns, *[model.ensemble.target.name] * with_target]
    schema = model.manifest.table_schema.select(names)
    if with_target:
        options = accept_target(model, options)
    return read_table(name_columns(model, source), options, schema=schema, verbatim=verbatim)


def accept_target(model: Model, options: ReadOptions = _NO_OPTIONS) -> ReadOptions:
    """Returns options under which a target is read even if most of its values are missing."""
    column = model.manifest.table_schema.get_column(model.ensemble.target.name)
    return options.model_copy(update={"kinds": {column.name: column.kind} | options.kinds})


def get_column_labels(source: Any) -> list[Any] | None:
    """Returns the labels of a data frame, a dict or a list of dicts. An array has none."""
    if isinstance(source, Mapping) and not hasattr(source, "toarray"):  # SciPy's DOK is a dict.
        return list(source)
    if isinstance(source, list | tuple) and source and isinstance(source[0], Mapping):
        return list(dict.fromkeys(label for record in source for label in record))
    if isinstance(source, np.ndarray) and source.dtype.names:
        return list(source.dtype.names)
    if nw.dependencies.is_pandas_like_dataframe(source):  # narwhals rejects repeated labels.
        return list(source.columns)
    frame = nw.from_native(source, pass_through=True)
    return (
        frame.collect_schema().names() if isinstance(frame, nw.DataFrame | nw.LazyFrame) else None
    )


def name_columns(model: Model, source: Any, owner: str = "the model") -> Any:
    """Converts an array or the built-in table to a dict of columns. Other sources are unchanged."""
    if isinstance(source, str) and ":" in source and source == BUILT_IN_TABLE:  # A slow import.
        return {name: each.values for name, each in load_table(source, _NO_OPTIONS).columns.items()}
    if isinstance(source, str | os.PathLike) or get_column_labels(source) is not None:
        return source
    manifest = model.manifest
    array = source if isinstance(source, np.ndarray) else np.array(source, dtype=object)
    if array.ndim != 2:
        raise InputError(
            "X must be a path, a data frame, a dict, a list of dicts or a 2-D array, not "
            f"{type(source).__name__} of shape {array.shape}. Reshape your data."
        )
    all_names = manifest.feature_names
    known_names = [name for name in all_names if name not in manifest.table_schema.omissible]
    for names in (all_names, known_names):
        if len(names) == array.shape[1]:
            return dict(zip(names, np.asarray(array).T, strict=True))
    raise InputError(
        f"X has {array.shape[1]} features, but {owner} is expecting {len(all_names)} features as "
        f"input: {', '.join(all_names[:12])}{', ...' * (len(all_names) > 12)}."
    )


def check_alignment(X: Any, row_count: int, **vectors: Any) -> list[DataWarning]:
    """Raises InputError for a vector of another length, and warns of an index that contradicts X's.

    Indexes contradict each other when a row label lies at different positions. A default index
    beside other labels was reset, and says nothing.
    """
    found = []
    for name, vector in vectors.items():
        if vector is None:
            continue
        length = len(vector if isinstance(vector, Sized) else np.atleast_1d(np.asarray(vector)))
        if length != row_count:
            raise InputError(
                "Found input variables with inconsistent numbers of samples: "
                f"X has {format_count(row_count, 'row')} and {name} has {length:,}."
            )
        indexes = [getattr(each, "index", None) for each in (X, vector)]
        if not all(map(nw.dependencies.is_pandas_like_index, indexes)):
            continue
        first, second = (list(index) for index in indexes if index is not None)
        is_reset = list(range(row_count)) in (first, second) and set(first) != set(second)
        if first != second and not is_reset:
            count = sum(left != right for left, right in zip(first, second, strict=True))
            message = (
                f"The indexes of X and {name} differ in {format_count(count, 'row')}, and rows "
                f"are paired by position. To pair them by index, pass {name}.loc[X.index]."
            )
            found.append(DataWarning("index_mismatch", message, count=count))
    return found


def create_weight_column(sample_weight: Any, name: str = "sample_weight") -> Column:
    try:
        weights = np.array(sample_weight, dtype=float)
    except ValueError, TypeError:
        raise InputError("sample_weight must hold numbers.") from None
    if weights.ndim != 1:
        raise InputError(f"sample_weight must be one-dimensional, not of shape {weights.shape}.")
    return Column(name, "number", weights)


def create_group_column(groups: Any, name: str = "groups") -> Column:
    labels = np.asarray(groups, dtype=object)
    if labels.ndim != 1:
        raise InputError(f"groups must be one-dimensional, not of shape {labels.shape}.")
    codes = pd.factorize(labels)[0]
    return Column(name, "number", np.where(codes < 0, np.nan, codes)).to_category()
