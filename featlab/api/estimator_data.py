"""Turns an estimator's parameters and the arguments of its `fit` into a table and its spec."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d

from featlab._base.errors import InputError
from featlab.datasets.splitters import MIN_ROWS
from featlab.datasets.table_spec import TableSpec, parse_table_spec
from featlab.datasets.weights import parse_weights
from featlab.ensemble.inputs import (
    check_alignment,
    create_group_column,
    create_weight_column,
    get_column_labels,
)
from featlab.ensemble.model import Model
from featlab.ensemble.roles_file import AdvisedRoles, read_roles_file, resolve_roles_argument
from featlab.tables.formats import SourceFormat
from featlab.tables.options import ReadOptions
from featlab.tables.read import read_table
from featlab.tables.table import Column, Table

type ColumnKey = str | int
"""A column's name, or its position."""


@dataclass(frozen=True)
class EstimatorData:
    spec: TableSpec
    table: Table
    """The columns of X, then the target, then any groups and weights."""
    roles: AdvisedRoles
    feature_names: tuple[str, ...]
    has_feature_names: bool
    label_dtype: np.dtype

    def attach_features(self, model: Model) -> Model:
        """Returns a model whose arrays and headerless files have the columns of X."""
        manifest, names = model.manifest, (*self.feature_names, self.spec.target)
        source = SourceFormat(header_rows=int(self.has_feature_names))
        schema = manifest.table_schema.model_copy(update={"column_names": names, "source": source})
        changes = {
            "feature_names": self.feature_names,
            "has_feature_names": self.has_feature_names,
            "table_schema": schema,
        }
        return replace(model, manifest=manifest.model_copy(update=changes))


def prepare_estimator_data(
    task: str, parameters: Mapping[str, Any], X: Any, y: Any, sample_weight: Any, groups: Any
) -> EstimatorData:
    labels = get_column_labels(X)
    has_feature_names = labels is not None
    if labels is None:
        array = check_array(X, ensure_all_finite="allow-nan", ensure_min_samples=MIN_ROWS)
        labels = [f"col{index + 1}" for index in range(array.shape[1])]
        X = dict(zip(labels, array.T, strict=True))
    if y is None:
        raise InputError("fit requires y to be passed, but the target y is None.")
    roles = _resolve_role_keys(parameters["roles"], labels)
    names = list(map(str, labels))
    advised_target = roles.options.pop("target", "target")
    target_name = _make_unique(str(getattr(y, "name", None) or advised_target), names)
    spec = _build_spec(task, target_name, parameters, labels)
    spec = resolve_roles_argument(roles, spec).spec

    target_options, input_options = _split_read_options(spec, {target_name, advised_target})
    table = read_table(X, input_options, detect_counters=False)
    values = column_or_1d(y, warn=True)
    found = check_alignment(X, table.row_count, y=y, sample_weight=sample_weight, groups=groups)
    target_table = _read_target(task, target_name, values, target_options)
    target = target_table.columns[target_name]
    columns = {**table.columns, target_name: target}
    if groups is not None:
        if parameters["group"] is not None:
            raise InputError("Give either the parameter group or the argument groups, not both.")
        name = _make_unique("groups", columns)
        columns[name] = create_group_column(groups, name)
        spec = spec.model_copy(update={"group": name})
    class_weight = parameters.get("class_weight")
    weights, is_labelled = np.ones(table.row_count), ~np.isnan(target.values)
    if sample_weight is not None or class_weight is not None:
        name = _make_unique("sample_weight", columns)
        if sample_weight is not None:
            weights = parse_weights(create_weight_column(sample_weight), is_labelled)
        if class_weight is not None:
            weights = weights * _compute_class_weights(class_weight, values, target, weights)
        columns[name] = Column(name, "number", weights)
        spec = spec.model_copy(update={"weight": name})
    if target.levels and len(np.unique(target.values[is_labelled & (weights > 0)])) == 1:
        raise InputError("y holds one class only, so there is nothing to predict.")
    warnings = (*table.warnings, *target_table.warnings, *found)
    return EstimatorData(
        spec,
        replace(table, columns=columns, warnings=warnings),
        roles,
        tuple(table.columns),
        has_feature_names,
        getattr(getattr(y, "dtype", None), "numpy_dtype", values.dtype),  # Of a nullable dtype.
    )


def _build_spec(task: str, target: str, parameters: Mapping[str, Any], labels: list) -> TableSpec:
    options = {key: parameters[key] for key in ("split", "missing", "decimal", "dates")}
    for key in ("train_only", "input", "drop", "time"):
        if (keys := parameters[key]) is not None:
            keys = [keys] if isinstance(keys, str) or not isinstance(keys, Iterable) else keys
            options[key] = [_resolve_key(each, labels) for each in keys]
    if parameters["group"] is not None:
        options["group"] = _resolve_key(parameters["group"], labels)
    kinds = {_resolve_key(key, labels): kind for key, kind in (parameters["kinds"] or {}).items()}
    return parse_table_spec({**options, "kinds": kinds, "target": target, "task": task})


