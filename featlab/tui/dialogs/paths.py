"""Asks for the path of a file to read or to write."""

import glob
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from textual.app import App
from textual.suggester import Suggester

from featlab._base.errors import InputError
from featlab._base.files import check_writable
from featlab.tui.dialogs.choice import ConfirmDialog
from featlab.tui.dialogs.prompt import PromptDialog


class Destination(NamedTuple):
    path: Path
    overwrite: bool


class PathSuggester(Suggester):
    def __init__(self) -> None:
        super().__init__(use_cache=False, case_sensitive=True)

    async def get_suggestion(self, value: str) -> str | None:
        prefix = os.path.expanduser(value)  # noqa: PTH111  Path would drop a trailing slash.
        match = min(glob.iglob(f"{glob.escape(prefix)}*"), default=None)  # noqa: PTH207
        if match is None or not match.isprintable():
            return None
        return value + match[len(prefix) :] + os.sep * Path(match).is_dir()


async def ask_source_path(app: App, title: str, description: str) -> Path | None:
    def parse_source(text: str) -> Path:
        if not os.path.isfile(path := _parse_path(text)):  # noqa: PTH113  It accepts any string.
            raise InputError(f"There is no file {path}.")
        return path

    prompt = PromptDialog(title, f"{description} Tab completes.", parse_source, "", PathSuggester())
    return await app.push_screen_wait(prompt)


async def ask_destination(
    app: App, title: str, file_name: str, inputs: Sequence[str]
) -> Destination | None:
    """Refuses any of the files `inputs`, and asks before it replaces any other file."""

    def parse_destination(text: str) -> Path:
        try:
            check_writable(path := _parse_path(text), overwrite=True, inputs=inputs)
        except OSError as error:
            raise InputError(f"{error.strerror}.") from None
        return path

    while True:
        prompt = PromptDialog(title, "The file to write.", parse_destination, file_name)
        if (path := await app.push_screen_wait(prompt)) is None:
            return None
        if not path.exists():
            return Destination(path, overwrite=False)
        message = [f"{path} exists already."]
        confirm = ConfirmDialog("Replace it?", message, "Replace it", "Rename", default=False)
        if await app.push_screen_wait(confirm):
            return Destination(path, overwrite=True)
        file_name = str(path)


def _parse_path(text: str) -> Path:
    if not text:
        raise InputError("Type a path, or press Esc.")
    return Path(os.path.expanduser(text))  # noqa: PTH111  Path's raises on an unknown user.
