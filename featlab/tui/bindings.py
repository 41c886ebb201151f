"""Key bindings with help texts. The footer, the help screen and the palette are built from them."""

from rich.text import Text
from textual import actions
from textual.binding import Binding
from textual.dom import DOMNode
from textual.keys import key_to_character

from featlab.charts.theme import ChartTheme

_KEY_LABELS = {"left": "←", "right": "→", "up": "↑", "down": "↓", "escape": "esc", "space": "space"}


def bind_key(keys: str, action: str, name: str, tooltip: str, *, footer: str = "") -> Binding:
    """With `footer`, the label of the keys, the binding also appears in the footer."""
    return Binding(keys, action, name, bool(footer), footer or None, tooltip=tooltip)


POINT_BINDINGS = (
    bind_key("left,h", "screen.move_point(-1)", "previous point", "Go down the sweep"),
    bind_key("right,l", "screen.move_point(1)", "next point", "Go up the sweep"),
)
OPEN_CURVES_BINDING = bind_key(
    "enter", "screen.show_panel('curves')", "curves", "See its curves", footer="enter"
)


def get_bindings(node: DOMNode) -> list[Binding]:
    """Returns the bindings that featlab's own classes give `node`, subclasses first."""
    bindings: dict[tuple[str, str], Binding] = {}
    for owner in type(node).__mro__:
        if owner.__module__.startswith("featlab."):
            for binding in vars(owner).get("BINDINGS", ()):
                bindings.setdefault((binding.key, binding.action), binding)
    return list(bindings.values())


def is_enabled(node: DOMNode, binding: Binding) -> bool:
    _, name, parameters = actions.parse(binding.action)
    return bool(node.check_action(name, parameters))


def render_key_label(keys: str, name: str, theme: ChartTheme, action: str) -> Text:
    """A click on the label runs `action`."""
    return Text.assemble((keys, f"bold {theme.accent}"), f" {name}  ").on(click=action)


def format_keys(binding: Binding) -> list[str]:
    return [_format_key(key) for key in binding.key.split(",")]


def _format_key(key: str) -> str:
    character = key_to_character(key)
    return _KEY_LABELS.get(key) or (character if character and character.isprintable() else key)
