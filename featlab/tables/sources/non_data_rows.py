"""Finds rows that are not observations: totals, footnotes, comments and repeated headers."""

import re

import numpy as np

from featlab.tables.parsing.numbers import parse_numbers
from featlab.tables.schema import Schema
from featlab.tables.sources.grid import RawColumn
from featlab.tables.sources.header import Layout, is_value

_TOTAL = re.compile(
    r"(?i)((grand|overall|sub)[- ]?)?(total[se]?|totaal|sum|summe|gesamt(summe|ergebnis)?"
    r"|合计|合計)( général| general)?:?"
)
# These are also levels and names, as "Average" and "Max" are.
_STATISTIC = re.compile(
    r"(?i)(?P<central>average|avg|mean|median|mittelwert|moyenne|promedio)\.?:?"
    r"|(min(imum)?|max(imum)?|count|n|sd|st(an)?d(ard)?\.? ?(dev(iation)?)?|stdev|all)\.?:?"
)
_SUBTOTAL = re.compile(r"(?i)\b(sub)?total\b|summe\b")
_FOOTNOTE = re.compile(r"```|[#*©].*|\w+( \w+)?: .+|\(\d+ rows?.*\)")
_SOURCE_NOTE = re.compile(r"(?i)(sources?|notes?|quelle): .+")
_MAX_FOOTER_ROWS = 50
_MAX_LABEL_COLUMNS = 2
_MAX_CHECKED_COLUMNS = 30


def find_footer_rows(
    columns: list[RawColumn], is_filled: np.ndarray, rows: np.ndarray, schema: Schema | None
) -> list[int]:
    """Returns those of the last `rows` that are footnotes or statistics of the rows above."""
    footnotes: list[int] = []
    labelled: list[tuple[int, int]] = []
    end = len(rows)
    while end > max(1, len(rows) - _MAX_FOOTER_ROWS):
        row, above = int(rows[end - 1]), rows[: end - 1]
        filled = np.flatnonzero(is_filled[:, row]).tolist()
        if not filled:
            break
        if _is_footnote(columns, is_filled, filled, row, above):
            footnotes.append(row)
        elif (label := _find_label(columns, filled, row, above, schema)) is not None:
            labelled.insert(0, (row, label))
        elif _is_unlabelled_total(columns, is_filled, filled, row, above):
            footnotes.append(row)
        else:
            break
        end -= 1
    has_total = any(_TOTAL.fullmatch(columns[j].get_text(row)) for row, j in labelled)
    for count, (row, j) in enumerate(labelled):
        above, text = np.setdiff1d(rows[rows < row], footnotes), columns[j].get_text(row)
        statistic = _STATISTIC.fullmatch(text)
        is_likely = not statistic or bool(statistic["central"])
        has_gaps = (is_filled[:, above[-100:]].all(axis=1) & ~is_filled[:, row]).any()
        if (
            (is_likely and (has_gaps or (has_total and schema is None)))
            or (is_likely and is_value(columns[j].get_text(int(above[-1]))))
            or _matches_statistics(columns, row, above)
        ):
            return sorted(footnotes + [row for row, _ in labelled[count:]])
    return sorted(footnotes)


def find_interior_rows(
    columns: list[RawColumn], is_filled: np.ndarray, rows: np.ndarray, layout: Layout
) -> list[int]:
    """Returns those of `rows` that repeat the header, are comments or are subtotals."""
    found: set[int] = set()
    header = layout.header or []
    is_all_text = not any(column.is_numeric for column in columns[: len(header)])
    for j, column in enumerate(columns[:_MAX_LABEL_COLUMNS]):
        if column.cells is None:
            continue
        joined = "\n".join(column.texts)
        if is_all_text and j < len(header) and header[j] and header[j] in column.texts:
            repeats = _find_rows(column, rows, re.compile(f"^{re.escape(header[j])}$"))
            # A lone word, or a row of words in a table of words, may be data.
            if len(header) > 1 and len(repeats) * 2 < len(rows):
                found.update(r for r in repeats if _equals_header(columns, r, header))
        if j == 0 and len(columns) > 1 and "#" in joined:
            comments = _find_rows(column, rows, re.compile("^# "))
            found.update(row for row in comments if is_filled[:, row].sum() == 1)
        if any(word[0] in joined and word in joined for word in ("otal", "OTAL", "umme")):
            previous = -1
            for row in _find_rows(column, rows, _SUBTOTAL)[:1000]:
                group = rows[np.searchsorted(rows, previous + 1) : np.searchsorted(rows, row)]
                if len(group) > 1 and _matches_statistics(columns, row, group, only_sums=True):
                    found.add(row)
                previous = row
    return sorted(found)


