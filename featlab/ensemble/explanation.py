"""Each column's contribution to individual predictions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
lazy import pandas as pd

from featlab._base.errors import InputError
from featlab._base.report import Report, TextTable, format_number
from featlab.ensemble.reports import format_bar
from featlab.ensemble.shapley import compute_shapley_values
from featlab.tables.table import Table, format_dates
lazy from featlab.ensemble.model import Model

MAX_EXPLAINED_ROWS = 10_000


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """Shapley values from `Model.explain`: ``baseline + contributions.sum(axis=1) == predictions``.

    For a classifier, all three are the probability of the class in `labels`.

    Attributes
    ----------
    columns : tuple of str
        The model's inputs.
    contributions : ndarray of shape (rows, columns)
    baseline : ndarray of shape (rows,)
        The prediction with every input at its training average.
    predictions : ndarray of shape (rows,)
    labels : tuple of str
        The class that each row explains. Empty for a regression.

    Examples
    --------
    >>> import featlab
    >>> model = featlab.fit("sklearn:diabetes", "progression", input=["bmi", "age"])
    >>> model.explain({"bmi": 35, "age": 50}).to_frame().idxmax(axis=1).item()
    'bmi'
    """

    target_name: str
    columns: tuple[str, ...]
    cells: tuple[list[str], ...]
    """For each column, its values as text."""
    contributions: np.ndarray
    baseline: np.ndarray
    predictions: np.ndarray
    labels: tuple[str, ...]
    row_numbers: tuple[int, ...]

    def to_frame(self) -> pd.DataFrame:
        """Return the contributions, with a column for each input."""
        return pd.DataFrame(self.contributions, columns=list(self.columns))

    def report(self) -> Report:
        """Return what `featlab explain` prints."""
        entries, records = [], []
        blocks: list[str | TextTable] = []
        for row, contributions in enumerate(self.contributions):
            parts = [
                {
                    "column": self.columns[index],
                    "value": self.cells[index][row],
                    "contribution": float(contributions[index]),
                }
                for index in np.argsort(-np.abs(contributions), kind="stable")
            ]
            header = {
                "row": self.row_numbers[row],
                "label": self.labels[row] if self.labels else None,
                "prediction": float(self.predictions[row]),
                "baseline": float(self.baseline[row]),
            }
            entries.append(header | {"contributions": parts})
            records += [header | part for part in parts]
            blocks += [self._describe_row(row), _tabulate_contributions(parts)]
        return Report({"target": self.target_name, "rows": entries}, records, blocks)

    def __repr__(self) -> str:
        if len(self.predictions) > 3:
            return repr(self.to_frame())
        return self.report().render("text")

    def _describe_row(self, row: int) -> str:
        subject = f"the predicted {self.target_name}"
        if self.labels:
            subject = f"the probability that {self.target_name} is {self.labels[row]}"
        return (
            f"Row {self.row_numbers[row]}: {subject} is {format_number(self.predictions[row])}. "
            f"The baseline, with all inputs at their means, is {format_number(self.baseline[row])}."
        )


def explain_rows(
    model: Model, table: Table, row_indices: Sequence[int] | None = None, label: object = None
) -> Explanation:
    """Explains `row_indices`, by default all, of a table from `read_inputs`.

    `label` defaults to the second of two classes, or else to each row's predicted class.
    """
    rows = np.arange(table.row_count) if row_indices is None else np.array(row_indices)
    if len(rows) > MAX_EXPLAINED_ROWS:
        raise InputError(
            f"At most {MAX_EXPLAINED_ROWS:,} rows can be explained, not {len(rows):,}."
        )
    class_index = _get_class_index(model, label)
    ensemble = model.ensemble.without_unused_inputs
    inputs = ensemble.encode(table.columns, rows)
    predictions = ensemble.predict_encoded(inputs).reshape(len(rows), -1)
    baseline, contributions = compute_shapley_values(ensemble, inputs)
    outputs = predictions.argmax(axis=1) if class_index is None else np.full(len(rows), class_index)
    indices = np.arange(len(rows))
    return Explanation(
        ensemble.target.name,
        tuple(model.required_columns),
        tuple(table.columns[name].take(rows).to_strings() for name in model.required_columns),
        contributions[indices, :, outputs],
        baseline[outputs],
        predictions[indices, outputs],
        tuple(model.classes[index] for index in outputs) if model.classes else (),
        tuple((rows + 1).tolist()),
    )


def get_typical_row(model: Model) -> dict[str, str | float]:
    """Returns each input's training median or most frequent level."""
    diagnostics = model.manifest.diagnostics
    cells: dict[str, str | float] = {}
    for column in model.manifest.table_schema.select(model.required_columns).columns:
        profile = diagnostics.profiles.get(column.name) if diagnostics else None
        if column.median is None:
            cells[column.name] = next(iter(profile.levels if profile else column.levels), "")
        elif column.kind == "date":
            cells[column.name] = format_dates(np.floor([column.median]))[0]
        else:
            cells[column.name] = float(f"{column.median:.6g}")
    return cells


def _get_class_index(model: Model, label: object) -> int | None:
    if label is None:
        return 1 if len(model.classes) == 2 else None
    if not model.classes:
        raise InputError(f"This model predicts a number, so it has no class {label!r}.")
    for labels in (model.classes, model.classes_.tolist()):
        if label in labels:
            return list(labels).index(label)
    raise InputError(f"The model has no class {label!r}. Choose from: {', '.join(model.classes)}.")


def _tabulate_contributions(parts: list[dict]) -> TextTable:
    largest = abs(parts[0]["contribution"])
    return TextTable(
        [
            {
                "column": part["column"],
                "value": part["value"] or "missing",
                "contribution": format_number(part["contribution"], sign=True, like=largest),
                "": format_bar(part["contribution"], largest),
            }
            for part in parts
        ]
    )
