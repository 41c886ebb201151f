"""Real processes in real pseudo-terminals."""

import os
import select
import signal
import subprocess
import sys
import time

import psutil
import pytest

from featlab._base import paths
from featlab.experiments.run import load_stored_result

pty = pytest.importorskip("pty")

LEAVE_ALTERNATE_SCREEN = b"\x1b[?1049l"
TIMEOUT_SECONDS = 180
CRASH_SCRIPT = """
import sys
from featlab.tui import launch
from featlab.tui.panels import setup
from featlab.experiments import run

def raise_error(*_):
    row = "-".join(["secret", "row"])
    raise ZeroDivisionError(row[:3] + "tion")

{}
sys.exit(launch.run_explorer(launch.LaunchRequest(sys.argv[1], workers=1)))
"""


class Terminal:
    def __init__(self, *arguments, term="xterm-256color"):
        self.master, slave = pty.openpty()
        environment = os.environ | {"TERM": term, "COLUMNS": "80", "LINES": "24"}
        self.process = psutil.Popen(
            [sys.executable, *arguments],
            stdin=slave,
            stdout=slave,
            stderr=slave,
            env=environment,
            start_new_session=True,
        )
        os.close(slave)
        self.output = b""

    def read_until(self, expected=None):
        """With None, reads to the end of the output."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while expected is None or expected not in self.output:
            assert time.monotonic() < deadline
            if select.select([self.master], [], [], 1)[0]:
                try:
                    chunk = os.read(self.master, 1 << 16)
                except OSError:
                    chunk = b""
                if not chunk:
                    assert expected is None, self.output[-2000:]
                    return
                self.output += chunk

    def wait_for_exit(self):
        """Returns the exit code, and what was printed after the screen was restored."""
        self.read_until()
        return self.process.wait(), self.output.rpartition(LEAVE_ALTERNATE_SCREEN)[2].decode()


@pytest.fixture
def open_terminal():
    terminals = []

    def start_process(*arguments, **options):
        terminals.append(Terminal(*arguments, **options))
        return terminals[-1]

    yield start_process
    for each in terminals:
        if each.process.poll() is None:
            each.process.kill()
        if each.master is not None:
            os.close(each.master)


def test_first_frame_imports_no_heavy_library():
    code = "import sys, featlab.tui.launch, featlab.tui.app; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"jax", "numpy", "pandas", "plotext", "pydantic", "scipy"} & set(loaded)


def test_unusable_terminal_suggests_run(open_terminal):
    piped = subprocess.run([sys.executable, "-m", "featlab"], capture_output=True, text=True)
    code, printed = open_terminal("-m", "featlab", term="dumb").wait_for_exit()
    assert (piped.returncode, code) == (2, 2)
    assert "featlab run" in piped.stderr
    assert "featlab run" in printed


def test_bad_setting_is_reported_after_exit(open_terminal):
    code, printed = open_terminal(
        "-m", "featlab", "fig4", "--set", "rho=7", "--workers", "1"
    ).wait_for_exit()
    assert code == 2
    assert "rho must be" in printed
    assert "Traceback" not in printed


@pytest.mark.parametrize("termination", ["sigterm", "closed"])
def test_termination_preserves_trials_and_ends_workers(
    open_terminal, experiment_path, store, termination
):
    terminal = open_terminal(
        "-m", "featlab", experiment_path, "--set", "trials=9000", "--workers", "0"
    )
    terminal.read_until(b"of 9,000 trials")
    children = terminal.process.children(recursive=True)
    if sys.platform == "linux":
        assert not any("jaxlib" in each.path for each in terminal.process.memory_maps())
    if termination == "closed":
        os.close(terminal.master)
        terminal.master = None
        assert terminal.process.wait(TIMEOUT_SECONDS) == 129
    else:
        terminal.process.send_signal(signal.SIGTERM)
        code, printed = terminal.wait_for_exit()
        assert code == 143
        assert "So far" in printed
        assert "--set trials=9000" in printed
    _, alive = psutil.wait_procs(children, 3)
    assert children
    assert all(each.status() == psutil.STATUS_ZOMBIE for each in alive)
    assert store.list_runs()[0].status == "interrupted"
    assert load_stored_result(store.list_runs()[0], store).trial_count > 0


@pytest.mark.parametrize(
    "fault",
    ["setup.SetupPanel.render_body = raise_error", "run.RunJob.iter_progress = raise_error"],
)
def test_crash_is_logged_without_values(open_terminal, experiment_path, fault):
    terminal = open_terminal("-c", CRASH_SCRIPT.format(fault), experiment_path)
    code, printed = terminal.wait_for_exit()
    log = paths.get_log_path("crash")
    assert code == 1
    assert "ZeroDivisionError" in printed
    assert str(log) in printed
    assert "in raise_error" in log.read_text()
    assert b"section" not in terminal.output
    assert "secret-row" not in terminal.output.decode() + log.read_text()
