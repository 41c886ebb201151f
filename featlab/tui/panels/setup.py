"""The settings that apply, each with the origin of its value."""

from functools import partial
from typing import Any

from rich.text import Text

from featlab.charts.text import fit_text, make_text
from featlab.datasets.tasks import TASKS
from featlab.experiments.config import (
    SETTING_FIELDS,
    ExperimentConfig,
    describe_allowed_values,
    is_sweepable,
)
from featlab.experiments.point import format_setting_name
from featlab.tui.bindings import bind_key
from featlab.tui.dialogs.choice import Option
from featlab.tui.dialogs.prompt import PromptDialog
from featlab.tui.state.messages import PanelRequested
from featlab.tui.state.preset_loading import find_task_preset, load_with_settings
from featlab.tui.state.setting_edits import (
    abbreviate_value,
    format_typed_value,
    get_default_sweep,
    parse_typed_table,
    parse_typed_value,
    step_value,
)
from featlab.tui.threads import run_in_thread
from featlab.tui.widgets.list_panel import ListPanel
from featlab.tui.widgets.panel import Command

_LEADING_KEYS = (
    *("task", "noise", "rho", "hidden", "trials", "seed", "train_rows", "labelled_fraction"),
    *("extra_weight", "optimiser", "learning_rate", "momentum", "epochs", "patience"),
)


