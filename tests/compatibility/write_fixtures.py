"""Writes the format 1 fixtures and their expected outputs. Commit 51b2e01 must run this script.

    git worktree add ../featlab-51b2e01 51b2e01
    PYTHONPATH=../featlab-51b2e01 python tests/compatibility/write_fixtures.py

The fixtures stand for files that users already have. Never rewrite them with a later commit to
make a test pass: add fixtures for a new format version beside them.
"""

import csv
import io
import json
import os
import sqlite3
import tempfile
import tomllib
import warnings
import zipfile
from contextlib import chdir, closing, redirect_stdout
from pathlib import Path

import numpy as np
import pandas as pd

import featlab
from featlab.cli import main

FIXTURES = Path(__file__).resolve().parent / "fixtures"
IN_PROCESS_JSON = ["--workers", "0", "--format", "json"]

ROLES_FILE = """\
format = 1
target = "grade"
task = "regression"
train_only = ["late", "noise"]
group = "site"
time = "step"
missing = ["dose=-999"]

[kinds]
band = "category"

[roles]
signal = "input"
dose = "both"
band = "input"
late = "output"
noise = "drop"
unused = "drop"
"""

# Every value differs from its default, so a key that is ignored changes the export.
TRAINING_SETTINGS = """\
hidden = 4
trials = 2
seed = 7
layers = 2
activation = "squareplus"
init_range = 0.3
init_scaling = "fan-in"
optimiser = "adam"
learning_rate = 0.02
momentum = 0.8
anneal = true
weight_decay = 0.002
input_penalty = 0.003
extra_weight = 0.5
batch_size = 8
epochs = 4
check_every = 2
patience = 6
tolerance = 0.01
both_method = "split"
"""

PAPER_EXPERIMENT = f"""\
format = 1
title = "Every paper setting"
about = "Sets each key that applies to a paper task."
view = "wiring"

[paper]
task = "f1-noisy"
arms = ["STD", "STD+BOTH"]
noise = 2.0
rho = 0.25
train_rows = 16
halt_rows = 20
test_rows = 24
output_unit = "linear"
squeeze = 0.1
standardise = true
input_coding = "-1/+1"
gray_span = 2.5

[ours]
{TRAINING_SETTINGS}
[reported]
STD = "0.5"
"STD+BOTH" = "0.4 (ns)"
"""

TABLE_EXPERIMENT = f"""\
format = 1
title = "Every table setting"
about = "Sets each key that applies to a table."
view = "data"
task = "table"
{TRAINING_SETTINGS}
[arms]
STD = {{}}
"custom roles" = {{ dose = "both", late = "output", noise = "shuffled" }}

[table]
path = "grades.csv"
target = "grade"
task = "regression"
group = "site"
time = "step"
extra = ["dose", "late", "noise"]
train_only = ["late", "noise"]
input = ["signal", "band"]
drop = ["unused"]
missing = ["dose=-999"]
encoding = "utf-8"
separator = ","
decimal = "."
dates = "day-first"
header = true
kinds = {{ band = "category" }}
"""

# `sheet` is refused for a text file, so it has an experiment of its own.
WORKBOOK_EXPERIMENT = f"""\
title = "A named sheet"
{TRAINING_SETTINGS}
[table]
path = "grades.xlsx"
sheet = "second"
target = "grade"
task = "regression"
train_only = ["late"]
"""

SCORE_SETTINGS = [
    "trials=2",
    "epochs=20",
    "check_every=5",
    "hidden=4",
    "halt_rows=40",
    "test_rows=40",
]
SCORE_RUNS = {
    "f1-f2": ["table1"],
    "f1-noisy": ["table1", "task=f1-noisy"],
    "f3-noisy": ["table1", "task=f3-noisy"],
    "gray": ["fig4", "rho=0.5", 'arms=["STD","STD+IN","STD+OUT","STD+BOTH","STD+SHUFFLED"]'],
}


def run_command(*arguments: str) -> str:
    with redirect_stdout(io.StringIO()) as stdout:
        exit_code = main(arguments)
    if exit_code:
        raise RuntimeError(f"featlab {' '.join(arguments)} exited with code {exit_code}.")
    return stdout.getvalue()


def run_with_settings(command: str, *settings: str) -> dict:
    options = [word for setting in settings for word in ("--set", setting)]
    return json.loads(run_command(*command.split(), *options, *IN_PROCESS_JSON))


