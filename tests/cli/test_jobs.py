import io
import signal
import tomllib
from pathlib import Path

import pandas as pd
import pytest

from featlab.ensemble.fitting import EnsembleFitJob
from featlab.paper import reproduction
from featlab.role_search.search import RoleSearchJob


def test_advise_fit_predict(cli, frame, executor_starts):
    table = ["table.csv", "--target=y"]
    advice = cli("advise", *table, "--train-only=b", "-o", "roles.toml", "--format=json").data
    roles = {column["name"]: column["role"] for column in advice["columns"]}
    assert roles["a"] == "input"
    assert tomllib.loads(Path("roles.toml").read_text())["roles"] == roles
    assert cli("fit", *table, "--roles=roles.toml", "-o", "model").code == 0

    executor_starts.clear()
    frame.drop(columns=["b", "y"]).to_csv("new.csv", index=False, sep=";")
    code, out, _ = cli("predict", "model", "new.csv", "--separator=;")
    predicted = pd.read_csv(io.StringIO(out))
    assert (code, predicted.columns[0], executor_starts) == (0, "prediction", [])
    assert predicted.prediction.corr(frame.y) > 0.8


@pytest.mark.parametrize(("command", "job"), [("advise", RoleSearchJob), ("fit", EnsembleFitJob)])
def test_ctrl_c_writes_no_file(command, job, cli, frame, monkeypatch):
    iter_progress, handler = job.iter_progress, signal.getsignal(signal.SIGINT)

    def interrupt_job(self, executor):
        signal.raise_signal(signal.SIGINT)
        yield from iter_progress(self, executor)

    monkeypatch.setattr(job, "iter_progress", interrupt_job)
    code, out, err = cli(command, "table.csv", "--target=y", "-o", "output")
    assert (code, Path("output").exists()) == (130, False)
    assert "output was not written" in err
    assert ("best answer so far" in out) == (command == "advise")
    assert signal.getsignal(signal.SIGINT) is handler


def test_reproduce_judges_each_claim(cli, monkeypatch):
    checks = [test for test in reproduction.CLAIM_CHECKS if test.preset == "fig4"]
    monkeypatch.setattr(reproduction, "CLAIM_CHECKS", checks)
    claims = cli("reproduce", "--set=trials=2", "--set=epochs=40", "--format=json").data["claims"]
    assert len(claims) == sum(len(test.claims) for test in checks) > 0
    assert {"preset", "claim", "paper", "measured", "verdict"} <= set(claims[0])
    assert "over 2 trials" in cli("runs", "show", 1).out
