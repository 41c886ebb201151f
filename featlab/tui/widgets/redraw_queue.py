"""Redraws panels one at a time, so that a key press never waits for all of them."""

import asyncio
from collections.abc import Iterable

from textual.message_pump import MessagePump

from featlab.tui.widgets.bar import Bar
from featlab.tui.widgets.canvas import Canvas

_URGENT_INTERVAL_SECONDS = 0.001
_BACKGROUND_INTERVAL_SECONDS = 0.025


class RedrawQueue:
    def __init__(self, owner: MessagePump) -> None:
        self._owner = owner
        self._pending: dict[Canvas, None] = {}
        self._interval = _URGENT_INTERVAL_SECONDS

    @property
    def is_empty(self) -> bool:
        return not self._pending

    def add_widgets(self, widgets: Iterable[Canvas], *, is_urgent: bool) -> None:
        was_empty = self.is_empty
        self._pending |= dict.fromkeys(widgets)
        self._interval = _URGENT_INTERVAL_SECONDS if is_urgent else _BACKGROUND_INTERVAL_SECONDS
        if was_empty:
            self._redraw_next()

    def _redraw_next(self) -> None:
        while self._pending:
            widget = next(iter(self._pending))
            del self._pending[widget]
            widget.redraw()
            if self._pending and not isinstance(widget, Bar):  # Bars are cheap.
                # Not `set_timer`: it never fires if the thread is preempted for the interval.
                loop = asyncio.get_running_loop()
                loop.call_later(self._interval, self._owner.call_next, self._redraw_next)
                return
