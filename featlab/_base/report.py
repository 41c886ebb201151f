"""The four formats of every report. Users' text stays text in each."""

import csv
import io
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from rich.cells import cell_len
lazy import pandas as pd

from featlab._base.text import escape_formula, sanitize_text

ReportFormat = Literal["text", "json", "csv", "markdown"]
FORMAT_BY_SUFFIX: dict[str, ReportFormat] = {
    ".txt": "text",
    ".json": "json",
    ".csv": "csv",
    ".md": "markdown",
}

_MARKDOWN_SPECIALS = re.compile(r"([\\`*\[\]<>|&~$]|(?<!\w)_|_(?!\w))")
_NUMERIC_CELL = re.compile(r"[-+±]?[\d.,]+(e[-+]\d+)?%?|<?0\.\d+|")


@dataclass(frozen=True)
class TextTable:
    """Rows of text cells by heading. Empty columns are left out."""

    rows: Sequence[Mapping[str, str]]


@dataclass(frozen=True, repr=False)
class Report:
    """What a command prints, in any of its formats.

    Attributes
    ----------
    data : dict
        The JSON form.
    records : sequence of mappings
        The rows of the CSV form.
    blocks : sequence
        The paragraphs and tables of the text and Markdown forms.

    Examples
    --------
    >>> import featlab
    >>> report = featlab.inspect("sklearn:diabetes")
    >>> report.render("text").splitlines()[0]
    'diabetes: 442 rows, 11 columns'
    >>> report.to_frame()["name"].tolist()[:3]
    ['age', 'sex', 'bmi']
    """

    data: dict[str, Any]
    records: Sequence[Mapping[str, Any]]
    blocks: Sequence[str | TextTable] = field(default_factory=list)

    def render(self, format: ReportFormat) -> str:
        """Return the report as "text", "json", "csv" or "markdown"."""
        if format == "json":
            return json.dumps(self.data, indent=2, allow_nan=False) + "\n"
        if format == "csv":
            names = list(dict.fromkeys(name for record in self.records for name in record))
            return format_csv(
                [names, *([each.get(name) for name in names] for each in self.records)]
            )
        escape = sanitize_text if format == "text" else _escape_markdown
        parts = [
            escape(block) if isinstance(block, str) else _render_table(block, format)
            for block in self.blocks
        ]
        return "\n\n".join(filter(None, parts)) + "\n"

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON form."""
        return self.data

    def to_frame(self) -> pd.DataFrame:
        """Return the CSV form as a pandas DataFrame."""
        return pd.DataFrame(self.records)

    def __repr__(self) -> str:
        return self.render("text")


def format_csv(rows: Iterable[Sequence[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [escape_formula(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    return text.getvalue()


def format_number(value: float | None, *, sign: bool = False, like: float | None = None) -> str:
    """Uses the decimals that give `like`, or else `value`, four significant digits."""
    if value is None:
        return ""
    size = abs(like if like else value)
    if size and not 1e-4 <= size < 1e9:
        return f"{value:{'+' * sign}.3e}"
    decimals = max(3 - int(f"{size:e}".split("e")[1]), 0)
    return f"{value:{'+' * sign}.{decimals}f}"


def format_p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def _escape_markdown(text: str) -> str:
    return _MARKDOWN_SPECIALS.sub(r"\\\1", sanitize_text(text))


def _render_table(table: TextTable, format: ReportFormat) -> str:
    escape = sanitize_text if format == "text" else _escape_markdown
    headings = dict.fromkeys(name for row in table.rows for name in row)
    columns = [
        [escape(cell) for cell in (name, *(row.get(name, "") for row in table.rows))]
        for name in headings
        if any(row.get(name) for row in table.rows)
    ]
    if format == "markdown":
        lines = [" | ".join(cells) for cells in zip(*columns, strict=True)]
        lines[1:1] = [" | ".join("---" for _ in columns)] if lines else []
        return "\n".join(f"| {line} |" for line in lines)
    padded = [_align_column(column) for column in columns]
    return "\n".join("  ".join(cells).rstrip() for cells in zip(*padded, strict=True))


def _align_column(column: list[str]) -> list[str]:
    width = max(map(cell_len, column))
    is_numeric = all(_NUMERIC_CELL.fullmatch(cell) for cell in column[1:])
    gaps = [" " * (width - cell_len(cell)) for cell in column]
    return [
        gap + cell if is_numeric else cell + gap for gap, cell in zip(gaps, column, strict=True)
    ]
