"""What `featlab fit` and `featlab inspect` print about a model."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from featlab._base.report import Report, TextTable, format_number
from featlab._base.text import format_count, truncate_text
from featlab._base.warnings import DataWarning
from featlab.ensemble.manifest import MetricEstimate
from featlab.ensemble.metrics import METRIC_LABELS
from featlab.tables.schema import ColumnSchema
from featlab.tables.table import format_dates
lazy from featlab.ensemble.model import Model

_BAR_WIDTH = 20
_MAX_FIT_IMPORTANCES = 10
_ROLE_ORDER = ("input", "both", "output", "drop")
_LEAKAGE_CODES = ("target_leakage", "strong_predictor")


def summarise_model(model: Model) -> str:
    score = model.manifest.score
    error = format_number(score.error)
    if score.standard_error is not None:
        error += f" (standard error {format_number(score.standard_error, like=score.error)})"
    accuracy = "" if score.accuracy is None else f", accuracy {score.accuracy:.1%},"
    return (
        f"Predicts {model.ensemble.target.name} "
        f"from {format_count(len(model.required_columns), 'column')}. "
        f"Cross-validated {METRIC_LABELS[model.metric_name]} {error}{accuracy} "
        f"on {format_count(score.row_count, 'row')}; "
        f"a constant prediction scores {format_number(score.constant_error)}."
    )


def build_fit_report(model: Model) -> Report:
    """Repeats only the warnings about target leakage: the others were shown before training."""
    data, record = _build_fit_data(model)
    blocks: list[str | TextTable] = [f"Warning: {message}" for message in data["warnings"]]
    blocks += _describe_scores(model)
    roles = model.manifest.roles
    columns_by_role = [
        {"role": role, "columns": ", ".join(names)}
        for role in _ROLE_ORDER[:-1]
        if (names := [name for name, assigned in roles.items() if assigned == role])
    ]
    blocks += [TextTable(columns_by_role), *_describe_training(model)]
    return Report(data, [record], [*blocks, *_plot_importances(model, _MAX_FIT_IMPORTANCES)])


def build_inspection_report(model: Model) -> Report:
    manifest, (data, _) = model.manifest, _build_fit_data(model)
    provenance = {
        "version": manifest.version,
        "seed": manifest.seed,
        "fingerprint": manifest.fingerprint,
    }
    schemas = {column.name: column for column in manifest.table_schema.columns}
    if model.classes:
        as_classes = {"kind": "category", "levels": model.classes, "minimum": None}
        name = model.ensemble.target.name
        schemas[name] = schemas[name].model_copy(update=as_classes)
    roles = {
        model.ensemble.target.name: "target",
        **dict.fromkeys(manifest.copied_columns, "copied"),
        **({manifest.weight_column: "weight"} if manifest.weight_column else {}),
        **dict(sorted(manifest.roles.items(), key=lambda item: _ROLE_ORDER.index(item[1]))),
    }
    rows = [
        {
            "column": name,
            "role": role,
            **(_describe_column(schemas[name]) if name in schemas else {}),
        }
        for name, role in roles.items()
    ]
    origin = (
        f"Fitted by featlab {manifest.version} with seed {manifest.seed}, on "
        f"{format_count(manifest.row_count, 'row')} with the fingerprint {manifest.fingerprint}."
        if manifest.diagnostics
        else "This model was saved in format 1. Fit it again for its training ranges, validation "
        "scheme, metrics, importances, intervals, version, seed and fingerprint."
    )
    blocks = [
        *_describe_scores(model),
        TextTable(rows),
        *_describe_training(model),
        *_plot_importances(model),
        *(f"Warning: {warning}" for warning in model.warnings),
        origin,
    ]
    schema = manifest.table_schema.model_dump(mode="json")
    return Report(data | provenance | {"schema": schema}, rows, blocks)


def describe_warnings(warnings: Iterable[DataWarning]) -> list[dict[str, Any]]:
    return [
        {"code": each.code, "message": each.message, "column": each.column, "count": each.count}
        for each in warnings
    ]


def format_metric_row(
    estimate: MetricEstimate, heading: str, references: Mapping[str, float | None] = frozendict()
) -> dict[str, str]:
    """Values in the target's units get four significant digits, and the others three decimals."""

    def format_value(value: float | None) -> str:
        has_unit = estimate.name in ("rmse", "mae")
        return format_number(value, like=estimate.value if has_unit else 1.0)

    return {
        "metric": METRIC_LABELS[estimate.name],
        heading: format_value(estimate.value),
        "95% interval": " to ".join(map(format_value, estimate.interval or ())),
        **{name: format_value(value) for name, value in references.items()},
    }