class SetupPanel(ListPanel):
    NAME, KEY, TITLE = "setup", "1", "Setup"
    DESCRIPTION = "The settings, each marked as the paper's, ours, or edited"
    IS_VIEW = False
    BINDINGS = [
        bind_key("left,h", "step_value(-1)", "lower", "Lower the value, or go down its sweep"),
        bind_key("right,l", "step_value(1)", "change", "Raise the value, or go up", footer="←→"),
        bind_key("enter", "type_value", "type", "Type a value or a list to sweep", footer="enter"),
        bind_key("s", "toggle_sweep", "sweep", "Sweep this setting, or fix it again", footer="s"),
        bind_key("plus", "add_sweep", "grid", "Sweep this setting too, as a grid", footer="+"),
        bind_key("backspace", "restore_value", "undo edit", "Go back to the preset's value"),
    ]

    def reset_view(self) -> None:
        super().reset_view()
        sweeps = self.state.config.sweeps
        keys = self.keys
        default_cursor = 1 if "task" in keys else keys.index("hidden")
        self._cursor = keys.index(sweeps[0].key) if sweeps else default_cursor
        self._name_width = 0

    @property
    def keys(self) -> list[str]:
        config, roles = self.state.config, self.state.experiment.roles
        hidden = {"table", "formula", "arms", "arm_settings"}
        if config.task not in TASKS:
            hidden.add("task")
        has_both = any("both" in each.values() for each in roles.values())
        if not (has_both or self._is_swept("both_method")):
            hidden.add("both_method")
        keys = dict.fromkeys([*config.parameter_values, *_LEADING_KEYS, *config.setting_names])
        return [key for key in keys if key not in hidden and config.is_applicable(key)]

    @property
    def setting(self) -> str:
        return self.keys[self.cursor]

    @property
    def row_count(self) -> int:
        return len(self.keys)

    def select_row(self, name: str) -> None:
        self.set_cursor(self.keys.index(name))

    def get_hint(self) -> str:
        prefix = "←→ selects a point. " if self._is_swept(self.setting) else ""
        return prefix + self._describe_setting(self.setting)

    def describe_cell(self, column: int, row: int) -> str:
        index = self.get_row_index(row)
        return "" if index is None else self._describe_setting(self.keys[index])

    def handle_click(self, column: int, row: int) -> None:
        """A click on the selected setting's value edits it."""
        if self.get_row_index(row) == self.cursor and column >= self._name_width:
            self.action_type_value()
        else:
            super().handle_click(column, row)

    def get_commands(self) -> list[Option[Command]]:
        async def edit_setting(key: str) -> None:
            self.state.bus.publish(PanelRequested(self.NAME, row_name=key))
            self.action_type_value()

        return [
            Option(partial(edit_setting, key), f"set {key}", self._describe_setting(key))
            for key in self.keys
        ]

    def render_body(self, width: int, height: int) -> list[Text]:
        theme, state, keys = self.theme, self.state, self.keys
        values, point = _get_values(state.config), self.selection.get_point()
        preset_values = values | _get_values(state.preset_config)
        paper_keys = state.experiment.preset.from_paper
        self._name_width = min(max(map(len, keys)) + 1, width // 2 + 1)
        lines = []
        for index in self.scroll_rows(height):
            key = keys[index]
            text, is_edited = abbreviate_value(values[key]), values[key] != preset_values[key]
            if key in point and width >= 32:
                text += f" at {abbreviate_value(point[key])}"
            line = fit_text(format_setting_name(key), self._name_width - 1, theme.muted) + " "
            line += make_text(text, f"bold {theme.warning}" if is_edited else "")
            previous = abbreviate_value(preset_values[key])
            origin = "" if not paper_keys else "paper" if key in paper_keys else "ours"
            note, note_width = f"was {previous}" if is_edited else origin, width - 1 - line.cell_len
            if len(note) >= note_width:
                note = previous if is_edited and len(previous) < note_width else ""
            line += fit_text(f" {note}", note_width, f"italic {theme.muted}", align_right=True)
            lines.append(self.decorate_row(line, index, width))
        return lines

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "add_sweep":
            is_free = is_sweepable(self.setting) and not self._is_swept(self.setting)
            return is_free and bool(self.state.config.sweeps)
        return True

    def action_step_value(self, step: int) -> None:
        config, key = self.state.config, self.setting
        if sweep := config.get_sweep(key):
            self.selection.move_point(step, config.sweeps.index(sweep))
        elif key == "task" or is_sweepable(key):
            self._set_value(step_value(config, key, config.get_value(key), step))

    def action_toggle_sweep(self) -> None:
        key, value = self.setting, self.selection.point_config.get_value(self.setting)
        if not is_sweepable(key):
            self.state.notify(f"{key} cannot be swept.")
        elif self._is_swept(key):
            self._set_value(value)
        else:
            self._set_value(self._get_sweep_values(key))
            self.selection.select_values({key: value})
            self.post_message(self.ViewRequested("sweep"))

    def action_add_sweep(self) -> None:
        """Crosses this setting with the first swept one, in place of any second."""
        config, key = self.state.config, self.setting
        kept, *replaced = config.sweeps

        def apply_text(text: str) -> None:
            values, point = parse_typed_value(key, text), self.selection.get_point()
            changes = {sweep.key: point[sweep.key] for sweep in replaced}
            self.state.change_settings({**changes, kept.key: list(kept.values), key: values})
            self.selection.select_values({key: config.get_value(key)})
            self.post_message(self.ViewRequested("grid"))

        description = f"Values of {key} to cross with those of {kept.key}, separated by commas."
        text = format_typed_value(self._get_sweep_values(key))
        self.app.push_screen(PromptDialog("Grid", description, apply_text, text))

    def action_restore_value(self) -> None:
        preset_values = _get_values(self.state.preset_config)
        if self.setting in preset_values:
            self._set_value(preset_values[self.setting])

    def action_type_value(self) -> None:
        key, value = self.setting, _get_values(self.state.config)[self.setting]
        description = f"{self._describe_setting(key)} It takes {describe_allowed_values(key)}."
        description += " Several, separated by commas, are swept." * is_sweepable(key)
        description += " Write NAME=VALUE, separated by commas." * isinstance(value, dict)

        def apply_text(text: str) -> None:
            if key == "task" and text in TASKS:
                self._open_task(text)
            elif isinstance(value, dict):
                self.state.change_settings({key: parse_typed_table(text)})
            else:
                self.state.change_settings(self._build_changes(parse_typed_value(key, text)))

        self.app.push_screen(PromptDialog(key, description, apply_text, format_typed_value(value)))

    def _is_swept(self, key: str) -> bool:
        return self.state.config.get_sweep(key) is not None

    def _describe_setting(self, key: str) -> str:
        if key == "task":
            return f"{self.state.config.get_task().title}."
        if key not in SETTING_FIELDS:
            return "A parameter of the formula, which F edits."
        return SETTING_FIELDS[key].description or ""

    def _get_sweep_values(self, key: str) -> list[Any]:
        config = self.state.config
        if sweep := self.state.preset_config.get_sweep(key):
            return list(sweep.values)
        return get_default_sweep(config, key, config.get_value(key))

    def _set_value(self, value: Any) -> None:
        if self.setting == "task":
            self._open_task(value)
        else:
            self.apply_settings(self._build_changes(value))

    def _build_changes(self, value: Any) -> dict[str, Any]:
        """A new sweep replaces the current ones, whose settings keep their selected values."""
        is_new_sweep = isinstance(value, list) and not self._is_swept(self.setting)
        return {**(self.selection.get_point() if is_new_sweep else {}), self.setting: value}

    def _open_task(self, task: str) -> None:
        """Opens the task's own preset, since one task's tuning does not suit another."""
        state = self.state

        async def open_preset() -> None:
            preset = find_task_preset(task)
            experiment = await run_in_thread(load_with_settings, preset, state.launch_settings)
            await state.open_experiment(experiment, "if_quick")
            self.select_row("task")

        if task != state.config.task:
            state.tasks.start(open_preset)


def _get_values(config: ExperimentConfig) -> dict[str, Any]:
    """Returns each setting and formula parameter. A swept one is a list."""
    return {**config.parameter_values, **config.to_settings()}


PANEL = SetupPanel
