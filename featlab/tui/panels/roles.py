"""A grid of each feature's role in each arm."""

from rich.cells import cell_len
from rich.text import Text

from featlab._base.errors import InputError
from featlab.charts.text import fit_text
from featlab.experiments.arms import STANDARD_ARMS, get_arm
from featlab.roles import Feature, Role
from featlab.tui.bindings import bind_key
from featlab.tui.dialogs.choice import ChoiceDialog, Option
from featlab.tui.dialogs.prompt import PromptDialog
from featlab.tui.state.arm_edits import ArmEdit, build_arm_edit, is_method
from featlab.tui.state.setting_edits import format_typed_value, parse_typed_table
from featlab.tui.widgets.list_panel import ListPanel

_ROLE_LABELS = {"input": "in", "output": "out", "both": "both", "drop": "·", "shuffled": "shuf"}
_ROLE_DESCRIPTIONS = {
    "input": "an input",
    "output": "an extra output, needed only in training",
    "both": "an input and an extra output, with no path between the two",
    "drop": "unused",
    "shuffled": "an extra output with its rows shuffled, as a control",
}
_MIN_CELL_WIDTH, _MAX_CELL_WIDTH = 6, 14


class RolesPanel(ListPanel):
    NAME, KEY, TITLE = "roles", "2", "Roles"
    DESCRIPTION = "The role of each feature in each arm"
    IS_VIEW = False
    HEADER_HEIGHT = 1
    BINDINGS = [
        bind_key("left,h", "move_arm(-1)", "previous arm", "Go to the arm on the left"),
        bind_key("right,l", "move_arm(1)", "next arm", "Go to the arm on the right"),
        bind_key("i", "set_role('input')", "in", "Make the feature an input", footer="i"),
        bind_key("o", "set_role('output')", "out", "Make it an extra output", footer="o"),
        bind_key("b", "set_role('both')", "both", "Make it an input and an output", footer="b"),
        bind_key("d", "set_role('drop')", "drop", "Do not use it", footer="d"),
        bind_key("s", "set_role('shuffled')", "shuffled", "Make it an output with shuffled rows"),
        bind_key("enter", "choose_role", "choose role", "Choose its role from a list"),
        bind_key("plus", "choose_arm", "add arm", "Add a standard arm or method", footer="+"),
        bind_key("a", "copy_arm", "copy arm", "Add a copy of this arm, to edit", footer="a"),
        bind_key("equals_sign", "edit_arm_settings", "settings", "Override settings", footer="="),
        bind_key("delete", "remove_arm", "remove arm", "Remove this arm", footer="del"),
        bind_key("backspace", "restore_arms", "undo edits", "Go back to the preset's arms"),
        bind_key("slash", "ask_filter", "filter", "Show only features whose names contain a text"),
    ]

    def reset_view(self) -> None:
        super().reset_view()
        self._filter = ""
        self._arm_columns: dict[str, range] = {}

    @property
    def features(self) -> list[Feature]:
        """Extra features first."""
        features = self._find_features(self._filter) or self.state.experiment.features
        return sorted(features, key=lambda feature: not feature.is_extra)

    @property
    def row_count(self) -> int:
        return len(self.features)

    def get_preferred_height(self, width: int) -> int:
        return 2 + self.row_count

    def get_subtitle(self) -> str:
        return f"/{self._filter}" if self._filter else ""

    def get_hint(self) -> str:
        return self._describe_role(self.selection.arm, self.features[self.cursor])

    def describe_cell(self, column: int, row: int) -> str:
        arm, index = self._get_arm_at(column), self.get_row_index(row)
        return self._describe_role(arm, self.features[index]) if arm and index is not None else ""

    def handle_click(self, column: int, row: int) -> None:
        """Selects the cell. A click on the selected cell offers its roles."""
        arm = self._get_arm_at(column)
        if (arm, self.get_row_index(row)) == (self.selection.arm, self.cursor):
            self.action_choose_role()
            return
        super().handle_click(column, row)
        self.selection.select_arm(arm or self.selection.arm)

    def render_body(self, width: int, height: int) -> list[Text]:
        theme, features, roles = self.theme, self.features, self.state.experiment.roles
        arms, selected_arm = list(roles), self.selection.arm
        longest = max(cell_len(feature.name) for feature in features) + 1
        spare_width = width - 1 - _MIN_CELL_WIDTH * len(arms)
        name_width = min(longest + 2, max(spare_width, min(longest, width * 3 // 10)))
        grid_width = width - name_width - 1
        cell_width = min(max(grid_width // len(arms), _MIN_CELL_WIDTH), _MAX_CELL_WIDTH)
        visible_count = max(grid_width // cell_width, 1)
        visible_arms = self.selection.get_visible_arms(arms, visible_count)
        self._arm_columns = {
            arm: range(name_width + index * cell_width, name_width + (index + 1) * cell_width)
            for index, arm in enumerate(visible_arms)
        }

        lines = [self._render_header(arms, name_width, cell_width)]
        for index in self.scroll_rows(height - 1):
            feature = features[index]
            line = fit_text(feature.name, name_width - 1, "" if feature.is_extra else theme.muted)
            line += " "
            for arm in visible_arms:
                role = roles[arm][feature.name]
                is_default = role == "drop" or (role == "input" and not feature.is_extra)
                style = theme.muted if is_default else self.get_arm_style(arm).colour
                label = _ROLE_LABELS[role]
                if role == "drop" and feature.is_extra and get_arm(arm).uses_dropped_features:
                    label, style = "via", self.get_arm_style(arm).colour
                cell = fit_text(label, cell_width, style)
                if self.has_focus and (index, arm) == (self.cursor, selected_arm):
                    cell.stylize("bold reverse", 0, 4)
                line += cell
            lines.append(self.decorate_row(line, index, width, highlight=theme.can_blend))
        return lines

    def _render_header(self, arms: list[str], name_width: int, cell_width: int) -> Text:
        muted, visible_arms = self.theme.muted, self._arm_columns
        header = fit_text("‹ " * (arms[0] not in visible_arms), name_width, muted, align_right=True)
        drops_prefix = any(len(arm) >= cell_width for arm in arms if arm in STANDARD_ARMS)
        for arm in visible_arms:
            label, colour = arm, self.get_arm_style(arm).colour
            if drops_prefix and arm in STANDARD_ARMS:
                label = arm[3 : 2 + cell_width] or arm
            if len(label) >= cell_width and arm[-1].isdigit():
                label = label[: cell_width - 2] + arm[-1]
            if arm in self.state.config.arm_settings:
                label = label[: cell_width - 2] + "*"
            header += fit_text(label, cell_width - 1, f"bold {colour}") + " "
        return header + fit_text("›" * (arms[-1] not in visible_arms), 1, muted)

    def action_set_role(self, role: Role) -> None:
        """The baseline is never edited in place, since the change could then not be measured."""
        experiment, feature = self.state.experiment, self.features[self.cursor]
        arm = self.selection.arm
        if role not in feature.allowed_roles:
            reason = "is known only in training"
            if "input" in feature.allowed_roles:
                reason = "is one of the task's regular inputs"
            self.state.notify(f"{feature.name} {reason}, so it cannot have that role.", "warning")
        elif experiment.roles[arm][feature.name] != role:
            roles = experiment.roles[arm] | {feature.name: role}
            in_place = arm != self.state.results.baseline
            self._apply_edit(build_arm_edit(experiment, roles, arm, replaces_source=in_place))

    def action_choose_role(self) -> None:
        feature = self.features[self.cursor]
        options = [Option(role, role, _ROLE_DESCRIPTIONS[role]) for role in feature.allowed_roles]
        dialog = ChoiceDialog(f"{feature.name} in {self.selection.arm}", options)
        self.app.push_screen(dialog, lambda role: self.action_set_role(role) if role else None)

    def action_copy_arm(self) -> None:
        experiment, arm = self.state.experiment, self.selection.arm
        if is_method(arm):
            self.state.notify(f"{arm} is a method, and cannot be copied. Sweep its setting.")
        else:
            self._apply_edit(build_arm_edit(experiment, experiment.roles[arm], arm))

    def action_edit_arm_settings(self) -> None:
        state, arm = self.state, self.selection.arm

        def apply_text(text: str) -> None:
            overrides = parse_typed_table(text)
            state.change_settings({"arm_settings": {arm: {}}}, {"arm_settings": {arm: overrides}})

        description = "Settings for this arm alone, such as extra_weight=0.1, optimiser=adam."
        text = format_typed_value(state.config.arm_settings.get(arm, {}))
        self.app.push_screen(PromptDialog(f"Settings of {arm}", description, apply_text, text))

    def action_choose_arm(self) -> None:
        arms = self.state.config.arms
        missing = [arm for arm in STANDARD_ARMS.values() if arm.name not in arms]
        if not missing:
            self.state.notify("Every standard arm is there already.")
            return

        def add_arm(name: str | None) -> None:
            if name:
                self._apply_edit(ArmEdit({"arms": arms | {name: {}}}, name))

        options = [Option(arm.name, arm.name, "", arm.description) for arm in missing]
        self.app.push_screen(ChoiceDialog("Add an arm", options), add_arm)

    def action_remove_arm(self) -> None:
        arms = self.state.config.arms
        self.apply_settings({"arms": {arm: arms[arm] for arm in arms if arm != self.selection.arm}})

    def action_restore_arms(self) -> None:
        preset = self.state.preset_config
        cleared = {"arms": preset.arms, "arm_settings": {arm: {} for arm in preset.arms}}
        self.apply_settings(cleared, {"arm_settings": preset.arm_settings})

    def action_ask_filter(self) -> None:
        def apply_filter(text: str) -> None:
            if not self._find_features(text):
                raise InputError("No feature's name contains that.")
            self._filter = text
            self.refresh_view()

        description = "Show the features whose names contain this text. Empty shows all."
        self.app.push_screen(PromptDialog("Filter", description, apply_filter, self._filter))

    def _find_features(self, text: str) -> list[Feature]:
        return [x for x in self.state.experiment.features if text.casefold() in x.name.casefold()]

    def _get_arm_at(self, column: int) -> str | None:
        arms = (arm for arm, columns in self._arm_columns.items() if column in columns)
        return next((arm for arm in arms if arm in self.state.config.arms), None)

    def _describe_role(self, arm: str, feature: Feature) -> str:
        role = self.state.experiment.roles[arm][feature.name]
        note = "" if "input" in feature.allowed_roles else " It cannot be an input."
        if overrides := self.state.config.arm_settings.get(arm):
            settings = format_typed_value(overrides)
            return f"{arm} has {settings}. {feature.name} is {_ROLE_DESCRIPTIONS[role]}."
        if role == "drop" and feature.is_extra and is_method(arm):
            return f"{arm}: {get_arm(arm).description}{note}"
        return f"In {arm}, {feature.name} is {_ROLE_DESCRIPTIONS[role]}.{note}"

    def _apply_edit(self, edit: ArmEdit) -> None:
        self.apply_settings(edit.settings)
        self.selection.select_arm(edit.name)


PANEL = RolesPanel
