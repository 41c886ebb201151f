"""The colours, markers and labels that all figures share."""

from typing import Any

from matplotlib.axes import Axes

from featlab._base.text import sanitize_text, truncate_text
from featlab.experiments.result import ExperimentResult
from featlab.experiments.series import get_arm_style_index

# Okabe and Ito's colours, in the explorer's order. Markers and dashes serve print in grey.
_COLOURS = ("#333333", "#E69F00", "#0072B2", "#009E73", "#CC79A7", "#B8A900", "#D55E00", "#7E57C2")
_MARKERS = ("o", "^", "s", "D", "v", "o", "s", "D")
_FILLED_MARKER_COUNT = 5
_DASHES = (":", "--", "-", "-.", (0, (5, 1, 1, 1, 1, 1)))

RC_PARAMS: Any = {
    "text.parse_math": False,  # A column may be called "$ per $1000".
    "text.usetex": False,
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "svg.hashsalt": "featlab",
    "pdf.fonttype": 42,
}


def get_arm_style(arm: str, result: ExperimentResult) -> dict[str, Any]:
    """Returns keyword arguments of `Axes.plot`."""
    index = get_arm_style_index(arm, result.arms) % len(_COLOURS)
    return {
        "color": _COLOURS[index],
        "marker": _MARKERS[index],
        "fillstyle": "full" if index < _FILLED_MARKER_COUNT else "none",
        "linestyle": _DASHES[index % len(_DASHES)],
        "markersize": 4,
        "linewidth": 1.3,
    }


def draw_band(axes: Axes, x: Any, centre: Any, half_width: Any, colour: str) -> None:
    axes.fill_between(x, centre - half_width, centre + half_width, color=colour, alpha=0.15, lw=0)


def draw_legend(axes: Axes, handles: dict[str, Any], result: ExperimentResult) -> None:
    def describe_arm(arm: str) -> str:
        rows = [row for row in result.rows if row.arm == arm]
        if any(row.diverged_count for row in rows):
            return f"{format_label(arm)} (some diverged)"
        return format_label(arm) + " (cut short)" * any(row.is_cut_short for row in rows)

    axes.legend(list(handles.values()), list(map(describe_arm, handles)), handlelength=2.6)


def format_label(text: str, width: int = 24) -> str:
    return truncate_text(sanitize_text(text), width)
