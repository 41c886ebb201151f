"""The help screen, and the list of warnings about the data."""

from collections.abc import Iterable

from rich.console import Group, RenderableType
from rich.table import Table
from textual.binding import Binding

from featlab.charts.text import make_text
from featlab.experiments.arms import STANDARD_ARMS
from featlab.tui.bindings import format_keys, get_bindings
from featlab.tui.dialogs.base import TextDialog
lazy from featlab.tui.main_screen import MainScreen

_QUESTION = (
    "featlab asks whether a feature helps more as an input or as an extra output that the net "
    "learns to predict. Every score is an error, so lower is better. Press g for a tour."
)
_TERMS = {
    "arm": "One way of using the features. Every arm trains on the same rows.",
    "EF": "An extra feature: one whose role is in question.",
    "trial": "One repeat of every arm, on fresh rows or a fresh split.",
    "halt rows": "The validation set. Each net keeps the weights of its best epoch on these rows.",
    "test rows": "Rows that neither train nor stop a net. They give its score.",
    "epoch": "One pass over the training rows.",
    "sweep": "The same comparison at several values of a setting. Two settings make a grid.",
    "ρ": "The correlation of the extra feature with X: 1 is a clean copy, 0 is only noise.",
    "RMSE": "Root mean squared error, for a number.",
    "cross-entropy": "The error of predicted probabilities. A coin toss scores 0.693.",
    "SE": "The standard error of the mean over trials.",
    "95% interval": "The plausible range of the paired difference. Left of the line is better.",
    "p": "The p-value of the paired t-test.",
    "inconclusive": "The trials do not show which arm is better.",
    "unlabelled": "A row with extra features but no target. It trains nets, and is never scored.",
    "best use": "A table's deployable uses of its train-only columns, averaged on the halt rows.",
    "measured": "Its train-only columns as inputs: not deployable, but what knowing them is worth.",
    "paper, ours": "In Setup: the paper states this value, or featlab chose it.",
}


async def show_help(screen: MainScreen) -> None:
    panel, experiment = screen.active_panel, screen.state.experiment

    def build_table(rows: Iterable[tuple[str, str]]) -> Table:
        table = Table.grid(padding=(0, 1))
        table.add_column(width=14, style=f"bold {panel.theme.accent}")
        for term, definition in rows:
            table.add_row(make_text(term), make_text(definition))
        return table

    def build_key_table(bindings: list[Binding]) -> Table:
        return build_table((" ".join(format_keys(x)), x.tooltip) for x in bindings)

    arms = [STANDARD_ARMS[name] for name in experiment.roles if name in STANDARD_ARMS]
    terms = {arm.name: arm.description for arm in arms} | _TERMS
    blocks: list[RenderableType] = [make_text(_QUESTION), ""]
    if about := " ".join(experiment.preset.about.split()):
        blocks += [make_text(experiment.preset.title, "bold"), make_text(about), ""]
    blocks += [make_text("Terms", "bold"), build_table(terms.items()), ""]
    blocks += [make_text(f"{panel.TITLE}: ", "bold") + make_text(f"{panel.DESCRIPTION}.")]
    blocks += [build_key_table(get_bindings(panel)), ""]
    blocks += [make_text("Anywhere", "bold"), build_key_table(get_bindings(screen))]
    await screen.app.push_screen_wait(TextDialog("Help", Group(*blocks)))


async def show_warnings(screen: MainScreen) -> None:
    paragraphs = screen.state.data_notes or ["There are no warnings about this data."]
    await screen.app.push_screen_wait(TextDialog.from_paragraphs("Warnings", paragraphs))
