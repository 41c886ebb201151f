"""A run's results as text, JSON and flat records."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from featlab._base.report import Report, ReportFormat, TextTable, format_number, format_p_value
from featlab.experiments.column_value import VALUE_LABELS, has_value_figures, list_value_figures
from featlab.experiments.comparison import Caveat, Comparison
from featlab.experiments.condition_result import ConditionResult
from featlab.experiments.convergence import MIN_RELATIVE_SHIFT
from featlab.experiments.plan import MEASURED, Plan
from featlab.experiments.point import Point, format_setting_name, format_setting_value
from featlab.experiments.result import ExperimentResult
from featlab.experiments.summary import describe_detectable_effect, format_change, format_percent

NOT_DEPLOYABLE = "not deployable"
CLASS_METRICS = ("accuracy", "auc", "brier")
CAVEATS: dict[Caveat, str] = {
    "diverged": "no verdict: diverged",
    "unfinished": "provisional",
    "one trial": "no verdict: one trial",
    "plateau": "no verdict: stopped on a plateau",
    "control": "inconclusive against shuffled",
}
# The columns of a record or table that a formula's parameter could collide with.
_RECORD_COLUMNS = {
    *("arm", "at", "mean", "standard_error", "accuracy", "auc", "brier", "input_share", "diverged"),
    *("cut_short", "remaining_gain", "against", "difference", "p", "verdict", "caveat"),
    *("detectable", "low", "high", "change", "note", "paper"),
}
_LEAKAGE_CODES = ("target_leakage", "strong_predictor")


def render_result(
    result: ExperimentResult, report_format: ReportFormat, *, show_notes: bool = True
) -> str:
    """`show_notes` concerns the warnings other than leakage in text and Markdown. JSON has all."""
    plan = result.plan
    blocks: list[str | TextTable] = [
        f"{plan.title}: test {result.metric_name} over {result.trial_count_text}",
        plan.validation.describe() if plan.validation else "",
        *(
            f"{'Warning' if each.code in _LEAKAGE_CODES else 'Note'}: {each}"
            for each in plan.warnings
            if show_notes or each.code in _LEAKAGE_CODES
        ),
        TextTable([format_row_cells(result, row) for row in (*result.rows, *result.references)]),
        TextTable([format_comparison_cells(result, each) for each in result.comparisons]),
        TextTable([*_iter_value_cells(result, point) for point in plan.points]),
        result.sentence(),
    ]
    report = Report(build_result_dict(result), build_result_records(result), blocks)
    return report.render(report_format)


def build_result_dict(result: ExperimentResult) -> dict[str, Any]:
    plan = result.plan

    def build_row(row: ConditionResult) -> dict[str, Any]:
        return {
            "arm": row.arm,
            "at": _get_at(row.point, row),
            "point": _fill_point(plan, row.point),
            **_build_row_statistics(row),
            **({"deployable": False} if _is_measured(row) else {}),
            "scores": [each.score for each in row.fit_results],
        }

    def build_comparison(comparison: Comparison) -> dict[str, Any]:
        return {
            "arm": comparison.row.arm,
            "against": comparison.baseline_row.arm,
            "at": _get_at(comparison.point, comparison.row, comparison.baseline_row),
            "point": _fill_point(plan, comparison.point),
            **_build_test_statistics(comparison),
        }

    def build_value(point: Point) -> dict[str, Any]:
        figures = {each.key: each.to_dict() for each in list_value_figures(result, point)}
        return {"point": dict(point), **figures}

    return {
        "id": result.run_id,
        "title": plan.title,
        "complete": result.is_complete,
        "metric": result.metric,
        "swept": plan.sweeps[0].key if len(plan.sweeps) == 1 else None,
        "sweeps": {key: list(values) for key, values in plan.sweeps},
        "classes": list(plan.classes),
        "validation": plan.validation.model_dump(mode="json") if plan.validation else None,
        "results": list(map(build_row, result.rows)),
        "references": list(map(build_row, result.references)),
        "comparisons": list(map(build_comparison, result.comparisons)),
        "train_only_value": list(map(build_value, plan.points)) if has_value_figures(plan) else [],
        "paper": dict(plan.reported),
        "summary": result.sentence(),
        "warnings": [str(each) for each in plan.warnings if each.code in _LEAKAGE_CODES],
        "notes": [str(each) for each in plan.warnings if each.code not in _LEAKAGE_CODES],
    }


def build_result_records(result: ExperimentResult) -> list[dict[str, Any]]:
    """Returns each row with its comparison against the baseline, and a column for each swept
    setting. An arm is repeated along any setting that only the baseline depends on."""
    against_baseline: dict[str, list[Comparison]] = {}
    for comparison in result.comparisons:
        if comparison.baseline_row.arm == result.baseline:
            against_baseline.setdefault(comparison.row.arm, []).append(comparison)

    def build_record(row: ConditionResult, point: Point) -> dict[str, Any]:
        values = {_get_heading(key): point.get(key) for key, _ in result.plan.sweeps}
        return {"arm": row.arm, "at": _get_at(point, row), **values, **_build_row_statistics(row)}

    records = []
    for row in (*result.rows, *result.references):
        if row.arm == result.baseline or row.condition.is_reference:
            records.append(build_record(row, row.point))
        for comparison in against_baseline.pop(row.arm, []):
            test = _build_test_statistics(comparison)
            low, high = test.pop("interval") or (None, None)
            record = build_record(comparison.row, comparison.point)
            records.append(record | {"against": result.baseline, **test, "low": low, "high": high})
    return records


def describe_training_problem(row: ConditionResult) -> str:
    """Returns an empty string if the nets converged."""
    if row.diverged_count:
        return f"{row.diverged_count} diverged"
    if row.is_cut_short:
        return f"cut short ({row.cut_short_count})"
    if row.mean and row.condition.probe and row.remaining_gain > MIN_RELATIVE_SHIFT * row.mean:
        gain = format_percent(row.remaining_gain / row.mean)
        return f"{gain} lower with patience {row.condition.probe.patience}"
    return ""


def format_row_cells(result: ExperimentResult, row: ConditionResult) -> dict[str, str]:
    accuracy, scale = row.get_mean("accuracy"), result.rows[0].mean
    has_references = bool(result.references)
    notes = [NOT_DEPLOYABLE * _is_measured(row), describe_training_problem(row)]
    return {
        "arm": row.arm,
        **_format_point_cells(result.plan, row.point),
        result.metric_name: format_number(row.mean, like=scale),
        "± SE": format_number(row.standard_error, like=scale),
        "accuracy": "" if accuracy is None else f"{accuracy:.1%}",
        "AUC": format_number(row.get_mean("auc"), like=1) if has_references else "",
        "Brier": format_number(row.get_mean("brier"), like=0.1) if has_references else "",
        "paper": result.plan.reported.get(row.arm, ""),
        "note": "; ".join(filter(None, notes)),
    }


def format_comparison_cells(result: ExperimentResult, comparison: Comparison) -> dict[str, str]:
    difference, scale = comparison.difference, result.rows[0].mean
    cells = {"arm": comparison.row.arm, "against": comparison.baseline_row.arm}
    cells |= _format_point_cells(result.plan, comparison.point)
    cells |= dict.fromkeys(("change", "95% interval", "p"), "")
    if difference:
        low, high = (format_number(end, sign=True, like=scale) for end in difference.get_interval())
        cells["change"] = format_number(difference.mean, sign=True, like=scale)
        cells |= {"95% interval": f"{low} to {high}", "p": format_p_value(comparison.p_value)}
    return cells | {"verdict": _format_verdict(comparison)}


def _iter_value_cells(result: ExperimentResult, point: Point) -> Iterator[dict[str, str]]:
    format_error = partial(format_number, like=result.rows[0].mean)
    for figure in list_value_figures(result, point):
        cells = {
            "train-only columns": VALUE_LABELS[figure.key],
            **_format_point_cells(result.plan, point),
            result.metric_name: format_error(figure.row.mean),
            "95% interval": " to ".join(map(format_error, figure.interval or ())),
        }
        if comparison := figure.comparison:
            if ends := figure.change_interval:
                change = format_change(comparison.relative_difference or 0)
                cells["change"] = f"{change} ({' to '.join(map(format_change, ends))})"
            verdict = comparison.verdict if comparison.sign else "inconclusive"
            cells["verdict"] = CAVEATS[comparison.caveat] if comparison.caveat else verdict
        yield cells


def _is_measured(row: ConditionResult) -> bool:
    return row.condition.is_reference and row.arm == MEASURED


def _format_verdict(comparison: Comparison) -> str:
    if comparison.caveat:
        return CAVEATS[comparison.caveat]
    if comparison.sign:
        return f"{comparison.verdict} by {format_percent(comparison.relative_difference or 0)}"
    difference, error = comparison.difference, comparison.baseline_row.mean
    if not (difference and difference.standard_error and error):
        return "inconclusive"
    effect = describe_detectable_effect(difference.minimum_detectable_effect / error)
    return f"inconclusive ({effect})"


def _format_point_cells(plan: Plan, point: Point) -> dict[str, str]:
    return {
        format_setting_name(_get_heading(key)): format_setting_value(point.get(key, "any"))
        for key, _ in plan.sweeps
    }


def _get_heading(key: str) -> str:
    return f"{key} (parameter)" if key in _RECORD_COLUMNS else key


def _fill_point(plan: Plan, point: Point) -> dict[str, Any]:
    """A swept setting that the row does not depend on is None."""
    return {key: point.get(key) for key, _ in plan.sweeps}


def _get_at(point: Point, *rows: ConditionResult) -> Any:
    """Returns the value of the only swept setting, or with no sweep the fixed noise or rho."""
    if len(rows[0].plan.sweeps) == 1:
        return next(iter(point.values()), None)
    return next((row.condition.quality for row in rows if row.condition.quality is not None), None)


def _build_row_statistics(row: ConditionResult) -> dict[str, Any]:
    input_share = row.get_mean("input_share")
    return {
        "mean": row.mean,
        "standard_error": row.standard_error,
        **{name: row.get_mean(name) for name in CLASS_METRICS if row.plan.classes},
        **({} if input_share is None else {"input_share": input_share}),
        "trials": len(row.fit_results),
        "diverged": row.diverged_count,
        "cut_short": row.cut_short_count,
        "remaining_gain": row.remaining_gain if row.condition.probe else None,
    }


def _build_test_statistics(comparison: Comparison) -> dict[str, Any]:
    difference = comparison.difference
    return {
        "difference": difference and difference.mean,
        "interval": difference and list(difference.get_interval()),
        "p": difference and difference.p_value,
        "verdict": comparison.verdict,
        "caveat": comparison.caveat,
        "detectable": difference and difference.minimum_detectable_effect,
    }
