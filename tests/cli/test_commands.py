import csv
import io
import os
import subprocess
import sys
from pathlib import Path

import pytest

import featlab
from featlab.cli import COMMAND_NAMES
from featlab.cli.app import COMMANDS
from featlab.datasets.table_spec import TableSpec
from featlab.experiments.catalogue import list_presets
from featlab.experiments.run import RunJob
from featlab.tables.options import ReadOptions
from featlab.tui.launch import LaunchRequest

SHORT_RUN = ["--set=trials=2", "--set=epochs=5"]


def test_every_command_has_help(cli):
    assert set(COMMAND_NAMES) == {"runs", *(command.__name__ for command in COMMANDS)}
    for command in COMMAND_NAMES:
        assert cli(command, "--help").out.startswith(f"Usage: featlab {command}")
    assert cli("--version") == (0, f"featlab {featlab.__version__}\n", "")


@pytest.mark.parametrize(
    ("commands", "model"),
    [("explore compare advise fit", TableSpec), ("inspect predict", ReadOptions)],
)
def test_table_fields_are_options(commands, model, cli):
    flags = {f"--{name}".replace("_", "-").removesuffix("s") for name in model.model_fields}
    for command in commands.split():
        help_text = cli(command, "--help").out
        assert {flag for flag in flags if flag not in help_text} <= {"--path"}


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("", ()),
        ("fig4", ("fig4",)),
        ("--workers 1 --set trials=2", (None, ["trials=2"], {}, 1, None)),
        (
            "t.csv --target y --no-header --kind a=b=text --missing -9 --missing x",
            (
                "t.csv",
                [],
                {"target": "y", "header": False, "kinds": {"a=b": "text"}, "missing": ["-9", "x"]},
                None,
                None,
            ),
        ),
    ],
)
def test_non_command_opens_explorer(arguments, expected, cli, monkeypatch):
    calls = []
    for module in ("tui.launch", "cli.experiments"):
        monkeypatch.setattr(f"featlab.{module}.run_explorer", lambda x: calls.append(x) or 7)
    assert cli(*arguments.split()).code == 7
    assert calls == [LaunchRequest(*expected)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("comapre table.csv", "Did you mean 'compare'?"),
        ("run fig44", "Did you mean 'fig4'?"),
        ("run table.csv", "use featlab compare"),
        ("run fig4 --format xml", "json"),
        ("run fig4 --workers -1", "workers must be"),
        ("run", "featlab run --help"),
        ("compare table.csv", "--target"),
        ("compare table.csv --target wart", "Did you mean 'ward'?"),
        ("inspect table.csv --kind a", "COLUMN=KIND"),
        ("inspect table.csv --kind a=int", "'number', 'category', 'date' or 'text'"),
        ("inspect absent.csv", "absent.csv"),
        ("compare table.csv --target y --target a", "--target takes one value"),
        ("run fig4 --workers 1 --workers=2", "--workers takes one value"),
        ("advise table.csv --target y -o absent/roles.toml", "no directory"),
        ("predict table.csv table.csv", "model"),
        ("reproduce --set rho=1", "rho"),
        ("runs show 9", "no run 9"),
    ],
)
def test_bad_input_message(arguments, message, cli, frame):
    code, out, err = cli(*arguments.split())
    assert (code, out) == (2, "")
    assert message in err
    assert err.count("\n") <= 2


def test_printed_preset_runs_identically(cli, small_run, tmp_path):
    listed = cli("presets", "--format=json").data["presets"]
    assert [each["name"] for each in listed] == list_presets()
    (tmp_path / "mine.toml").write_text(cli("presets", "fig4").out, encoding="utf-8")
    copy = cli("run", "mine.toml", *small_run[2:], "--format=json")
    assert copy.scores == cli(*small_run, "--format=json").scores


