"""Renders a model's evaluation on a labelled table, for the Model panel."""

from rich.text import Text

from featlab._base.report import Report
from featlab.charts.evaluation import render_evaluation_plot
from featlab.charts.text import fit_text, join_columns, truncate_lines, wrap_text
from featlab.charts.theme import ChartTheme
lazy from featlab.ensemble.evaluation import Evaluation

_MIN_PLOT_WIDTH, _MIN_PLOT_HEIGHT = 44, 7
_MAX_PLOT_WIDTH, _MAX_PLOT_HEIGHT = 100, 30
_GAP = 3


def render_evaluation(
    evaluation: Evaluation, theme: ChartTheme, width: int, height: int
) -> list[Text]:
    """Puts the plot beside the text in a wide panel, and otherwise below it."""
    header, *rows = Report({}, [], [evaluation.tabulate_metrics()]).render("text").splitlines()
    text_width = max(map(len, [header, *rows])) + 2
    if not (is_wide := width >= text_width + _GAP + _MIN_PLOT_WIDTH):
        text_width = width
    lines = [fit_text(header, text_width, theme.muted), *(fit_text(x, text_width) for x in rows)]
    spacing = [Text()] * (is_wide or height > 24)
    notes: list[Text] = []
    if drift := evaluation.describe_drift():
        notes += wrap_text(drift, text_width, theme.warning, max_lines=None if is_wide else 2)
    for warning in evaluation.warnings:
        notes += wrap_text(warning.message, text_width, theme.warning)
    if is_wide:
        size = min(width - text_width - _GAP, _MAX_PLOT_WIDTH), min(height, _MAX_PLOT_HEIGHT)
        lines = truncate_lines([*lines, *spacing, *notes], text_width, height)
        return join_columns([lines, render_evaluation_plot(evaluation, theme, *size)], _GAP)
    max_note_count = max(height - len(lines) - 2 * len(spacing) - _MIN_PLOT_HEIGHT, 3)
    lines += [*spacing, *truncate_lines(notes, width, max_note_count), *spacing]
    size = min(width, _MAX_PLOT_WIDTH), min(height - len(lines), _MAX_PLOT_HEIGHT)
    return (lines + render_evaluation_plot(evaluation, theme, *size))[:height]
