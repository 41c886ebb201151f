"""The frame that every dialog shares, and dialogs that only show text."""

import asyncio
from collections.abc import Callable, Iterable

from rich.console import RenderableType
from rich.text import Text
from textual.app import App, ComposeResult
from textual.containers import Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Static

from featlab.charts.text import make_text
from featlab.tui.bindings import bind_key
from featlab.tui.threads import start_thread

_BUSY_NOTICE_DELAY_SECONDS = 0.4


class Dialog[T](ModalScreen[T | None]):
    """Esc dismisses it with None."""

    DEFAULT_CSS = """
    Dialog { align: center middle; background: $background 60%; }
    Dialog:ansi { background: transparent; }
    Dialog > Vertical {
        width: 78; max-width: 100%; height: auto; max-height: 100%; padding: 0 1;
        border: round $primary; background: $background;
        border-title-style: bold; border-subtitle-color: $foreground;
    }
    Dialog Input, Dialog Input:focus { height: 1; border: none; padding: 0; margin: 1 0; }
    Dialog OptionList, Dialog OptionList:focus {
        border: none; padding: 0; background: transparent;
        text-wrap: nowrap; text-overflow: ellipsis; scrollbar-size-vertical: 1;
    }
    Dialog OptionList > .option-list--option-highlighted {
        color: $block-cursor-foreground; background: $block-cursor-background;
        text-style: $block-cursor-text-style;
    }
    Dialog VerticalScroll { height: auto; max-height: 88vh; scrollbar-size-vertical: 1; }
    Dialog.borderless > Vertical { width: 100%; padding: 0; border-left: none; border-right: none; }
    Dialog .message { margin: 1 0; }
    Dialog #description { margin-top: 1; }
    Dialog #error { color: $error; }
    """
    BINDINGS = [bind_key("escape", "dismiss", "close", "Go back")]
    KEY_HELP = "esc close"

    def __init__(self, title: str) -> None:
        super().__init__()
        self.heading = title

    def compose(self) -> ComposeResult:
        frame = Vertical(*self.create_widgets())
        frame.border_title, frame.border_subtitle = make_text(self.heading), self.KEY_HELP
        yield frame

    def create_widgets(self) -> list[Widget]:
        raise NotImplementedError

    def submit(self, value: T) -> None:
        if self.is_active:  # A repeating key must not also close the screen beneath.
            self.dismiss(value)


class TextDialog(Dialog[None]):
    BINDINGS = [bind_key("enter,q,question_mark", "dismiss", "close", "Go back")]
    KEY_HELP = "↑↓ scroll · esc close"

    def __init__(self, title: str, body: RenderableType, *, is_selectable: bool = False) -> None:
        """`is_selectable` omits the side borders, which the terminal would copy with the text."""
        super().__init__(title)
        self.set_class(is_selectable, "borderless")
        self.body = body

    @classmethod
    def from_paragraphs(cls, title: str, paragraphs: Iterable[str]) -> TextDialog:
        return cls(title, Text("\n\n").join(map(make_text, paragraphs)))

    def create_widgets(self) -> list[Widget]:
        return [VerticalScroll(Static(self.body, classes="message"))]


async def run_with_notice[T](app: App, notice: str, function: Callable[[], T]) -> T:
    """Calls `function` in a thread, and shows `notice` if it does not return promptly."""
    future = asyncio.wrap_future(start_thread(function))
    finished, _ = await asyncio.wait([future], timeout=_BUSY_NOTICE_DELAY_SECONDS)
    if not finished:
        app.notify(notice, timeout=3600)
        await asyncio.wait([future])
        app.clear_notifications()
    return future.result()
