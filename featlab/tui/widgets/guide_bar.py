"""The lines under the title: the question that featlab answers, or the tour's caption."""

from rich.text import Text

from featlab.charts.text import fit_text, make_text, wrap_text
from featlab.tui import layout
from featlab.tui.bindings import render_key_label
from featlab.tui.state.tour_steps import STEPS
from featlab.tui.widgets.bar import Bar

_QUESTIONS = (
    "Should a feature be an input, an extra output, both, or dropped? Lower error is better.",
    "Is a feature better as an input or as an output? Lower is better.",
)
_MAX_CAPTION_WIDTH = 130


class GuideBar(Bar):
    def get_preferred_height(self, width: int) -> int:
        """The caption's height is fixed, so that the panels stay still as its numbers change."""
        if not self.state.tour.is_active:
            return len(self._render_question(width)) + len(self._render_about(width))
        return 4 if width >= _MAX_CAPTION_WIDTH else 5 if width >= 78 else 8

    def render_text(self, width: int, height: int) -> list[Text]:
        if self.state.tour.is_active:
            return self._render_caption(width, height)
        return [*self._render_question(width), *self._render_about(width)]

    def _render_about(self, width: int) -> list[Text]:
        """Shows the start of About where the sidebar has no room for that panel."""
        if layout.is_wide(self.app.size) or self.main_screen.maximised_panel:
            return []
        text = " ".join(self.state.about_paragraphs)
        max_lines = 2 + (self.app.size.height > 27)
        return wrap_text(text, width, self.theme.muted, max_lines=max_lines) if text else []

    def _render_question(self, width: int) -> list[Text]:
        offer = self._render_keys(("g", "tour", "advance_tour(1)"))
        available = width - offer.cell_len
        question = next((x for x in _QUESTIONS if len(x) <= available), _QUESTIONS[-1])
        *lines, last = wrap_text(question, available, max_lines=3)
        return [*lines, fit_text(last, available) + offer]

    def _render_caption(self, width: int, height: int) -> list[Text]:
        tour, width = self.state.tour, min(width, _MAX_CAPTION_WIDTH)
        heading = make_text(f"{tour.index + 1}/{len(STEPS)} {tour.step.title} ", "bold")
        lines = wrap_text(heading + make_text(tour.format_caption()), width, max_lines=height - 1)
        keys = self._render_keys(
            ("g", "finish" if tour.is_last_step else "next", "advance_tour(1)"),
            ("G", "back", "advance_tour(-1)"),
            ("esc", "leave", "go_back"),
        )
        prompt = fit_text(f"Try: {tour.step.prompt}", width - keys.cell_len, self.theme.warning)
        return [*lines, *[Text()] * (height - 1 - len(lines)), prompt + keys]

    def _render_keys(self, *entries: tuple[str, str, str]) -> Text:
        line = Text("  ")
        for key, name, action in entries:
            line += render_key_label(key, name, self.theme, f"screen.{action}")
        return line[:-2]
