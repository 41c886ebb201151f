"""The last two lines: a hint or the equivalent command, and the keys."""

from rich.text import Text
from textual.binding import Binding
from textual.dom import DOMNode

from featlab.charts.text import fit_text
from featlab.experiments.export import format_command
from featlab.tui.bindings import get_bindings, is_enabled, render_key_label
from featlab.tui.global_keys import TABLE_BINDINGS
from featlab.tui.widgets.bar import Bar

_JOB_ACTIONS = ("start_run", "toggle_pause", "step_job", "stop_job")


class Footer(Bar):
    hover_text = ""

    def render_text(self, width: int, height: int) -> list[Text]:
        hint = self.hover_text or self.main_screen.active_panel.get_hint() or self._get_command()
        return [fit_text(hint, width, f"italic {self.theme.muted}"), self._render_keys(width)]

    def _get_command(self) -> str:
        state, experiment = self.state, self.state.experiment
        if state.training.is_run_pending:
            return ""
        command = state.tasks.fetch(
            ("command", experiment), lambda: format_command(experiment.preset, experiment.config)
        )
        return f"$ {command}" if command else ""

    def _render_keys(self, width: int) -> Text:
        """Shows as many keys as fit, in order of priority. Help and quit are always last."""
        state, screen = self.state, self.main_screen
        result = state.results.current
        can_run = not (state.training.is_busy or (result and result.is_complete))
        *general, help_key, quit_key = (
            binding
            for binding in self._get_footer_bindings(screen)
            if (can_run or binding.action != "start_run")
            and (state.config.table or binding not in TABLE_BINDINGS)
        )
        panel_keys = self._get_footer_bindings(screen.active_panel)
        candidates = [
            *(self._render_key(x, "screen") for x in general if x.action in _JOB_ACTIONS),
            *(self._render_key(x, "focused") for x in panel_keys),
            *(self._render_key(x, "screen") for x in general if x.action not in _JOB_ACTIONS),
        ]
        right = self._render_key(help_key, "screen") + self._render_key(quit_key, "screen")
        left, available = Text(), width - right.cell_len + 2
        for label in candidates:
            if left.cell_len + label.cell_len <= available:
                left += label
        return fit_text(left, available) + right

    def _get_footer_bindings(self, owner: DOMNode) -> list[Binding]:
        return [x for x in get_bindings(owner) if x.show and is_enabled(owner, x)]

    def _render_key(self, binding: Binding, default_namespace: str) -> Text:
        action = binding.action
        if not action.startswith("screen."):
            action = f"{default_namespace}.{action}"
        is_resume = binding.action == "toggle_pause" and self.state.training.is_paused
        name = "resume" if is_resume else binding.description
        return render_key_label(binding.key_display or "", name, self.theme, action)
