"""Converts Textual's SVG screenshots to images. Needs rsvg-convert, DejaVu Sans Mono and Pillow."""

import html
import io
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

from PIL import Image, ImageOps
from rich.cells import cell_len

# The geometry of Rich's SVG export.
_CELL_WIDTH, _CELL_HEIGHT, _BASELINE = 12.2, 24.4, 18.5
_TITLE_BAR_HEIGHT = 42
_DOT_SPACING = _CELL_WIDTH / 2
_TEXT = re.compile(r'<text class="([\w-]+-r\d+)" x="([\d.]+)" y="([\d.]+)"[^>]*>(.*?)</text>', re.S)
_BRAILLE_DOTS = ((0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3))


def render_image(svg: str) -> Image.Image:
    svg = _TEXT.sub(_draw_cells, svg).replace("Fira Code", "DejaVu Sans Mono")
    png = subprocess.run(["rsvg-convert"], input=svg.encode(), capture_output=True, check=True)
    image = Image.open(io.BytesIO(png.stdout))
    screen = image.crop((10, _TITLE_BAR_HEIGHT, image.width - 10, image.height - 10)).convert("RGB")
    return _quantise_colours(ImageOps.expand(screen, 12, screen.getpixel((4, 12))))


def save_animation(frames: Sequence[tuple[str, float]], path: Path) -> None:
    """Each frame is an SVG screenshot and its duration in seconds."""
    first, *others = (render_image(svg) for svg, _ in frames)
    durations = [round(1000 * seconds) for _, seconds in frames]
    first.save(path, save_all=True, append_images=others, duration=durations, loop=0, optimize=True)


def _quantise_colours(image: Image.Image) -> Image.Image:
    """Half of the palette holds the most common colours exactly, and half spans the rest."""
    common = sorted(image.getcolors(1 << 24), reverse=True)[:128]
    palette = image.quantize(128, Image.Quantize.MAXCOVERAGE)
    palette.putpalette([*colour for _, colour in common] + palette.getpalette()[:384])
    return image.quantize(palette=palette, dither=Image.Dither.NONE)


def _draw_cells(match: re.Match[str]) -> str:
    """rsvg does not align text to the grid, and fonts leave gaps that a terminal would fill."""
    x, y, shapes = float(match[2]), float(match[3]), []
    top = y - _BASELINE
    for character in html.unescape(match[4]):
        if "\u2800" <= character <= "\u28ff":
            centres = [
                (x + (column + 0.5) * _DOT_SPACING, top + (row + 0.5) * _DOT_SPACING)
                for bit, (column, row) in enumerate(_BRAILLE_DOTS)
                if ord(character) >> bit & 1
            ]
            shapes += [f'<circle cx="{cx}" cy="{cy}" r="2.2"/>' for cx, cy in centres]
        elif character == "▀":
            size = f'width="{_CELL_WIDTH}" height="{_CELL_HEIGHT / 2}" shape-rendering="crispEdges"'
            shapes.append(f'<rect x="{x}" y="{top}" {size}/>')
        elif not character.isspace():
            shapes.append(f'<text x="{x}" y="{y}">{html.escape(character)}</text>')
        x += cell_len(character) * _CELL_WIDTH
    return f'<g class="{match[1]}">{"".join(shapes)}</g>'
