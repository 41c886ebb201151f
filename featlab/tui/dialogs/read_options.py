"""Asks how to read a file whose format was not detected correctly."""

from collections.abc import Mapping, Sequence
from typing import Any

from textual.app import App

from featlab.datasets.table_spec import TableSpec
from featlab.tui.dialogs.choice import ChoiceDialog, Option
from featlab.tui.dialogs.prompt import PromptDialog
from featlab.tui.threads import run_in_thread
lazy from featlab.tables.read import list_sheets

_VALUES_BY_OPTION: dict[str, Sequence[Any]] = {
    "sheet": (),
    "encoding": (),
    "separator": (),
    "quote": ("double", "single", "none"),
    "decimal": (".", ","),
    "header": (True, False),
    "dates": ("day-first", "month-first"),
    "task": ("regression", "classification"),
}


async def ask_read_option(app: App, current: Mapping[str, Any], error: str = "") -> dict[str, Any]:
    """Returns one field of `TableSpec`, or {} if the user cancels. None means "detect it"."""
    descriptions = {x: TableSpec.model_fields[x].description or "" for x in _VALUES_BY_OPTION}
    options = [Option(x, x, _format_value(current.get(x)), descriptions[x]) for x in descriptions]
    dialog = ChoiceDialog("How to read the file", options, [error] if error else [])
    if not (name := await app.push_screen_wait(dialog)):
        return {}
    values = _VALUES_BY_OPTION[name]
    if name == "sheet":
        values = await run_in_thread(list_sheets, current["path"])
    if not values:
        prompt = PromptDialog(name, descriptions[name], str, str(current.get(name) or ""))
        text = await app.push_screen_wait(prompt)
        return {} if text is None else {name: text or None}
    choices = [Option({name: value}, _format_value(value)) for value in (*values, None)]
    return await app.push_screen_wait(ChoiceDialog(name, choices)) or {}


def _format_value(value: object) -> str:
    return "detected" if value is None else str(value)
