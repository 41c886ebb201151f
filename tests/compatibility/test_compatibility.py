"""Files and scores from commit 51b2e01 give the same answers through the public interface.

write_fixtures.py wrote everything under fixtures/. Prose and added keys are not compared.
"""

import csv
import io
import json
import shutil
import tomllib
from datetime import datetime
from pathlib import Path

import pandas as pd
import pytest

import featlab
from featlab.cli import main
from featlab.experiments.export import format_toml
from featlab.experiments.presets import build_config, load_preset

from .record_scores import FIXTURES, find_differences


def load_expected(name):
    return json.loads((FIXTURES / f"expected_{name}.json").read_text(encoding="utf-8"))


EXPECTED_RUNS = load_expected("runs")
EXPECTED_PREDICTIONS = load_expected("predictions")
EXPECTED_EXPERIMENTS = load_expected("experiments")
EXPECTED_SCORES = load_expected("scores")


def assert_matches(expected, actual, tolerance=0.0):
    assert list(find_differences(expected, actual, tolerance)) == []


def parse_csv_numbers(rows):
    """Converts predictions and probabilities to floats, and leaves labels and ids as strings."""

    def parse_cell(cell):
        try:
            return float(cell)
        except ValueError:
            return cell

    return [[parse_cell(cell) for cell in row] for row in rows]


@pytest.fixture
def run_command(capsys):
    def run(*arguments):
        exit_code = main([str(argument) for argument in arguments])
        captured = capsys.readouterr()
        assert exit_code == 0, captured.err
        return captured.out

    return run


@pytest.fixture
def run_json(run_command):
    return lambda *arguments: json.loads(run_command(*arguments, "--format", "json"))


@pytest.fixture
def format_1_store(tmp_path, monkeypatch):
    """Opens a copy, because a later release may migrate the store in place."""
    shutil.copy(FIXTURES / "runs.sqlite", tmp_path)
    monkeypatch.setenv("FEATLAB_HOME", str(tmp_path))


@pytest.mark.usefixtures("format_1_store")
def test_stored_runs_are_listed_with_their_status_and_settings(run_json):
    listing = run_json("runs")

    assert_matches(EXPECTED_RUNS["listing"], listing)
    for expected, actual in zip(EXPECTED_RUNS["listing"]["runs"], listing["runs"], strict=True):
        assert (actual["title"], actual["versions"]) == (expected["title"], expected["versions"])
        start_times = [datetime.fromisoformat(run["started"]) for run in (expected, actual)]
        assert start_times[0] == start_times[1]


@pytest.mark.usefixtures("format_1_store")
@pytest.mark.parametrize("run_id", EXPECTED_RUNS["results"])
def test_stored_run_keeps_its_scores_and_verdicts(run_json, run_id):
    assert_matches(EXPECTED_RUNS["results"][run_id], run_json("runs", "show", run_id), 1e-9)


@pytest.mark.parametrize("name", EXPECTED_PREDICTIONS)
def test_saved_model_keeps_its_command_line_predictions(run_command, name):
    text = run_command("predict", FIXTURES / f"{name}.model", FIXTURES / "new_patients.csv")

    expected = parse_csv_numbers(EXPECTED_PREDICTIONS[name]["csv"])
    assert_matches(expected, parse_csv_numbers(csv.reader(io.StringIO(text))), 1e-6)


@pytest.mark.parametrize("is_saved_again", [False, True], ids=["loaded", "saved_again"])
@pytest.mark.parametrize(("dtypes", "dtype"), [("inferred", None), ("strings", str)])
@pytest.mark.parametrize("name", EXPECTED_PREDICTIONS)
def test_saved_model_keeps_its_dataframe_predictions(name, dtypes, dtype, is_saved_again, tmp_path):
    model = featlab.load_model(FIXTURES / f"{name}.model")
    if is_saved_again:
        model.save(tmp_path / "copy.model")
        model = featlab.load_model(tmp_path / "copy.model")
    frame = pd.read_csv(FIXTURES / "new_patients.csv", dtype=dtype)

    expected = EXPECTED_PREDICTIONS[name][dtypes]
    actual = {method: getattr(model, method)(frame).tolist() for method in expected}
    assert_matches(expected, actual, 1e-6)


