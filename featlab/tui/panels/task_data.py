"""A synthetic task's training rows, and how one row is encoded."""

from rich.text import Text

from featlab.datasets.synthetic import SyntheticDataset
from featlab.tui.bindings import POINT_BINDINGS, bind_key
from featlab.tui.widgets.panel import Panel
from featlab.tui.widgets.task_preview import TaskPreview

_MIN_PLOT_HEIGHT = 7
_MAX_CODE_WIDTH = 100


class TaskDataPanel(Panel):
    NAME, KEY, TITLE = "data", "8", "Data"
    DESCRIPTION = "The rows that the nets learn from"
    IS_LARGE = True
    BINDINGS = [
        bind_key("up,k", "move_row(-1)", "previous row", "Follow the previous training row"),
        bind_key("down,j", "move_row(1)", "row", "Follow the next training row", footer="↑↓"),
        *POINT_BINDINGS,
        bind_key("t", "move_trial(1)", "trial", "Show the next trial's rows", footer="t"),
    ]

    def reset_view(self) -> None:
        self._row = 0
        self._preview: TaskPreview | None = None
        """Kept while the next one is computed, so that the panel does not flicker."""

    @property
    def is_available(self) -> bool:
        return isinstance(self.state.experiment.dataset, SyntheticDataset)

    def get_subtitle(self) -> str:
        return self.state.config.get_task().title

    def get_hint(self) -> str:
        return f"Trial {self.selection.trial + 1}. Training rows are bright, and test rows faint."

    def handle_scroll(self, step: int, column: int) -> None:
        self.action_move_row(step)

    def render_body(self, width: int, height: int) -> list[Text]:
        dataset, config = self.state.experiment.dataset, self.selection.point_config
        assert isinstance(dataset, SyntheticDataset)
        source, trial, theme = dataset.create_source(config), self.selection.trial, self.theme
        preview = self.state.tasks.fetch(
            ("preview", self.state.experiment, self.selection.get_point(), trial),
            lambda: TaskPreview.create(source, config.seed, trial),
        )
        self._preview = preview = preview or self._preview
        if preview is None:
            return []
        row = self._row % len(preview.train.target)
        details = preview.render_row(row, width, theme)
        if preview.source.task.inputs_per_latent > 1:
            code = preview.render_code(row, min(width, _MAX_CODE_WIDTH), theme)
            bit_count = max(height - _MIN_PLOT_HEIGHT - len(details) - 1, 2)
            details += [*[Text()] * (height > 24), *code[:-1][:bit_count], code[-1]]
        plot_height = max(height - len(details) - (height > 20), _MIN_PLOT_HEIGHT)
        plots = preview.render_plots(width, min(plot_height, width // 4 + 2), theme, row)
        return [*plots, *[Text()] * (height > len(plots) + len(details)), *details]

    def action_move_row(self, step: int) -> None:
        self._row += step
        self.refresh_view()


PANEL = TaskDataPanel
