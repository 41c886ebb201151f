"""Detects a text file's encoding with chardet, and its separator and quotes with CleverCSV."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Any

import numpy as np
lazy import chardet
lazy import clevercsv

from featlab._base.errors import InputError
from featlab.tables.options import ReadOptions
from featlab.tables.parsing.cells import MISSING_MARKERS
from featlab.tables.parsing.dates import is_date
from featlab.tables.parsing.numbers import is_number

# Given more code pages, the detector confuses the Latin ones on short files.
_UNICODE_ENCODINGS = [
    "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be",
]  # fmt: skip
_DETECTION_BYTES = 1 << 12
_SEPARATORS = ",;\t|"
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_QUOTES = {"double": '"', "single": "'", "none": None}
_TOKEN = re.compile(r'"[^"]*"|\S+')


def decode_text(name: str, raw: bytes, encoding: str | None, code_page: str) -> tuple[bytes, str]:
    """Returns the text as UTF-8 whose lines end in LF or CRLF, and its encoding.

    `code_page` is the encoding of a file that is not Unicode, unless `encoding` is given.
    """
    is_ascii = raw.isascii()
    if encoding is None and is_ascii and b"\0" not in raw[:_DETECTION_BYTES]:
        encoding = "utf-8"
    if encoding is None:
        first_non_ascii = 0 if is_ascii else int((np.frombuffer(raw, np.int8) < 0).argmax())
        detected = chardet.detect(
            raw,
            max_bytes=first_non_ascii + _DETECTION_BYTES,
            include_encodings=[*_UNICODE_ENCODINGS, "cp1252"],
            compat_names=False,
        )["encoding"]
        # Text that is padded with NULs is reported as binary, with no encoding.
        encoding = "utf-8" if is_ascii and detected in (None, "cp1252") else detected
        encoding = code_page if encoding == "cp1252" else encoding or "utf-8"
    try:
        text = "" if is_ascii and encoding == "utf-8" else raw.decode(encoding)
        data = (raw if encoding == "utf-8" else text.encode()).removeprefix(b"\xef\xbb\xbf")
    except LookupError:
        raise InputError(f"--encoding: there is no text encoding {encoding!r}.") from None
    except UnicodeError as error:
        raise InputError(
            f"{name} is not {encoding} text: {error}. If it is text, pass --encoding."
        ) from None
    if len(re.findall(rb"[\x01-\x08\x0e-\x19]", data[:4000])) > len(data[:4000]) / 50:
        raise InputError(f"{name} is not delimited text, a workbook or Parquet.")
    if b"\r" in data and re.search(rb"\r(?!\n)", data):
        data = re.sub(rb"\r+\n|\r", b"\n", data)
    data = data.removesuffix(b"\x1a")  # the end-of-file mark of DOS
    return (data.replace(b"\0", b"") if b"\0" in data else data), encoding


@dataclass(frozen=True)
class Dialect:
    """A `separator` of " " stands for any run of spaces and tabs."""

    separator: str
    quote: str | None = '"'
    escape: str | None = None
    is_quote_declared: bool = False
    has_padding: bool = True

    def get_keywords(self) -> dict[str, Any]:
        """Returns the keyword arguments that the csv module and pandas have in common."""
        quoting = {"quotechar": self.quote} if self.quote else {"quoting": csv.QUOTE_NONE}
        return {**quoting, "escapechar": self.escape, "skipinitialspace": self.has_padding}

    def iter_records(self, lines: Iterable[bytes]) -> Any:
        """Returns a `csv.reader`. It serves the few rows that are inspected one by one."""
        texts = map(bytes.decode, lines)
        aligned = (text.replace("\t", " ").strip() + "\n" for text in texts)
        source = aligned if self.separator == " " else texts
        return csv.reader(source, delimiter=self.separator, **self.get_keywords())


def detect_dialect(name: str, data: bytes, options: ReadOptions, hint: str | None) -> Dialect:
    """`hint` is the separator that the file declares in a `sep=` line."""
    separator = _SEPARATOR_NAMES.get(options.separator or "", options.separator) or hint
    if separator is not None and (len(separator.encode()) != 1 or separator in '"\n\r'):
        raise InputError(f"--separator takes one character, 'tab' or 'space', not {separator!r}.")
    lines = _sample_lines(data)
    if not lines:
        raise InputError(f"{name} is empty.")
    candidates = [separator] if separator else _list_frequent_separators(lines)
    # The detector is slow. With one candidate it only has to find single quotes and escapes.
    line_count = 2 if len(candidates) == 1 else max(3, 2_000 // len(lines[-1]))
    quoted = [line for line in lines[1:-line_count] if "'" in line or "\\" in line][:3]
    sample = "\n".join([lines[0], *quoted, *lines[1:][-line_count:], ""])
    detected = None
    if len(candidates) != 1 or "'" in sample or "\\" in sample:
        detected = clevercsv.Detector().detect(sample, delimiters=candidates or [","])
    if separator is None:
        separator = (detected and detected.delimiter) or "".join(candidates)
        if len(separator) > 1:
            raise InputError(f"Cannot tell what separates the fields of {name}. Pass --separator.")
        if _is_whitespace_separated(lines, separator):
            separator = " "
    separator = separator or ","
    # An apostrophe is a quote only where it encloses a whole field, unlike in 't Hart or O'Neil.
    boundary = re.escape(separator)
    is_single_quoted = detected is not None and detected.quotechar == "'" and re.search(
        rf"(?m)(^|{boundary}) *'[^'\n]*' *({boundary}|$)", sample
    )  # fmt: skip
    quote = _QUOTES[options.quote or ("single" if is_single_quoted else "double")]
    escape = "\\" if detected and detected.escapechar == "\\" else None
    # Skipping spaces after separators slows the parser by a third.
    has_padding = separator == " " or any(f"{separator} " in separator + line for line in lines)
    return Dialect(separator, quote, escape, options.quote is not None, has_padding)


def _sample_lines(data: bytes) -> list[str]:
    """Returns the start of the first lines that are not blank or comments."""
    lines = (line[:1000].decode(errors="ignore").rstrip("\r\n") for line in io.BytesIO(data))
    nonblank = [line for line in islice(lines, 200) if line.strip()]
    return ([line for line in nonblank if not line.startswith("#")] or nonblank)[:60]


def _list_frequent_separators(lines: list[str]) -> list[str]:
    """Returns the separators in most of the lines, or in most of those below a long title."""
    return [
        separator
        for separator in _SEPARATORS
        if sum(separator in line for line in lines) * 2 > len(lines)
        or (len(lines) > 1 and all(separator in line for line in lines[-2:]))
    ]


def _is_whitespace_separated(lines: list[str], separator: str) -> bool:
    """Whether the fields that `separator` gives are several values with spaces between them."""
    if separator:
        # Tabs may be mixed with spaces. Commas may be decimal marks, if the header has none.
        is_tab = separator == "\t"
        first = next((line for line in lines if is_tab and separator in line), lines[0])
        is_regular = len({len(_TOKEN.findall(line)) for line in (first, *lines[-3:])}) == 1
        fields = "\t".join(lines[-3:]).split("\t")
        return (
            is_regular
            and (is_tab or separator not in first)
            and any(map(_has_adjacent_numbers, fields))
        )
    rows = [_TOKEN.findall(line) for line in lines if not is_number(line) and not is_date(line)]
    widths = Counter(len(row) for row in rows if len(row) > 1 and any(map(is_number, row)))
    if not widths or widths.total() * 2 < len(lines):
        return False
    # One name above "12 Main Street" is a single column.
    return len(_TOKEN.findall(lines[0])) > 1 or widths.most_common(1)[0][0] > 3


def _has_adjacent_numbers(text: str) -> bool:
    is_numeric = [is_number(token) or token in MISSING_MARKERS for token in _TOKEN.findall(text)]
    return any(map(all, pairwise(is_numeric))) and not is_number(text.strip())
