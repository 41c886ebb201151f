"""Figures for callers that may lack matplotlib."""

import io
import threading
import warnings
from importlib.util import find_spec

lazy import matplotlib
lazy from matplotlib.axes import Axes

from featlab._base.errors import InputError
from featlab.experiments.figures.view import FigureView
from featlab.experiments.result import ExperimentResult
lazy from featlab.experiments.figures.plotting import draw_figure, draw_on_axes
lazy from featlab.experiments.figures.style import RC_PARAMS

# With no date, the same result gives the same file.
_METADATA: dict[str, dict[str, None]] = {
    ".svg": {"Date": None},
    ".png": {},
    ".pdf": {"CreationDate": None},
}
_rc_lock = threading.Lock()


def render_figure(result: ExperimentResult, suffix: str, view: FigureView | None = None) -> bytes:
    """Returns the content of an .svg, .png or .pdf file."""
    _require_matplotlib()
    content = io.BytesIO()
    with _rc_lock, matplotlib.rc_context(RC_PARAMS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = draw_figure(result, view or FigureView())
        figure.savefig(content, format=suffix[1:], dpi=300, metadata=_METADATA[suffix])
    return content.getvalue()


def plot_result(result: ExperimentResult, view: FigureView, axes: Axes | None) -> Axes:
    _require_matplotlib()
    return draw_on_axes(result, view, axes)


def _require_matplotlib() -> None:
    if find_spec("matplotlib") is None:
        raise InputError("Figures need the figures extra: pip install matplotlib")
