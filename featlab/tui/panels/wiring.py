"""Each arm's architecture, with the magnitudes of one trial's weights."""

from rich.cells import cell_len
from rich.text import Text

from featlab.charts.bars import render_labelled_bar
from featlab.charts.network import Edge, Node, render_network
from featlab.charts.text import centre_text, fit_text, join_columns, make_text
from featlab.tui.bindings import bind_key
from featlab.tui.state.wiring import WiringDiagram, build_diagram
from featlab.tui.widgets.panel import Panel

_MIN_ARM_WIDTH = 16
_MIN_DRAWING_HEIGHT, _MAX_DRAWING_HEIGHT = 9, 19


class WiringPanel(Panel):
    NAME, KEY, TITLE = "wiring", "7", "Net"
    DESCRIPTION = "How each arm is wired, and the size of each feature's weights"
    IS_LARGE = NEEDS_FULL_WIDTH = FOLLOWS_INSPECTION = True
    BINDINGS = [
        bind_key("left,h", "move_arm(-1)", "previous arm", "Select the arm on the left"),
        bind_key("right,l", "move_arm(1)", "arm", "Select the arm on the right", footer="←→"),
        bind_key("t", "move_trial(1)", "trial", "Show the next trial's weights", footer="t"),
        bind_key("up,k", "scroll_bars(-1)", "scroll up", "Show earlier features' weights"),
        bind_key("down,j", "scroll_bars(1)", "scroll", "Show later features' weights", footer="↑↓"),
    ]

    def reset_view(self) -> None:
        self._first_bar = self._hidden_bar_count = 0

    def handle_scroll(self, step: int, column: int) -> None:
        self.action_scroll_bars(step)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "scroll_bars" or self._hidden_bar_count > 0

    def action_scroll_bars(self, step: int) -> None:
        self._first_bar = max(self._first_bar + step, 0)
        self.refresh_view()

    def get_subtitle(self) -> str:
        epoch = self.state.inspector.epoch
        when = "" if epoch is None else f", epoch {epoch:,}"
        return f"trial {self.selection.trial + 1}{when}{self.selection.format_point()}"

    def get_hint(self) -> str:
        return "Inputs below, outputs above. Bright lines and long bars are large weights."

    def render_body(self, width: int, height: int) -> list[Text]:
        experiment, inspector = self.state.experiment, self.state.inspector
        visible_count = min(max((width + 1) // _MIN_ARM_WIDTH, 1), len(experiment.roles))
        arms = self.selection.get_visible_arms(list(experiment.roles), visible_count)
        histories = {arm: inspector.get_history(arm) for arm in arms}
        diagrams = {
            arm: build_diagram(experiment.dataset, history.get_frame(inspector.epoch).nets)
            for arm, history in histories.items()
            if history.frames
        }
        bar_counts = (len(x.input_magnitudes) + len(x.output_magnitudes) for x in diagrams.values())
        bar_count = max(bar_counts, default=0)
        arm_width = (width + 2) // visible_count - 2
        drawing_height = max(height - 2 - bar_count, min(_MIN_DRAWING_HEIGHT, height - 2))
        drawing_height = max(min(drawing_height, _MAX_DRAWING_HEIGHT), 1)
        self._hidden_bar_count = max(bar_count - (height - 2 - drawing_height), 0)
        self._first_bar = min(self._first_bar, self._hidden_bar_count)
        columns = []
        for arm, history in histories.items():
            label = self.render_arm_label(arm)
            label.stylize("bold underline" * (self.has_focus and arm == self.selection.arm), 2)
            if arm in diagrams:
                lines = self._render_drawing(arm, diagrams[arm], arm_width, drawing_height)
                lines += self._render_bars(arm, diagrams, min(arm_width, 36))[self._first_bar :]
            else:
                lines = [make_text("diverged" if history.has_diverged else "training")]
            columns.append([centre_text(line, arm_width) for line in (label, *lines)])
        return join_columns(columns)

    def _render_drawing(
        self, arm: str, diagram: WiringDiagram, width: int, height: int
    ) -> list[Text]:
        theme, colour = self.theme, self.get_arm_style(arm).colour
        nodes = [[Node(x.label, colour * x.is_extra) for x in layer] for layer in diagram.layers]
        layer_maxima: dict[int, float] = {}
        for ((layer, _), _), magnitude in diagram.edges.items():
            layer_maxima[layer] = max(layer_maxima.get(layer, 1e-9), magnitude)
        edges = []
        for ends, magnitude in sorted(diagram.edges.items(), key=lambda item: item[1]):
            strength = round(4 * magnitude / layer_maxima[ends[0][0]]) / 4
            is_extra = any(diagram.layers[layer][index].is_extra for layer, index in ends)
            base = colour if is_extra else theme.foreground if theme.can_blend else "default"
            is_full = not theme.can_blend and strength > 0.5
            edges.append(Edge(*ends, base if is_full else theme.fade(base, 0.25 + 0.75 * strength)))
        drawing = render_network(nodes, edges, min(width, 40, 3 * height), height, theme)
        return [*drawing, make_text(diagram.caption, theme.muted)]

    def _render_bars(self, arm: str, diagrams: dict[str, WiringDiagram], width: int) -> list[Text]:
        """Input bars share one scale across the arms, and output bars another."""
        theme, colour, lines = self.theme, self.get_arm_style(arm).colour, []
        sides = {
            "in  ": {name: x.input_magnitudes for name, x in diagrams.items()},
            "out ": {name: x.output_magnitudes for name, x in diagrams.items()},
        }
        names = [*magnitudes for side in sides.values() for magnitudes in side.values()]
        name_width = min(max(map(cell_len, names)) + 5, width - 7)
        for prefix, magnitudes in sides.items():
            maximum = max((x for each in magnitudes.values() for x in each.values()), default=0)
            for name, magnitude in magnitudes[arm].items():
                label = fit_text(make_text(prefix, theme.muted) + make_text(name), name_width)
                lines.append(render_labelled_bar(label, magnitude, maximum, width, colour, theme))
        return lines


PANEL = WiringPanel