@pytest.mark.parametrize("name", EXPECTED_PREDICTIONS)
def test_saved_model_keeps_its_report(name):
    report = featlab.load_model(FIXTURES / f"{name}.model").report()

    assert_matches(EXPECTED_PREDICTIONS[name]["report"], json.loads(report.render("json")), 1e-9)


def test_roles_file_gives_the_same_fit_as_its_options_on_the_command_line(run_json, tmp_path):
    roles_only = tmp_path / "roles_only.toml"
    roles_only.write_text("[roles]" + (FIXTURES / "roles.toml").read_text().split("[roles]")[1])
    options = "--task regression --train-only late --train-only noise --group site --time step"
    options += " --missing dose=-999 --kind band=category"
    command = ["fit", FIXTURES / "grades.csv", "--target", "grade", "--workers", "0", "--roles"]

    from_file = run_json(*command, FIXTURES / "roles.toml", "-o", tmp_path / "file.model")
    from_options = run_json(*command, roles_only, *options.split(), "-o", tmp_path / "cli.model")

    assert_matches(load_expected("roles"), from_file, 1e-6)
    assert_matches(from_options, from_file, 1e-6)


@pytest.mark.parametrize("name", EXPECTED_EXPERIMENTS)
def test_experiment_file_keeps_every_setting(run_command, run_json, name):
    expected = EXPECTED_EXPERIMENTS[name]

    result = run_json("run", FIXTURES / f"{name}.toml", "--workers", "0")
    export = tomllib.loads(run_command("runs", "export", result["id"], "--format", "toml"))

    assert (result["title"], result["paper"]) == (expected["title"], expected["paper"])
    export["format"] = expected["export"]["format"]  # An export may be of a later format.
    assert_matches(expected["export"], export)
    assert_matches(expected["settings"], run_json("runs")["runs"][0]["settings"])
    if "table" in expected["export"]:
        assert Path(export["table"]["path"]).name == expected["export"]["table"]["path"]


@pytest.mark.parametrize("task", EXPECTED_SCORES)
def test_paper_task_keeps_its_scores(run_json, task):
    expected = EXPECTED_SCORES[task]
    options = [word for setting in expected["settings"] for word in ("--set", setting)]

    result = run_json("run", expected["preset"], *options, "--workers", "0")

    assert_matches(expected["results"], result["results"], 1e-4)


@pytest.mark.parametrize(
    ("actual", "difference_count"),
    [
        ({"p": [0.5], "verdict": "unclear", "summary": "new", "added": 1}, 0),
        ({"p": [0.5 + 1e-15], "verdict": "better", "summary": "old"}, 2),
        ({"p": [], "summary": "old"}, 2),
    ],
)
def test_find_differences_reports_values_and_ignores_prose(actual, difference_count):
    expected = {"p": [0.5], "verdict": "unclear", "summary": "old"}

    assert len(list(find_differences(expected, actual))) == difference_count


@pytest.mark.parametrize("name", ["format_2/grid", "format_2/table", "format_3/scarce"])
def test_later_run_and_its_experiment_file_open(run_command, run_json, name, tmp_path, monkeypatch):
    path = FIXTURES / f"{name}.toml"
    shutil.copy(path.with_name("runs.sqlite"), tmp_path)
    monkeypatch.setenv("FEATLAB_HOME", str(tmp_path))
    expected = json.loads(path.with_name("runs.json").read_text())[path.stem]
    content = tomllib.loads(path.read_text(encoding="utf-8"))

    assert_matches(expected, run_json("runs", "show", expected["id"]), 1e-9)
    export = run_command("runs", "export", expected["id"], "--format", "toml")
    config, _ = build_config(load_preset(path))
    assert tomllib.loads(export) == tomllib.loads(format_toml(config, content["title"])) == content
