"""Renders a synthetic task's training rows, for the Data panel and the formula dialog."""

from dataclasses import dataclass

import numpy as np
from rich.text import Text

from featlab._base.text import format_count
from featlab.charts.axis import Axis
from featlab.charts.plot import Plot
from featlab.charts.text import fit_text, join_columns, make_text
from featlab.charts.theme import ChartTheme
from featlab.datasets.base import FunctionGrid
from featlab.datasets.synthetic import SyntheticSource
from featlab.datasets.task import Samples
from featlab.experiments.point import format_setting_name
from featlab.tui.widgets.net_views import (
    MAX_SCATTER_POINTS,
    add_training_rows,
    create_function_plot,
    render_function_map,
    render_function_scale,
)


@dataclass(frozen=True)
class TaskPreview:
    """One trial's rows. Creating it evaluates the task, which may raise InputError."""

    source: SyntheticSource
    grid: FunctionGrid
    train: Samples
    train_extras: np.ndarray
    train_inputs: np.ndarray
    """The regular inputs, (rows, inputs)."""
    test: Samples
    test_extras: np.ndarray

    @classmethod
    def create(cls, source: SyntheticSource, seed: int, trial: int) -> TaskPreview:
        task, settings = source.task, source.settings
        train, _, test = source.draw_samples(seed, trial)
        train_extras = task.compute_extra_features(settings, train)
        test_extras = task.compute_extra_features(settings, test)
        inputs = task.encode_inputs(settings, train.latents)
        grid = source.get_function_grid(seed, trial)
        return cls(source, grid, train, train_extras, inputs, test, test_extras)

    def render_plots(
        self, width: int, height: int, theme: ChartTheme, selected_row: int | None = None
    ) -> list[Text]:
        grid, task = self.grid, self.source.task
        if grid.values.ndim == 2:
            target = self._render_target_map(width // 2, height, theme)
        else:
            plot = create_function_plot(grid, bool(task.classes), theme, selected_row)
            title = f"{self._describe_target()}, and the rows"
            target = plot.render_titled(title, (width - 2) // 2, height)
        extra_width = width - 2 - max(line.cell_len for line in target)
        return join_columns([target, self._render_extra(extra_width, height, theme, selected_row)])

    def render_row(self, row: int, width: int, theme: ChartTheme) -> list[Text]:
        """Shows a training row's variables, the inputs that encode them, and its other values."""
        task, train = self.source.task, self.train
        name_width = max(map(len, task.latent_names))
        codes = self.train_inputs[row].reshape(len(task.latent_names), -1)
        count = format_count(len(train.target), "training row")
        lines = [make_text(f"Row {row + 1} of {count}", "bold")]
        for name, value, code in zip(task.latent_names, train.latents[:, row], codes, strict=True):
            line = make_text(f"{name:{name_width}} = {value:5.2f}")
            if len(code) > 1:
                line += make_text(" → the net sees ", theme.muted)
                for bit in code:
                    label = f"{bit:.0f}" if bit in (0, 1) else f"{bit:.2f}"
                    line += make_text(label, f"bold {theme.accent}" if bit else theme.muted) + " "
            lines.append(line)
        target = train.target[row]
        label = task.classes[int(target)] if task.classes else f"{target:.2f}"
        is_labelled = row < len(self.grid.train_target)
        values = [f"{task.target_name} = {label if is_labelled else 'unlabelled'}"]
        extras = zip(task.extra_names, self.train_extras[:, row], strict=True)
        values += [f"{name} = {value:.2f}" for name, value in extras]
        return [fit_text(line, width) for line in (*lines, make_text("   ".join(values)))]

    def render_code(self, row: int, width: int, theme: ChartTheme) -> list[Text]:
        """Draws each input bit of the first variable along its range, with the row's value."""
        task, (low, high) = self.source.task, self.grid.ranges[0]
        name, label_width = self.grid.names[0], 6
        column_count = width - label_width
        latents = np.repeat(self.train.latents[:, row : row + 1], column_count, axis=1)
        latents[0] = low + (high - low) * (np.arange(column_count) + 0.5) / column_count
        bits = task.encode_inputs(self.source.settings, latents).T[: task.inputs_per_latent]
        selected = Axis(low, high).get_cell_index(self.train.latents[0, row], column_count)
        highlight = f"not dim {theme.warning}" if theme.can_blend else "reverse"
        lines = []
        for index, values in enumerate(bits[: max(column_count // 4, 1).bit_length()]):
            blocks = make_text("".join("▁▂▃▄▅▆▇"[round(6 * x)] for x in values), theme.accent)
            blocks.stylize(highlight, selected, selected + 1)
            lines.append(fit_text(f"bit {index + 1}", label_width, theme.muted) + blocks)
        scale = fit_text(f"{low:.3g}", selected, theme.muted) + make_text("↑", theme.warning)
        scale += fit_text(f"{high:.3g}", column_count - selected - 1, theme.muted, align_right=True)
        return [*lines, fit_text(name, label_width, theme.muted) + scale]

    def _render_target_map(self, width: int, height: int, theme: ChartTheme) -> list[Text]:
        grid, size = self.grid, max(min(height - 2, width // 2), 1)
        title = f"{self._describe_target()}  {grid.names[0]}→ {grid.names[1]}↑"
        picture = render_function_map(grid, grid.values, size, theme, marks_rows=True)
        return [make_text(title, theme.muted), *picture, render_function_scale(grid, theme)]

    def _render_extra(
        self, width: int, height: int, theme: ChartTheme, selected_row: int | None
    ) -> list[Text]:
        """Plots the first extra feature against the variable or target that it follows most."""
        task, settings = self.source.task, self.source.settings
        if not task.extra_names:
            return []
        test_y = self.test_extras[0]
        names, index = (*task.latent_names, task.target_name), 0
        train_x, test_x = (np.vstack([x.latents, x.target]) for x in (self.train, self.test))
        if len(task.latent_names) > 1:
            candidates = test_x[: -1 if task.classes else None]
            with np.errstate(invalid="ignore", divide="ignore"):
                correlations = np.corrcoef(test_y, candidates)[0, 1:]
            index = int(np.nan_to_num(np.abs(correlations)).argmax())
        x_axis = Axis.from_values(test_x[index], title=names[index])
        plot = Plot(x_axis, Axis.from_values(test_y), theme)
        count = min(width * height // 2, MAX_SCATTER_POINTS)
        plot.add_scatter(test_x[index, :count], test_y[:count], theme.border, is_behind=True)
        add_training_rows(plot, train_x[index], self.train_extras[0], selected_row)
        title = f"{task.extra_names[0]} against {names[index]}"
        if setting := task.quality_setting:
            title += f", {format_setting_name(setting)} = {getattr(settings, setting):g}"
        return plot.render_titled(title, width, height)

    def _describe_target(self) -> str:
        task = self.source.task
        return f"P(class {task.classes[1]})" if task.classes else task.target_name
