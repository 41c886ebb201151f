import csv
import io
import warnings
from contextlib import nullcontext
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_info

import featlab
from featlab.api import models
from featlab.cli import foreground, main
from featlab.ensemble import fit_candidates
from featlab.ensemble.candidates import Candidate
from featlab.estimators import base


@pytest.fixture(scope="module", autouse=True)
def use_quick_fits(executor):
    """Two candidates on the session's workers: these tests are about the model's interface."""
    candidates = [Candidate("plain", 1, 0.3, 0.01), Candidate("plain", 1, 1, 0.02)]
    with pytest.MonkeyPatch.context() as patch:
        for module in (base, models):
            patch.setattr(module, "create_executor", lambda *_, **__: SharedExecutor(executor))
        patch.setattr(foreground, "create_executor", lambda *_: SharedExecutor(executor))
        patch.setattr(fit_candidates, "get_initial_candidates", lambda *_: candidates)
        patch.setattr(fit_candidates, "get_refined_candidates", lambda *_, **__: [])
        patch.setattr(fit_candidates, "start_estimator_fits", lambda _: nullcontext([]))
        yield


class SharedExecutor(nullcontext):
    """Delegates to an executor, and leaves it running on exit."""

    def __getattr__(self, name):
        return getattr(self.enter_result, name)


@pytest.fixture(scope="session")
def houses():
    rng = np.random.default_rng(0)
    size, colour = rng.uniform(50, 150, 400), rng.choice(["red", "blue"], 400)
    price = 2000 * size + 40_000 * (colour == "red") + rng.normal(100_000, 9000, 400)
    frame = pd.DataFrame({"id": [f"{n:05}" for n in range(1, 401)], "size": size, "colour": colour})
    frame = frame.assign(ratio=price / 1e6 + rng.normal(0, 0.03, 400), price=price)
    frame.loc[::15, "size"] = np.nan
    return frame


@pytest.fixture(scope="module")
def fit_model(use_quick_fits):
    def fit_model(table, target="y", **options):
        with warnings.catch_warnings(action="ignore", category=featlab.DataWarning):
            return featlab.fit(table, target, **options)

    return fit_model


@pytest.fixture(scope="module")
def price_model(fit_model, houses):
    return fit_model(houses.head(160), "price", train_only="ratio")


@pytest.fixture(scope="module")
def dear_model(fit_model, houses):
    labelled = houses.assign(dear=houses.price > 320_000).head(160)
    return fit_model(labelled, "dear", input=["size", "colour"])


class CommandResult(NamedTuple):
    exit_code: int
    stdout: str
    stderr: str

    def get_column(self, name):
        assert self.exit_code == 0, self.stderr
        return [row[name] for row in csv.DictReader(io.StringIO(self.stdout))]

    def get_numbers(self, name="prediction"):
        return np.array(self.get_column(name), float)


@pytest.fixture
def run_command(capsys, tmp_path, monkeypatch):
    """Runs a command in `tmp_path`. A Model or a DataFrame among the arguments is saved first."""
    monkeypatch.chdir(tmp_path)

    def to_argument(value):
        if isinstance(value, featlab.Model):
            value.save("saved.model", overwrite=True)
            return "saved.model"
        if isinstance(value, pd.DataFrame):
            value.to_csv("saved.csv", index=False)
            return "saved.csv"
        return str(value)

    def run_command(*arguments):
        exit_code = main([to_argument(argument) for argument in arguments])
        return CommandResult(exit_code, *capsys.readouterr())

    return run_command


@pytest.fixture
def predict_text(run_command, tmp_path):
    def predict_text(model, text, *options):
        (tmp_path / "new.csv").write_text(text, encoding="utf-8")
        return run_command("predict", model, "new.csv", *options)

    return predict_text


@pytest.fixture(scope="session")
def row_tolerance():
    """How far other rows may change a prediction, which depends on the BLAS kernel."""
    kernels = {
        each.get("architecture") for each in threadpool_info() if "numpy" in each["filepath"]
    }
    return 1e-12 if kernels & {"Nehalem", "Sandybridge", "Haswell", "Zen"} else 1e-5
