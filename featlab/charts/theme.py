"""Colours and drawing characters, adapted to the capabilities of a terminal."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

from rich.color import Color, blend_rgb

type GlyphSet = Literal["braille", "blocks", "ascii"]
type ColourDepth = Literal["full", "256", "16", "none"]

# After Okabe and Ito's colour-blind-safe palette, with a neutral first colour for the baseline.
_DARK_PALETTE = "#c3c7cf #f0a830 #56b4e9 #2fc49a #d98cb8 #f0e442 #f07850 #9a9aff".split()  # noqa: SIM905
_LIGHT_PALETTE = "#555a63 #c47600 #0072b2 #008561 #b2508a #857a00 #c84a10 #5a50c8".split()  # noqa: SIM905
_ANSI_PALETTE = ("default", "yellow", "cyan", "green", "magenta", "bright_blue", "red", "blue")
_MARKERS = "●▲■◆▼○□◇"

ASCII_FALLBACKS = str.maketrans(
    "●▲■◆▼○□◇─━│┊┤├└┘┬┼╷╵·•…±−–×←→↑↓‹›▌█░▁▂▃▄▅▆▇▸²",
    "o^#*v0=%-=|:++++++,'.*~~--x<>^v<>>#._.:-=+*>2",
)
"""A translation table from each drawing character to an ASCII character."""


class SeriesStyle(NamedTuple):
    """The marker identifies the series where the terminal has no colour."""

    colour: str
    marker: str


@dataclass(frozen=True)
class ChartTheme:
    """Colours are Rich style strings. At depth "16" or "none" the terminal's palette is used."""

    glyphs: GlyphSet = "braille"
    depth: ColourDepth = "full"
    is_dark: bool = True
    foreground: str = "#d9dce2"
    background: str = "#15171b"

    @property
    def can_blend(self) -> bool:
        return self.depth in ("full", "256")

    @property
    def has_half_blocks(self) -> bool:
        """Whether one cell can show two pixels of different colours."""
        return self.can_blend and self.glyphs != "ascii"

    @property
    def muted(self) -> str:
        """Secondary text. Its contrast ratio is at least 7:1, for projectors."""
        return self.fade(self.foreground, 0.8) if self.can_blend else "default"

    @property
    def guide(self) -> str:
        """Reference lines, which are dotted and need more contrast than `border`."""
        return self.fade(self.foreground, 0.45) if self.can_blend else "dim"

    @property
    def border(self) -> str:
        return self.fade(self.foreground, 0.28) if self.can_blend else "dim"

    @property
    def selected(self) -> str:
        return f"on {self.fade(self.foreground, 0.13)}" if self.can_blend else "reverse"

    @property
    def accent(self) -> str:
        return self.get_series_style(7 if self.can_blend else 2).colour

    @property
    def success(self) -> str:
        return self.get_series_style(3).colour

    @property
    def warning(self) -> str:
        return self.get_series_style(1).colour

    @property
    def error(self) -> str:
        return self.get_series_style(6).colour

    def get_series_style(self, index: int) -> SeriesStyle:
        index %= len(_MARKERS)
        palette = _DARK_PALETTE if self.is_dark else _LIGHT_PALETTE
        colour = palette[index] if self.can_blend else _ANSI_PALETTE[index]
        return SeriesStyle("default" if self.depth == "none" else colour, _MARKERS[index])

    def fade(self, colour: str, opacity: float) -> str:
        """Returns `colour` composited over the background."""
        if not self.can_blend:
            return f"dim {colour}"
        return blend_colours(self.background, colour, opacity)


@lru_cache(maxsize=4096)
def blend_colours(background: str, foreground: str, opacity: float) -> str:
    lower, upper = (Color.parse(colour).get_truecolor() for colour in (background, foreground))
    return blend_rgb(lower, upper, opacity).hex
