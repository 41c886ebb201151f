"""One tab for each view."""

from rich.text import Text

from featlab.tui.widgets.bar import Bar

_ABBREVIATIONS = ((99, " "), (99, ""), (5, ""), (4, ""), (3, ""), (0, ""))
"""The length of an inactive tab's title, and the padding, from the widest form to the narrowest."""


class TabBar(Bar):
    def render_text(self, width: int, height: int) -> list[Text]:
        for title_length, padding in _ABBREVIATIONS:
            line = self._render_tabs(title_length, padding)
            if line.cell_len <= width:
                break
        return [line]

    def _render_tabs(self, title_length: int, padding: str) -> Text:
        theme, screen, tabs = self.theme, self.main_screen, []
        for panel in screen.panels:
            if panel.is_available and panel.can_focus and (panel.IS_VIEW or screen.maximised_panel):
                is_active = panel is (screen.maximised_panel or screen.view)
                title = panel.TITLE if is_active else panel.TITLE[:title_length]
                label = Text.assemble(padding, (panel.KEY, theme.accent))
                label.append(f" {title}".rstrip() + padding, "" if is_active else theme.muted)
                label.stylize(f"bold {theme.selected}" * is_active)
                tabs.append(label.on(click=f"screen.show_panel({panel.NAME!r})"))
        return Text(" ").join(tabs)
