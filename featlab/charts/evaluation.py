"""The plot of a model's evaluation: predicted against actual values, or the calibration curve."""

from rich.text import Text

from featlab.charts.axis import Axis
from featlab.charts.plot import Plot
from featlab.charts.text import wrap_text
from featlab.charts.theme import ChartTheme
lazy from featlab.ensemble.evaluation import Evaluation

_MAX_POINTS = 2000


def render_evaluation_plot(
    evaluation: Evaluation, theme: ChartTheme, width: int, height: int
) -> list[Text]:
    """Returns `height` lines, starting with a title."""
    rows, style = evaluation.rows, theme.get_series_style(0)
    if curve := evaluation.calibration:
        title = "Calibration curve: observed frequency (up), predicted probability (across)."
        plot = Plot(Axis(0, 1), Axis(0, 1), theme)
        plot.add_line(curve.predicted, curve.observed, style.colour)
        for predicted, observed in zip(curve.predicted, curve.observed, strict=True):
            plot.add_marker(predicted, observed, style)
    else:
        title = "Predicted (up) against actual (across). The line marks exact predictions."
        # Evenly spaced rows: a redraw must not take longer for a larger table.
        sample = slice(None, None, -(-len(rows.targets) // _MAX_POINTS))
        axis = Axis.from_values(rows.targets[sample], rows.predictions[sample])
        plot = Plot(axis, axis, theme)
        plot.add_scatter(rows.targets[sample], rows.predictions[sample], style.colour)
    plot.add_diagonal()
    lines = wrap_text(title, width, theme.muted)
    return lines + plot.render(width, max(height - len(lines), 1))
