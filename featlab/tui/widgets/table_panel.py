"""The base class of panels that exist only for a user's table."""

from featlab.datasets.tabular import TabularDataset
from featlab.tui.state.explorer import NO_TABLE_MESSAGE
from featlab.tui.widgets.list_panel import ListPanel


class TablePanel(ListPanel):
    UNAVAILABLE_MESSAGE = NO_TABLE_MESSAGE
    IS_LARGE = True
    HEADER_HEIGHT = 1

    @property
    def is_available(self) -> bool:
        return isinstance(self.state.experiment.dataset, TabularDataset)