def format_bar(value: float, largest: float) -> str:
    """A negative value gets a shaded bar."""
    return "█░"[value < 0] * round(_BAR_WIDTH * abs(value) / largest) if largest > 0 else ""


def _build_fit_data(model: Model) -> tuple[dict[str, Any], dict[str, Any]]:
    """Returns the content for JSON, and its scalar part for CSV."""
    manifest, score = model.manifest, model.manifest.score
    record = {
        "target": model.ensemble.target.name,
        "rows": manifest.row_count,
        "metric": model.metric_name,
        "held_out": score.error,
        "constant": score.constant_error,
        "accuracy": score.accuracy,
        "nets": sum(len(member.nets) for member in model.ensemble.members),
        "output_share": manifest.output_share,
        "standard_error": score.standard_error,
        "unlabelled_rows": manifest.unlabelled_row_count,
        "optimism": manifest.optimism,
    }
    diagnostics, validation = manifest.diagnostics, manifest.validation
    details = {
        "classes": model.classes,
        "roles": manifest.roles,
        "validation": validation and validation.model_dump(mode="json"),
        "metrics": [each.model_dump(mode="json") for each in diagnostics.metrics]
        if diagnostics
        else [],
        "importances": diagnostics and diagnostics.importances,
        "weight_by_method": manifest.weight_by_method,
        "warnings": [each.message for each in model.warnings if each.code in _LEAKAGE_CODES],
        "data_warnings": describe_warnings(model.warnings),
    }
    return record | details, record


def _describe_scores(model: Model) -> list[str | TextTable]:
    manifest = model.manifest
    blocks: list[str | TextTable] = [model.summary]
    if manifest.validation:
        blocks.append(manifest.validation.describe())
    if manifest.optimism:
        blocks.append(
            f"That score is raised by {manifest.optimism:.1%} to correct for the selection of "
            "columns on these rows. The metrics below are not corrected."
        )
    if manifest.diagnostics:
        metrics = manifest.diagnostics.metrics
        blocks.append(TextTable([format_metric_row(each, "out of fold") for each in metrics]))
    return blocks


def _describe_training(model: Model) -> list[str]:
    manifest, sentences = model.manifest, []
    if manifest.unlabelled_row_count:
        count = format_count(manifest.unlabelled_row_count, "unlabelled row")
        sentences.append(f"Training also used {count}; the scores come from labelled rows only.")
    if manifest.weight_by_method.keys() - {"direct"}:
        weights = manifest.weight_by_method.items()
        parts = [f"{method.replace('_', ' ')} {weight:.0%}" for method, weight in weights]
        sentences.append(f"Stacking weights by method: {', '.join(parts)}.")
    elif {"output", "both"} & set(manifest.roles.values()):
        share = f"{manifest.output_share:.0%}"
        sentences.append(f"Nets with extra outputs have {share} of the stacking weight.")
    return [" ".join(sentences)]


def _plot_importances(model: Model, limit: int | None = None) -> list[str | TextTable]:
    if not (diagnostics := model.manifest.diagnostics):
        return []
    ranked = sorted(diagnostics.importances.items(), key=lambda item: -item[1])
    largest = max(abs(value) for _, value in ranked)
    rows = [
        {
            "column": name,
            "importance": format_number(value, sign=True, like=largest),
            "": format_bar(value, largest),
        }
        for name, value in ranked[:limit]
    ]
    title = (
        f"Permutation importance: the increase in out-of-fold {METRIC_LABELS[model.metric_name]}"
    )
    title += f", for {len(rows)} of {len(ranked)} inputs." if len(rows) < len(ranked) else "."
    return [title, TextTable(rows)]


def _describe_column(column: ColumnSchema) -> dict[str, str]:
    values = truncate_text(", ".join(column.levels), 40)
    if column.minimum is not None and column.maximum is not None:
        bounds = [column.minimum, column.maximum]
        is_date = column.kind == "date"
        values = " to ".join(
            format_dates(np.array(bounds)) if is_date else map("{:g}".format, bounds)
        )
    cell_format = column.format
    details = [
        cell_format.unit,
        cell_format.time_notation,
        cell_format.date_order,
        cell_format.time_zone,
        "decimal comma" if cell_format.decimal == "," else None,
        *(f"{marker} is missing" for marker in cell_format.missing_markers),
        *(f"{sentinel:g} is missing" for sentinel in cell_format.sentinels),
    ]
    return {
        "kind": column.kind,
        "training values": values,
        "missing": f"{max(column.missing_rate, 0.001):.1%}" if column.missing_rate else "",
        "format": ", ".join(filter(None, details)),
    }
