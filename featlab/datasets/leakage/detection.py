"""Runs each leakage test on the inputs that it applies to."""

from collections.abc import Iterator, Sequence

import numpy as np

from featlab.datasets.association import (
    compute_explained_variance,
    compute_ranks,
    encode_response,
    has_labels,
)
from featlab.datasets.grouping import find_duplicate_rows, renumber_keys
from featlab.datasets.leakage.comparisons import iter_comparisons
from featlab.datasets.leakage.discrete import find_mapping, find_missingness_rule, match_modes
from featlab.datasets.leakage.evidence import get_min_log_odds
from featlab.datasets.leakage.leak import Leak, LeakageReport, Relation
from featlab.datasets.leakage.linear import find_linear_relation
from featlab.datasets.leakage.monotone import MIN_ORDERED_ROWS, find_monotone_function, match_bins
from featlab.tables.table import Column

_MIN_ROWS = 10
_SAMPLE_ROWS = 600
_MAX_CODE_COUNT = 10
"""A numeric column with at most this many values may be a category in disguise."""
_MIN_TESTED_ASSOCIATION = 0.4
_MIN_STRONG_ASSOCIATION = 0.9
_MAX_COMBINATIONS = 5
_BINNED_INPUT_ODDS_FACTOR = 6
"""A factor with a large effect also separates a small sample of the target into bins."""


def detect_leakage(
    target: Column, inputs: Sequence[Column], group_ids: np.ndarray | None = None
) -> LeakageReport:
    """`target` must have no missing values. Rows that share one of `group_ids` are related."""
    if (rows := _select_independent_rows(target, inputs, group_ids)) is not None:
        target, inputs = target.take(rows), [column.take(rows) for column in inputs]
    y = target.values
    if len(y) < _MIN_ROWS or np.ptp(y) == 0:
        return LeakageReport()
    is_binary = bool(np.isin(y, [y.min(), y.max()]).all())
    sample_rows, min_log_odds = _draw_sample(y, is_binary), get_min_log_odds(len(inputs))
    sampled_target = target.take(sample_rows)
    leaks, strong_predictors, numeric_inputs = [], [], []
    for column in inputs:
        association = _measure_association(column.take(sample_rows), sampled_target)
        relation = None
        if association >= _MIN_TESTED_ASSOCIATION:
            relation = _find_relation(column, target, min_log_odds)
        if not relation and is_binary and column.missing_count:
            relation = find_missingness_rule(column.values, y, min_log_odds)
        if relation:
            leaks.append(Leak.from_relation(relation, [column.name], target.name))
            continue
        if association >= _MIN_STRONG_ASSOCIATION and len(y) >= MIN_ORDERED_ROWS:
            strong_predictors.append((column.name, association))
        if not has_labels(column):
            numeric_inputs.append(column)
    if len(numeric_inputs) > 1 and is_binary:
        columns = [column.values for column in numeric_inputs]
        for indices, relation in iter_comparisons(columns, y, sample_rows, min_log_odds):
            names = [numeric_inputs[index].name for index in indices]
            leaks.append(Leak.from_relation(relation, names, target.name))
    elif numeric_target := _convert_to_numbers(target):
        leaks += _iter_combinations(numeric_inputs, numeric_target, sample_rows, min_log_odds)
    leaked_names = {name for leak in leaks for name in leak.columns}
    return LeakageReport(
        tuple(leaks), tuple(each for each in strong_predictors if each[0] not in leaked_names)
    )


def _select_independent_rows(
    target: Column, inputs: Sequence[Column], group_ids: np.ndarray | None
) -> np.ndarray | None:
    """Duplicate rows, and groups with one target value, repeat a coincidence: each counts once."""
    if group_ids is None or not match_modes(group_ids, target.values).all():
        group_ids = find_duplicate_rows(target, inputs)
    if group_ids is None or group_ids.max() < _MIN_ROWS - 1:
        return None
    return np.sort(np.unique(group_ids, return_index=True)[1])


