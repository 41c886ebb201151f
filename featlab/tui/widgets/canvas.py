"""A widget that draws lines of text, and repaints only the lines that changed."""

from rich.segment import Segment
from rich.text import Text
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from featlab.charts.theme import ASCII_FALLBACKS, ChartTheme

_ESCAPE_BYTES_PER_SEGMENT = 42
"""A true-colour foreground and background, and a reset."""


class Canvas(Widget):
    ALLOW_SELECT = False
    DEFAULT_CSS = "MainScreen Canvas { position: absolute; display: none; }"
    SCOPED_CSS = False

    def __init__(self) -> None:
        super().__init__()
        self.auto_links = False  # Clickable text keeps its own style.
        self._lines: list[tuple[object, Strip]] = []
        """For each line, what it was built from, and its segments."""

    @property
    def theme(self) -> ChartTheme:
        return self.app.appearance.chart_theme  # type: ignore[attr-defined]

    def render_text(self, width: int, height: int) -> list[Text]:
        raise NotImplementedError

    def redraw(self) -> int:
        """Returns an estimate of the bytes that the terminal will receive."""
        width, height = self.size
        if not (self.display and width and height):
            return 0
        texts = self.render_text(width, height)[:height]
        texts += [Text()] * (height - len(texts))
        previous, self._lines, byte_count = self._lines, [], 0
        for y, text in enumerate(texts):
            source = (text, text.style, width, self.theme)
            if y < len(previous) and previous[y][0] == source:
                self._lines.append(previous[y])
                continue
            strip = self._build_strip(text)
            self._lines.append((source, strip))
            self.refresh(Region(0, y, width, 1))
            byte_count += len(strip.text.encode()) + _ESCAPE_BYTES_PER_SEGMENT * (len(strip) + 1)
        return byte_count

    def set_region(self, region: Region | None) -> None:
        """Positions the widget on the main screen. None hides it."""
        self.display = bool(region)
        if region:
            self.styles.offset = (region.x, region.y)
            self.styles.width, self.styles.height = max(region.width, 0), max(region.height, 0)

    def on_resize(self) -> None:
        self.redraw()

    def render_line(self, y: int) -> Strip:
        strip = self._lines[y][1] if y < len(self._lines) else Strip([])
        return strip.adjust_cell_length(self.size.width).apply_style(self.rich_style)

    def _build_strip(self, text: Text) -> Strip:
        segments = list((Text() + text).render(self.app.console))
        if self.theme.glyphs == "ascii":
            segments = [Segment(x.text.translate(ASCII_FALLBACKS), x.style) for x in segments]
        return Strip(segments).simplify()
