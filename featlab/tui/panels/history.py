"""Stored runs, each named by what changed since the previous one."""

import time
from typing import NamedTuple

from rich.text import Text

from featlab._base.errors import InputError
from featlab._base.report import format_number
from featlab.charts.text import fit_text, make_text
from featlab.experiments.changes import describe_changes
from featlab.experiments.experiment import restore_experiment
from featlab.experiments.result import ExperimentResult
from featlab.experiments.run import load_stored_result
from featlab.experiments.store import StoredRun
from featlab.tui.bindings import bind_key
from featlab.tui.dialogs.choice import ConfirmDialog
from featlab.tui.state.messages import StateChanged
from featlab.tui.state.results import PinnedRun
from featlab.tui.state.training import StartPolicy
from featlab.tui.threads import run_in_thread
from featlab.tui.widgets.list_panel import ListPanel

_MAX_SUMMARISED_RUNS = 24
"""Summaries are loaded only for this many visible rows, which the value cache can hold."""


class _RunSummary(NamedTuple):
    best_arm: str
    best_score: str
    sentence: str


class HistoryPanel(ListPanel):
    NAME, KEY, TITLE = "history", "9", "History"
    DESCRIPTION = "Stored runs, newest first, with what changed and the lowest test error"
    BINDINGS = [
        bind_key("enter", "restore_run('never')", "restore", "Go back to it", footer="enter"),
        bind_key("u", "restore_run('always')", "resume", "Go back to it and finish it", footer="u"),
        bind_key("m", "toggle_pin", "pin", "Draw it behind Curves and Sweep, or stop", footer="m"),
        bind_key("delete", "delete_run", "delete", "Delete this run", footer="del"),
    ]

    @property
    def runs(self) -> list[StoredRun]:
        return self.state.stored_runs

    @property
    def row_count(self) -> int:
        return len(self.runs)

    def get_hint(self) -> str:
        if not self.runs or not (summary := self._fetch_summary(run := self.runs[self.cursor])):
            return ""
        return f"{run.plan.title}: {summary.sentence}"

    def render_body(self, width: int, height: int) -> list[Text]:
        if not self.runs:
            return self.render_message("No runs yet.", width, height)
        theme, results, lines = self.theme, self.state.results, []
        for index in self.scroll_rows(min(height, _MAX_SUMMARISED_RUNS)):
            run = self.runs[index]
            flags = ["pinned"] * self._is_pinned(run)
            flags += [run.status] * (run.status != "done")
            is_failure = run.status in ("interrupted", "failed")
            suffix = make_text(f" {', '.join(flags)}", theme.warning if is_failure else theme.muted)
            if (summary := self._fetch_summary(run)) and (width > 60 or not flags):
                suffix += make_text(f" {summary.best_arm}" * (width > 48), theme.muted)
                suffix += make_text(f" {summary.best_score}")
            suffix += make_text(f" {_format_start_time(run.started)}", theme.muted)
            number = fit_text(f"#{run.id}", len(str(self.runs[0].id)) + 2, theme.muted)
            is_shown = results.latest is not None and results.latest.run_id == run.id
            name_width = width - 1 - number.cell_len - suffix.cell_len
            name = _format_run_name(run, self.runs[index + 1 :])
            line = number + fit_text(name, name_width, "bold" * is_shown) + suffix
            lines.append(self.decorate_row(line, index, width))
        return lines

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return bool(self.runs)

    def action_restore_run(self, start: StartPolicy) -> None:
        run, state = self.runs[self.cursor], self.state

        async def restore_run() -> None:
            await state.open_experiment(await run_in_thread(restore_experiment, run), start)
            plan = state.experiment.plan
            is_same_data = plan.fingerprint == run.plan.fingerprint
            if is_same_data and plan.trial_counts == run.plan.trial_counts:
                return
            if start == "never":
                state.results.update(await run_in_thread(self._load_result, run))
                state.bus.publish(StateChanged())
            cause = "engine" if is_same_data else "table"
            state.notify(f"The {cause} has changed since run {run.id}, so no trial is reused.")

        state.tasks.start(restore_run)

    def action_toggle_pin(self) -> None:
        run, results = self.runs[self.cursor], self.state.results

        async def pin_run() -> None:
            result = await run_in_thread(self._load_result, run)
            if not result.trial_count:
                raise InputError(f"Run {run.id} has no finished trial to show.")
            results.set_pinned(PinnedRun(run, result))
            if results.comparable_pinned is None:
                self.state.notify(f"Run {run.id} is drawn only while its own task is open.")

        if self._is_pinned(run):
            results.set_pinned(None)
        else:
            self.state.tasks.start(pin_run)

    def action_delete_run(self) -> None:
        run = self.runs[self.cursor]

        async def delete_run() -> None:
            message = [f"{run.plan.title}. Trials that no other run uses are deleted too."]
            title = f"Delete run {run.id}?"
            dialog = ConfirmDialog(title, message, "Delete", "Keep", default=False)
            if await self.app.push_screen_wait(dialog):
                await run_in_thread(self.state.store.delete_run, run.id)
                await self.state.reload_runs()

        self.start_flow(delete_run)

    def _is_pinned(self, run: StoredRun) -> bool:
        return (pinned := self.state.results.pinned) is not None and pinned.run.id == run.id

    def _load_result(self, run: StoredRun) -> ExperimentResult:
        return load_stored_result(run, self.state.store)

    def _fetch_summary(self, run: StoredRun) -> _RunSummary | None:
        def summarise_run() -> _RunSummary:
            result = self._load_result(run)
            scores = [(row.mean, row.arm) for row in result.rows if row.mean is not None]
            score, arm = min(scores, default=(None, ""))
            return _RunSummary(arm, format_number(score), result.sentence())

        if run.status == "running":
            return None
        return self.state.tasks.fetch(("run summary", run.id, run.status), summarise_run)


def _format_run_name(run: StoredRun, older_runs: list[StoredRun]) -> str:
    """Lists the changes since the last run of the same source, with the title if that differs
    from the title of the run just before."""
    title = run.plan.title
    previous = next((each for each in older_runs if each.plan.title == title), None)
    changes = describe_changes(previous.settings, run.settings) if previous else ""
    return changes if changes and previous is older_runs[0] else f"{title}, {changes}".strip(", ")


def _format_start_time(timestamp: float) -> str:
    start = time.localtime(timestamp)
    return time.strftime("%H:%M" if start[:3] == time.localtime()[:3] else "%b %d", start)


PANEL = HistoryPanel
