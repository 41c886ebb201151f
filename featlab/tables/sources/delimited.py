"""Loads delimited text with `pandas.read_csv`."""

import csv
import io
import re
import warnings
from dataclasses import dataclass
from itertools import pairwise, zip_longest
from pathlib import Path

import numpy as np
import pandas as pd

from featlab._base.errors import InputError
from featlab._base.warnings import DataWarning
from featlab.tables.formats import SourceFormat
from featlab.tables.limits import check_size
from featlab.tables.options import ReadOptions
from featlab.tables.parsing.cells import MISSING_MARKERS, normalize_cells
from featlab.tables.parsing.numbers import infer_decimal_mark
from featlab.tables.schema import Schema
from featlab.tables.sources.body import select_body
from featlab.tables.sources.dialect import Dialect, decode_text, detect_dialect
from featlab.tables.sources.grid import Grid, RawColumn
from featlab.tables.sources.header import Row, find_layout, is_head_complete
from featlab.tables.sources.lines import LineIndex, create_length_error
from featlab.tables.table import MAX_EXACT_INTEGER

_SEPARATOR_HINT = re.compile(rb'"?sep=(.)"?(?=\r?\n)')
# With this as its decimal mark, the parser converts integers and leaves the rest as text.
_NO_DECIMAL_MARK = "\x01"
# The parser is fastest on text if it infers the dtype, which it must not do for "007" or "TRUE".
_WORD = re.compile(r"(?i)^(?!(true|false|[-+]?(inf|infinity|nan))$).*([a-df-z:/]|\d-)")
_PLAIN_NUMBER_LINES = {
    mark: re.compile(rf"(?:-?(?!0\d)(?:\d{{1,15}}(?:{fraction})?|{fraction})(?:[eE][-+]?\d+)?\n)*+")
    for mark in (".", ",", _NO_DECIMAL_MARK)
    for fraction in [rf"[{mark}]\d+"]
}


