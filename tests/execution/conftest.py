import contextlib
import os
import sqlite3
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest

from featlab.datasets.table_spec import parse_table_spec
from featlab.experiments.experiment import load_experiment
from featlab.experiments.presets import create_table_preset, load_preset
from featlab.experiments.run import RunJob
from featlab.experiments.store import RunStore


@pytest.fixture(scope="session")
def make_experiment():
    def make(**changes):
        settings = {"rho": 0.5, "trials": 3, "epochs": 40}
        return load_experiment(load_preset("fig4"), settings | changes)

    return make


@pytest.fixture(scope="session")
def long_settings():
    """Settings of a run that takes many calls, so that it can be interrupted."""
    return {"rho": 0.5, "trials": 40, "epochs": 1500, "check_every": 5, "patience": 0}


@pytest.fixture(scope="session")
def get_scores():
    return lambda result: np.array([row.scores for row in result.rows])


@pytest.fixture(scope="session")
def long_scores(make_experiment, long_settings, get_scores, executor, tmp_path_factory):
    store = RunStore(tmp_path_factory.mktemp("uninterrupted") / "runs.sqlite")
    return get_scores(RunJob(make_experiment(**long_settings), store).finish(executor))


@pytest.fixture
def make_table_experiment(tmp_path):
    """Writes a table, and returns an experiment on it. `last_target` is the final row's target."""

    def make(last_target=0.0, footer="", **changes):
        frame = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), columns=[*"aby"])
        frame["ward"] = ["Zanzibar", "Timbuktu"] * 30
        frame.loc[59, "y"] = last_target
        (path := tmp_path / "table.csv").write_text(frame.to_csv(index=False) + footer)
        table = {"path": str(path), "target": "y", "train_only": ["b"]}
        settings = {"trials": 2, "epochs": 5, "arms": ["STD", "STD+OUT"]}
        return load_experiment(create_table_preset(parse_table_spec(table)), settings | changes)

    return make


@pytest.fixture(scope="session")
def wait_until():
    def wait(condition):
        deadline = time.monotonic() + 120
        while not (value := condition()):
            assert time.monotonic() < deadline, "timed out"
            time.sleep(0.01)
        return value

    return wait


@pytest.fixture
def count_stored_trials(store):
    def count():
        with contextlib.closing(sqlite3.connect(store.path, timeout=60)) as db:
            return db.execute("SELECT count(*) FROM trials").fetchone()[0]

    return count


@pytest.fixture
def start_run():
    """Starts `featlab run fig4` in a process group of its own."""
    processes = []

    def start(settings, code=""):
        options = [f"--set={key}={value}" for key, value in settings.items()]
        # Under nohup, SIGHUP would be ignored.
        restore_sighup = "import signal; signal.signal(signal.SIGHUP, signal.SIG_DFL)"
        program = f"{restore_sighup}\n{code}\nfrom featlab.cli import main\nexit(main())"
        command = [sys.executable, "-c", program, "run", "fig4", "--workers=1", "--format=json"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        processes.append(subprocess.Popen([*command, *options], start_new_session=True, **pipes))
        return processes[-1]

    yield start
    for process in processes:
        if process.poll() is None:
            os.killpg(process.pid, 9)
            process.communicate()
