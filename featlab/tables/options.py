"""Options for reading a table.

A field declared with `declare_option` is also a command-line option, a key of the `[table]`
section of an experiment file, and a keyword argument of the Python functions.
"""

import shlex
from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from featlab._base.errors import InputError, suggest_name
from featlab._base.text import format_value
from featlab.tables.formats import ColumnKind, DateOrder, DecimalMark


def declare_option(
    description: str, default: Any = None, *, metavar: str | None = None, flag: str | None = None
) -> Any:
    """`flag` is the command-line spelling, where it differs from the field's name."""
    command_line = {"metavar": metavar, "flag": flag}
    return Field(default=default, description=description, json_schema_extra={**command_line})


class ReadOptions(BaseModel):
    """How to read a table. Whatever is left unset is inferred from the file."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    sheet: str | None = declare_option("The sheet of a workbook.", metavar="NAME")
    encoding: str | None = declare_option(
        "The text encoding, such as utf-8 or cp1250.", metavar="NAME"
    )
    separator: str | None = declare_option(
        "The character between fields, or tab or space.", metavar="CHAR"
    )
    quote: Literal["double", "single", "none"] | None = declare_option(
        "The quotation mark that encloses fields."
    )
    decimal: DecimalMark | None = declare_option("The decimal mark.")
    header: bool | None = declare_option("Whether the first row holds the column names.")
    dates: DateOrder | None = declare_option("How to read a date such as 01/02/2024.")
    missing: tuple[str, ...] = declare_option(
        "A code for a missing value: CODE in every column, or COLUMN=CODE in one.",
        (),
        metavar="[COLUMN=]CODE",
    )
    kinds: dict[str, ColumnKind] = declare_option(
        "Read a column as a number, category, date or text.",
        {},
        metavar="COLUMN=KIND",
        flag="--kind",
    )

    def get_missing_markers(self, name: str) -> tuple[str, ...]:
        """Returns the codes in `missing` that apply to the column `name`."""
        codes = (code.rpartition("=") for code in self.missing)
        return tuple(marker.strip() for column, _, marker in codes if column in ("", name))


def format_option(flag: str, column: str, value: str) -> str:
    """Spells `flag COLUMN=VALUE` so that it can be pasted into a shell."""
    return f"{flag}{'=' if column.startswith('-') else ' '}{shlex.quote(f'{column}={value}')}"


def parse_read_options(values: Mapping[str, Any]) -> ReadOptions:
    return parse_options(ReadOptions, values)


def parse_options[Options: ReadOptions](model: type[Options], values: Mapping[str, Any]) -> Options:
    """Validates `values`. Accepts one name for a list of names, and an integer for a name."""
    options = {key: value for key, value in values.items() if value is not None}
    for key, value in options.items():
        annotation = model.model_fields[key].annotation if key in model.model_fields else None
        if annotation == tuple[str, ...]:
            is_list = isinstance(value, Iterable) and not isinstance(value, str)
            options[key] = tuple(map(str, value if is_list else [value]))
        elif annotation in (str, str | None) and key != "path" and isinstance(value, Integral):
            options[key] = str(value)
    try:
        return model(**options)
    except ValidationError as error:
        problem = error.errors()[0]
        key = str(problem["loc"][0])
        if problem["type"] == "extra_forbidden":
            suggestion = suggest_name(key, model.model_fields)
            raise InputError(f"table: there is no key {key!r}. {suggestion}") from None
        if problem["type"] == "missing":
            raise InputError(f"table: name the {key}, which is the column to predict.") from None
        expected = problem["msg"].replace("Input should", "must")
        raise InputError(f"table.{key} {expected}, not {format_value(problem['input'])}.") from None
