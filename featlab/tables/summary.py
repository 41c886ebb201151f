"""Summarises each column of a table, for printing or for JSON."""

from typing import Any

import numpy as np

from featlab._base.text import truncate_text
from featlab.tables.table import Column, Table, format_dates

_MAX_BARS = 10


def summarise_table(table: Table) -> dict[str, Any]:
    columns = [_summarise_column(column) for column in table.columns.values()]
    return {"rows": table.row_count, "columns": columns, "notes": [*map(str, table.warnings)]}


def _summarise_column(column: Column) -> dict[str, Any]:
    present = column.values[~np.isnan(column.values)]
    describe = _describe_levels if column.levels else _describe_quantiles
    distribution, histogram = describe(column, present) if len(present) else ("", [])
    return {
        "name": column.name,
        "kind": column.kind,
        "missing": column.missing_count,
        "mean": _compute_mean(column, present) if len(present) else None,
        "distribution": distribution,
        "histogram": histogram,
        "set_aside": column.exclusion_reason,
    }


def _compute_mean(column: Column, present: np.ndarray) -> float | None:
    if column.kind == "category":
        try:
            present = np.array(column.levels, dtype=float)[present.astype(np.intp)]
        except ValueError:
            return None
    elif column.kind != "number":
        return None
    mean = float(present.mean())
    return mean if np.isfinite(mean) else None


def _describe_quantiles(column: Column, present: np.ndarray) -> tuple[str, list[int]]:
    low, _, high = quantiles = np.quantile(present, [0, 0.5, 1])
    has_fractions = (present % 1).any()
    if column.kind == "date":
        texts = format_dates(quantiles if has_fractions else np.floor(quantiles))
    else:
        texts = [f"{each:.0f}" if 1e5 <= abs(each) < 1e12 else f"{each:.5g}" for each in quantiles]
    unit = " s" if column.format.time_notation else ""
    if low == high:
        return f"always {texts[0]}{unit}", [len(present)]
    # Integers over a short range get one bar each.
    bar_count = int(high - low) + 1 if high - low < _MAX_BARS and not has_fractions else _MAX_BARS
    bars = np.minimum(((present - low) / (high - low) * bar_count).astype(np.intp), bar_count - 1)
    return f"{texts[0]} to {texts[2]}{unit}, median {texts[1]}", np.bincount(bars).tolist()


def _describe_levels(column: Column, present: np.ndarray) -> tuple[str, list[int]]:
    counts = np.bincount(present.astype(np.intp))
    level_count = np.count_nonzero(counts)
    top = np.argsort(-counts, kind="stable")[: min(level_count, _MAX_BARS)]
    shares = [
        f"{truncate_text(column.levels[i], 24)} {counts[i] / len(present):.0%}" for i in top[:3]
    ]
    remainder = f" and {level_count - 3:,} more" if level_count > 3 else ""
    return ", ".join(shares) + remainder, counts[top].tolist()
