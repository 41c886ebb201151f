"""The panels. Every public module here defines one, as `PANEL`."""

from operator import attrgetter

from featlab._base.discovery import collect_attribute
from featlab.tui.widgets.panel import Panel

PANEL_TYPES: list[type[Panel]] = sorted(collect_attribute(__name__, "PANEL"), key=attrgetter("KEY"))
