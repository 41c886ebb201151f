"""The main screen: arranges the panels, redraws them, and handles the global keys."""

from functools import partial
from pkgutil import resolve_name

from textual import events
from textual.app import ComposeResult
from textual.geometry import Region
from textual.screen import Screen

from featlab._base.errors import InputError
from featlab.tui import layout
from featlab.tui.flows.tables import resolve_leakage
from featlab.tui.global_keys import GLOBAL_BINDINGS
from featlab.tui.panels import PANEL_TYPES
from featlab.tui.state.explorer import ExplorerState
from featlab.tui.state.messages import (
    ExperimentOpened,
    InspectionUpdated,
    LeakageDetected,
    PanelRequested,
    ProgressUpdated,
    StateChanged,
    StateMessage,
)
from featlab.tui.widgets.canvas import Canvas
from featlab.tui.widgets.footer import Footer
from featlab.tui.widgets.guide_bar import GuideBar
from featlab.tui.widgets.panel import Panel
from featlab.tui.widgets.redraw_queue import RedrawQueue
from featlab.tui.widgets.tab_bar import TabBar
from featlab.tui.widgets.title_bar import TitleBar
lazy from featlab.tui.app import ExplorerApp


class MainScreen(Screen[None]):
    AUTO_FOCUS = ""
    DEFAULT_CSS = "MainScreen { overflow: hidden; }"
    BINDINGS = [*GLOBAL_BINDINGS]

    def __init__(self, app: ExplorerApp, state: ExplorerState) -> None:
        super().__init__()
        self.state, self.appearance = state, app.appearance
        self.panels = [panel_type(state) for panel_type in PANEL_TYPES]
        self.active_panel = self.get_panel("setup")
        self.view = self._get_initial_view()
        """The panel in the main area."""
        self.redraw_queue = RedrawQueue(self)
        self._footer = Footer(self)
        self._bars = (TitleBar(self), GuideBar(self), TabBar(self), self._footer)
        self._is_maximised = False
        self._regions: dict[Canvas, Region] = {}

    def compose(self) -> ComposeResult:
        yield from (*self._bars, *self.panels)

    def on_mount(self) -> None:
        self.state.bus.subscribe(self._handle_state_message)
        self._handle_state_message(ExperimentOpened())

    def get_panel(self, name: str) -> Panel:
        panels = [panel for panel in self.panels if name == panel.NAME]
        return next((panel for panel in panels if panel.is_available), panels[0])

    @property
    def maximised_panel(self) -> Panel | None:
        panel, size = self.active_panel, self.app.size
        fills_screen = panel.fills_narrow_screen and not layout.is_wide(size)
        return panel if self._is_maximised or fills_screen or layout.is_small(size) else None

    def refresh_panels(self) -> None:
        """Arranges the screen again. The active panel is redrawn at once, and the rest soon."""
        self._arrange_widgets()
        self.active_panel.redraw()
        others = [widget for widget in self._regions if widget is not self.active_panel]
        self.redraw_queue.add_widgets(others, is_urgent=True)

    def _handle_state_message(self, message: StateMessage) -> None:
        if not self.is_attached:
            return
        match message:
            case ExperimentOpened():
                for panel in self.panels:
                    panel.reset_view()
                self.view, self._is_maximised = self._get_initial_view(), False
                self.active_panel = self.view if self.maximised_panel else self.get_panel("setup")
                self.refresh_panels()
            case StateChanged():
                self.refresh_panels()
            case ProgressUpdated():
                panels = [x for x in (self.view, *self.panels) if x.FOLLOWS_TRAINING and x.display]
                self.redraw_queue.add_widgets([*panels, *self._bars], is_urgent=False)
            case InspectionUpdated():
                panels = [x for x in self.panels if x.FOLLOWS_INSPECTION and x.display]
                self.redraw_queue.add_widgets([*panels, *self._bars], is_urgent=False)
            case LeakageDetected(error):
                self.active_panel.start_flow(partial(resolve_leakage, self.app, self.state, error))
            case PanelRequested(name, prefers_full_screen, row_name):
                self._is_maximised = prefers_full_screen and not layout.is_wide(self.app.size)
                if self.get_panel(name).IS_VIEW:
                    self.view = self.get_panel(name)
                self.action_show_panel(name)
                if row_name is not None:
                    self.active_panel.select_row(row_name)

    def _get_initial_view(self) -> Panel:
        name = self.state.experiment.preset.view
        return self._get_results_view() if name in ("grid", "sweep") else self.get_panel(name)

    def _get_results_view(self) -> Panel:
        views = map(self.get_panel, ("grid", "sweep", "curves"))
        return next(view for view in views if view.is_available and view.has_content)

    def _arrange_widgets(self) -> None:
        if not self.view.is_available:
            self.view = self._get_results_view()
        if not self.active_panel.is_available:
            self.active_panel = self.view
        regions = self._compute_regions()
        if self.active_panel not in regions:
            is_view = self.active_panel.IS_VIEW
            self.view = self.active_panel if is_view else self._get_results_view()
            regions = self._compute_regions()
        if regions != self._regions:
            self._regions = regions
            for widget in (*self._bars, *self.panels):
                widget.set_region(regions.get(widget))
        if self.focused is not self.active_panel:
            self.set_focus(self.active_panel, scroll_visible=False)

    def _compute_regions(self) -> dict[Canvas, Region]:
        size, (title_bar, guide_bar, tab_bar, footer) = self.app.size, self._bars
        body = Region(1, 0, max(size.width - 2, 1), size.height)
        guide_height = min(guide_bar.get_preferred_height(body.width), max(size.height - 7, 0))
        regions: dict[Canvas, Region] = {}
        tab_height = int(not (self.state.tour.is_active and self.maximised_panel))
        for bar, height in ((title_bar, 1), (guide_bar, guide_height), (tab_bar, tab_height)):
            regions[bar], body = body.split_horizontal(height)
        body, regions[footer] = body.split_horizontal(max(body.height - 2, 1))
        if panel := self.maximised_panel:
            return regions | {panel: body}
        if layout.is_wide(size):  # The tabs sit above the main area, after a blank line.
            indent = layout.get_sidebar_width(size) + 2
            regions[tab_bar] = regions[tab_bar].translate((0, 1)).shrink((0, 0, 0, indent))
            body = body.shrink((1, 0, 0, 0))
        panel_regions = layout.arrange_panels(
            size, body, self.panels, self.view, self.active_panel, is_dense=self.appearance.is_dense
        )
        return regions | dict[Canvas, Region](panel_regions.items())

    def on_resize(self) -> None:
        self.refresh_panels()

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if isinstance(self.focused, Panel):
            self.active_panel = self.focused
        self.refresh_panels()

    def on_panel_hint_changed(self, message: Panel.HintChanged) -> None:
        self._footer.hover_text = message.hover_text
        self._footer.redraw()

    def on_panel_view_requested(self, message: Panel.ViewRequested) -> None:
        self.view = self.get_panel(message.name)
        self.refresh_panels()

    def on_key(self) -> None:
        self._footer.hover_text = ""

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("toggle_pause", "stop_job"):
            return self.state.training.runner is not None
        return action != "step_job" or self.state.training.is_paused

    def action_start_flow(self, name: str) -> None:
        self.active_panel.start_flow(partial(resolve_name(f"featlab.tui.flows.{name}"), self))

    def action_show_panel(self, name: str) -> None:
        panel = self.get_panel(name)
        if not panel.is_available:
            self.state.notify(panel.UNAVAILABLE_MESSAGE)
            return
        # A second press moves a secondary plot to the main area.
        if panel.IS_VIEW and (panel is self.active_panel or self.maximised_panel):
            self.view = panel
        self.active_panel = panel
        self.refresh_panels()
        panel.handle_activation()

    def action_cycle_focus(self, step: int) -> None:
        available = [panel for panel in self.panels if panel.can_focus and panel.is_available]
        cycle = [panel for panel in available if panel.display or self.maximised_panel]
        self.active_panel = cycle[(cycle.index(self.active_panel) + step) % len(cycle)]
        self.refresh_panels()

    def action_cycle_view(self, step: int) -> None:
        cycle = [panel for panel in self.panels if panel.IS_VIEW and panel.is_available]
        self.active_panel = self.view = cycle[(cycle.index(self.view) + step) % len(cycle)]
        self.refresh_panels()

    def action_toggle_maximised(self) -> None:
        self._is_maximised = not self._is_maximised
        self.refresh_panels()

    def action_toggle_density(self) -> None:
        self.appearance.toggle_density()
        self.refresh_panels()

    def action_go_back(self) -> None:
        self.app.clear_notifications()
        self._is_maximised = False
        if self.maximised_panel and not layout.is_small(self.app.size):
            self.active_panel = self.get_panel("setup")
        self.state.tour.leave()

    def action_advance_tour(self, step: int) -> None:
        self._is_maximised &= not (step > 0 and self.state.tour.is_last_step)
        self.state.tour.advance(step)

    def action_move_point(self, step: int, sweep_index: int = 0) -> None:
        self.state.selection.move_point(step, sweep_index)

    def action_start_run(self) -> None:
        try:
            self.state.training.start_or_resume_run()
        except InputError as error:
            self.state.notify(str(error), "warning")
        self.refresh_panels()

    def action_toggle_pause(self) -> None:
        if runner := self.state.training.runner:
            (runner.control.resume if runner.control.is_paused else runner.control.pause)()
            self.refresh_panels()

    def action_step_job(self) -> None:
        if runner := self.state.training.runner:
            runner.control.step()

    def action_stop_job(self) -> None:
        if runner := self.state.training.runner:
            runner.stop()

    def action_next_seed(self) -> None:
        self.active_panel.apply_settings({"seed": self.state.config.seed + 1}, start="always")