def _convert_to_numbers(target: Column) -> Column | None:
    """Classes that are named by integers, such as a count of symptoms, can be a sum too."""
    if not has_labels(target):
        return target
    if not all(level.removeprefix("-").isdecimal() for level in target.levels):
        return None
    values = np.array(target.levels, dtype=float)[target.values.astype(np.intp)]
    return Column(target.name, "number", values)


def _draw_sample(y: np.ndarray, is_binary: bool) -> np.ndarray:
    """Returns random rows. The classes of a binary target alternate, so a rare one is included."""
    rng = np.random.default_rng(0)
    masks = [y == y[0], y != y[0]] if is_binary else [np.ones(len(y), bool)]
    samples = [
        rng.choice(rows, min(len(rows), _SAMPLE_ROWS // len(masks)), replace=False)
        for rows in map(np.flatnonzero, masks)
    ]
    positions = np.concatenate([np.arange(len(rows)) for rows in samples])
    return np.concatenate(samples)[np.argsort(positions, kind="stable")]


def _measure_association(column: Column, target: Column) -> float:
    """Returns the fraction of the target's ranks or classes that `column` explains alone."""
    is_present = ~np.isnan(column.values)
    x, target = column.values[is_present], target.take(is_present)
    if len(x) < _MIN_ROWS or np.ptp(x) == 0 or np.ptp(target.values) == 0:
        return 0.0
    response, x_ids = encode_response(target), renumber_keys(x)
    if has_labels(column) or x_ids.max() < min(_MAX_CODE_COUNT, len(x) / 3):
        return compute_explained_variance(response, x_ids)
    ranks = compute_ranks(x)
    if not has_labels(target) and len(np.unique(target.values)) > _MAX_CODE_COUNT:
        return float(np.corrcoef(ranks, response[:, 0])[0, 1] ** 2)
    bin_ids = renumber_keys((ranks * min(len(x) // 4, 100)).astype(np.intp))
    return compute_explained_variance(response, bin_ids)


def _find_relation(column: Column, target: Column, min_log_odds: float) -> Relation | None:
    """Tests how `column` alone determines the target, in the rows where it has a value."""
    is_present = ~np.isnan(column.values)
    x, y = column.values[is_present], target.values[is_present]
    x_count, y_count = len(np.unique(x)), len(np.unique(y))
    x_is_label, y_is_label = has_labels(column), has_labels(target)
    if not x_is_label and not y_is_label:
        sample_rows = _draw_sample(y, is_binary=False)
        if found := find_linear_relation([x], y, sample_rows, min_log_odds):
            return found[1]
    is_code = x_is_label or x_count <= _MAX_CODE_COUNT or (y_is_label and x_count == y_count)
    if is_code and (relation := find_mapping(x, y, min_log_odds)):
        return relation
    if len(x) < MIN_ORDERED_ROWS:
        return None
    if not x_is_label and (y_is_label or y_count <= max(x_count / 2, _MAX_CODE_COUNT)):
        is_match = match_bins(x, y, min_log_odds, is_ordered=not y_is_label)
        template = "thresholds on {inputs} give {target}"
    elif not y_is_label and (x_is_label or x_count <= max(y_count / 2, _MAX_CODE_COUNT)):
        is_match = match_bins(
            y, x, _BINNED_INPUT_ODDS_FACTOR * min_log_odds, is_ordered=not x_is_label
        )
        template = "{inputs} is a binned copy of {target}"
    else:
        return None if x_is_label else find_monotone_function(x, y, min_log_odds)
    return None if is_match is None else Relation(template, int(is_match.sum()), len(x))


def _iter_combinations(
    inputs: Sequence[Column], target: Column, sample_rows: np.ndarray, min_log_odds: float
) -> Iterator[Leak]:
    """Yields sums, then products and ratios, that have no input in common."""
    for is_log in (False, True):
        for _ in range(_MAX_COMBINATIONS):
            columns = [column.values for column in inputs]
            found = find_linear_relation(
                columns, target.values, sample_rows, min_log_odds, is_log=is_log
            )
            if found is None:
                break
            names = [inputs[index].name for index in found[0]]
            inputs = [column for column in inputs if column.name not in names]
            yield Leak.from_relation(found[1], names, target.name)
