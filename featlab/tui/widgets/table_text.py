"""Renders a table's column summaries and its rows, for the Data panel and the column dialog."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from rich.cells import cell_len
from rich.text import Text

from featlab._base.text import format_sparkline
from featlab.charts.text import fit_text, join_columns, make_text
from featlab.charts.theme import ChartTheme
from featlab.tables.table import Table
from featlab.tui.state.column_draft import ColumnUsage

_MAX_CELL_WIDTH = 16

type ColumnSummary = Mapping[str, Any]
"""An item of `summarise_table(table)["columns"]`."""


def render_column_summaries(
    summaries: Sequence[ColumnSummary],
    indices: Sequence[int],
    usages: Mapping[str, ColumnUsage],
    width: int,
    theme: ChartTheme,
) -> list[Text]:
    """Returns a header, and one line for each of `indices`."""
    name_width = min(max(6, *(cell_len(summary["name"]) for summary in summaries)), width // 4)
    field_count = 6 if width >= name_width + 52 else 5 if width >= name_width + 39 else 4

    def render_line(cells: Sequence[str], style: str) -> Text:
        name, usage, kind, missing, histogram, values = cells
        fields = [
            fit_text(name, name_width, style),
            fit_text(usage, 10, style),
            fit_text(kind, 8, theme.muted),
            fit_text(missing, 7, theme.muted, align_right=True),
            fit_text(histogram, 10, theme.muted),
            make_text(values, theme.muted),
        ]
        return fit_text(Text(" ").join(fields[:field_count]), width)

    lines = [render_line(["column", "use", "kind", "missing", "", "values"], theme.muted)]
    for summary in (summaries[index] for index in indices):
        usage, reason = usages[summary["name"]], summary["set_aside"]
        cells = [summary["name"], usage, summary["kind"], f"{summary['missing'] or ''}"]
        values = reason if reason and usage == "excluded" else summary["distribution"]
        cells += [format_sparkline(summary["histogram"]), values]
        lines.append(render_line(cells, _get_usage_style(usage, theme)))
    return lines


def render_table_rows(
    table: Table,
    rows: range,
    first_column: int,
    usages: Mapping[str, ColumnUsage],
    width: int,
    theme: ChartTheme,
) -> list[Text]:
    """Returns a header and one line for each of `rows`, from the column `first_column` on."""
    number_width = len(str(rows.stop))
    numbers = (fit_text(str(row + 1), number_width, theme.muted, align_right=True) for row in rows)
    blocks, used_width = [[Text(), *numbers]], number_width
    for name, column in list(table.columns.items())[first_column:]:
        if used_width >= width:
            break
        cells = column.take(np.array(rows, np.intp)).to_strings()
        cell_width = min(max(map(cell_len, (name, *cells))), _MAX_CELL_WIDTH)
        is_number, style = column.kind == "number", _get_usage_style(usages[name], theme)
        header = fit_text(name, cell_width, f"bold {style}", align_right=is_number)
        blocks.append([header, *(fit_text(x, cell_width, align_right=is_number) for x in cells)])
        used_width += cell_width + 2
    return [fit_text(line, width) for line in join_columns(blocks)]


def _get_usage_style(usage: ColumnUsage, theme: ChartTheme) -> str:
    styles = {
        "target": f"bold {theme.accent}",
        "input": "",
        "extra": theme.get_series_style(1).colour,
        "train-only": theme.get_series_style(2).colour,
        "excluded": theme.muted,
    }
    return styles.get(usage, theme.success)
