"""Asks what to predict from a table, and how to use its columns."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from textual.app import App

from featlab._base.errors import InputError
from featlab.datasets.leakage import LeakageError
from featlab.datasets.table_spec import TableSpec, parse_table_spec
from featlab.datasets.tabular import load_table
from featlab.experiments.presets import create_table_preset
from featlab.tables.table import Table
from featlab.tui.dialogs.base import run_with_notice
from featlab.tui.dialogs.choice import ChoiceDialog, Option
from featlab.tui.dialogs.columns import ColumnDialog, load_summaries
from featlab.tui.dialogs.read_options import ask_read_option
from featlab.tui.dialogs.validation import ask_leakage_remedy, load_experiment_with_prompts
from featlab.tui.state.column_draft import ColumnDraft
from featlab.tui.state.explorer import ExplorerState
from featlab.tui.state.preset_loading import select_portable_settings
from featlab.tui.threads import run_in_thread
lazy from featlab.tables.read import list_sheets
lazy from featlab.tui.main_screen import MainScreen


async def ask_table_spec(
    app: App, options: Mapping[str, Any], *, may_retry: bool = False
) -> TableSpec | None:
    """Asks for whatever `options` leaves open. Returns None if the user cancels.

    With `may_retry`, a file that cannot be read opens a dialog instead of raising InputError.
    """
    options = {**options, "path": str(Path(options["path"]).expanduser().absolute())}
    if options.get("target") is not None:
        return parse_table_spec(options)
    if options.get("sheet") is None:
        sheets = await run_in_thread(list_sheets, options["path"])
        if len(sheets) > 1:
            dialog = ChoiceDialog("Which sheet?", [Option(sheet, sheet) for sheet in sheets])
            options["sheet"] = await app.push_screen_wait(dialog)
            if options["sheet"] is None:
                return None
    if (table := await _read_table_with_prompts(app, options, may_retry)) is None:
        return None
    summaries = await load_summaries(table)
    targets = [
        Option(x["name"], x["name"], f"{x['kind']:8}  {x['distribution']}") for x in summaries
    ]
    message = [f"{table.name}: {table.row_count:,} rows, {len(summaries):,} columns."]
    dialog = ChoiceDialog("Which column do you want to predict?", targets, message)
    if (target := await app.push_screen_wait(dialog)) is None:
        return None
    draft = ColumnDraft.from_spec(parse_table_spec({**options, "target": target}), table)
    return await app.push_screen_wait(ColumnDialog(draft, summaries))


async def edit_columns(screen: MainScreen) -> None:
    app, state, dataset = screen.app, screen.state, screen.state.get_table_dataset()
    draft = ColumnDraft.from_spec(dataset.spec, dataset.table)
    spec = await app.push_screen_wait(ColumnDialog(draft, await load_summaries(dataset.table)))
    if spec and spec != dataset.spec:
        await _reopen_table(app, state, spec)


async def resolve_leakage(app: App, state: ExplorerState, error: LeakageError) -> None:
    assert state.config.table is not None
    if spec := await ask_leakage_remedy(app, state.config.table, error):
        await _reopen_table(app, state, spec)


async def _reopen_table(app: App, state: ExplorerState, spec: TableSpec) -> None:
    """Keeps the training settings. The arms are those that suit the new columns."""
    preset = create_table_preset(spec)
    settings = select_portable_settings(
        preset, state.experiment.preset.settings | state.edited_settings
    )
    if experiment := await load_experiment_with_prompts(app, preset, settings):
        await state.open_experiment(experiment)


async def _read_table_with_prompts(
    app: App, options: dict[str, Any], may_retry: bool
) -> Table | None:
    """Adds the user's corrections to `options`."""
    while True:
        try:
            read_options = parse_table_spec({**options, "target": ""}).read_options
            read = partial(load_table, options["path"], read_options)
            return await run_with_notice(app, "Reading…", read)
        except InputError as error:
            if not may_retry:
                raise
            if not (changes := await ask_read_option(app, options, str(error))):
                return None
            options |= changes
