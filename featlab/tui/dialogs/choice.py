"""Dialogs that offer a list of options."""

from collections.abc import Sequence
from typing import NamedTuple

from rich.text import Text
from textual.binding import Binding
from textual.widget import Widget
from textual.widgets import Input, OptionList, Static

from featlab.charts.text import fit_text, make_text, wrap_text
from featlab.tui.bindings import bind_key
from featlab.tui.dialogs.base import Dialog
from featlab.tui.dialogs.prompt import create_input

_MAX_OPTIONS_WITHOUT_SEARCH = 5
_MAX_LIST_HEIGHT = 22
_TEXT_WIDTH = 74


class Option[T](NamedTuple):
    value: T
    name: str
    note: str = ""
    description: str = ""
    """Shown under the list while the option is highlighted."""


class ChoiceDialog[T](Dialog[T]):
    """Returns the chosen option's value. Typing filters a long list."""

    BINDINGS = [
        bind_key("up", "move('cursor_up')", "up", "Highlight the option above"),
        bind_key("down", "move('cursor_down')", "down", "Highlight the option below"),
        bind_key("pageup", "move('page_up')", "page up", "Go up a page"),
        bind_key("pagedown", "move('page_down')", "page down", "Go down a page"),
        # The search field would otherwise take these two keys.
        Binding("home", "move('first')", "first", tooltip="Go to the top", priority=True),
        Binding("end", "move('last')", "last", tooltip="Go to the bottom", priority=True),
    ]
    KEY_HELP = "↑↓ move · enter choose · esc cancel"

    def __init__(
        self,
        title: str,
        options: Sequence[Option[T]],
        message: Sequence[str] = (),
        initial_index: int = 0,
    ) -> None:
        super().__init__(title)
        self._options = self._matches = list(options)
        self._message, self._initial_index = message, initial_index
        self._pointer_index: int | None = None
        self._is_searchable = len(options) > _MAX_OPTIONS_WITHOUT_SEARCH
        longest_name = max(make_text(option.name).cell_len for option in options)
        self._name_width = min(longest_name + 2, 30 if any(x.note for x in options) else 72)
        self._list, self._description = OptionList(), Static(id="description")
        # The height of the longest description, so that the list does not move.
        self._description_height = max(
            len(wrap_text(x.description, _TEXT_WIDTH)) if x.description else 0 for x in options
        )

    def create_widgets(self) -> list[Widget]:
        widgets: list[Widget] = []
        if self._message:
            message = Text("\n").join(map(make_text, self._message))
            widgets.append(Static(message, classes="message"))
        if self._is_searchable:
            widgets.append(create_input(placeholder="type to search"))
            self._list.can_focus = False
        self._description.styles.height = self._description_height
        return [*widgets, self._list, self._description]

    def on_mount(self) -> None:
        self._fill_list(self._initial_index)
        self.on_resize()

    def on_resize(self) -> None:
        message_height = sum(len(wrap_text(line, _TEXT_WIDTH)) for line in self._message)
        used = 3 + message_height + 2 * bool(self._message) + 3 * self._is_searchable
        available = self.app.size.height - used - self._description_height
        self._list.styles.height = max(min(len(self._options), available, _MAX_LIST_HEIGHT), 2)

    def on_input_changed(self, event: Input.Changed) -> None:
        query = event.value.casefold().strip()

        def get_rank(option: Option[T]) -> tuple[bool, ...]:
            name = option.name.casefold()
            return (name != query, not name.startswith(query), query not in name)

        matches = [x for x in self._options if query in f"{x.name} {x.note}".casefold()]
        self._matches = sorted(matches, key=get_rank)
        self._fill_list(0 if query else self._initial_index)

    def on_input_submitted(self) -> None:
        self._list.action_select()

    def on_option_list_option_highlighted(self) -> None:
        """Also moves a pointer, since the list's own highlight needs colour."""
        previous, current = self._pointer_index, self._list.highlighted
        self._pointer_index = current
        for index in (previous, current):
            if index is not None:
                self._list.replace_option_prompt_at_index(index, self._render_option(index))
        description = "" if current is None else self._matches[current].description
        self._description.update(make_text(description))

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.submit(self._matches[event.option_index].value)

    async def action_move(self, list_action: str) -> None:
        await self._list.run_action(list_action)

    def _fill_list(self, highlighted_index: int) -> None:
        self._pointer_index = None
        self._list.set_options(map(self._render_option, range(len(self._matches))))
        self._list.highlighted = highlighted_index if self._matches else None
        self.on_option_list_option_highlighted()

    def _render_option(self, index: int) -> Text:
        option, pointer = self._matches[index], "› " if index == self._pointer_index else "  "
        name = fit_text(option.name, self._name_width)
        return Text(pointer) + name + make_text(option.note, "not bold")


class ConfirmDialog(ChoiceDialog[bool]):
    BINDINGS = [
        bind_key("y", "answer(True)", "yes", "Go ahead"),
        bind_key("n", "answer(False)", "no", "Do not"),
    ]
    KEY_HELP = "y yes · n no · enter choose"

    def __init__(
        self, title: str, message: Sequence[str], yes: str, no: str, *, default: bool = True
    ) -> None:
        super().__init__(title, [Option(True, yes), Option(False, no)], message, int(not default))

    def action_answer(self, value: bool) -> None:
        self.submit(value)
