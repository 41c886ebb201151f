"""What to look for in this preset, and the warnings about its data."""

from rich.text import Text

from featlab.charts.text import truncate_lines, wrap_text
from featlab.tui.widgets.panel import Panel

_MAX_HEIGHT = 16


class AboutPanel(Panel, can_focus=False):
    NAME, KEY, TITLE = "about", "?", "About"
    DESCRIPTION = "What to look for"
    IS_VIEW = False

    def get_preferred_height(self, width: int) -> int:
        lines = self.render_body(width, _MAX_HEIGHT)
        return max(len(lines), 2) + 1 if lines else 0

    def render_body(self, width: int, height: int) -> list[Text]:
        lines = [*wrap_text(paragraph, width) for paragraph in self.state.about_paragraphs]
        return truncate_lines(lines, width, height)


PANEL = AboutPanel
