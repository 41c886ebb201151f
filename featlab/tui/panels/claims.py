"""The scorecard: each claim of the paper, with a verdict from fresh trials."""

from functools import partial

from rich.text import Text

from featlab import api
from featlab.charts.text import fit_text, make_text, wrap_text
from featlab.datasets.synthetic import SyntheticDataset
from featlab.experiments.experiment import load_experiment
from featlab.experiments.presets import load_preset
from featlab.tui.bindings import bind_key
from featlab.tui.dialogs.choice import ChoiceDialog, Option
from featlab.tui.state.job_runner import JobKind, JobRunner
from featlab.tui.threads import run_in_thread
from featlab.tui.widgets.list_panel import ListPanel
lazy from featlab.paper import reproduction
lazy from featlab.paper.scorecard import Finding, Scorecard

_SIZE_OPTIONS: list[Option[dict[str, int]]] = [
    Option({}, "Every trial", "as in the paper; takes some minutes"),
    Option({"trials": 10}, "Ten trials", "quicker, with more inconclusive verdicts"),
]
_LABEL_WIDTH = 7


class ClaimsPanel(ListPanel):
    NAME, KEY, TITLE = "claims", "R", "Claims"
    DESCRIPTION = "Each claim of the paper, with a verdict from fresh trials"
    UNAVAILABLE_MESSAGE = "The claims are about the paper's tasks. Press p to open one."
    IS_LARGE = FOLLOWS_TRAINING = True
    BINDINGS = [
        bind_key("enter", "reproduce_paper", "reproduce", "Run and judge each", footer="enter"),
        bind_key("o", "open_experiment", "open", "Open this verdict's experiment", footer="o"),
    ]
    scorecard: Scorecard | None = None
    _settings: dict[str, int]

    @property
    def is_available(self) -> bool:
        return isinstance(self.state.experiment.dataset, SyntheticDataset)

    @property
    def findings(self) -> list[Finding]:
        return self.scorecard.findings if self.scorecard else []

    @property
    def row_count(self) -> int:
        return len(self.findings)

    def get_hint(self) -> str:
        return self.scorecard.summary if self.scorecard else ""

    def render_body(self, width: int, height: int) -> list[Text]:
        theme, findings = self.theme, self.findings
        if not findings:
            text = "Press Enter to run every preset and judge each claim of the paper."
            if self.state.training.is_running(JobKind.REPRODUCTION):
                text = "Verdicts appear as each preset finishes."
            return self.render_message(text, width, height)
        details = self._render_details(findings[self.cursor], width)
        styles = {"reproduced": theme.success, "contradicted": theme.error}
        name_width = min(max(len(finding.experiment) for finding in findings) + 2, width // 4)
        lines = []
        for index in self.scroll_rows(height - max(len(details), 6 if width > 70 else 9) - 1):
            finding = findings[index]
            short_name = finding.preset + "*" * bool(finding.variant)
            line = fit_text(
                finding.experiment if width > 70 else short_name, name_width, theme.muted
            )
            line += fit_text(finding.verdict, 14, styles.get(finding.verdict, theme.muted))
            line += make_text(f"{finding.claim}. {finding.statement}")
            lines.append(self.decorate_row(line, index, width))
        return [*lines, Text(), *details]

    def _render_details(self, finding: Finding, width: int) -> list[Text]:
        texts = {"claim": finding.statement, "paper": finding.paper, "ours": finding.measured}
        return [
            make_text(finding.experiment, "bold"),
            *(
                fit_text("" if index else label, _LABEL_WIDTH, self.theme.muted) + line
                for label, text in texts.items()
                for index, line in enumerate(wrap_text(text, width - _LABEL_WIDTH))
            ),
        ]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "reproduce_paper":
            return not self.state.training.is_running(JobKind.REPRODUCTION)
        return action != "open_experiment" or bool(self.findings)

    def action_reproduce_paper(self) -> None:
        store = self.state.store
        show_scorecard = partial(setattr, self, "scorecard")

        async def reproduce_paper() -> None:
            dialog = ChoiceDialog("Reproduce the paper", _SIZE_OPTIONS)
            if (settings := await self.app.push_screen_wait(dialog)) is not None:
                self._settings = settings
                runner = JobRunner(
                    JobKind.REPRODUCTION,
                    lambda control: api.create_reproduction_job(settings, store, control=control),
                )
                await self.state.training.run_job(runner, lambda x: x.get_result(), show_scorecard)

        self.start_flow(reproduce_paper)

    def action_open_experiment(self) -> None:
        finding = self.findings[self.cursor]
        checks = {(check.preset, check.variant): check for check in reproduction.CLAIM_CHECKS}
        changes = {**checks[finding.preset, finding.variant].changes, **self._settings}

        async def open_experiment() -> None:
            preset = load_preset(finding.preset)
            experiment = await run_in_thread(load_experiment, preset, changes)
            await self.state.open_experiment(experiment, "never")

        self.state.tasks.start(open_experiment)


PANEL = ClaimsPanel
