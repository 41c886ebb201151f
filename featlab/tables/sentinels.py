"""Finds values such as -999 that stand for a missing value."""

import re
from typing import NamedTuple

import numpy as np

from featlab._base.errors import InputError
from featlab._base.text import join_words
from featlab.tables.table import Column, format_exact_number
lazy from featlab.tables.options import format_option

DATE_SENTINELS = np.array(
    ["0001-01-01", "1753-01-01", "1899-12-30", "1899-12-31", "1900-01-01", "2999-12-31",
     "9999-01-01", "9999-09-09", "9999-12-31"],
    dtype="datetime64[D]",
).astype(float)  # fmt: skip
_CONVENTIONAL = re.compile(
    r"-?99+[789](\.9+)?|-99(\.9+)?|-?(8{3,}|7{3,})|-3276[78]|-?214748364[78]|-?[\d.]+e\+3[0-8]"
)
# These are often real values.
_DOUBTFUL = re.compile(r"-1|-9|-?(99(\.9+)?|98|88|77)")


class Sentinel(NamedTuple):
    value: float
    row_count: int
    is_certain: bool


def format_sentinel(value: float) -> str:
    """Spells -999.9 as such even if it was stored as a float32."""
    return f"{value:.7g}" if value % 1 or abs(value) > 1e20 else format_exact_number(value)


def is_conventional_sentinel(value: float) -> bool:
    return bool(_CONVENTIONAL.fullmatch(format_sentinel(value)))


def _is_candidate(value: float) -> bool:
    if -9 < value < 77:
        return value == -1
    return is_conventional_sentinel(value) or bool(_DOUBTFUL.fullmatch(format_sentinel(value)))


def find_sentinels(values: np.ndarray, low: float, high: float) -> list[Sentinel]:
    """Returns the usual codes that are far from all other values. `low` to `high` is the range."""
    is_low_code, is_high_code = low < 0 and _is_candidate(low), _is_candidate(high)
    if is_high_code and not is_low_code:  # Ages and percentages often end at 99.
        is_high_code = not ((values > (low + high) / 2) & (values < 0.75 * high)).any()
    if not (is_low_code or is_high_code):
        return []
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    start, stop = 0, len(distinct)
    while start < stop and distinct[start] < 0 and _is_candidate(distinct[start]):
        start += 1
    while stop > start and _is_candidate(distinct[stop - 1]):
        stop -= 1
    if stop - start < 2:
        return []
    low, high = distinct[start], distinct[stop - 1]
    spread, sentinels = high - low, []
    for index in (*range(start), *range(stop, len(distinct))):
        value, count = float(distinct[index]), int(counts[index])
        gap = max(low - value, value - high)
        is_only_negative = value < 0 <= low and (value <= -9 or gap > max(spread / 5, 2))
        if not (is_only_negative or gap > max(spread, 2)):
            continue
        if is_conventional_sentinel(value):
            is_certain = value < 0 or count > 1 or gap > 5 * spread
        else:
            is_certain = value != -1 and count > 1 and gap > 5 * spread
        sentinels.append(Sentinel(value, count, bool(is_certain)))
    return sentinels


def check_no_sentinels(target: Column) -> None:
    """Raises InputError if the target had a sentinel that the user did not declare."""
    if target.kind == "date" or not (codes := [*map(format_sentinel, target.format.sentinels)]):
        return
    options = " ".join(format_option("--missing", target.name, code) for code in codes)
    raise InputError(
        f"The target {target.name!r} has {join_words(codes)}, far from all its other values. "
        f"If that means a missing value, pass {options}. "
        f"If it is a real value, pass {format_option('--kind', target.name, 'number')}."
    )