def test_run_formats(cli, small_run):
    output = cli(*small_run, "--set=rho=[0.5,1]", "--format=json")
    data = output.data
    assert (data["metric"], data["swept"], output.err) == ("cross_entropy", "rho", "")
    assert [(row["arm"], row["at"]) for row in data["results"]] == [
        *[("STD", None), ("STD+IN", 0.5), ("STD+IN", 1), ("STD+OUT", 0.5), ("STD+OUT", 1)]
    ]
    first = data["results"][0]
    assert first["mean"] == pytest.approx(sum(first["scores"]) / 3)
    assert {"accuracy", "diverged", "cut_short"} <= set(first)
    keys = {"arm", "against", "at", "difference", "interval", "p", "verdict"}
    assert keys <= set(data["comparisons"][0])
    rows = list(csv.DictReader(io.StringIO(cli(*small_run, "--format=csv").out)))
    assert float(rows[0]["mean"]) == first["mean"]
    assert f"| STD | {first['mean']:.4f} |" in cli(*small_run, "--format=markdown").out
    assert f"{first['mean']:.4f}" in cli(*small_run).out


def test_stored_run_starts_no_workers(cli, small_run, frame, executor_starts):
    for arguments in (
        small_run,
        ["compare", "table.csv", "--target=y", "--train-only=b", *SHORT_RUN],
    ):
        executor_starts.clear()
        first = cli(*arguments)
        assert (first.code, len(executor_starts)) == (0, 1)
        assert cli(*arguments) == first
        assert len(executor_starts) == 1


def test_workers_start_before_table_is_read(cli, frame, executor_starts):
    assert cli("compare", "table.csv", "--target=absent").code == 2
    assert len(executor_starts) == 1


def test_warnings_precede_training(cli, frame, monkeypatch):
    frame.assign(same=1).to_csv("table.csv", index=False)
    monkeypatch.setattr(RunJob, "iter_progress", lambda *_: iter(()))
    err = cli("compare", "table.csv", "--target=y").err
    assert err.startswith("Warning: ")
    assert "'same'" in err


def test_names_stay_text(cli, frame):
    names = {"a": "rate [/s]", "b": "=1+1", "ward": "x\u202ez"}
    frame.rename(columns=names).to_csv("table.csv", index=False)
    text = cli("inspect", "table.csv").out
    assert "rate [/s]" in text
    assert "\u202e" not in text + cli("compare", "table.csv", "--target=?").err
    assert "\x1b" not in cli("inspect", "\x1b[2J.csv").err
    assert "\n'=1+1,number" in cli("inspect", "table.csv", "--format=csv").out
    data = cli("inspect", "table.csv", "--format=json").data
    assert [column["name"] for column in data["columns"]] == ["rate [/s]", "=1+1", "xz", "y"]
    assert (data["rows"], data["columns"][0]["mean"]) == (60, pytest.approx(frame.a.mean()))


def test_terminal_gets_progress_bar(cli, small_run, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    assert cli(*small_run, "--format=json").data["complete"]
    assert "compiling" in terminal.getvalue()
    assert "100%" in terminal.getvalue()


def test_unexpected_error_quotes_no_data(cli, frame, monkeypatch):
    def raise_error(*_):
        raise KeyError("Mrs " + "Dalloway")

    monkeypatch.setattr("featlab.api.tables.load_table", raise_error)
    code, out, err = cli("inspect", "table.csv")
    assert (code, out, err.count("\n")) == (1, "", 1)
    assert "Dalloway" not in err
    assert "KeyError: 'Mrs Dalloway'" in Path(err.partition("are in ")[2].strip()).read_text()


def test_unusable_cache_is_reported_once(cli, small_run, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("FEATLAB_CACHE", str(tmp_path / "file" / "cache"))
    code, _, err = cli(*small_run)
    assert (code, err.count("compiled code is not kept")) == (0, 1)


def test_closed_pipe_is_silent():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "featlab", "presets"]
    process = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (process.returncode, process.stderr) == (0, b"")
