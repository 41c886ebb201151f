"""The explorer's speed, each figure beside its baseline: python benchmarks/explorer.py

The first frame, key presses and bytes are measured through a pseudo-terminal at 80x24. Run it on
a quiet machine. It takes a few minutes and touches none of your stored runs.
"""

import asyncio
import fcntl
import os
import pty
import random
import select
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import time
from typing import Self

import psutil
lazy from textual import events

lazy from featlab.experiments.curves import compute_learning_curves
lazy from featlab.tui.app import ExplorerApp
lazy from featlab.tui.launch import LaunchRequest

REPEAT_COUNT = 7
KEY_PRESS_COUNT = 300
EMPTY_APP = """
from textual.app import App
from textual.widgets import Static

class Empty(App):
    def compose(self):
        yield Static("loading")

Empty().run()
"""
FEATLAB = ("-m", "featlab")
# One point of Figure 4, so that rho is a value to change and not a sweep.
ONE_POINT = ("fig4", "--set", "rho=0.5")
UP, DOWN = b"\x1b[A", b"\x1b[B"


class Terminal:
    """A Python process on a pseudo-terminal, with a store of its own."""

    def __init__(self, *arguments: str) -> None:
        self._home_directory = tempfile.TemporaryDirectory()
        self._master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
        variables = {"TERM": "xterm-256color", "COLORTERM": "truecolor"}
        self.start_time = time.perf_counter()
        self.process = psutil.Popen(
            [sys.executable, *arguments],
            stdin=slave,
            stdout=slave,
            stderr=slave,
            env=os.environ | variables | {"FEATLAB_HOME": self._home_directory.name},
            start_new_session=True,
        )
        os.close(slave)

    def wait_for_text(self, text: str) -> float:
        """Returns the time at which `text` appears."""
        seen = b""
        while text.encode() not in seen:
            if not select.select([self._master], [], [], 600)[0]:
                raise TimeoutError(f"The explorer never showed {text!r}.")
            seen = seen[-200:] + os.read(self._master, 1 << 16)
        return time.perf_counter()

    def count_bytes(self, seconds: float) -> int:
        """Returns the number of bytes that arrive in `seconds`."""
        total, end = 0, time.perf_counter() + seconds
        while (left := end - time.perf_counter()) > 0:
            if select.select([self._master], [], [], left)[0]:
                total += len(os.read(self._master, 1 << 16))
        return total

    def measure_key_latency(self) -> float:
        """Returns the 99th percentile of the time from an arrow key in Setup to its new hint."""
        latencies = []
        for key, expected in [(DOWN, "Units in each"), (UP, "The correlation of")] * (
            KEY_PRESS_COUNT // 2
        ):
            self.count_bytes(random.uniform(0.03, 0.09))
            sent = time.perf_counter()
            os.write(self._master, key)
            latencies.append(self.wait_for_text(expected) - sent)
        return statistics.quantiles(latencies, n=100)[-1]

    def send_keys(self, keys: bytes) -> None:
        os.write(self._master, keys)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for each in (*self.process.children(recursive=True), self.process):
            each.kill()
        self.process.wait()
        os.close(self._master)
        self._home_directory.cleanup()


def measure_first_frames() -> tuple[float, float]:
    def measure_launch(*arguments: str) -> float:
        with Terminal(*arguments) as terminal:
            return terminal.wait_for_text("loading") - terminal.start_time

    pairs = [
        (measure_launch(*FEATLAB), measure_launch("-c", EMPTY_APP)) for _ in range(REPEAT_COUNT)
    ]
    explorer, empty = map(statistics.median, zip(*pairs, strict=True))
    return explorer, empty


def measure_first_curves() -> dict[str, float]:
    """Uses a fresh process, since a terminal's bytes do not say which settings a curve is for."""
    with tempfile.TemporaryDirectory() as home:
        command = [sys.executable, __file__, "--curves", str(time.time())]
        printed = subprocess.check_output(command, env=os.environ | {"FEATLAB_HOME": home})
    return dict(zip(("cold", "ρ", "a role"), map(float, printed.split()), strict=True))


