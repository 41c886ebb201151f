"""How a file and its columns are written.

These are plain dataclasses, so that workers can unpickle a `Column` without importing pydantic.
`Schema` validates and stores them: their field names are part of the model format.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

ColumnKind = Literal["number", "category", "date", "text"]
DecimalMark = Literal[".", ","]
DateOrder = Literal["day-first", "month-first"]
TimeNotation = Literal["h:mm", "m:ss"]
LabelDtype = Literal["bool", "int", "float", "str"]


@dataclass(frozen=True)
class CellFormat:
    """The format of one column's cells. None means that the training data did not show it.

    Attributes
    ----------
    decimal
        The decimal mark.
    unit
        The unit of a number, such as "kg", "$" or "%". Percentages are read as fractions.
    time_notation
        Set for clock times and durations, which are read as seconds: the meaning of "08:07".
    date_order
        The meaning of "01/02/2024".
    date_separator
        The character between the day and the month, in dates that end with the year.
    century_start
        The earliest year that a two-digit year can mean.
    time_zone
        The zone of timestamps that state none: an IANA name or an offset such as "+03:00".
    booleans
        The levels that mean false and true.
    missing_markers
        Spellings of a missing value besides the standard ones, declared or inferred.
    sentinels
        Values such as -999 that were not declared, and were read as missing.
    label_dtype
        The type of the column's values when they are predicted as class labels.
    label_spellings
        Pairs of a level and the string in the data frame, where the two differ.
    is_legacy
        Whether the column belongs to a format 1 model, which was trained on "12%" as 12, on
        "<1.5" as missing, and on "UTC+03:00" as three hours behind UTC.
    """

    __pydantic_config__: ClassVar[Any] = {"extra": "forbid", "allow_inf_nan": False}

    decimal: DecimalMark | None = None
    unit: str | None = None
    time_notation: TimeNotation | None = None
    date_order: DateOrder | None = None
    date_separator: str | None = None
    century_start: int | None = None
    time_zone: str | None = None
    booleans: tuple[str, str] | None = None
    missing_markers: tuple[str, ...] = ()
    sentinels: tuple[float, ...] = ()
    label_dtype: LabelDtype = "str"
    label_spellings: tuple[tuple[str, str], ...] = ()
    is_legacy: bool = False


@dataclass(frozen=True)
class SourceFormat:
    """The format of a table's source. `header_rows` is 0 for arrays and files with no header."""

    __pydantic_config__: ClassVar[Any] = {"extra": "forbid"}

    header_rows: int = 1
    separator: str | None = None
    encoding: str | None = None
    sheet: str | None = None