def write_json(name: str, content: object) -> None:
    (FIXTURES / name).write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")


def generate_grades(row_count: int = 80) -> pd.DataFrame:
    rng = np.random.default_rng(1)
    signal, dose, late, noise, unused = rng.normal(size=(5, row_count))
    grade = np.clip(np.round(3 + 1.5 * signal + 0.3 * dose), 0, 6).astype(int)
    dose[::17] = -999
    columns = {
        "site": [f"site{index // 4}" for index in range(row_count)],
        "step": np.arange(row_count) // 2,
        "signal": signal,
        "dose": dose,
        "band": rng.integers(1, 4, row_count),
        "late": grade + late,
        "noise": noise,
        "unused": unused,
        "grade": grade,
    }
    return pd.DataFrame(columns).round(2)


def generate_patients(row_count: int, seed: int) -> pd.DataFrame:
    """Returns cells as strings. The targets depend on every column whose parsing is pinned."""
    rng = np.random.default_rng(seed)
    percent = rng.integers(5, 96, row_count)
    postcode = rng.choice([1313, 2139, 7030, 10001], row_count)
    year = rng.integers(50, 100, row_count)
    year[:2] = 50, 99
    month, day = rng.integers(1, 13, row_count), rng.integers(1, 29, row_count)
    month[:2], day[:2] = (1, 12), (14, 1)
    hour = rng.integers(0, 24, row_count)
    shift = rng.choice(["08:07", "12:30", "17:45", "23:10"], row_count)
    marker, depth, score, dose, late = rng.uniform(1, 5, (5, row_count)).round(1)
    weight = rng.integers(50, 100, row_count)
    colour = rng.choice(["red", "green", "blue"], row_count)
    terms = [percent, postcode, year, hour, shift > "13", marker, depth, score, dose, weight, month]
    cost = sum((term - term.mean()) / term.std() for term in terms)
    cost += 3 * (marker > 3) + 2 * (colour == "red") + 0.3 * rng.normal(size=row_count)
    index = np.arange(row_count)
    columns = {
        "patient_id": [f"P{seed}{each:03}" for each in index],
        "clinic": [f"clinic{each % 10}" for each in index],
        "percent": [f"{each}%" for each in percent],
        "postcode": [f"{each:05}" for each in postcode],
        "born": [f"{m}/{d}/{y}" for m, d, y in zip(month, day, year, strict=True)],
        "shift": shift,
        "seen": [
            f"{2021 + each % 3}-{month[each]:02}-{day[each]:02} {hour[each]:02}:15:00 UTC+03:00"
            for each in index
        ],
        "visit": [f"{1 + each % 12:02}/{month[each]:02}/{2020 + each % 4}" for each in index],
        "marker": np.where(marker < 1.5, "<1.5", marker.astype(str)),
        "depth": np.where(index % 11 == 3, "-999", depth.astype(str)),
        "score": np.where(index % 9 == 4, "-1", score.astype(str)),
        "weight": [f"{each} kg" for each in weight],
        "colour": np.where(index % 8 == 5, "", colour),
        "dose": np.where(index % 7 == 6, "", dose.astype(str)),
        "late": (cost + late).round(1),
        "cost": cost.round(2),
        "outcome": np.where(cost > np.median(cost), "yes", "no"),
        "stage": pd.qcut(cost, 3, ["early", "middle", "advanced"]),
    }
    return pd.DataFrame(columns).astype(str)