def load_delimited(
    name: str, raw: bytes, options: ReadOptions, schema: Schema | None, path: Path | None
) -> Grid:
    """`path` is a file whose content is `raw`, if there is one."""
    known_encoding = schema and schema.source.encoding
    data, encoding = decode_text(name, raw, options.encoding, known_encoding or "cp1252")
    hint = _SEPARATOR_HINT.match(data)
    data = data[hint.end() :] if hint else data
    dialect = detect_dialect(name, data, options, hint and hint[1].decode(errors="replace"))
    head, line_ends = _read_head(name, data, dialect)
    layout = find_layout(head, options.header, schema)
    sample = [row for row in head[layout.start :] if any(row)]
    if sample and layout.header is None and layout.start and not options.separator:
        _check_decimal_commas(name, head[layout.start - 1], sample)
    width = max(map(len, [layout.header or [], *head[layout.start :]]))
    skipped_count = line_ends[layout.start - 1] if layout.start else 0
    lines = LineIndex(name, data, dialect, skipped_count)
    check_size(lines.count, width)

    decimal = options.decimal or infer_decimal_mark(
        cell for row in sample[: 2_000 // width + 1] for cell in row
    )
    expects_commas = any(each.format.decimal == "," for each in schema.columns) if schema else False
    mark = decimal or (_NO_DECIMAL_MARK if dialect.separator == ";" or expects_commas else ".")
    # pandas parses a path in parallel, which pays for long files.
    uses_path = data is raw and skipped_count <= 1 and lines.count > 100 * width
    parser = _Parser(lines, width, mark, path if uses_path else None)
    columns = parser.parse_columns(sample)
    lines.map_records(len(columns[0].values), width)
    body = select_body(name, columns, layout, schema, lines)

    def reload_as_text(indices: list[int]) -> list[RawColumn]:
        reloaded = parser.parse_text([body.column_indices[index] for index in indices])
        return [column.take(body.rows) for column in reloaded]

    found = body.warnings + lines.check_short_rows(body)
    is_code_page = not encoding.lower().startswith("utf")
    if is_code_page and options.encoding is None:
        message = f"Read as {encoding} text. If letters look wrong, pass --encoding."
        found.insert(0, DataWarning("encoding", message))
    if len(body.columns) == 1 and schema is None and not options.separator:
        message = "Read as one column. If it should be more, pass --separator."
        found.insert(0, DataWarning("single_column", message))
    source = SourceFormat(layout.header_rows, dialect.separator, encoding if is_code_page else None)
    return Grid(body.names, body.columns, found, source, body.units, decimal, reload_as_text)


def _read_head(name: str, data: bytes, dialect: Dialect) -> tuple[list[Row], list[int]]:
    """Returns the first rows, and the number of the line on which each ends."""
    records, rows, line_ends = dialect.iter_records(io.BytesIO(data)), [], [0]
    try:
        for record in records:
            check_size(0, len(record))
            rows.append(normalize_cells(record))
            line_ends.append(records.line_num)
            if is_head_complete(rows):
                break
    except csv.Error:
        raise create_length_error(name, line_ends[-1] + 1) from None
    if not any(map(any, rows)):
        raise InputError(f"{name} is empty.")
    # numpy.savetxt writes the header as a comment.
    for row, following in pairwise(rows):
        if dialect.separator == " " and row[:1] == ["#"] and len(row) == len(following) + 1:
            row[:] = row if "#" in following else row[1:]
    return rows, line_ends[1:]


def _check_decimal_commas(name: str, above: Row, sample: list[Row]) -> None:
    if len(above) == 1 and all(re.fullmatch(r"-?\d+(,\d+)?", ",".join(row)) for row in sample):
        raise InputError(
            f"{name} holds either two columns or one with decimal commas. "
            "Pass --separator , for two or --separator ';' for one."
        )


@dataclass(frozen=True)
class _Parser:
    lines: LineIndex
    width: int
    decimal: str
    path: Path | None

    def parse_columns(self, sample: list[Row]) -> list[RawColumn]:
        """Lets pandas convert the columns that hold only plain numbers in `sample`."""
        dtypes: dict[int, object] = {}
        markers, code_lengths = {}, {}
        for index, cells in enumerate(zip_longest([""] * self.width, *sample, fillvalue="")):
            distinct = set(cells)
            others = distinct - MISSING_MARKERS
            joined = "\n".join([*others, ""])
            if not _PLAIN_NUMBER_LINES[self.decimal].fullmatch(joined):
                dtypes |= {} if any(map(_WORD.search, others)) else {index: object}
                continue
            if len(distinct) > len(others) + 1:
                markers[index] = distinct - others
            if self.decimal not in joined and len(lengths := set(map(len, others))) == 1:
                code_lengths[index] = 0 if "-" in joined else lengths.pop()
        columns = {}
        for index, series in self._read_csv(dtypes, markers).items():
            if series.dtype.kind in "iuf":
                if _keeps_spelling(values := np.asarray(series.array), code_lengths.get(index, 0)):
                    columns[index] = RawColumn(values)
            elif index in dtypes or (
                isinstance(series.dtype, pd.StringDtype) and index not in markers
            ):
                columns[index] = RawColumn.from_cells(series)
        # A word, a padded code or a long id below the sample shows that a column is not plain.
        if remaining := [index for index in range(self.width) if index not in columns]:
            columns |= zip(remaining, self.parse_text(remaining), strict=True)
        return [columns[index] for index in range(self.width)]

    def parse_text(self, indices: list[int]) -> list[RawColumn]:
        frame = self._read_csv(dict.fromkeys(indices, object), {})
        return [RawColumn.from_cells(frame[index]) for index in indices]

    def _read_csv(self, dtypes: dict[int, object], markers: dict[int, set[str]]) -> pd.DataFrame:
        dialect, skipped_count = self.lines.dialect, self.lines.skipped_count if self.path else 0
        na_values = {index: markers.get(index, [""]) for index in range(self.width)}
        try:
            with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
                return pd.read_csv(
                    self.path or self.lines.open_body(),
                    skiprows=skipped_count,
                    compression=None,
                    engine="c",
                    sep=r"\s+" if dialect.separator == " " else dialect.separator,
                    header=None,
                    names=range(self.width),
                    dtype=dtypes,
                    keep_default_na=False,
                    na_values=na_values if markers else [""],
                    skip_blank_lines=False,
                    low_memory=self.lines.count > 20 * self.width,
                    decimal=self.decimal,
                    **dialect.get_keywords(),
                )
        except pd.errors.ParserError as error:
            raise self.lines.explain_error(error, self.width, skipped_count) from None


def _keeps_spelling(values: np.ndarray, code_length: int) -> bool:
    """Whether conversion lost no digits. `code_length` is the sample's fixed width, or 0."""
    if code_length > 2 and np.fmin.reduce(values, initial=10**15) < 10 ** (code_length - 1):
        return False
    return np.fmax.reduce(values, initial=0) < MAX_EXACT_INTEGER
