"""Builds, pads and joins lines of Rich text. Strings are sanitised and never parsed as markup."""

from collections.abc import Sequence
from itertools import zip_longest

from rich.console import Console
from rich.text import Text

from featlab._base.text import sanitize_text

_WRAP_CONSOLE = Console()


def make_text(text: str, style: str = "") -> Text:
    return Text.assemble((sanitize_text(text), style))


def fit_text(text: Text | str, width: int, style: str = "", *, align_right: bool = False) -> Text:
    """Pads `text`, or truncates it with an ellipsis, to exactly `width` cells."""
    line = make_text(text, style) if isinstance(text, str) else text.copy()
    if width <= 0:
        return Text()
    if align_right:
        line.pad_left(max(width - line.cell_len, 0))
    line.truncate(width, overflow="ellipsis", pad=True)
    return line


def wrap_text(
    text: Text | str, width: int, style: str = "", *, max_lines: int | None = None
) -> list[Text]:
    """Wraps at word boundaries. If lines beyond `max_lines` are cut, the last ends in "…"."""
    paragraph = make_text(text, style) if isinstance(text, str) else text
    lines = list(paragraph.wrap(_WRAP_CONSOLE, max(width, 1)))
    return lines if max_lines is None else truncate_lines(lines, width, max_lines)


def truncate_lines(lines: Sequence[Text], width: int, max_lines: int) -> list[Text]:
    kept = list(lines[: max(max_lines, 0)])
    if kept and len(kept) < len(lines):
        last = kept[-1] = kept[-1].copy()
        last.rstrip()
        last.truncate(width - 1, overflow="crop")
        last.append("…")
    return kept


def centre_text(text: Text | str, width: int, style: str = "") -> Text:
    line = make_text(text, style) if isinstance(text, str) else text
    return fit_text(Text(" " * ((width - line.cell_len) // 2)) + line, width)


def join_columns(columns: Sequence[Sequence[Text]], gap: int = 2) -> list[Text]:
    """Places blocks of lines side by side, each padded to its own widest line."""
    widths = [max((line.cell_len for line in column), default=0) for column in columns]
    return [
        Text(" " * gap).join(fit_text(line, width) for line, width in zip(row, widths, strict=True))
        for row in zip_longest(*columns, fillvalue=Text())
    ]