def write_run_store(home: Path) -> None:
    rows = ("halt_rows=40", "test_rows=40")
    short = ("epochs=20", "check_every=10", *rows)
    both = 'arms=["STD","STD+IN","STD+OUT","STD+BOTH"]'
    run_with_settings("run fig4", "trials=3", "rho=[0,1]", both, *short)
    run_with_settings("run table1", "trials=3", "epochs=2000", "check_every=200", *rows)
    diverging = ("learning_rate=1e30", "output_unit=linear", "activation=relu")
    run_with_settings("run table1", "trials=2", *diverging, *short)
    run_with_settings("run table1", "trials=2", "learning_rate=0.01", *short)

    # The second arm beats STD through `signal` alone, as its shuffled control also does.
    arms = 'arms={STD={}, "signal and noise"={signal="input", noise="output"}, '
    arms += '"STD+IN"={}, "STD+OUT"={}}'
    training = ("epochs=60", "check_every=20", "batch_size=0", "learning_rate=0.05")
    command = "compare grades.csv --target grade --task regression --extra signal --extra noise"
    run_with_settings(f"{command} --input band", arms, "trials=5", *training)
    leaky = generate_grades().assign(passed=lambda frame: np.where(frame.grade > 2, "yes", "no"))
    leaky.to_csv(home / "leaky.csv", index=False)
    command = f"compare {home / 'leaky.csv'} --target passed --train-only late --group site"
    run_with_settings(command, "trials=2", *training)
    run_with_settings("run paper_experiment.toml")
    run_with_settings("run table_experiment.toml")
    for seed in (1, 2, 3):
        run_with_settings("run table1", "trials=3", f"seed={seed}", *short)

    with closing(sqlite3.connect(home / "runs.sqlite", isolation_level=None)) as database:
        # A process that is killed leaves the status "running", which reads as "interrupted".
        for run_id, status in {9: "running", 10: "stopped", 11: "failed"}.items():
            (plan,) = database.execute("SELECT plan FROM runs WHERE id = ?", (run_id,)).fetchone()
            key = json.loads(plan)["cells"][-1]["key"]
            database.execute("DELETE FROM trials WHERE key = ? AND trial >= ?", (key, 11 - run_id))
            database.execute("UPDATE runs SET status = ? WHERE id = ?", (status, run_id))
        for column in ("preset", "settings", "plan"):
            for directory in (home, FIXTURES):
                statement = f"UPDATE runs SET {column} = replace({column}, ?, '/data')"
                database.execute(statement, (str(directory),))
        owner = json.dumps(["host.invalid", 1, 0.0])
        database.execute("UPDATE runs SET owner = ?, started = 1750000000 + 60 * id", (owner,))
        (FIXTURES / "runs.sqlite").unlink(missing_ok=True)
        database.execute("VACUUM INTO ?", (str(FIXTURES / "runs.sqlite"),))

    listing = json.loads(run_command("runs", "--format", "json"))
    results = {
        run["id"]: json.loads(run_command("runs", "show", str(run["id"]), "--format", "json"))
        for run in listing["runs"]
    }
    write_json("expected_runs.json", {"listing": listing, "results": results})


def write_experiments() -> None:
    expected = {}
    for name in ("paper_experiment", "table_experiment", "workbook_experiment"):
        result = run_with_settings(f"run {name}.toml")
        export = tomllib.loads(run_command("runs", "export", str(result["id"]), "--format", "toml"))
        if "table" in export:
            export["table"]["path"] = Path(export["table"]["path"]).name
        expected[name] = {"title": result["title"], "paper": result["paper"], "export": export}
        # An export omits the settings that its task ignores, such as `rho`.
        settings = json.loads(run_command("runs", "--format", "json"))["runs"][0]["settings"]
        expected[name]["settings"] = {key: settings[key] for key in ("rho", "gray_span")}
    write_json("expected_experiments.json", expected)


def write_scores() -> None:
    expected = {}
    for task, (preset, *settings) in SCORE_RUNS.items():
        settings += SCORE_SETTINGS
        results = run_with_settings(f"run {preset}", *settings)["results"]
        # Accuracy and AUC are step functions, which rounding on another processor can move.
        rows = [{key: row[key] for key in ("arm", "at", "scores")} for row in results]
        expected[task] = {"preset": preset, "settings": settings, "results": rows}
    write_json("expected_scores.json", expected)


def write_roles(home: Path) -> None:
    path = home / "grades.model"
    command = ["fit", "grades.csv", "--target", "grade", "--roles", "roles.toml", "-o", str(path)]
    report = json.loads(run_command(*command, *IN_PROCESS_JSON))
    # These values depend on the options in the roles file and not on the trained weights.
    expected = {key: report[key] for key in ("target", "rows", "metric", "roles")}
    write_json("expected_roles.json", expected)


