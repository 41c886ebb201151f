"""Makes the screenshots from real runs: python screenshots/make.py [NAME]... [KEY=VALUE]...

NAME is a preset, one of the other scenes below, or "animation". trials=8 gives a quick preview.
Needs rsvg-convert, DejaVu Sans Mono and Pillow.
Runs are stored in FEATLAB_HOME if it is set, and otherwise discarded.
"""

import asyncio
import contextlib
import os
import sys
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path
from typing import NamedTuple

from rendering import render_image, save_animation
from textual.pilot import Pilot

from featlab.execution.executors import Executor, create_executor
from featlab.tui.app import ExplorerApp
from featlab.tui.launch import LaunchRequest

OUTPUT_DIRECTORY = Path(__file__).parent
ANIMATION = "animation"


class Scene(NamedTuple):
    preset: str
    keys: str = ""
    size: tuple[int, int] = (140, 40)
    theme: str = "dark"


SCENES = {
    "explorer": Scene("fig4"),
    "explorer-80x24": Scene("fig4", size=(80, 24)),
    "tour": Scene("fig4", "g g", (80, 24)),
    "light": Scene("fig4", "L 4 4 right", theme="light"),
    "fig4": Scene("fig4", "5 d"),
    "inside": Scene("table1", "I"),
    "grid": Scene("regimes", "H"),
    "columns": Scene("diabetes", "T down down down down", (110, 24)),
    "formula": Scene("formula", "F", (110, 32)),
}
_PRESETS = ("fig1", "fig2a", "fig2b", "fig3", "table1", "capacity", "both", "diabetes", "scarce")
SCENES |= {name: Scene(name) for name in _PRESETS}


@contextlib.asynccontextmanager
async def open_scene(scene: Scene, settings: list[str], executor: Executor) -> AsyncIterator[Pilot]:
    app = ExplorerApp(LaunchRequest(scene.preset, settings), executor)
    app.appearance.depth, app.appearance.is_dense = "full", False
    app.appearance.set_theme(scene.theme, "braille")
    async with app.run_test(size=scene.size) as pilot:
        while not app.is_ready:
            await pause_app(pilot, 0.05)
        app.state.tour.index = 0
        yield pilot


async def pause_app(pilot: Pilot, seconds: float) -> None:
    if pilot.app.failure:
        raise pilot.app.failure
    await pilot.pause(seconds)


async def capture_when_idle(pilot: Pilot, *keys: str) -> str:
    await pilot.press(*keys)
    await pause_app(pilot, 0.3)
    while not pilot.app.state.is_idle:
        await pause_app(pilot, 0.2)
    await pause_app(pilot, 0.3)
    return pilot.app.export_screenshot()


async def capture_scene(scene: Scene, settings: list[str], executor: Executor) -> str:
    async with open_scene(scene, settings, executor) as pilot:
        svg = await capture_when_idle(pilot)
        for key in scene.keys.split():
            svg = await capture_when_idle(pilot, key)
        return svg


async def capture_animation(settings: list[str], executor: Executor) -> list[tuple[str, float]]:
    """Moves along Figure 4's sweep, shows its data, then plays one trial's training."""
    async with open_scene(Scene("fig4", size=(100, 30)), settings, executor) as pilot:
        frames = [(await capture_when_idle(pilot, *["right"] * 5), 2.5)]
        frames += [(await capture_when_idle(pilot, "left"), 0.6) for _ in range(4)]
        frames += [(await capture_when_idle(pilot, "left"), 2.5)]
        frames += [(await capture_when_idle(pilot, key), 1.0) for key in ("8", "down", "down")]
        await capture_when_idle(pilot, "I")
        inspector = pilot.app.state.inspector
        history = inspector.get_history("STD+OUT")
        for epoch in history.epochs[::2]:
            if epoch <= history.best_frame.epoch:
                inspector.select_epoch(epoch)
                frames.append((await capture_when_idle(pilot), 0.3))
        return [*frames, (await capture_when_idle(pilot, "0"), 3.0)]


def main(arguments: list[str]) -> None:
    settings = [argument for argument in arguments if "=" in argument]
    known_names = [*SCENES, ANIMATION]
    names = [argument for argument in arguments if "=" not in argument] or known_names
    if unknown := [name for name in names if name not in known_names]:
        sys.exit(f"There is no scene {unknown[0]!r}. Choose from: {', '.join(known_names)}.")
    os.environ.pop("NO_COLOR", None)
    with tempfile.TemporaryDirectory() as home_directory, create_executor() as executor:
        os.environ.setdefault("FEATLAB_HOME", home_directory)
        for name in names:
            if name == ANIMATION:
                path = OUTPUT_DIRECTORY / "explorer.gif"
                save_animation(asyncio.run(capture_animation(settings, executor)), path)
            else:
                path = OUTPUT_DIRECTORY / f"{name}.png"
                svg = asyncio.run(capture_scene(SCENES[name], settings, executor))
                render_image(svg).save(path, optimize=True)
            print(path.name, flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
