"""Selects the validation scheme: the one that the options state, or the one that fits the table.

The result depends on the table and the target, never on the roles of the other columns.
"""

from collections.abc import Sequence

import numpy as np

from featlab._base.errors import InputError
from featlab.datasets.association import (
    compute_group_means,
    encode_response,
    is_clustered,
    is_time_dependent,
)
from featlab.datasets.grouping import get_group_ids, renumber_keys
from featlab.datasets.table_spec import TableSpec
from featlab.datasets.validation.ids import RepeatingId, find_repeating_ids
from featlab.datasets.validation.row_order import is_series_in_row_order
from featlab.datasets.validation.scheme import (
    AmbiguousValidationError,
    ValidationChoice,
    ValidationScheme,
)
from featlab.datasets.validation.times import (
    TimeSeries,
    build_time_key,
    find_time_series,
    is_panel,
)
from featlab.tables.table import Column, Table

_MIN_OUTER_GROUPS = 20
"""Of nested ids, the outer one is used if it has this many groups."""
_MIN_FORECAST_ROWS = 10
"""Groups with this many rows each, such as shops by month, are taken for series to forecast."""
_MIN_DISAGREEMENT = 0.1
"""The fraction of the target's variance from which a grouping changes the score."""
_QUESTION = "The score depends on which rows the model will predict. Choose one:"


def select_scheme(spec: TableSpec, table: Table, target: Column) -> ValidationScheme:
    """`target` has a value, possibly missing, for every row of `table`."""
    if spec.split == "random" and spec.time:
        raise InputError("--split random contradicts --time, which validates forward in time.")
    if spec.split == "auto" and spec.group is None and not spec.time:
        names = [name for name in table.columns if name not in (spec.target, spec.weight)]
        return _infer_scheme([table.columns[name] for name in names], target)
    scheme = create_stated_scheme(spec)
    if spec.group is not None and spec.time:
        times = build_time_key([table.columns[name] for name in spec.time])
        if is_panel(get_group_ids(table.columns[spec.group]), times):
            reason = "--group and --time were given, and the groups recur over the period"
            return scheme.model_copy(update={"kind": "panel", "reason": reason})
    return scheme


def create_stated_scheme(spec: TableSpec) -> ValidationScheme:
    """Takes `spec.group` and `spec.time` literally, without looking at the table."""
    kind, reason = {
        (False, False): ("random", "--split random was given"),
        (True, False): ("grouped", "--group was given"),
        (False, True): ("forward", "--time was given"),
        (True, True): ("grouped_forward", "--group and --time were given"),
    }[spec.group is not None, bool(spec.time)]
    return ValidationScheme(
        kind=kind, group=spec.group, time=spec.time, reason=reason, is_inferred=False
    )


def _infer_scheme(columns: Sequence[Column], target: Column) -> ValidationScheme:
    ids = sorted(find_repeating_ids(columns, target), key=_get_id_rank)
    series = find_time_series(columns, target, ids[0].group_ids if ids else None)
    if ids and series:
        scheme = _choose_by_id_and_time(ids[0], series, target)
        if scheme.time:
            return scheme
    if ids:
        return _choose_by_ids(ids, target)
    if series is None and is_series_in_row_order(columns, target):
        row_numbers = np.arange(len(target.values))
        series = TimeSeries((), row_numbers, "the values change gradually from row to row")
    return _create_scheme(series=series)


def _get_id_rank(repeating_id: RepeatingId) -> tuple[int, int]:
    """Puts first the id with the fewest groups among those with enough, as it is the strictest."""
    count = repeating_id.group_count
    return (0, count) if count >= _MIN_OUTER_GROUPS else (1, -count)


def _choose_by_ids(ids: Sequence[RepeatingId], target: Column) -> ValidationScheme:
    """Asks only about named ids that cross, such as users and items, if both affect the target."""
    is_labelled = ~np.isnan(target.values)
    response = encode_response(target.take(is_labelled))
    first, *others = [
        each
        for each in ids
        if is_clustered(response, renumber_keys(each.group_ids[is_labelled]), _MIN_DISAGREEMENT)
    ] or ids[:1]
    if ids[0].contains(first):
        first = ids[0]
    crossed = [
        other
        for other in others
        if other.entity_kind
        and other.group_count >= _MIN_OUTER_GROUPS
        and not (first.contains(other) or other.contains(first))
    ]
    if not crossed:
        return _create_scheme(first)
    choices = [
        ValidationChoice(f"New {c.name!r} groups", _create_scheme(c)) for c in (first, *crossed)
    ]
    raise AmbiguousValidationError(
        f"The target depends on both {first.name!r} and {crossed[0].name!r}. {_QUESTION}",
        [*choices, ValidationChoice("More rows of the same groups", _create_scheme())],
    )


def _choose_by_id_and_time(
    repeating_id: RepeatingId, series: TimeSeries, target: Column
) -> ValidationScheme:
    is_usable = ~np.isnan(target.values) & ~np.isnan(series.times)
    response, times = encode_response(target.take(is_usable)), series.times[is_usable]
    group_ids = renumber_keys(repeating_id.group_ids[is_usable])
    group_means, grouped = compute_group_means(response, group_ids), _create_scheme(repeating_id)
    if not is_panel(repeating_id.group_ids, series.times):
        mean_times = compute_group_means(times[:, None], group_ids)[:, 0]
        has_drift = is_time_dependent(group_means, mean_times)
        return _create_scheme(repeating_id, series) if has_drift else grouped
    panel = _create_scheme(repeating_id, series).model_copy(update={"kind": "panel"})
    is_long = len(series.times) >= _MIN_FORECAST_ROWS * repeating_id.group_count
    if is_long and repeating_id.entity_kind != "individual":
        return panel
    if not is_time_dependent(response - group_means[group_ids], times):
        return grouped
    if not is_clustered(response, group_ids, _MIN_DISAGREEMENT):
        return panel
    raise AmbiguousValidationError(
        f"The target depends on both {repeating_id.name!r} and {series.names[0]!r}. {_QUESTION}",
        [
            ValidationChoice(f"New {repeating_id.name!r} groups", grouped),
            ValidationChoice("Later rows of the same groups", panel),
        ],
    )


def _create_scheme(
    repeating_id: RepeatingId | None = None, series: TimeSeries | None = None
) -> ValidationScheme:
    reasons, kind = [], "random"
    if series:
        kind = "forward"
        reasons.append(series.evidence)
    if repeating_id:
        kind = "grouped_forward" if series else "grouped"
        reasons.append(
            f"{repeating_id.name!r} is an id that repeats "
            f"({len(repeating_id.group_ids):,} rows in {repeating_id.group_count:,} groups)"
        )
    return ValidationScheme(
        kind=kind,
        group=repeating_id.name if repeating_id else None,
        time=series.names if series else (),
        reason=" and ".join(reasons) or "no repeating id or time series was found",
        is_inferred=True,
    )
