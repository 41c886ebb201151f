"""The theme, glyph set and layout density: detected from the terminal, or the saved choice."""

import contextlib
import json
import os
from dataclasses import replace
from pathlib import Path
from typing import get_args

from textual.app import App
from textual.theme import BUILTIN_THEMES, Theme

from featlab._base import paths
from featlab.charts.theme import ChartTheme, ColourDepth, GlyphSet

THEMES = {
    "dark": ChartTheme(),
    "light": ChartTheme(is_dark=False, foreground="#22252b", background="#fbfbfa"),
    "terminal": ChartTheme(depth="16"),
}
GLYPH_SETS: tuple[GlyphSet, ...] = get_args(GlyphSet.__value__)
_DEPTH_BY_COLOUR_SYSTEM: dict[str | None, ColourDepth] = {"truecolor": "full", "256": "256"}


class Appearance:
    def __init__(self, app: App) -> None:
        self._app = app
        detected_depth = _DEPTH_BY_COLOUR_SYSTEM.get(app.console.color_system, "16")
        self.depth: ColourDepth = "none" if app.no_color else detected_depth
        self.theme_name = "light" if os.environ.get("COLORFGBG", "").endswith(";15") else "dark"
        self.glyphs: GlyphSet = "braille"
        self.is_dense = False
        """Whether a wide terminal also shows History and two more plots."""
        with contextlib.suppress(OSError, ValueError, TypeError):  # Absent or corrupt.
            theme_name, glyphs, *flags = json.loads(_get_settings_path().read_text())
            if theme_name in THEMES and glyphs in GLYPH_SETS:
                self.theme_name, self.glyphs = theme_name, glyphs
                self.is_dense = any(flags)
        for name, chart_theme in THEMES.items():
            app.register_theme(_build_textual_theme(name, chart_theme))
        self._apply_theme()

    def set_theme(self, theme_name: str | None = None, glyphs: GlyphSet | None = None) -> None:
        self.theme_name, self.glyphs = theme_name or self.theme_name, glyphs or self.glyphs
        self._apply_theme()
        self._save_settings()

    def toggle_density(self) -> None:
        self.is_dense = not self.is_dense
        self._save_settings()

    def _save_settings(self) -> None:
        settings = json.dumps([self.theme_name, self.glyphs, self.is_dense])
        with contextlib.suppress(OSError):  # The choice then lasts until the explorer closes.
            _get_settings_path().write_text(settings)

    def _apply_theme(self) -> None:
        name = self.theme_name if self.depth in ("full", "256") else "terminal"
        depth = "16" if name == "terminal" and self.depth != "none" else self.depth
        is_unicode = self._app.console.encoding.startswith("utf") and os.getenv("TERM") != "linux"
        glyphs = self.glyphs if is_unicode else "ascii"
        self.chart_theme = replace(THEMES[name], depth=depth, glyphs=glyphs)
        self._app.theme = name


def _get_settings_path() -> Path:
    return paths.get_home_directory() / "appearance.json"


def _build_textual_theme(name: str, theme: ChartTheme) -> Theme:
    if not theme.can_blend:
        ansi = BUILTIN_THEMES["ansi-dark"]
        variables = ansi.variables | {
            "block-cursor-foreground": "ansi_cyan",
            "block-cursor-background": "ansi_default",
            "block-cursor-text-style": "bold",
            "input-cursor-text-style": "reverse",
        }
        return replace(ansi, name=name, primary="ansi_cyan", variables=variables)
    return Theme(
        name,
        primary=theme.accent,
        success=theme.success,
        warning=theme.warning,
        error=theme.error,
        foreground=theme.foreground,
        background=theme.background,
        surface=theme.background,
        panel=theme.fade(theme.foreground, 0.1),
        dark=theme.is_dark,
    )