async def print_curve_latencies(start_time: float) -> None:
    """Measures until Curves has drawn the arm that a change affects."""
    app = ExplorerApp(LaunchRequest(ONE_POINT[0], ONE_POINT[2:]))

    async def wait_for_curve(arm: str | None = None) -> float:
        while True:
            state = app.state
            result = state and state.results.latest
            is_current = (
                result and not state.results.is_stale(result) and app.screen.redraw_queue.is_empty
            )
            if is_current and compute_learning_curves(result, arm or state.selection.arm):
                return time.time()
            await asyncio.sleep(0.002)

    async def measure_change(keys: list[str]) -> float:
        for key in keys[:-1]:
            await pilot.press(key)
        while not app.state.is_idle:
            await asyncio.sleep(0.05)
        pressed, before = time.time(), app.state.experiment
        app.post_message(events.Key(keys[-1], None))
        while app.state.experiment is before:
            await asyncio.sleep(0.001)
        return await wait_for_curve() - pressed

    async with app.run_test(size=(80, 24)) as pilot:
        while len(app.screen_stack) < 2:
            await asyncio.sleep(0.01)
        app.screen.view = app.screen.get_panel("curves")
        cold = await wait_for_curve("STD") - start_time
        rho, role = [], []
        for repeat in range(REPEAT_COUNT):
            rho.append(await measure_change(["1", "right"]))
            role.append(await measure_change(["2", "so"[repeat % 2]]))
    app.release_resources()
    print(cold, statistics.median(rho), statistics.median(role))


def measure_runs() -> dict[str, float]:
    """Returns the time from the command to the last trial of Figure 4, by how it is watched."""

    def measure_watched(keys: bytes) -> float:
        with Terminal(*FEATLAB, "fig4") as terminal:
            terminal.wait_for_text("Setup")
            terminal.send_keys(keys)
            return terminal.wait_for_text("done ·") - terminal.start_time

    def measure_headless() -> float:
        with Terminal(*FEATLAB, "run", "fig4") as terminal:
            return terminal.wait_for_text("verdict") - terminal.start_time

    rounds = [(measure_watched(b""), measure_watched(b"I"), measure_headless()) for _ in range(3)]
    medians = map(statistics.median, zip(*rounds, strict=True))
    return dict(zip(("Sweep", "Inside", "headless"), medians, strict=True))


def measure_playback(preset: str) -> float:
    """Returns the output in KB/s over the first four seconds of playback."""
    with Terminal(*FEATLAB, preset, "--set", "trials=2") as terminal:
        terminal.wait_for_text("done ·")
        terminal.send_keys(b"I")
        terminal.wait_for_text("best epochs")
        terminal.count_bytes(1)
        terminal.send_keys(b"\r")
        return terminal.count_bytes(4) / 4000


def print_ratio(
    name: str, measured: float, baseline_name: str, baseline: float, limit: str
) -> None:
    figures = f"{measured * 1000:7.0f} ms   {baseline_name:<22}{baseline * 1000:7.0f} ms"
    print(f"{name:<30}{figures}   {measured / baseline:5.2f} x   (limit {limit})", flush=True)


def main() -> None:
    explorer, empty = measure_first_frames()
    print_ratio("first frame", explorer, "an empty Textual app", empty, "1.5")

    with tempfile.TemporaryDirectory() as cache:
        os.environ["FEATLAB_CACHE"] = cache
        first, later = measure_first_curves(), measure_first_curves()
        for change in ("ρ", "a role"):
            print_ratio(
                f"first curve after {change}",
                later[change],
                "the first launch",
                first["cold"],
                "0.1",
            )
            print_ratio("", later[change], "a later launch", later["cold"], "0.1")
        runs = measure_runs()
        for view in ("Sweep", "Inside"):
            print_ratio(f"fig4, with {view} open", runs[view], "headless", runs["headless"], "1.2")

        with Terminal(*FEATLAB, "fig4", "--set", "trials=5000") as terminal:
            terminal.wait_for_text("of 5,000 trials")
            rates = {"Sweep in training": terminal.count_bytes(5) / 5000}
            terminal.send_keys(b"41")
            rates["Curves in training"] = terminal.count_bytes(5) / 5000
            training = terminal.measure_key_latency()
            terminal.send_keys(b"x")
            terminal.wait_for_text("stopped at")
            terminal.count_bytes(2)
            print_ratio(
                "key press, 99th percentile", training, "idle", terminal.measure_key_latency(), "2"
            )
            terminal.count_bytes(1)
            terminal.process.cpu_percent()
            idle_bytes, idle_cpu = terminal.count_bytes(5), terminal.process.cpu_percent()
        rates |= {f"playing {name}": measure_playback(name) for name in ("fig4", "table1")}
    for view, rate in rates.items():
        print(f"output, {view:<22}{rate:7.1f} KB/s (limit 30)")
    print(f"idle for 5 s: {idle_bytes} bytes, {idle_cpu:.1f}% of a core")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--curves"]:
        asyncio.run(print_curve_latencies(float(sys.argv[2])))
    else:
        main()
