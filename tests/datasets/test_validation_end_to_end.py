"""Validation and leakage through the commands and the Python functions."""

import json

import numpy as np
import pandas as pd
import pytest

import featlab
from featlab.api import create_fit_job
from featlab.cli import main
from featlab.datasets.table_spec import parse_table_spec
from featlab.experiments.store import RunStore
from featlab.tables.read import read_table

pytestmark = pytest.mark.filterwarnings("ignore::featlab.DataWarning")


@pytest.fixture
def fit_model(executor):
    def fit_model(frame, **options):
        job = create_fit_job(
            parse_table_spec({"target": "y", **options}), read_table(frame), effort=0.3
        )
        list(job.iter_progress(executor))
        return job.get_result()

    return fit_model


@pytest.fixture
def run_command(tmp_path, capsys):
    def run_command(command, frame, *options):
        frame.to_csv(path := tmp_path / "table.csv", index=False)
        output = ["-o", str(tmp_path / "table.model")] if command == "fit" else []
        arguments = [command, str(path), "--target", "y", "--workers", "0", *output, *options]
        return main(arguments), *capsys.readouterr()

    return run_command


def compute_rmse(model, frame):
    return np.sqrt(np.mean((model.predict(frame.drop(columns="y")) - frame["y"]) ** 2))


def get_reported_error(model):
    return model.report().to_dict()["held_out"]


def make_patients(patient_count, seed):
    rng, ids = np.random.default_rng(seed), np.repeat(np.arange(patient_count), 5)
    a, b, effect = rng.normal(size=(3, patient_count))[:, ids]
    y = a + effect + rng.normal(0, 0.05, len(ids))
    return pd.DataFrame({"patient_id": ids, "a": a, "b": b, "y": y})


def test_reported_error_holds_for_new_patients(fit_model):
    model = fit_model(make_patients(30, seed=0))
    new_error = compute_rmse(model, make_patients(400, seed=1))
    assert get_reported_error(model) == pytest.approx(new_error, rel=0.3)
    assert "grouped by 'patient_id'" in str(model.report())


def test_composite_time_key_beats_a_constant(fit_model):
    day, hour = np.divmod(np.arange(240), 24)
    y = 3 * np.sin(hour / 4) + np.random.default_rng(0).normal(0, 0.3, 240)
    frame = pd.DataFrame({"day": day, "hour": hour, "y": y})
    model = fit_model(frame[:192], time=["day", "hour"])
    assert max(get_reported_error(model), compute_rmse(model, frame[192:])) < 0.3 * y.std()


def test_panel_forecasts_each_shop(fit_model):
    rng, (month, shop) = np.random.default_rng(0), np.divmod(np.arange(300), 10)
    y = rng.normal(0, 5, 10)[shop] + month / 10 + rng.normal(0, 0.3, 300)
    frame = pd.DataFrame({"shop": shop, "month": month, "y": y})
    model = fit_model(frame[:240], group="shop", time="month")
    assert max(get_reported_error(model), compute_rmse(model, frame[240:])) < 0.2 * y.std()


def test_time_option_tests_on_later_rows(run_command):
    rng = np.random.default_rng(0)
    times, x = rng.permutation(100), rng.normal(size=100)
    frame = pd.DataFrame({"visit": times, "x": x, "y": x + times})
    settings = ["--set=trials=2", "--set=epochs=10", "--format=json"]
    code, out, err = run_command("compare", frame, "--time=visit", *settings)
    assert code == 0, err
    result = json.loads(out)
    assert result["validation"]["kind"] == "forward"
    # The counter is no input, so later rows lie above all training rows. Random folds give 1.
    assert min(result["results"][0]["scores"]) > 1.1 * frame["y"].std()


@pytest.fixture
def leaking_frame():
    x, y = np.random.default_rng(0).normal(size=(2, 200))
    return pd.DataFrame({"x": x, "copy": np.where(np.arange(200) < 4, x, y), "y": y})


@pytest.mark.parametrize("command", ["compare", "advise", "fit"])
def test_leakage_stops_before_training(command, leaking_frame, run_command, tmp_path):
    code, out, err = run_command(command, leaking_frame)
    assert (code, out) == (2, "")
    assert all(f"{flag} copy" in err for flag in ("--train-only", "--drop", "--allow-leakage"))
    with pytest.raises(featlab.InputError, match="196 of 200 rows"):
        getattr(featlab, command)(leaking_frame, "y", workers=0)
    assert not RunStore().list_runs(1)
    assert not (tmp_path / "table.model").exists()


def test_leak_that_no_role_uses_stops_nothing(leaking_frame):
    spec, table = parse_table_spec({"target": "y"}), read_table(leaking_frame)
    assert create_fit_job(spec, table, roles={"copy": "output"}).roles["copy"] == "output"


def test_ambiguous_table_exits_with_the_choices(run_command):
    patient, week = np.divmod(np.arange(240), 8)
    y = np.random.default_rng(0).normal(0, 3, 30)[patient] + week
    code, _, err = run_command("fit", pd.DataFrame({"patient": patient, "week": week, "y": y}))
    assert code == 2
    assert "--group patient --time week" in err
