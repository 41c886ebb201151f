"""Reports that list things: a table's columns, the presets and the stored runs."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from featlab._base.report import Report, TextTable
from featlab._base.text import format_count, format_sparkline, truncate_text
lazy from featlab.experiments.presets import Preset
lazy from featlab.experiments.store import StoredRun
lazy from featlab.tables.summary import summarise_table
lazy from featlab.tables.table import Table


def build_table_report(table: Table) -> Report:
    summary = summarise_table(table)
    columns = summary["columns"]
    rows = [
        {
            "column": column["name"],
            "kind": column["kind"],
            "missing": f"{column['missing']:,}",
            "shape": format_sparkline(column["histogram"]),
            "values": column["distribution"],
        }
        for column in columns
    ]
    reasons = {column["name"]: column["set_aside"] for column in columns if column["set_aside"]}
    blocks: list[str | TextTable] = [
        f"{table.name}: {format_count(table.row_count, 'row')}, "
        f"{format_count(len(columns), 'column')}",
        TextTable(rows),
        TextTable([{"excluded": name, "reason": reason} for name, reason in reasons.items()]),
        *(f"Note: {note}" for note in summary["notes"]),
    ]
    records = [{key: each[key] for key in each if key != "histogram"} for each in columns]
    return Report(summary, records, blocks)


def build_presets_report(presets: Sequence[Preset]) -> Report:
    records = [
        {"name": each.name, "title": each.title, "about": " ".join(each.about.split())}
        for each in presets
    ]
    rows = [each | {"about": truncate_text(each["about"], 50)} for each in records]
    hint = "Open one with: featlab NAME. Print its file with: featlab presets NAME"
    return Report({"presets": records}, records, [TextTable(rows), hint])


def build_runs_report(runs: Sequence[StoredRun]) -> Report:
    records = [
        {
            "id": run.id,
            "status": run.status,
            "started": datetime.fromtimestamp(run.started).astimezone().isoformat("T", "seconds"),
            "title": run.plan.title,
            "preset": run.preset,
            "trials": max(condition.trial_count for condition in run.plan.conditions),
            "changed": changed,
        }
        for run, changed in zip(runs, _list_changes(runs), strict=True)
    ]
    rows, details = [], []
    for run, record in zip(runs, records, strict=True):
        row = {key: str(value) for key, value in record.items() if key != "preset"}
        row["started"] = f"{datetime.fromtimestamp(run.started):%Y-%m-%d %H:%M}"
        rows.append(row | {"changed": truncate_text(row["changed"], 40)})
        details.append(record | {"settings": run.settings, "versions": run.versions})
    blocks: list[str | TextTable] = [TextTable(rows) if runs else "No runs are stored yet."]
    return Report({"runs": details}, records, blocks)


def _list_changes(runs: Sequence[StoredRun]) -> list[str]:
    """Returns, for each run, its differences from the previous run of the same title."""
    latest_by_title: dict[str, dict[str, Any]] = {}
    changes = []
    for run in reversed(runs):
        previous = latest_by_title.get(run.plan.title, run.settings)
        changes.append(
            " ".join(
                key if isinstance(value, dict) else f"{key}={value}".replace(" ", "")
                for key, value in run.settings.items()
                if previous.get(key, value) != value
            )
        )
        latest_by_title[run.plan.title] = run.settings
    return changes[::-1]
