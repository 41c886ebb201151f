"""A heat map over two swept settings: a paired difference, or the winning arm."""

from rich.text import Text

from featlab.charts.cell_grid import CategoryAxis, CellContent, CellGrid, CellIndex
from featlab.charts.text import make_text, wrap_text
from featlab.experiments.figures.view import FigureView
from featlab.experiments.point import Point, format_point, format_setting_name, format_setting_value
from featlab.experiments.report import CAVEATS
from featlab.experiments.result import ExperimentResult
from featlab.experiments.series import Grid, GridCell, GridMode, compute_grid
from featlab.experiments.summary import format_percent
from featlab.tui.bindings import OPEN_CURVES_BINDING, bind_key
from featlab.tui.state.messages import PanelRequested
from featlab.tui.state.result_cache import compute_cached
from featlab.tui.widgets.panel import Panel


class GridPanel(Panel):
    NAME, KEY, TITLE = "grid", "H", "Grid"
    DESCRIPTION = "A heat map over two swept settings"
    UNAVAILABLE_MESSAGE = (
        "A grid needs two swept settings. In Setup, sweep one and press + on another."
    )
    FOLLOWS_TRAINING = True
    BINDINGS = [
        bind_key("left,h", "screen.move_point(-1, 0)", "left", "Select the cell on the left"),
        bind_key("right,l", "screen.move_point(1, 0)", "cell", "Go right", footer="←→↑↓"),
        bind_key("up,k", "screen.move_point(1, 1)", "up", "Select the cell above"),
        bind_key("down,j", "screen.move_point(-1, 1)", "down", "Select the cell below"),
        OPEN_CURVES_BINDING,
        bind_key("d", "toggle_mode", "differences", "Show a difference, or the winner", footer="d"),
        bind_key("a", "cycle_pair", "pair", "Compare the next pair of arms", footer="a"),
    ]

    def reset_view(self) -> None:
        self.mode: GridMode = "winner"
        self._pair_index = 0
        """0 is the default pair. After it comes each other arm against the baseline."""
        self._layout: CellGrid | None = None

    @property
    def is_available(self) -> bool:
        return self.state.experiment.plan.is_grid

    @property
    def result(self) -> ExperimentResult | None:
        result = self.state.results.latest
        return result if result is not None and result.plan.is_grid else None

    @property
    def grid(self) -> Grid | None:
        if (result := self.result) is None or len(result.arms) < 2:
            return None
        pairs = [(None, None), *((x, result.baseline) for x in result.arms if x != result.baseline)]
        pair = pairs[self._pair_index % len(pairs) if self.mode == "difference" else 0]
        return compute_cached(compute_grid, result, self.mode, *pair)

    def get_subtitle(self) -> str:
        if (grid := self.grid) is None:
            return ""
        if grid.mode == "winner":
            return "lowest error, and its lead"
        return f"error of {grid.arm} against {grid.baseline}"

    def get_hint(self) -> str:
        result = self.result
        return self._describe_point(self.selection.get_point(result.plan)) if result else ""

    def get_figure_view(self) -> FigureView | None:
        if (grid := self.grid) is None:
            return None
        return FigureView("grid", arm=grid.arm, baseline=grid.baseline, grid_mode=grid.mode)

    def describe_cell(self, column: int, row: int) -> str:
        return self._describe_point(self._get_point_at(column, row))

    def handle_click(self, column: int, row: int) -> None:
        """A click on the selected cell opens its curves."""
        if (point := self._get_point_at(column, row)) == self.selection.get_point():
            self.state.bus.publish(PanelRequested("curves"))
        elif point:
            self.selection.select_values(point)

    def render_body(self, width: int, height: int) -> list[Text]:
        self._layout = None
        if (result := self.result) is None:
            return self.render_placeholder(width, height)
        if (grid := self.grid) is None:
            return self.render_message("A heat map needs at least two arms.", width, height)
        legend = self._render_legend(grid, result, width)
        point, sweeps = self.selection.get_point(result.plan), (grid.x, grid.y)
        x_index, y_index = (values.index(point[key]) for key, values in sweeps)
        x_axis, y_axis = (
            CategoryAxis(format_setting_name(key), [format_setting_value(x) for x in values])
            for key, values in sweeps
        )
        self._layout = CellGrid(x_axis, y_axis, (x_index, y_index), width, height - len(legend))
        largest = max(abs(cell.relative_difference or 0) for cell in grid.cells.values()) or 1
        lines = self._layout.render(
            lambda index: self._get_content(grid, grid.cells[_get_point(grid, index)], largest),
            self.theme,
        )
        return [*lines, *legend]

    def _get_content(self, grid: Grid, cell: GridCell, largest: float) -> CellContent:
        theme, change = self.theme, cell.relative_difference
        if cell.caveat == "diverged":
            return CellContent(["diverged", "×"], theme.error)
        if cell.winner is None or change is None:
            return CellContent(["·"], theme.border)
        colour, marker = self.get_arm_style(cell.winner)
        number = f"{'-' if change < 0 else '+'}{format_percent(change)}"
        marker = marker if cell.is_conclusive else "?"
        labels = [f"{marker} {number}", marker + number, marker + number.rstrip("%"), marker]
        if grid.mode == "winner":
            name = cell.winner.removeprefix("STD+")
            labels = [f"{marker} {name} {number}", f"{marker} {name}", marker + name[:4], marker]
        if not cell.is_conclusive:
            return CellContent(labels, theme.muted if theme.can_blend else "dim")
        if theme.depth != "full":  # Fewer colours have no distinct dark tints.
            return CellContent(labels, colour)
        opacity = 0.15 + 0.35 * (abs(change) / largest) ** 0.5
        return CellContent(labels, f"{theme.foreground} on {theme.fade(colour, opacity)}")

    def _render_legend(self, grid: Grid, result: ExperimentResult, width: int) -> list[Text]:
        arms = result.candidate_arms if grid.mode == "winner" else [grid.arm, grid.baseline]
        entries = [self.render_arm_label(arm) for arm in arms]
        entries.append(make_text("? inconclusive", self.theme.muted))
        if not result.is_complete:
            entries.append(make_text("(provisional)", self.theme.warning))
        return wrap_text(Text("  ").join(entries), width)

    def _describe_point(self, point: Point | None) -> str:
        if (grid := self.grid) is None or point is None:
            return ""
        cell = grid.cells[point]
        if cell.winner is None or (change := cell.relative_difference) is None:
            return f"{format_point(point)}: {CAVEATS[cell.caveat or 'unfinished']}"
        arm, rival = cell.winner, "the next"
        if grid.mode == "difference":
            arm, rival = grid.arm, grid.baseline
        amount = f"{format_percent(change)} {'less' if change < 0 else 'more'}"
        text = f"{format_point(point)}: {arm} {amount} than {rival}"
        if cell.caveat:
            return f"{text}, {CAVEATS[cell.caveat]}"
        return text if cell.is_conclusive else f"{text}, inconclusive"

    def _get_point_at(self, column: int, row: int) -> Point | None:
        grid, index = self.grid, self._layout and self._layout.get_cell_at(column, row)
        return _get_point(grid, index) if grid and index else None

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "cycle_pair" or self.mode == "difference"

    def action_toggle_mode(self) -> None:
        self.action_cycle("mode", ("winner", "difference"))

    def action_cycle_pair(self) -> None:
        self._pair_index += 1
        self.refresh_view()


def _get_point(grid: Grid, index: CellIndex) -> Point:
    return frozendict({grid.x.key: grid.x.values[index[0]], grid.y.key: grid.y.values[index[1]]})


PANEL = GridPanel
