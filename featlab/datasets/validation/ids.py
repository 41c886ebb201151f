"""Finds the columns that identify an entity with several rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from featlab.datasets.association import (
    compute_explained_variance,
    compute_group_means,
    encode_response,
    has_labels,
    is_clustered,
)
from featlab.datasets.grouping import get_group_ids, renumber_keys
from featlab.datasets.splitters import MIN_UNITS, ClassSplitter
from featlab.datasets.validation.names import (
    EntityKind,
    get_entity_kind,
    get_time_unit,
    has_id_word,
    is_category_name,
)
from featlab.tables.table import Column

_MIN_GROUPS_WITH_ID_WORD = {"individual": MIN_UNITS, "site": 5, "other": 8}
_MIN_GROUPS_WITHOUT_ID_WORD = {"individual": 8, "site": 20}
_MIN_UNNAMED_GROUPS = 15
_MIN_UNNAMED_EXPLAINED_VARIANCE = 0.2
_MAX_BALANCED_GROUP_ROWS = 20
_MAX_SHUFFLED_UNNAMED_ROWS = 20_000
"""In a larger table, sorting every unnamed integer column would take too long."""
_MIN_LONG_CODE = 100_000
_MAX_ATTRIBUTE_COLUMNS = 50
_MIN_ATTRIBUTE_VARIANCE = 0.8
_HASH_LABEL = re.compile(r"[\da-fA-F-]{8,}")
_SERIAL_LABEL = re.compile(r"(\D+)\d+")


@dataclass(frozen=True, eq=False)
class RepeatingId:
    name: str
    group_ids: np.ndarray
    """For every row of the table."""
    entity_kind: EntityKind | None
    """None if only the values suggest an id."""

    @property
    def group_count(self) -> int:
        return int(self.group_ids.max()) + 1

    def contains(self, other: RepeatingId) -> bool:
        """Whether nearly every group of `other` lies within one group of this id."""
        pairs = self.group_ids.astype(np.int64) * other.group_count + other.group_ids
        return len(np.unique(pairs)) <= 1.05 * other.group_count


def find_repeating_ids(columns: Sequence[Column], target: Column) -> list[RepeatingId]:
    """Returns the ids that are named as such or, if there are none, those that look like one."""
    candidates = [column for column in columns if _can_hold_ids(column)]
    ids = [found for column in candidates if (found := _match_by_name(column))]
    ids = ids or [found for c in candidates if (found := _match_by_values(c, target, columns))]
    return [each for each in ids if _can_split_by(each, target)]


def _can_hold_ids(column: Column) -> bool:
    if column.kind == "date" or column.missing_count * 2 > len(column.values):
        return False
    return has_labels(column) or not (column.values[:1000] % 1 > 0).any()


def _match_by_name(column: Column) -> RepeatingId | None:
    if (entity_kind := get_entity_kind(column.name)) is None:
        return None
    is_marked = has_id_word(column.name) or _has_serial_labels(column)
    min_groups = _MIN_GROUPS_WITH_ID_WORD if is_marked else _MIN_GROUPS_WITHOUT_ID_WORD
    sizes = np.bincount(group_ids := get_group_ids(column))
    if len(sizes) - column.missing_count < min_groups[entity_kind]:
        return None
    is_repeating = 1 < sizes.max() <= len(group_ids) / 2
    return RepeatingId(column.name, group_ids, entity_kind) if is_repeating else None


def _match_by_values(
    column: Column, target: Column, columns: Sequence[Column]
) -> RepeatingId | None:
    """Requires many small groups that the target clusters in, and more than a category shows."""
    if is_category_name(column.name) or get_time_unit(column.name):
        return None
    row_count, run_count = len(column.values), np.count_nonzero(np.diff(column.values)) + 1
    if not has_labels(column) and run_count * 2 > row_count > _MAX_SHUFFLED_UNNAMED_ROWS:
        return None
    sizes = np.bincount(group_ids := get_group_ids(column))
    if not _MIN_UNNAMED_GROUPS <= len(sizes) <= row_count / 1.5 or sizes.max() > row_count / 5:
        return None
    is_labelled = ~np.isnan(target.values)
    response = encode_response(target.take(is_labelled))
    labelled_ids = renumber_keys(group_ids[is_labelled])
    if not is_clustered(response, labelled_ids, _MIN_UNNAMED_EXPLAINED_VARIANCE):
        return None
    is_contiguous = run_count == len(sizes)
    is_balanced = sizes.min() == sizes.max() <= _MAX_BALANCED_GROUP_ROWS
    if has_labels(column):
        if column.exclusion_reason or all(map(_HASH_LABEL.fullmatch, column.levels[:100])):
            return RepeatingId(column.name, group_ids, None)
        is_code = is_balanced or _has_serial_labels(column)
    else:
        is_code = is_balanced or is_contiguous or np.nanmin(column.values) >= _MIN_LONG_CODE
        is_code = is_code and not _is_quantity(response, labelled_ids)
    others = (other for other in columns[:_MAX_ATTRIBUTE_COLUMNS] if other is not column)
    if is_code and (is_contiguous or any(_is_attribute(other, group_ids) for other in others)):
        return RepeatingId(column.name, group_ids, None)
    return None


def _is_attribute(column: Column, group_ids: np.ndarray) -> bool:
    """Whether `column` describes the groups, as a patient's age does, rather than the rows."""
    if not (is_present := ~np.isnan(column.values)).any() or column.is_id:
        return False
    response = encode_response(column.take(is_present))
    return is_clustered(response, renumber_keys(group_ids[is_present]), _MIN_ATTRIBUTE_VARIANCE)


def _has_serial_labels(column: Column) -> bool:
    """Whether the levels are one prefix followed by a number, such as P001 and P002."""
    matches = [_SERIAL_LABEL.fullmatch(level) for level in column.levels[:100]]
    prefixes = {match and match[1] for match in matches}
    return len(prefixes) == 1 and None not in prefixes


def _is_quantity(response: np.ndarray, group_ids: np.ndarray) -> bool:
    """Whether neighbouring values have similar targets, which is not so for arbitrary codes."""
    means = compute_group_means(response, group_ids)
    return compute_explained_variance(means - means.mean(axis=0), np.arange(len(means)) // 2) > 0.5


def _can_split_by(repeating_id: RepeatingId, target: Column) -> bool:
    is_labelled = ~np.isnan(target.values)
    units = renumber_keys(repeating_id.group_ids[is_labelled])
    if target.kind != "category":
        return units.max() + 1 >= MIN_UNITS
    splitter = ClassSplitter(target.values[is_labelled].astype(np.int32), units)
    return splitter.fold_count >= MIN_UNITS