def _resolve_key(key: Any, labels: Sequence[Any]) -> str:
    """An integer that is no label of X is a position."""
    if isinstance(key, bool | np.bool_):
        raise InputError(f"A column is given by its name or its position, not by {key}.")
    if not isinstance(key, Integral) or key in labels:
        return str(key)
    if not -len(labels) <= int(key) < len(labels):
        raise InputError(f"X has {len(labels)} columns, so none is at position {key}.")
    return str(labels[int(key)])


def _resolve_role_keys(roles: Any, labels: Sequence[Any]) -> AdvisedRoles:
    """Returns a copy with names for keys."""
    if isinstance(roles, str | os.PathLike):
        return read_roles_file(os.fspath(roles))
    if not isinstance(roles, Mapping | None):
        raise InputError(f"roles must be a mapping or a path, not {type(roles).__name__}.")
    named = {_resolve_key(key, labels): role for key, role in (roles or {}).items()}
    if isinstance(roles, AdvisedRoles):
        return AdvisedRoles(named, roles.options, roles.optimism)
    return AdvisedRoles(named)


def _split_read_options(spec: TableSpec, target_names: set[str]) -> tuple[ReadOptions, ReadOptions]:
    """Returns the options for y and for X, since each may name only its own columns."""
    target_codes, input_codes = [], []
    for entry in spec.missing:
        name, _, code = entry.rpartition("=")
        target_codes += [code] * (not name or name in target_names)
        input_codes += [entry] * (name not in target_names)
    kinds = {name: kind for name, kind in spec.kinds.items() if name not in target_names}
    target_kind = next((spec.kinds[name] for name in target_names & spec.kinds.keys()), None)
    target_kinds = {spec.target: target_kind} if target_kind else {}
    shared = {"decimal": spec.decimal, "dates": spec.dates}
    return (
        ReadOptions(missing=tuple(target_codes), kinds=target_kinds, **shared),
        ReadOptions(missing=tuple(input_codes), kinds=kinds, **shared),
    )


def _read_target(task: str, name: str, values: np.ndarray, options: ReadOptions) -> Table:
    present = pd.Series(values[~pd.isna(values)]).infer_objects().to_numpy()
    if present.dtype.kind == "f":
        check_array(present, ensure_2d=False, ensure_min_samples=0, input_name="y")
    if task == "regression":
        numbers = values.astype(float) if values.dtype == bool else values
        return read_table({name: numbers}, options, detect_counters=False)
    if present.dtype.kind not in "biuf":
        options = options.model_copy(update={"kinds": {name: "category"}})
    table = read_table({name: values}, options, detect_counters=False)
    check_classification_targets(
        present if values.dtype.kind != "O" or len(present) < len(values) else values
    )
    target = table.columns[name].to_category()
    # scikit-learn expects the probabilities in the order of the sorted labels.
    order = np.argsort(table.schema.get_column(name).restore_labels(target.levels))
    levels = tuple(target.levels[index] for index in order)
    target = replace(target, levels=levels, values=target.get_level_codes(levels))
    return replace(table, columns={name: target})


def _compute_class_weights(
    class_weight: Any, values: np.ndarray, target: Column, sample_weight: np.ndarray
) -> np.ndarray:
    """Unlabelled rows get the weight 1."""
    is_valid = class_weight == "balanced" or (
        isinstance(class_weight, Mapping)
        and all(
            isinstance(each, Real) and 0 <= float(each) < np.inf for each in class_weight.values()
        )
    )
    if not is_valid:
        raise InputError(
            'class_weight must be "balanced" or a dict of finite, non-negative weights by class, '
            f"not {class_weight!r}."
        )
    rows = ~np.isnan(target.values) & (sample_weight > 0)
    classes, indices = np.unique(values[rows], return_inverse=True)
    if class_weight != "balanced" and (unknown := class_weight.keys() - set(values.tolist())):
        raise InputError(f"class_weight names {unknown.pop()!r}, which is not a class of y.")
    if class_weight != "balanced":
        class_weight = {label: class_weight.get(label, 1.0) for label in classes.tolist()}
    weights = np.ones(len(values))
    weights[rows] = compute_class_weight(
        class_weight, classes=classes, y=values[rows], sample_weight=sample_weight[rows]
    )[indices]
    return weights


def _make_unique(name: str, taken: Iterable[str]) -> str:
    while name in taken:
        name += "_"
    return name
