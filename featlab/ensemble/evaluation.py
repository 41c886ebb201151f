"""Scores a model on a labelled table."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from featlab._base.report import Report, TextTable
from featlab._base.text import format_count, join_words
from featlab._base.warnings import DataWarning
from featlab.ensemble.drift import Drift, find_drift
from featlab.ensemble.labelled_rows import read_labelled_rows
from featlab.ensemble.manifest import MetricEstimate
from featlab.ensemble.metrics import (
    CalibrationCurve,
    ScoredRows,
    compute_calibration_curve,
    compute_metrics,
    estimate_metrics,
)
from featlab.ensemble.reports import describe_warnings, format_metric_row
from featlab.ensemble.training_rows import estimate_overlap, matches_training_table
from featlab.tables.options import ReadOptions
lazy from featlab.ensemble.model import Model

_FORMAT_1_MESSAGE = (
    "This model was saved in format 1, which stores no training distributions. Fit it again to "
    "compare it with a constant prediction, and to detect drift and its training table."
)


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """A model's scores on a labelled table, from `Model.evaluate`.

    Attributes
    ----------
    metrics : dict
        By name, each metric's `value` and its 95% `interval`.
    constant : dict
        The same metrics for predicting the training mean, or the training class frequencies.
    reported : dict
        The cross-validated metrics that `fit` reported.
    drift : list
        The `column`, `distance` and `p_value` of each input whose distribution has changed.
    is_training_table : bool
    training_overlap : float
        The estimated fraction of the rows that are training rows, or 0 if it is not significant.
    calibration : tuple of ndarray, or None
        For classes: the `predicted` probability and the `observed` frequency in each bin.
    warnings : tuple of DataWarning

    Examples
    --------
    >>> import featlab
    >>> from sklearn.datasets import load_diabetes
    >>> frame = load_diabetes(as_frame=True).frame
    >>> model = featlab.fit(frame[:300], "target", input=["bmi", "bp"])
    >>> list(model.evaluate(frame[300:]).metrics)
    ['rmse', 'mae', 'r2']
    """

    target_name: str
    rows: ScoredRows
    metrics: dict[str, MetricEstimate]
    constant: dict[str, float]
    reported: dict[str, float]
    drift: list[Drift]
    is_training_table: bool
    training_overlap: float
    cluster_description: str
    warnings: tuple[DataWarning, ...]

    @cached_property
    def calibration(self) -> CalibrationCurve | None:
        return compute_calibration_curve(self.rows) if self.rows.predictions.ndim == 2 else None

    def report(self) -> Report:
        """Return what `featlab evaluate` prints, without the plot."""
        entries: list[dict[str, Any]] = [
            estimate.model_dump(mode="json")
            | {"constant": self.constant.get(name), "reported": self.reported.get(name)}
            for name, estimate in self.metrics.items()
        ]
        records = [
            {key: value for key, value in entry.items() if key != "interval"}
            | dict(zip(("lower", "upper"), entry["interval"] or (None, None), strict=True))
            for entry in entries
        ]
        curve = self.calibration
        data = {
            "target": self.target_name,
            "rows": len(self.rows.targets),
            "metrics": entries,
            "drift": [drift._asdict() for drift in self.drift],
            "is_training_table": self.is_training_table,
            "training_overlap": self.training_overlap,
            "calibration": curve and {key: each.tolist() for key, each in curve._asdict().items()},
            "data_warnings": describe_warnings(self.warnings),
        }
        overlap = self.training_overlap
        blocks: list[str | TextTable] = [
            _describe_overlap(overlap, self.is_training_table) if overlap else "",
            self.describe_rows(),
            self.tabulate_metrics(),
            self.describe_drift(),
        ]
        return Report(data, records, blocks)

    def describe_rows(self) -> str:
        return (
            f"Evaluated on {format_count(len(self.rows.targets), 'row')} with a value of "
            f"{self.target_name}. The intervals resample {self.cluster_description}."
        )

    def tabulate_metrics(self) -> TextTable:
        rows = []
        for name, estimate in self.metrics.items():
            others = {
                "constant": self.constant.get(name),
                "reported by fit": self.reported.get(name),
            }
            rows.append(format_metric_row(estimate, "this table", others))
        return TextTable(rows)

    def describe_drift(self) -> str:
        """Return "" if no input has drifted."""
        columns = join_words(f"{each.column} ({each.distance:.0%})" for each in self.drift)
        return columns and f"Drifted inputs, by total variation distance: {columns}."

    def __repr__(self) -> str:
        return self.report().render("text")


def evaluate_model(
    model: Model,
    source: Any,
    options: ReadOptions,
    y: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
) -> Evaluation:
    table, scored, found, cluster_description = read_labelled_rows(
        model, source, options, y, sample_weight, groups
    )
    manifest = model.manifest
    if (
        manifest.weight_column
        and sample_weight is None
        and manifest.weight_column not in table.verbatim
    ):
        message = "The model was fitted with weights. These rows have none, so they count equally."
        found.append(DataWarning("unweighted", message, manifest.weight_column))
    if manifest.group_column and cluster_description == "rows":
        message = (
            f"The model was validated by {manifest.group_column!r}, which these rows lack, so the "
            "intervals assume that they are independent."
        )
        found.append(DataWarning("ungrouped", message, manifest.group_column))
    constant: dict[str, float] = {}
    reported = {model.metric_name: manifest.score.error}
    drift, is_training_table, overlap = [], False, 0.0
    if diagnostics := manifest.diagnostics:
        columns = {name: table.columns[name] for name in model.required_columns}
        constant = compute_metrics(scored.with_constant(diagnostics.constant))
        reported = {each.name: each.value for each in diagnostics.metrics} | reported
        drift = find_drift(diagnostics.profiles, columns, scored.cluster_ids)
        if table.row_count == manifest.row_count:
            is_training_table = matches_training_table(diagnostics, columns, scored)
        if is_training_table:
            overlap = 1.0
        elif sketch := diagnostics.row_sketch:
            overlap = estimate_overlap(sketch, model.ensemble, columns, scored.targets)
    else:
        found.append(DataWarning("format_1", _FORMAT_1_MESSAGE))
    if overlap:
        code = "training_table" if is_training_table else "training_rows"
        found.append(DataWarning(code, _describe_overlap(overlap, is_training_table)))
    return Evaluation(
        target_name=model.ensemble.target.name,
        rows=scored,
        metrics={estimate.name: estimate for estimate in estimate_metrics(scored)},
        constant=constant,
        reported=reported,
        drift=drift,
        is_training_table=is_training_table,
        training_overlap=overlap,
        cluster_description=cluster_description,
        warnings=tuple(found),
    )


def _describe_overlap(overlap: float, is_training_table: bool) -> str:
    finding = f"About {round(overlap, 1):.0%} of these rows are training rows"
    if is_training_table:
        finding = "This is the model's training table"
    return (
        f"{finding}, so these scores are optimistic. "
        "The cross-validated scores that fit reported are the estimate for new rows."
    )
