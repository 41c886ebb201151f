"""The first line: the experiment's title, and the job's progress."""

from rich.text import Text

from featlab._base.text import format_count
from featlab.charts.bars import render_progress_bar
from featlab.charts.text import fit_text, make_text
from featlab.execution.progress import format_time_left
from featlab.tui.state.job_runner import JobKind, JobRunner
from featlab.tui.widgets.bar import Bar


class TitleBar(Bar):
    def render_text(self, width: int, height: int) -> list[Text]:
        theme, state = self.theme, self.state
        title = Text.assemble(("featlab  ", f"bold {theme.accent}"))
        title += make_text(state.experiment.plan.title, "bold")
        runner = state.training.runner
        if runner and not runner.control.is_stopped:
            status = self._render_progress(runner, width)
        else:
            status = self._render_status()
        title_width = width - status.cell_len - 2
        if edits := state.edited_settings:
            notes = (f"  edited: {', '.join(edits)}", " edited")
            note = next((x for x in notes if title.cell_len + len(x) <= title_width), "*")
            title += make_text(note, theme.muted)
        return [fit_text(title, title_width) + Text("  ") + status]

    def _render_status(self) -> Text:
        theme, state, result = self.theme, self.state, self.state.results.latest
        if state.training.is_busy:
            return Text()
        if result is None or state.results.is_stale(result):
            return make_text("press r to run", f"bold {theme.warning}")
        if not result.is_complete:
            return make_text(f"stopped at {result.trial_count_text} · r resumes", theme.warning)
        panel = self.main_screen.get_panel("results")
        trials = format_count(result.trial_count, "trial")
        return make_text(f"done · {trials if panel.display else f'press {panel.KEY}'}", theme.muted)

    def _render_progress(self, runner: JobRunner, width: int) -> Text:
        theme, is_paused = self.theme, runner.control.is_paused
        phase, fraction, seconds_left = runner.progress
        if is_paused:
            phase, seconds_left = "paused", None
        elif runner.kind not in (JobKind.RUN, phase):
            phase = f"{runner.kind}: {phase}"
        return Text.assemble(
            (f"{self.state.training.executor.describe()} · " if width > 130 else "", theme.muted),
            fit_text(phase, min(len(phase), width // 3), theme.warning if is_paused else ""),
            " ",
            render_progress_bar(fraction, width // 8, theme.accent, theme),
            (f" {fraction:4.0%} {format_time_left(seconds_left):>6}", theme.muted),
        )