def _find_rows(column: RawColumn, rows: np.ndarray, pattern: re.Pattern[str]) -> list[int]:
    is_match = np.array([bool(pattern.search(text)) for text in column.texts])
    return rows[is_match[column.values[rows]]].tolist()


def _equals_header(columns: list[RawColumn], row: int, header: list[str]) -> bool:
    return all(column.get_text(row) == name for column, name in zip(columns, header, strict=False))


def _is_footnote(
    columns: list[RawColumn], is_filled: np.ndarray, filled: list[int], row: int, above: np.ndarray
) -> bool:
    column = columns[filled[0]]
    text = column.get_text(row)
    if text == "```":
        return True
    if len(columns) == 1 or (len(filled) > 1 and not _SOURCE_NOTE.fullmatch(text)):
        return False
    # An id such as "#12" or "Ann Marie Lee" resembles the cells above it. A footnote does not.
    recent = above[-100:]
    complete = recent[is_filled[:, recent].sum(axis=0) > 1]
    others = [column.get_text(each) for each in complete.tolist()]
    if _FOOTNOTE.fullmatch(text):
        return not any(map(_FOOTNOTE.fullmatch, others))
    if text.count(" ") < 2 or is_value(text):
        return False
    most_spaces = max((other.count(" ") for other in others), default=0)
    return any(map(is_value, others[-3:])) or text.count(" ") > most_spaces + 2


def _find_label(
    columns: list[RawColumn], filled: list[int], row: int, above: np.ndarray, schema: Schema | None
) -> int | None:
    """Returns the index of the column in which `row` is labelled as a statistic."""
    texts = ((j, columns[j].get_text(row)) for j in filled if columns[j].cells is not None)
    j, text = next(((j, text) for j, text in texts if not is_value(text)), (0, ""))
    if not (_TOTAL.fullmatch(text) or _STATISTIC.fullmatch(text)):
        return None
    is_level = schema is not None and any(text in column.levels for column in schema.columns)
    return None if is_level or columns[j].values[row] in columns[j].values[above] else j


def _is_unlabelled_total(
    columns: list[RawColumn], is_filled: np.ndarray, filled: list[int], row: int, above: np.ndarray
) -> bool:
    lacks_label = not is_filled[0, row] and is_filled[0, above].all()
    if not lacks_label or len(filled) < 2 or len(above) < 5:
        return False
    return _matches_statistics(columns, row, above, only_sums=True)


def _matches_statistics(
    columns: list[RawColumn], row: int, above: np.ndarray, *, only_sums: bool = False
) -> bool:
    """Whether most numbers in `row` are one statistic of the rows `above`, after rounding."""
    matches = []
    for column in columns[:_MAX_CHECKED_COLUMNS]:
        if column.cells is None:
            values = column.values[[*above, row]].astype(float)
        else:
            part = column.take(np.append(above, row))
            numbers = parse_numbers(part.texts, part.native_numbers)
            values = numbers.get_values(numbers.infer_decimal_mark() or ".")[part.values]
        stated, present = values[-1], values[:-1][np.isfinite(values[:-1])]
        if not np.isfinite(stated) or len(present) < 2:
            continue
        statistics = [present.sum() if present.sum() not in present else np.nan]
        if not only_sums:
            statistics += [present.mean(), np.median(present), present.std(ddof=1), len(present)]
            statistics += [present.min(), present.max()]
        decimals = next((n for n in range(7) if round(stated, n) == stated), 7)
        tolerance = min(0.51 * 10.0**-decimals, 0.05 * present.std()) + 1e-9 * abs(stated)
        matches.append(np.abs(np.array(statistics) - stated) <= tolerance)
    return bool(matches) and np.mean(matches, axis=0).max() > 0.5
