import asyncio
import contextlib
import html
import re

import numpy as np
import pytest

from featlab.ensemble import fit_candidates
from featlab.ensemble.candidates import Candidate
from featlab.tui.app import ExplorerApp
from featlab.tui.launch import LaunchRequest
from featlab.tui.state import training

TINY_EXPERIMENT = """
title = "Tiny"
about = "Look at the crossing."
view = "sweep"
[paper]
task = "gray"
hidden = 8
[ours]
rho = [0, 0.5, 1]
trials = 4
train_rows = 20
halt_rows = 100
test_rows = 100
learning_rate = 0.5
epochs = 100
check_every = 5
patience = 0
"""
TIMEOUT_SECONDS = 100


class ExplorerDriver:
    """Presses keys, moves the mouse and reads the screen."""

    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def state(self):
        return self.app.state

    @property
    def result(self):
        return self.state.results.scored

    @property
    def main_screen(self):
        return self.app.screen_stack[1]

    @property
    def notifications(self):
        return " ".join(self.app.notification_log)

    async def wait_until(self, condition, interval=0.01):
        async with asyncio.timeout(TIMEOUT_SECONDS):
            while not condition():
                if self.app.return_code is not None:
                    raise AssertionError("The app has exited.") from self.app.failure
                await asyncio.sleep(interval)

    async def wait_until_idle(self):
        await self.wait_until(lambda: self.app.is_ready)
        for _ in range(2):
            await self.pilot.pause(0)
            await self.wait_until(
                lambda: self.state.is_idle and self.main_screen.redraw_queue.is_empty
            )
        await self.pilot.pause(0)  # Panels that were laid out again redraw on their Resize.

    async def wait_for_text(self, text):
        try:
            await self.wait_until(lambda: text in self.read_screen(), interval=0.05)
        except TimeoutError:
            pytest.fail(f"{text!r} did not appear in:\n{self.read_screen()}")

    async def press(self, *keys):
        await self.pilot.press(*keys)
        await self.wait_until_idle()

    async def submit_text(self, text):
        """Replaces the content of the focused text field, and presses Enter."""
        await self.wait_until(lambda: hasattr(self.app.focused, "value"))
        self.app.focused.value = text
        await self.pilot.pause(0)
        await self.pilot.press("enter")

    async def select_setting(self, key):
        await self.pilot.press("1")
        self.get_panel("setup").select_row(key)

    async def click_text(self, widget, text, column_offset=0):
        await self.pilot.click(widget, offset=self.locate_text(widget, text, column_offset))
        await self.wait_until_idle()

    def locate_text(self, widget, text, column_offset=0):
        """Returns the last line that contains `text`, as (column, row)."""
        lines = self.read_widget(widget).splitlines()
        row = max(index for index, line in enumerate(lines) if text in line)
        return lines[row].index(text) + column_offset, row

    def get_panel(self, name):
        return self.main_screen.get_panel(name)

    def read_widget(self, widget):
        assert widget.display
        return "\n".join(widget.render_line(y).text for y in range(widget.size.height))

    def read_panel(self, name):
        return self.read_widget(self.get_panel(name))

    def read_body(self, name):
        return self.read_panel(name).splitlines()[1:]

    def read_bar(self, type_name):
        """Returns the bar's text on one line."""
        return " ".join(self.read_widget(self.main_screen.query_one(type_name)).split())

    def read_screen(self):
        rows = {}
        svg = self.app.export_screenshot()
        for y, text in re.findall(r'<text [^>]* y="([\d.]+)"[^>]*>([^<]*)</text>', svg):
            rows[y] = rows.get(y, "") + html.unescape(text).replace("\xa0", " ")
        return "\n".join(rows.values())


class RecordingApp(ExplorerApp):
    def notify(self, message, **options):
        self.notification_log.append(message)
        super().notify(message, **options)


@pytest.fixture
def experiment_path(tmp_path):
    path = tmp_path / "tiny.toml"
    path.write_text(TINY_EXPERIMENT)
    return str(path)


@pytest.fixture
def open_explorer(executor, experiment_path, tmp_path, monkeypatch):
    """Opens the app, by default on a tiny sweep, and waits for its first run."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("textual._wait.SLEEP_GRANULARITY", 0.004)  # Twice for each key press.
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setenv("TERM", "xterm-256color")
    monkeypatch.setenv("COLORTERM", "truecolor")

    @contextlib.asynccontextmanager
    async def open_app(
        *settings,
        source=experiment_path,
        size=(80, 24),
        wait=True,
        executor=executor,
        start_tour=False,
        **table_options,
    ):
        app = RecordingApp(
            LaunchRequest(source, settings, table_options, start_tour=start_tour), executor
        )
        app.notification_log = []
        async with app.run_test(size=size, notifications=True) as pilot:
            driver = ExplorerDriver(pilot)
            if wait:
                await driver.wait_until_idle()
            yield driver

    return open_app


@pytest.fixture
def no_autostart(monkeypatch):
    monkeypatch.setattr(training, "MAX_AUTOSTART_SECONDS", -1)


@pytest.fixture
def no_training(monkeypatch):
    """For tests that open a full-size preset and need none of its results."""

    async def skip_run(controller, experiment):
        controller._state.bus.publish(training.StateChanged())

    return lambda: monkeypatch.setattr(training.TrainingController, "_run_experiment", skip_run)


@pytest.fixture
def single_candidate(monkeypatch):
    """Reduces a model's ensemble to one small net."""
    candidates, no_fits = [Candidate("plain", 1, 1, 0.02)], contextlib.nullcontext([])
    monkeypatch.setattr(fit_candidates, "get_initial_candidates", lambda *_: candidates)
    monkeypatch.setattr(fit_candidates, "get_refined_candidates", lambda *_, **__: [])
    monkeypatch.setattr(fit_candidates, "start_estimator_fits", lambda _: no_fits)


@pytest.fixture
def table_path(tmp_path):
    """The outcome follows the dose. The names look like markup, and one label has an escape."""
    rng = np.random.default_rng(0)
    dose, noise, error = rng.normal(size=(3, 120)).round(2)
    noise[:4] = -999
    rows = [
        f"{1000 + row},{dose[row]},{noise[row]},{dose[row] + rng.normal():.2f},"
        + ("yes\x1b[31m" if dose[row] + 0.5 * error[row] > 0 else "no")
        for row in range(120)
    ]
    path = tmp_path / "ward [1].csv"
    path.write_text("\n".join(["id,dose [mg],rate [/s],later [b,outcome", *rows]))
    return str(path)
