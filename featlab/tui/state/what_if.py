"""A fitted model, and one editable row that it predicts and explains."""

import contextlib
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from featlab._base.warnings import DataWarning
from featlab.datasets.tabular import TabularDataset
from featlab.ensemble.explanation import Explanation, explain_rows, get_typical_row
from featlab.ensemble.inputs import read_inputs
from featlab.ensemble.model import Model
from featlab.ensemble.predict import predict_bounds
from featlab.tables.table import Table, format_dates

COVERAGE = 0.9
_STEP_COUNT = 20


@dataclass(frozen=True, eq=False)
class WhatIf:
    """Constructing one raises InputError if a cell cannot be read."""

    dataset: TabularDataset | None
    """The table that the model was fitted on. None if the model was opened from a file."""
    model: Model
    cells: dict[str, str | float]
    table: Table = field(init=False)
    explanation: Explanation = field(init=False)
    bounds: np.ndarray | None = field(init=False)
    """The prediction interval, or the spread of the explained class's probability."""

    def __post_init__(self) -> None:
        model, table = self.model, read_inputs(self.model, self.cells)
        explanation, bounds = explain_rows(model, table), None
        diagnostics = model.manifest.diagnostics
        intervals = diagnostics and diagnostics.intervals
        if model.classes:
            class_index = model.classes.index(explanation.labels[0])
            bounds = predict_bounds(model, table, COVERAGE)[0, class_index]
        elif intervals and len(intervals.scores) >= COVERAGE / (1 - COVERAGE):
            bounds = predict_bounds(model, table, COVERAGE)[0]
        for name, value in (("table", table), ("explanation", explanation), ("bounds", bounds)):
            object.__setattr__(self, name, value)

    @classmethod
    def from_typical_row(cls, dataset: TabularDataset | None, model: Model) -> Self:
        return cls(dataset, model, get_typical_row(model))

    @property
    def importances(self) -> list[tuple[str, float]]:
        """Each input with its permutation importance, the largest first. NaN in format 1."""
        diagnostics, unknown = self.model.manifest.diagnostics, dict.fromkeys(self.cells, np.nan)
        importances = diagnostics.importances if diagnostics else unknown
        return sorted(importances.items(), key=lambda item: -item[1])

    @property
    def warnings(self) -> tuple[DataWarning, ...]:
        return self.table.warnings

    def get_text(self, name: str) -> str:
        return self.table.columns[name].to_strings()[0]

    def with_cell(self, name: str, value: str | float) -> Self:
        if self.model.required_columns[name] == "number":
            # Values are shown with a decimal point, whatever the training table's mark was.
            with contextlib.suppress(ValueError):
                value = float(value)
        return replace(self, cells=self.cells | {name: value})

    def with_step(self, name: str, direction: int) -> Self:
        """Moves to the next level, or by about a twentieth of the training range and within it."""
        schema = self.model.manifest.table_schema.get_column(name)
        if schema.minimum is None or schema.maximum is None:
            levels, text = schema.levels, self.get_text(name)
            index = levels.index(text) + direction if text in levels else 0
            return self.with_cell(name, levels[index % len(levels)]) if levels else self
        value = np.nan_to_num(self.table.columns[name].values[0], nan=schema.median or 0)
        step = float(f"{(schema.maximum - schema.minimum) / _STEP_COUNT:.0e}")
        is_date = schema.kind == "date"
        if schema.format.label_dtype == "int" or (is_date and step > 0.1):
            step = max(round(step), 1)
        value = float(np.clip(value + direction * step, schema.minimum, schema.maximum))
        return self.with_cell(
            name, format_dates(np.array([value]))[0] if is_date else float(f"{value:.10g}")
        )
