"""Tables of predictions: one row for each input row, in the same order."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from pydantic import TypeAdapter
lazy import pandas as pd

from featlab._base.errors import InputError
from featlab._base.text import escape_formula, format_count
from featlab._base.warnings import DataWarning
from featlab.ensemble.conformal import predict_intervals, predict_probability_spread
from featlab.ensemble.inputs import read_inputs
from featlab.tables.options import ReadOptions
from featlab.tables.table import Table
lazy from featlab.ensemble.model import Model

_NEEDS_QUOTES = re.compile('[,"\r\n]')


@dataclass
class PredictionTable:
    """Named columns of numbers or strings, with the warnings from reading their inputs."""

    columns: dict[str, Any] = field(default_factory=dict)
    warnings: tuple[DataWarning, ...] = ()

    def add_column(self, name: str, values: np.ndarray | Sequence[str]) -> None:
        while name in self.columns:
            name += "_id"
        self.columns[name] = values

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.columns)

    def to_csv(self) -> tuple[str, list[DataWarning]]:
        """Returns the text, and a warning for each column in which a cell was escaped."""
        columns, found = [], []
        for name, values in self.columns.items():
            if isinstance(values, np.ndarray) and values.dtype.kind in "if":
                # pydantic writes the shortest digits that round-trip, five times as fast as repr.
                columns.append(
                    TypeAdapter(list).dump_json(values.tolist())[1:-1].decode().split(",")
                )
                continue
            cells = list(values)
            distinct = dict.fromkeys(cells)
            if escaped := {text: new for text in distinct if (new := escape_formula(text)) != text}:
                count = sum(cell in escaped for cell in cells)
                cells = [escaped.get(cell, cell) for cell in cells]
                message = (
                    f"Column {name!r} of the output has an apostrophe added before "
                    f"{format_count(count, 'cell')} that a spreadsheet could execute."
                )
                detail = "For example, {!r} is written as {!r}.".format(*escaped.popitem())
                found.append(DataWarning("escaped_cells", message, name, count, detail))
            columns.append(_quote_cells(cells))
        header = ",".join(_quote_cells([*map(escape_formula, self.columns)]))
        return "\n".join([header, *map(",".join, zip(*columns, strict=True)), ""]), found


def _quote_cells(cells: list[str]) -> list[str]:
    if not _NEEDS_QUOTES.search("".join(cells)):
        return cells
    return ['"' + c.replace('"', '""') + '"' if _NEEDS_QUOTES.search(c) else c for c in cells]


def predict_source(
    model: Model, source: Any, options: ReadOptions, coverage: float | None = None
) -> PredictionTable:
    """Returns what `featlab predict` writes. `coverage` adds intervals, or spreads for classes."""
    if coverage is not None:
        check_coverage(model, coverage)
    table = read_inputs(model, source, options, verbatim=model.manifest.copied_columns)
    result = tabulate_predictions(model, model.ensemble.predict(table.columns, table.row_count))
    result.warnings = table.warnings
    if coverage is not None:
        bounds = predict_bounds(model, table, coverage)
        for index, label in enumerate(model.classes):
            result.add_column(f"spread_lower_{label}", bounds[:, index, 0])
            result.add_column(f"spread_upper_{label}", bounds[:, index, 1])
        if not model.classes:
            result.add_column("lower", bounds[:, 0])
            result.add_column("upper", bounds[:, 1])
    for name in model.manifest.copied_columns:
        if name in table.verbatim:
            result.add_column(name, table.verbatim[name])
    return result


def tabulate_predictions(model: Model, values: np.ndarray) -> PredictionTable:
    if not model.classes:
        return PredictionTable({"prediction": values})
    labels = np.array(model.classes, object)[values.argmax(axis=1)]
    names = [f"probability_{label}" for label in model.classes]
    return PredictionTable({"prediction": labels, **dict(zip(names, values.T, strict=True))})


def predict_bounds(model: Model, table: Table, coverage: float) -> np.ndarray:
    """Returns prediction intervals, (rows, 2), or probability spreads, (rows, classes, 2)."""
    check_coverage(model, coverage)
    ensemble = model.ensemble
    if model.classes:
        ensemble = ensemble.without_unused_inputs
        function = partial(predict_probability_spread, ensemble, coverage=coverage)
    else:
        intervals = model.manifest.get_diagnostics("prediction intervals").intervals
        assert intervals is not None
        function = partial(predict_intervals, ensemble, intervals, coverage=coverage)
    return ensemble.map_blocks(function, table.columns, table.row_count)


def check_coverage(model: Model, coverage: float) -> None:
    if not (isinstance(coverage, Real) and 0 < float(coverage) < 1):
        raise InputError(
            f"The interval's coverage must lie between 0 and 1, such as 0.9, not {coverage!r}."
        )
    if not model.classes:
        model.manifest.get_diagnostics("prediction intervals")
