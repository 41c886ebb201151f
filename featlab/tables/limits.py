"""The size limits of a table."""

from featlab._base.errors import InputError

MAX_ROWS = 5_000_000
MAX_COLUMNS = 10_000
MAX_CELLS = 200_000_000
MAX_BYTES = 2_000_000_000
MAX_LEVELS = 1_000


def check_size(row_count: int, column_count: int) -> None:
    """Raises InputError if a table of this shape exceeds a limit."""
    for count, limit, noun in (
        (column_count, MAX_COLUMNS, "columns"),
        (row_count, MAX_ROWS, "rows"),
        (row_count * column_count, MAX_CELLS, "cells"),
    ):
        if count > limit:
            raise InputError(
                f"The table has {count:,} {noun} and the limit is {limit:,}. Use a subset."
            )
