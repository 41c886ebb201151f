"""A rectangle of character cells, each with a foreground style and a background colour."""

from itertools import groupby

from rich.cells import cell_len
from rich.text import Span, Text

from featlab._base.text import sanitize_text
from featlab.charts.text import fit_text


class CellBuffer:
    """Writes outside the rectangle are clipped."""

    def __init__(self, width: int, height: int) -> None:
        self.width, self.height = width, height
        self.characters = [[" "] * width for _ in range(height)]
        self.foregrounds = [[""] * width for _ in range(height)]
        self.backgrounds = [[""] * width for _ in range(height)]

    def set_cell(self, column: int, row: int, character: str, foreground: str) -> None:
        if 0 <= column < self.width and 0 <= row < self.height:
            self.characters[row][column], self.foregrounds[row][column] = character, foreground

    def write_text(self, column: int, row: int, text: str, foreground: str = "") -> None:
        """A wide character takes two cells, and a combining character none."""
        for character in sanitize_text(text):
            cell_count = cell_len(character)
            if not 0 <= row < self.height or column + cell_count > self.width:
                return
            if cell_count == 0 and column > 0:
                self.characters[row][column - 1] += character
            for offset in range(cell_count):
                self.set_cell(column + offset, row, "" if offset else character, foreground)
            column += cell_count

    def to_lines(self) -> list[Text]:
        lines = []
        for row in zip(self.characters, self.foregrounds, self.backgrounds, strict=True):
            spans, start = [], 0
            cells = zip(*row, strict=True)
            for (foreground, background), run in groupby(cells, lambda cell: cell[1:]):
                end = start + sum(len(cell[0]) for cell in run)
                if foreground or background:
                    style = f"{foreground} on {background}" if background else foreground
                    spans.append(Span(start, end, style))
                start = end
            lines.append(fit_text(Text("".join(row[0]), spans=spans), self.width))
        return lines