def write_models(home: Path) -> None:
    training, new = generate_patients(80, 2), generate_patients(14, 3)
    new = new.drop(columns=["late", "outcome", "stage"])
    new.loc[2, ["colour", "postcode", "shift", "marker"]] = ["violet", "00501", "06:00", "<1.5"]
    new.loc[7, ["born", "percent", "weight"]] = ""
    new.to_csv("new_patients.csv", index=False)

    inputs = [
        "percent",
        "postcode",
        "shift",
        "seen",
        "visit",
        "marker",
        "depth",
        "score",
        "weight",
        "colour",
        "dose",
    ]
    training[["patient_id", "clinic", *inputs, "late", "cost"]].to_csv(
        home / "patients.csv", index=False
    )
    featlab.fit(
        home / "patients.csv",
        target="cost",
        train_only=["late"],
        roles={"dose": "both", "late": "output"},
        group="clinic",
        missing=["score=-1"],
        dates="day-first",
        workers=0,
    ).save("regression.model", overwrite=True)
    # `cost` determines `outcome`, so the binary model stores a target leakage warning.
    classifiers = {
        "binary": ("outcome", ["cost", "percent", "born", "colour"], {}),
        "multiclass": (
            "stage",
            ["shift", "postcode", "marker", "depth", "weight", "late"],
            {"train_only": ["late"], "kinds": {"postcode": "category"}},
        ),
    }
    for name, (target, columns, options) in classifiers.items():
        estimator = featlab.FeatlabClassifier(effort=0.1, n_jobs=1, random_state=0, **options)
        estimator.fit(training[columns], training[target]).save(f"{name}.model", overwrite=True)

    expected = {}
    for name in ("regression", *classifiers):
        reduce_model_size(Path(f"{name}.model"))
        model = featlab.load_model(f"{name}.model")
        text = run_command("predict", f"{name}.model", "new_patients.csv")
        expected[name] = {"csv": list(csv.reader(io.StringIO(text)))}
        for label, dtype in (("inferred", None), ("strings", str)):
            frame = pd.read_csv("new_patients.csv", dtype=dtype)
            expected[name][label] = {"predict": model.predict(frame).tolist()}
            if name in classifiers:
                expected[name][label]["predict_proba"] = model.predict_proba(frame).tolist()
        expected[name]["report"] = json.loads(model.report().render("json"))
    write_json("expected_predictions.json", expected)


def reduce_model_size(path: Path) -> None:
    """Keeps one ensemble member for each (style, activation, depth), and saves the model again.

    A linear member keeps all its nets, and any other keeps one. Shares are scaled to sum to 1.
    """
    with zipfile.ZipFile(path) as archive:
        manifest = json.loads(archive.read("model.json"))
        weights = io.BytesIO(archive.read("weights.f32"))
    members, kept = {}, []
    for member in manifest["members"]:
        arrays = [weights.read(4 * count_weights(net)) for net in member["nets"]]
        depth = len(member["nets"][0]["hidden"])
        if members.setdefault((member["style"], member["activation"], depth), member) is member:
            member["nets"] = member["nets"][: 1 if depth else None]
            kept += arrays[: len(member["nets"])]
    total_share = sum(member["share"] for member in members.values())
    manifest["members"] = [
        member | {"share": member["share"] / total_share} for member in members.values()
    ]
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("model.json", json.dumps(manifest, indent=1))
        archive.writestr("weights.f32", b"".join(kept))
    featlab.load_model(path).save(path, overwrite=True)


def count_weights(shapes: dict | list) -> int:
    if isinstance(shapes, dict):
        return sum(map(count_weights, shapes.values()))
    if shapes and isinstance(shapes[0], int):
        return int(np.prod(shapes))
    return sum(map(count_weights, shapes))


def write_fixtures() -> None:
    FIXTURES.mkdir(exist_ok=True)
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as directory, chdir(FIXTURES):
        home = Path(directory).resolve()
        os.environ["FEATLAB_HOME"] = str(home)
        generate_grades().to_csv("grades.csv", index=False)
        Path("roles.toml").write_text(ROLES_FILE)
        Path("paper_experiment.toml").write_text(PAPER_EXPERIMENT)
        Path("table_experiment.toml").write_text(TABLE_EXPERIMENT)
        Path("workbook_experiment.toml").write_text(WORKBOOK_EXPERIMENT)
        with pd.ExcelWriter("grades.xlsx") as workbook:
            pd.DataFrame({"a": [1, 2, 3], "b": [4, 5, 6]}).to_excel(workbook, sheet_name="first")
            grades = generate_grades(30)[["signal", "late", "grade"]]
            grades.to_excel(workbook, sheet_name="second", index=False)
        write_run_store(home)
        write_scores()
        write_experiments()
        write_roles(home)
        write_models(home)


if __name__ == "__main__":
    write_fixtures()
