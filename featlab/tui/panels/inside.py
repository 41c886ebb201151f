"""Plays back one trial's training: the baseline beside the selected arm."""

import asyncio
from bisect import bisect_left
from functools import partial

import numpy as np
from rich.text import Text
from textual.worker import Worker

from featlab._base.report import format_number
from featlab.charts.axis import Axis
from featlab.charts.bars import render_progress_bar
from featlab.charts.plot import Plot
from featlab.charts.text import fit_text, join_columns, make_text
from featlab.experiments.inspection import TrainingHistory
from featlab.tui.bindings import bind_key
from featlab.tui.widgets import net_views
from featlab.tui.widgets.panel import Panel

_MIN_FRAME_SECONDS = 0.2
_BYTES_PER_SECOND_PER_CELL = 13
"""Playback slows down to stay within this rate: 25 KB/s in a terminal of 80x24."""
_TIMELINE_LABEL_WIDTH = 24


class InsidePanel(Panel):
    NAME, KEY, TITLE = "inside", "I", "Inside"
    DESCRIPTION = "Watch one trial's nets learn, the baseline beside the selected arm"
    IS_LARGE = NEEDS_FULL_WIDTH = FOLLOWS_INSPECTION = True
    BINDINGS = [
        bind_key("enter", "toggle_playback", "play", "Play the epochs, or pause", footer="enter"),
        bind_key("left,h", "move_epoch(-1)", "earlier", "Show an earlier epoch"),
        bind_key("right,l", "move_epoch(1)", "epoch", "Show a later epoch", footer="←→"),
        bind_key("0", "show_best", "best", "Show each net at its best epoch", footer="0"),
        bind_key("up,k", "move_arm(-1)", "previous arm", "Compare the previous arm"),
        bind_key("down,j", "move_arm(1)", "arm", "Compare the next arm", footer="↑↓"),
        bind_key("t,pagedown", "move_trial(1)", "trial", "Show the next trial", footer="t"),
        bind_key("pageup", "move_trial(-1)", "previous trial", "Show the previous trial"),
    ]
    _playback: Worker[None] | None = None

    def reset_view(self) -> None:
        self._stop_playback()
        self.state.inspector.epoch = None
        self._decoding_plot: tuple[Plot, int, int] | None = None
        """The plot, and the column and row of its top left corner."""

    @property
    def histories(self) -> dict[str, TrainingHistory]:
        arms = dict.fromkeys([self.state.results.baseline, self.selection.arm])
        return {arm: self.state.inspector.get_history(arm) for arm in arms}

    @property
    def epochs(self) -> list[int]:
        return sorted({*history.epochs for history in self.histories.values()})

    def get_subtitle(self) -> str:
        return f"trial {self.selection.trial + 1}{self.selection.format_point()}"

    def get_hint(self) -> str:
        return "R²: how well the hidden layer's main components predict it, on test rows."

    def describe_cell(self, column: int, row: int) -> str:
        if (epoch := self._get_epoch_at(column, row)) is None:
            return ""
        errors = [
            f"{arm} {format_number(history.get_frame(epoch).test_error)}"
            for arm, history in self.histories.items()
            if history.frames
        ]
        return f"Test error at epoch {epoch:,}:  {'   '.join(errors)}"

    def handle_click(self, column: int, row: int) -> None:
        if row == 0 and column < _TIMELINE_LABEL_WIDTH:
            self.action_toggle_playback()
        elif (epoch := self._get_epoch_at(column, row)) is not None:
            self._show_epoch(epoch)

    def handle_scroll(self, step: int, column: int) -> None:
        self.action_move_epoch(step)

    def render_body(self, width: int, height: int) -> list[Text]:
        histories, epoch = self.histories, self.state.inspector.epoch
        if diverged := [arm for arm, history in histories.items() if history.has_diverged]:
            return self.render_message(f"This trial of {diverged[0]} diverged.", width, height)
        if not all(history.frames for history in histories.values()):
            return self.render_message("Training this trial, to record its weights.", width, height)
        frames = {arm: history.get_frame(epoch) for arm, history in histories.items()}
        best_frames = [history.get_frame(None) for history in histories.values()]
        has_decoding, grid = bool(best_frames[0].decoding), best_frames[0].grid
        lower_height = max(height * 36 // 100, 5) if has_decoding or grid else 0
        column_width = (width + 3) // len(frames) - 3
        view = grid and net_views.FunctionView(grid, best_frames, self.theme)
        render_predictions = partial(net_views.render_predictions, theme=self.theme)
        render_frame = view.render_frame if view else render_predictions
        columns = []
        for arm, frame in frames.items():
            error = f"  test {format_number(frame.test_error)}"
            error += f", epoch {frame.epoch:,}" * (epoch is None)
            header = self.render_arm_label(arm) + make_text(error, self.theme.muted)
            style, body_height = self.get_arm_style(arm), max(height - 2 - lower_height, 2)
            lines = [header, *render_frame(frame, style, column_width, body_height)]
            columns.append([fit_text(line, column_width) for line in lines])
        upper = [self._render_timeline(width), *join_columns(columns, gap=3)]
        upper += [Text()] * (height > 24)
        legend = view.render_legend(width // 3, height - len(upper)) if view else []
        left = max((line.cell_len + 3 for line in legend), default=0)
        self._decoding_plot = None
        if not has_decoding:
            return [*upper, *legend]
        title, plot = self._build_decoding_plot(histories)
        self._decoding_plot = (plot, left, len(upper))
        lower = [title, *plot.render(width - left, height - len(upper) - 1)]
        return [*upper, *(join_columns([legend, lower], gap=3) if legend else lower)]

    def _render_timeline(self, width: int) -> Text:
        theme, epochs, epoch = self.theme, self.epochs, self.state.inspector.epoch
        if epoch is not None:
            label, fraction = f"epoch {epoch:,}", (bisect_left(epochs, epoch) + 1) / len(epochs)
        elif all(history.best_frame for history in self.histories.values()):
            label, fraction = "best epochs", 0
        else:
            label, fraction = "training", 1
        button = make_text("▌▌ pause  " if self._playback else "▸ play    ", theme.accent)
        bar = render_progress_bar(fraction, width - _TIMELINE_LABEL_WIDTH, theme.accent, theme)
        return fit_text(button + make_text(label), _TIMELINE_LABEL_WIDTH) + bar

    def _build_decoding_plot(self, histories: dict[str, TrainingHistory]) -> tuple[Text, Plot]:
        epochs, epoch = self.epochs, self.state.inspector.epoch
        first_epoch = epochs[1] if len(epochs) > 1 else 1
        x_axis = Axis(0, max(epochs[-1], 1), log_offset=first_epoch, title="epoch")
        scores = {
            arm: np.clip([frame.mean_decoding for frame in history.frames], 0, 1)
            for arm, history in histories.items()
        }
        low = min(np.floor(10 * np.nan_to_num(np.concatenate([*scores.values()])).min()) / 10, 0.9)
        plot = Plot(x_axis, Axis(low, 1, tick_values=(low, 1)), self.theme)
        plot.cursor = epoch
        names = list(next(iter(histories.values())).get_frame(None).decoding)
        subject = ", ".join(names) if len(names) < 3 else f"{len(names)} columns"
        title = make_text(f"R² of {subject} from hidden layer", self.theme.muted)
        for arm, history in histories.items():
            style, shown = self.get_arm_style(arm), history.get_frame(epoch)
            plot.add_line(history.epochs, scores[arm], style.colour)
            plot.add_marker(shown.epoch, max(shown.mean_decoding, 0), style)
            plot.add_label(scores[arm][-1], arm, style)
            title += make_text(f"  {style.marker} {shown.mean_decoding:.2f}", style.colour)
        return title, plot

    def _get_epoch_at(self, column: int, row: int) -> int | None:
        epochs, bar_width = self.epochs, self.size.width - _TIMELINE_LABEL_WIDTH
        if epochs and row == 0 and 0 <= column - _TIMELINE_LABEL_WIDTH < bar_width:
            return epochs[(column - _TIMELINE_LABEL_WIDTH) * len(epochs) // bar_width]
        if epochs and self._decoding_plot:
            plot, left, top = self._decoding_plot
            if row > top and (value := plot.get_x_value(column - left)) is not None:
                return min(epochs, key=lambda epoch: abs(epoch - value))
        return None

    def action_move_epoch(self, step: int) -> None:
        if epochs := self.epochs:
            index = bisect_left(epochs, self._get_shown_epoch()) + step
            self._show_epoch(epochs[min(max(index, 0), len(epochs) - 1)])

    def action_show_best(self) -> None:
        self._show_epoch(None)

    def action_toggle_playback(self) -> None:
        if self._playback:
            self._show_epoch(self.state.inspector.epoch)
        elif epochs := self.epochs:
            epoch = self.state.inspector.epoch
            first_epoch = 0 if epoch is None or epoch >= epochs[-1] else epoch
            self._playback = self.run_worker(partial(self._play_epochs, first_epoch))

    def _get_shown_epoch(self) -> int:
        if (epoch := self.state.inspector.epoch) is not None:
            return epoch
        history = self.histories[self.selection.arm]
        return history.get_frame(None).epoch if history.frames else 0

    def _show_epoch(self, epoch: int | None) -> None:
        self._stop_playback()
        self.state.inspector.select_epoch(epoch)

    async def _play_epochs(self, epoch: int | None) -> None:
        inspector = self.state.inspector
        while epoch is not None and self.display:
            inspector.epoch = epoch
            seconds = self.redraw() / (_BYTES_PER_SECOND_PER_CELL * self.app.size.area)
            inspector.select_epoch(epoch)  # The tour's caption follows the epoch too.
            await asyncio.sleep(max(seconds, _MIN_FRAME_SECONDS))
            epoch = next((each for each in self.epochs if each > epoch), None)
        self._show_epoch(None)

    def _stop_playback(self) -> None:
        if self._playback:
            self._playback.cancel()
        self._playback = None


PANEL = InsidePanel
