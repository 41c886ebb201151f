"""The base class of the lines above and below the panels."""

from featlab.tui.widgets.canvas import Canvas
lazy from featlab.tui.main_screen import MainScreen


class Bar(Canvas):
    def __init__(self, main_screen: MainScreen) -> None:
        super().__init__()
        self.main_screen, self.state = main_screen, main_screen.state
