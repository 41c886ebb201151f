"""A table of text that omits columns until it fits."""

from collections.abc import Container, Mapping, Sequence

from rich.cells import cell_len
from rich.text import Text

from featlab.charts.text import fit_text, make_text

type Row = dict[str, Text]
"""A cell for each heading. A missing cell is empty."""

_GAP = 2


def measure_columns(rows: Sequence[Row], headings: Sequence[str], max_width: int) -> dict[str, int]:
    """Returns the width of each column that has a non-empty cell."""
    return {
        heading: min(max(cell_len(heading), *(cell.cell_len for cell in cells)), max_width)
        for heading in headings
        if any(cells := [row.get(heading, Text()) for row in rows])
    }


def drop_columns(widths: dict[str, int], drop_order: Sequence[str], width: int) -> int:
    """Removes columns from `widths` until the table fits in `width`. Returns the unused width."""

    def get_unused_width() -> int:
        return width - sum(widths.values()) - _GAP * (len(widths) - 1)

    for heading in drop_order:
        if get_unused_width() < 0:
            widths.pop(heading, None)
    return get_unused_width()


def render_table(
    rows: Sequence[Row], widths: Mapping[str, int], header_style: str, right: Container[str] = ()
) -> list[Text]:
    """Returns the header and a line for each row. The headings in `right` are right-aligned."""
    header = {heading: make_text(heading, header_style) for heading in widths}
    return [
        Text(" " * _GAP).join(
            fit_text(row.get(heading, Text()), width, align_right=heading in right)
            for heading, width in widths.items()
        )
        for row in (header, *rows)
    ]
