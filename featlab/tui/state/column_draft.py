"""An editable form of `TableSpec`, with exactly one usage for each column."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from featlab.datasets.table_spec import TableSpec
from featlab.tables.table import Table

type ColumnUsage = Literal["target", "input", "extra", "train-only", "excluded", "group", "time"]
_UNIQUE_USAGES: tuple[ColumnUsage, ...] = ("target", "group")


@dataclass
class ColumnDraft:
    initial_spec: TableSpec
    table: Table
    usages: dict[str, ColumnUsage]

    @classmethod
    def from_spec(cls, spec: TableSpec, table: Table) -> ColumnDraft:
        has_named_inputs = any(not table.get_column(name).exclusion_reason for name in spec.input)
        usages: dict[str, ColumnUsage] = {
            name: "excluded" if has_named_inputs or column.exclusion_reason else "input"
            for name, column in table.columns.items()
        }
        names_by_usage: dict[ColumnUsage, Sequence[str | None]] = {
            "excluded": spec.drop,
            "group": [spec.group],
            "time": spec.time,
            "input": spec.input,
            "extra": spec.extra,
            "train-only": spec.train_only,
            "target": [spec.target],
        }
        for usage, names in names_by_usage.items():
            usages |= {table.get_column(name).name: usage for name in names if name is not None}
        return cls(spec, table, usages)

    def get_names(self, usage: ColumnUsage) -> tuple[str, ...]:
        return tuple(name for name, each in self.usages.items() if each == usage)

    def set_usage(self, name: str, usage: ColumnUsage) -> None:
        """The target changes only when another column becomes the target. A column that loses a
        unique usage returns to its default."""
        if self.usages[name] == "target":
            return
        for previous in self.get_names(usage) if usage in _UNIQUE_USAGES else ():
            is_excluded = self.table.columns[previous].exclusion_reason
            self.usages[previous] = "excluded" if is_excluded else "input"
        self.usages[name] = usage

    def format_summary(self) -> str:
        counts = Counter(usage for usage in self.usages.values() if usage not in _UNIQUE_USAGES)
        parts = [f"{usage}: {name}" for usage in _UNIQUE_USAGES for name in self.get_names(usage)]
        return " · ".join([*parts, *(f"{count} {usage}" for usage, count in counts.most_common())])

    def to_spec(self) -> TableSpec:
        initial = self.initial_spec
        if self.usages == ColumnDraft.from_spec(initial, self.table).usages:
            return initial
        auto_excluded = {name for name, x in self.table.columns.items() if x.exclusion_reason}
        inputs, train_only = self.get_names("input"), self.get_names("train-only")
        extra = self.get_names("extra")
        dropped = tuple(name for name in self.get_names("excluded") if name not in auto_excluded)
        # List the inputs or the dropped columns, whichever gives the shorter command.
        lists_inputs = 0 < len(set(inputs) - auto_excluded) < len(dropped)
        target, group = (next(iter(self.get_names(x)), None) for x in _UNIQUE_USAGES)
        time = self.get_names("time")
        time = initial.time if set(time) == set(initial.time) else time  # Their order matters.
        return initial.model_copy(
            update={
                "target": target,
                "task": initial.task if target == initial.target else None,
                "input": tuple(name for name in inputs if lists_inputs or name in auto_excluded),
                "drop": () if lists_inputs else dropped,
                "train_only": train_only,
                "extra": extra and extra + train_only,
                "group": group,
                "time": time,
                "split": "auto" if group or time else initial.split,
            }
        )
