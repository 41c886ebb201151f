"""A dialog that asks for one line of text."""

from collections.abc import Callable

from textual.suggester import Suggester
from textual.widget import Widget
from textual.widgets import Input, Static

from featlab._base.errors import InputError
from featlab._base.text import sanitize_text
from featlab.charts.text import make_text
from featlab.tui.bindings import bind_key
from featlab.tui.dialogs.base import Dialog


def create_input(
    value: str = "", placeholder: str = "", suggester: Suggester | None = None
) -> Input:
    field = Input(sanitize_text(value), placeholder, suggester=suggester)
    field.cursor_blink = False  # An idle explorer sends no bytes.
    return field


class PromptDialog[T](Dialog[T]):
    """Returns `parse(text)`. If that raises InputError, it shows the message and stays open."""

    KEY_HELP = "enter accept · esc cancel"
    BINDINGS = [bind_key("tab", "complete", "complete", "Accept the suggested completion")]

    def __init__(
        self,
        title: str,
        description: str,
        parse: Callable[[str], T],
        value: str = "",
        suggester: Suggester | None = None,
    ) -> None:
        super().__init__(title)
        self._description, self._parse = description, parse
        self._input = create_input(value, suggester=suggester)

    def create_widgets(self) -> list[Widget]:
        description = Static(make_text(self._description), id="description")
        return [description, self._input, Static(id="error")]

    async def action_complete(self) -> None:
        field = self._input
        if field.suggester and (completion := await field.suggester.get_suggestion(field.value)):
            field.value = completion
            field.action_end()

    def on_input_submitted(self, event: Input.Submitted) -> None:
        try:
            self.submit(self._parse(event.value.strip()))
        except InputError as error:
            self.query_one("#error", Static).update(make_text(str(error)))
