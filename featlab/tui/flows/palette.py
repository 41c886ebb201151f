"""The command palette: every action, setting and theme, by name."""

from functools import partial

from textual.binding import Binding

from featlab.charts.theme import GlyphSet
from featlab.tui.appearance import GLYPH_SETS, THEMES
from featlab.tui.bindings import format_keys, get_bindings
from featlab.tui.dialogs.choice import ChoiceDialog, Option
from featlab.tui.widgets.list_panel import ListPanel
from featlab.tui.widgets.panel import Command, Panel
lazy from featlab.tui.main_screen import MainScreen


async def show_palette(screen: MainScreen) -> None:
    async def run_binding(panel: Panel | None, binding: Binding) -> None:
        if panel is not None and panel is not screen.active_panel:
            screen.action_show_panel(panel.NAME)
        await (panel or screen).run_action(binding.action)

    async def set_theme(theme_name: str | None, glyphs: GlyphSet | None) -> None:
        screen.appearance.set_theme(theme_name, glyphs)
        screen.refresh_panels()

    panels = [panel for panel in screen.panels if panel.is_available]
    panels.sort(key=lambda panel: panel is not screen.active_panel)
    options: list[Option[Command]] = [
        Option(
            partial(run_binding, panel, binding),
            f"{panel.TITLE}: {binding.description}" if panel else binding.description,
            f"{format_keys(binding)[0]:5} {binding.tooltip}",
        )
        for panel in (None, *panels)
        for binding in get_bindings(panel or screen)
        if binding not in ListPanel.BINDINGS and "show_palette" not in binding.action
    ]
    options += [*panel.get_commands() for panel in panels]
    options += [Option(partial(set_theme, name, None), f"theme: {name}") for name in THEMES]
    options += [Option(partial(set_theme, None, x), f"plot characters: {x}") for x in GLYPH_SETS]
    if command := await screen.app.push_screen_wait(ChoiceDialog("Commands", options)):
        await command()
