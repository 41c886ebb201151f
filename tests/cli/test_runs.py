"""The commands on stored runs."""

import io
import shlex
import sys
from pathlib import Path

import pytest

from featlab.experiments.experiment import load_experiment
from featlab.experiments.presets import load_preset
from featlab.experiments.run import RunJob

SPECIAL_NAMES = {"a": 'it\'s "a"', "b": "-b", "ward": "=w $x", "y": "-y $^$"}
TABLE_RUN = [
    *(
        "compare",
        "table.csv",
        "--target",
        SPECIAL_NAMES["y"],
        "--train-only",
        "-b",
        "--missing",
        "-9",
    ),
    *("--kind", "=w $x=category", "--header", "--set=trials=2", "--set=epochs=5", "--set"),
    r"""arms={STD={}, "_=$^$'"={"-b"="output", "it's \"a\""="drop"}}""",
]
PAPER_RUN = ["run", "fig4", "--set=learning_rate=[1e-5,.2]", "--set=trials=2", "--set=epochs=40"]


@pytest.fixture
def special_names(frame):
    frame.rename(columns=SPECIAL_NAMES).to_csv("table.csv", index=False)


def test_list_show_resume_delete(cli, small_run, store):
    assert cli("runs", "--format=json").data == {"runs": []}
    first = cli(*small_run, "--format=json")
    experiment = load_experiment(load_preset("fig4"), {"trials": 4, "epochs": 40, "rho": 0.5})
    store.save_trials(RunJob(experiment, store).id, "interrupted")
    listed = cli("runs", "--format=json").data["runs"]
    assert [(run["id"], run["status"]) for run in listed] == [(2, "interrupted"), (1, "done")]
    assert "trials=4" in cli("runs").out
    assert cli("runs", "show", 1, "--format=json") == first
    assert "3 of 4 trials" in cli("runs", "show", 2).out
    assert cli("runs", "resume", 2, "--format=json").scores[0][2][:3] == first.scores[0][2]
    assert cli("runs", "delete", 1).code == 0
    assert [(run.id, run.status) for run in store.list_runs()] == [(2, "done")]


@pytest.mark.parametrize("arguments", [PAPER_RUN, TABLE_RUN], ids=["paper", "table"])
def test_exports_reproduce_scores(arguments, cli, special_names, monkeypatch):
    expected = cli(*arguments, "--format=json").scores
    formats = ("command", "python", "toml")
    command, python, toml = (cli("runs", "export", 1, "--format", name).out for name in formats)
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    monkeypatch.setenv("FEATLAB_HOME", "another store")

    assert cli(*shlex.split(command)[1:], "--format=json").scores == expected
    Path("copy.toml").write_text(toml, encoding="utf-8")
    assert cli("run", "copy.toml", "--format=json").scores == expected
    exec(python, names := {})
    rows = names["result"].to_dict()["results"]
    assert [(row["arm"], row["at"], row["scores"]) for row in rows] == expected


def test_export_asks_before_overwriting(cli, small_run, monkeypatch):
    class TerminalInput(io.StringIO):
        def isatty(self):
            return True

    expected, file = cli(*small_run, "--format=markdown").out, Path("results.md")
    file.write_text("mine")
    export = ["runs", "export", 1, "-o", file]
    assert cli(*export).code == 2
    monkeypatch.setattr(sys, "stdin", TerminalInput("\ny\n"))
    assert (cli(*export).code, file.read_text()) == (2, "mine")
    assert (cli(*export).code, file.read_text(encoding="utf-8")) == (0, expected)
    assert cli(*export, "--force", "--format=csv").code == 0
    assert file.read_text().startswith("arm,at,mean")
    assert ".svg" in cli("runs", "export", 1, "-o", "results.doc").err


def test_figure_keeps_names_as_text(cli, special_names, monkeypatch):
    cli(*TABLE_RUN)
    svg = cli("runs", "export", 1, "--format=svg").out
    assert "-y $^$ in table.csv" in svg
    assert "_=$^$" in svg.partition('id="legend_1"')[2].partition('id="axes_2"')[0]
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert "pip install matplotlib" in cli("runs", "export", 1, "--format=svg").err
