"""Parses the `KEY=VALUE` arguments of `--set`."""

import contextlib
import tomllib
from collections.abc import Iterable
from typing import Any

from featlab._base.errors import InputError


def parse_settings(assignments: Iterable[str]) -> dict[str, Any]:
    """Values are TOML, and a bare word needs no quotes. Keys are validated with the experiment,
    since a formula can add parameters."""
    settings: dict[str, Any] = {}
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals or not text:
            raise InputError(f"--set takes KEY=VALUE, such as trials=10, not {assignment!r}.")
        settings = _merge_tables(settings, _parse_assignment(key, text))
    return settings


def _parse_assignment(key: str, text: str) -> dict[str, Any]:
    with contextlib.suppress(ValueError, RecursionError):
        return tomllib.loads(f"{key} = {text}")
    is_list = text.startswith("[") and text.endswith("]")
    words = text[1:-1].split(",")
    parsed: Any = [_parse_word(word.strip()) for word in words] if is_list else _parse_word(text)
    # Only arm_settings nests deeper than a section, a name and a column, which may contain dots.
    for name in reversed(key.split(".", 3 if key.startswith("arm_settings.") else 2)):
        parsed = {name.strip('"'): parsed}
    return parsed


def _parse_word(word: str) -> Any:
    """Also accepts numbers that TOML does not, such as .5."""
    for number_type in (int, float):
        with contextlib.suppress(ValueError):
            return number_type(word)
    return {"true": True, "false": False}.get(word, word)


def _merge_tables(earlier: Any, later: Any) -> Any:
    if not (isinstance(earlier, dict) and isinstance(later, dict)):
        return later
    return earlier | {key: _merge_tables(earlier.get(key), value) for key, value in later.items()}
