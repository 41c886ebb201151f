"""Asks the questions that decide whether scores on a table can be trusted."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from textual.app import App

from featlab import api
from featlab._base.errors import InputError
from featlab._base.text import join_words, truncate_text
from featlab.datasets.leakage import LeakageError
from featlab.datasets.table_spec import TableSpec, parse_table_spec
from featlab.datasets.tabular import TabularDataset
from featlab.datasets.validation.scheme import AmbiguousValidationError
from featlab.experiments.experiment import Experiment, load_experiment
from featlab.experiments.presets import Preset, create_table_preset, get_table_spec
from featlab.tables.table import Table
from featlab.tui.dialogs.base import run_with_notice
from featlab.tui.dialogs.choice import ChoiceDialog, Option

_MAX_LISTED_LEAKS = 3
_LEAKAGE_OPTIONS = (
    Option("train_only", "Train-only", "unknown at prediction time: try it as an extra output"),
    Option("drop", "Exclude", "do not use it at all"),
    Option("allow_leakage", "Allow", "it really is known at prediction time"),
)


async def load_dataset_with_prompts(
    app: App, spec: TableSpec, table: Table
) -> TabularDataset | None:
    """Asks for the validation scheme if two disagree. Returns None if the user cancels."""
    try:
        return await run_with_notice(app, "Checking…", partial(api.load_table_dataset, spec, table))
    except AmbiguousValidationError as error:
        chosen_spec = await _ask_scheme(app, spec, error)
    return await load_dataset_with_prompts(app, chosen_spec, table) if chosen_spec else None


async def load_experiment_with_prompts(
    app: App, preset: Preset, changes: Mapping[str, Any]
) -> Experiment | None:
    """Asks for the validation scheme if two disagree. Returns None if the user cancels."""
    try:
        return await run_with_notice(app, "Preparing…", partial(load_experiment, preset, changes))
    except AmbiguousValidationError as error:
        spec = get_table_spec(preset, changes)
        if not (spec := spec and await _ask_scheme(app, spec, error)):
            return None
    if preset.name:
        return await load_experiment_with_prompts(app, preset, {**changes, "table": spec})
    settings = {key: value for key, value in changes.items() if key != "table"}
    return await load_experiment_with_prompts(app, create_table_preset(spec), settings)


async def ask_leakage_remedy(app: App, spec: TableSpec, error: LeakageError) -> TableSpec | None:
    """Returns `spec` with the chosen remedy applied to the leaking columns."""
    columns = error.columns
    message = [leak.message for leak in error.leaks[:_MAX_LISTED_LEAKS]]
    names = truncate_text(join_words(map(repr, columns)), 120)
    message += ["", f"Nothing was trained, since any score would be meaningless. For {names}:"]
    dialog = ChoiceDialog("Target leakage", _LEAKAGE_OPTIONS, message)
    if not (key := await app.push_screen_wait(dialog)):
        return None
    changes = {key: (*getattr(spec, key), *columns)}
    if key != "allow_leakage":
        changes["input"] = tuple(name for name in spec.input if name not in columns)
        others = tuple(name for name in spec.extra if name not in columns)
        changes["extra"] = others and (*others, *columns * (key == "train_only"))
        if spec.input and not changes["input"]:  # No named input means every column.
            raise InputError(f"No column would be left to predict {spec.target!r} from. Press T.")
    return parse_table_spec(dict(spec) | changes)


async def _ask_scheme(
    app: App, spec: TableSpec, error: AmbiguousValidationError
) -> TableSpec | None:
    options = [
        Option(x.options, x.label, "", f"{x.scheme.label} ({x.flags})") for x in error.choices
    ]
    dialog = ChoiceDialog("Which rows will you predict?", options, [error.question])
    scheme_options = await app.push_screen_wait(dialog)
    return parse_table_spec(dict(spec) | scheme_options) if scheme_options else None
