"""The keys that work in every panel, in the footer's order of priority."""

from textual.binding import Binding

from featlab.tui.bindings import bind_key
from featlab.tui.panels import PANEL_TYPES


def _bind_flow(keys: str, flow: str, name: str, tooltip: str, *, footer: str = "") -> Binding:
    """`flow` is "module:function" in `featlab.tui.flows`."""
    return bind_key(keys, f"start_flow({flow!r})", name, tooltip, footer=footer)


_PANEL_BINDINGS = {
    panel.KEY: bind_key(panel.KEY, f"show_panel({panel.NAME!r})", panel.TITLE, panel.DESCRIPTION)
    for panel in PANEL_TYPES
    if panel.can_focus
}
TABLE_BINDINGS = (
    _bind_flow("M", "model:save_model", "model", "Fit an arm to the table and save it", footer="M"),
    _bind_flow("T", "tables:edit_columns", "columns", "Choose a table's columns", footer="T"),
)

GLOBAL_BINDINGS = (
    bind_key("g", "advance_tour(1)", "tour", "Start or resume the tour, or go to its next step"),
    bind_key("G", "advance_tour(-1)", "tour back", "Go to the tour's previous step"),
    bind_key("r", "start_run", "run", "Train whatever these settings still need", footer="r"),
    bind_key("space", "toggle_pause", "pause", "Pause training, or resume it", footer="space"),
    bind_key("full_stop", "step_job", "step", "Train a little more while paused", footer="."),
    bind_key("x", "stop_job", "stop", "Stop, and keep the finished trials", footer="x"),
    bind_key("n", "next_seed", "new seed", "Run again on other rows and initial weights"),
    *TABLE_BINDINGS,
    _bind_flow("p", "opening:choose_preset", "presets", "Open a preset experiment", footer="p"),
    _bind_flow("O", "opening:open_file", "open", "Open a table, model or experiment", footer="O"),
    _bind_flow(
        "F", "opening:edit_formula", "formula", "Define a task by formulas, or edit this one"
    ),
    _bind_flow("w", "help:show_warnings", "warnings", "Read every warning about the data"),
    _bind_flow("e", "export:export_file", "export", "Save results or a figure", footer="e"),
    _bind_flow("c", "export:copy_command", "copy", "Copy this run as a command", footer="c"),
    _bind_flow("C", "export:copy_python", "copy Python", "Copy this run as Python"),
    _bind_flow(
        "S", "export:save_preset", "save preset", "Save these settings as an experiment file"
    ),
    bind_key("less_than_sign", "move_point(-1)", "previous point", "Go down the sweep"),
    bind_key("greater_than_sign", "move_point(1)", "next point", "Go up the sweep"),
    bind_key("tab", "cycle_focus(1)", "next panel", "Focus the next panel on the screen"),
    bind_key("shift+tab", "cycle_focus(-1)", "previous panel", "Focus the previous panel"),
    bind_key("right_square_bracket", "cycle_view(1)", "next view", "Show the next view"),
    bind_key("left_square_bracket", "cycle_view(-1)", "previous view", "Show the previous view"),
    bind_key("f", "toggle_maximised", "full", "Give the focused panel the screen", footer="f"),
    bind_key("L", "toggle_density", "layout", "Show more panels in a wide terminal, or fewer"),
    bind_key("escape", "go_back", "back", "Show every panel again, and leave the tour"),
    *_PANEL_BINDINGS.values(),
    _bind_flow("colon,ctrl+p", "palette:show_palette", "commands", "Find any action", footer=":"),
    _bind_flow("question_mark,f1", "help:show_help", "help", "List the terms and keys", footer="?"),
    _bind_flow("q", "opening:confirm_quit", "quit", "Leave, and print the results", footer="q"),
)
