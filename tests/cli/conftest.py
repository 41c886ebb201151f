import contextlib
import json
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from featlab.cli import main


class CommandResult(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def data(self):
        assert self.code == 0, self.err
        return json.loads(self.out)

    @property
    def scores(self):
        return [(row["arm"], row["at"], row["scores"]) for row in self.data["results"]]


@pytest.fixture(autouse=True)
def executor_starts(executor, monkeypatch, tmp_path):
    """Substitutes the session's workers for each new executor, and records each start."""
    worker_counts = []

    def reuse_executor(workers=None, device="cpu"):
        worker_counts.append(workers)
        return contextlib.nullcontext(executor)

    monkeypatch.setattr("featlab.execution.executors.ProcessExecutor", reuse_executor)
    monkeypatch.setattr("featlab.execution.executors._get_shared_executor", lambda _owner: executor)
    monkeypatch.chdir(tmp_path)
    return worker_counts


@pytest.fixture
def cli(capsys):
    def run_command(*arguments):
        capsys.readouterr()
        return CommandResult(main([str(argument) for argument in arguments]), *capsys.readouterr())

    return run_command


@pytest.fixture
def small_run():
    return ["run", "fig4", "--set=trials=3", "--set=epochs=40", "--set=rho=0.5"]


@pytest.fixture
def frame(executor_starts):
    """`y` follows `a`. It is also saved as table.csv."""
    a, b, noise = np.random.default_rng(0).normal(size=(3, 60))
    frame = pd.DataFrame({"a": a, "b": b, "ward": ["x", "z"] * 30, "y": a + noise / 2}).round(3)
    frame.to_csv("table.csv", index=False)
    return frame
