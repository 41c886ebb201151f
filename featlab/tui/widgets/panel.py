"""The base class of panels: a title line above a body that is drawn from the state."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

from rich.text import Text
from textual import events
from textual.message import Message

from featlab._base.errors import InputError
from featlab.charts.text import centre_text, fit_text, make_text, wrap_text
from featlab.charts.theme import SeriesStyle
from featlab.experiments.figures.view import FigureView
from featlab.experiments.result import ExperimentResult
from featlab.experiments.series import get_arm_style_index
from featlab.tui.dialogs.choice import Option
from featlab.tui.state.explorer import ExplorerState
from featlab.tui.state.training import StartPolicy
from featlab.tui.widgets.canvas import Canvas

_MIN_WIDTH = 20

type Command = Callable[[], Awaitable[object]]


class Panel(Canvas, can_focus=True):
    NAME: ClassVar[str]
    """Two panels may share a NAME and a KEY if at most one is available at a time."""
    KEY: ClassVar[str]
    TITLE: ClassVar[str]
    DESCRIPTION: ClassVar[str]
    """For the help screen and the command palette."""
    UNAVAILABLE_MESSAGE: ClassVar[str] = ""
    IS_VIEW: ClassVar[bool] = True
    """Whether it is one of the tabs of the main area."""
    IS_LARGE: ClassVar[bool] = False
    """Whether it needs the main area to itself."""
    FOLLOWS_TRAINING: ClassVar[bool] = False
    """Whether it is redrawn on every progress update."""
    FOLLOWS_INSPECTION: ClassVar[bool] = False
    NEEDS_FULL_WIDTH: ClassVar[bool] = False
    """Whether it fills a narrow terminal while it has the focus."""

    @dataclass
    class HintChanged(Message):
        hover_text: str = ""

    @dataclass
    class ViewRequested(Message):
        """Asks for another panel in the main area, without moving the focus."""

        name: str

    def __init__(self, state: ExplorerState) -> None:
        super().__init__()
        self.state, self.selection = state, state.selection
        self.reset_view()

    # What a subclass provides

    def render_body(self, width: int, height: int) -> list[Text]:
        raise NotImplementedError

    def get_subtitle(self) -> str:
        return ""

    def get_hint(self) -> str:
        """Returns the line above the footer while the panel has the focus."""
        return ""

    def get_preferred_height(self, width: int) -> int:
        return 0

    def get_commands(self) -> list[Option[Command]]:
        """Returns entries for the command palette, besides those of its bindings."""
        return []

    def get_figure_view(self) -> FigureView | None:
        """Describes the plot on screen, if it can be exported as a figure."""
        return None

    def reset_view(self) -> None:
        """Initialises its cursor and zoom. Called again for each newly opened experiment."""

    def select_row(self, name: str) -> None:
        """Moves its cursor to the row called `name`."""

    def handle_activation(self) -> None:
        """Called when the user opens the panel by its key or tab."""

    def handle_click(self, column: int, row: int) -> None:
        """`column` and `row` are relative to the body."""

    def handle_scroll(self, step: int, column: int) -> None:
        """`step` is -1 for up and 1 for down."""

    def describe_cell(self, column: int, row: int) -> str:
        """Returns the readout for the body cell under the mouse pointer."""
        return ""

    @property
    def is_available(self) -> bool:
        return True

    @property
    def fills_narrow_screen(self) -> bool:
        return self.NEEDS_FULL_WIDTH

    @property
    def has_content(self) -> bool:
        return True

    @property
    def result(self) -> ExperimentResult | None:
        """The result that it draws, if any. A stale result is dimmed."""
        return None

    # Helpers for subclasses

    def refresh_view(self) -> None:
        """Redraws after a change that concerns only this panel."""
        self.redraw()
        self.post_message(self.HintChanged())

    def start_flow(self, flow: Command) -> None:
        """Runs `flow` in a worker, where it can wait for dialogs."""
        self.app.run_worker(partial(self.state.tasks.run_guarded, flow), group="flows")  # type: ignore[arg-type]

    def apply_settings(self, *changes: Mapping[str, Any], start: StartPolicy = "if_quick") -> None:
        try:
            self.state.change_settings(*changes, start=start)
        except InputError as error:
            self.state.notify(str(error), "warning")

    def get_arm_style(self, arm: str) -> SeriesStyle:
        return self.theme.get_series_style(get_arm_style_index(arm, [*self.state.config.arms]))

    def get_plot_style(self, arm: str) -> SeriesStyle:
        """Fades the arm while another is highlighted."""
        style = self.get_arm_style(arm)
        if self.selection.is_faded(arm):
            return style._replace(colour=self.theme.fade(style.colour, 0.4))
        return style

    def get_pinned_colour(self, arm: str) -> str:
        return self.theme.fade(self.get_arm_style(arm).colour, 0.35)

    def render_pinned_legend(self, width: int) -> list[Text]:
        pinned = self.state.results.comparable_pinned
        return [fit_text(f"faint lines: {pinned.label}", width, self.theme.muted)] if pinned else []

    def render_arm_label(self, arm: str) -> Text:
        style = self.get_arm_style(arm)
        return make_text(f"{style.marker} {arm}", style.colour)

    def render_message(self, text: str, width: int, height: int) -> list[Text]:
        lines = wrap_text(text, min(width - 2, 66), self.theme.muted)
        for line in lines:
            line.rstrip()
        return [Text()] * ((height - len(lines)) // 2) + [centre_text(x, width) for x in lines]

    def render_placeholder(self, width: int, height: int) -> list[Text]:
        is_busy = self.state.training.is_busy
        text = "Waiting for the first trial." if is_busy else "Press r to run."
        return self.render_message(text, width, height)

    def action_cycle(self, attribute: str, values: Sequence[object] = (False, True)) -> None:
        """Sets `attribute` to the next of `values`, and redraws."""
        setattr(self, attribute, values[(values.index(getattr(self, attribute)) + 1) % len(values)])
        self.refresh_view()

    def action_move_arm(self, step: int) -> None:
        arms = list(self.state.config.arms)
        self.selection.select_arm(arms[(arms.index(self.selection.arm) + step) % len(arms)])

    def action_move_trial(self, step: int) -> None:
        self.selection.select_trial(self.selection.trial + step)

    # Drawing and mouse events

    def render_text(self, width: int, height: int) -> list[Text]:
        theme, body = self.theme, [fit_text("Too small", width)]
        if width >= _MIN_WIDTH and height > 2:
            body = self.render_body(width, height - 1)
        if self.state.results.is_stale(self.result):
            for line in body:
                line.stylize("dim")
        rule, rule_style = ("━", theme.accent) if self.has_focus else ("─", theme.border)
        subtitle = self.get_subtitle()
        title = Text.assemble(
            (f"{self.KEY} ", theme.accent),
            (f"{self.TITLE} ", f"bold {theme.accent}" if self.has_focus else "bold"),
            make_text(f" {subtitle} " if subtitle else "", theme.muted),
        )
        title += make_text(rule * (width - title.cell_len), rule_style)
        return [fit_text(title, width), *body]

    def on_click(self, event: events.Click) -> None:
        if event.y > 0:
            self.handle_click(event.x, event.y - 1)

    def on_mouse_move(self, event: events.MouseMove) -> None:
        readout = self.describe_cell(event.x, event.y - 1) if event.y > 0 else ""
        self.post_message(self.HintChanged(readout))

    def on_leave(self) -> None:
        self.post_message(self.HintChanged())

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        event.stop()
        self.handle_scroll(-1, event.x)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        event.stop()
        self.handle_scroll(1, event.x)
