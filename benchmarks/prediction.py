"""Times prediction on a million generated rows, beside CatBoost with its defaults.

    python3.14 -m venv peers && peers/bin/pip install catboost  # It has no build for 3.15.
    python benchmarks/prediction.py --catboost-python peers/bin/python

Each library is timed from CSV file to CSV file in a fresh process, and on a DataFrame in memory.
CatBoost's script reads and writes with pandas. Each figure is the least of `--repeats` runs.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from table_sizes import generate_training_table

FEATLAB = [sys.executable, "-m", "featlab"]
FIT_CATBOOST = """
import catboost, pandas
table = pandas.read_csv("train.csv")
model = catboost.CatBoostRegressor(verbose=0, cat_features=["shop", "kind"])
model.fit(table.drop(columns=["y", "later"]), table.y).save_model("catboost.model")
"""
LOAD = {
    "featlab": "import featlab; model = featlab.load_model('featlab.model')",
    "catboost": "import catboost; model = catboost.CatBoost().load_model('catboost.model')",
}
PREDICT_FILE = """
import pandas
predictions = model.predict(pandas.read_csv("new.csv"))
pandas.DataFrame({"prediction": predictions}).to_csv("out.csv", index=False)
"""
PREDICT_FRAME = """
import pandas, time
table = pandas.read_csv("new.csv")
model.predict(table.head())
start = time.perf_counter(), time.process_time()
model.predict(table)
print(time.perf_counter() - start[0], time.process_time() - start[1])
"""


def run_command(command, directory):
    return subprocess.run(
        command, cwd=directory, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def time_command(command, directory):
    """Returns the wall-clock and the CPU seconds."""

    def read_clocks():
        return time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    start = read_clocks()
    run_command(command, directory)
    return tuple(after - before for before, after in zip(start, read_clocks(), strict=True))


def prepare_files(directory, arguments):
    table = generate_training_table(arguments.train_rows + arguments.rows)
    table.head(arguments.train_rows).to_csv(directory / "train.csv", index=False)
    new_rows = table.tail(arguments.rows).drop(columns=["y", "later"])
    new_rows.to_csv(directory / "new.csv", index=False)
    options = "train.csv --target y --train-only later -o featlab.model"
    run_command([*FEATLAB, "fit", *options.split()], directory)
    run_command([arguments.catboost_python, "-c", FIT_CATBOOST], directory)


def compare_libraries(directory, catboost_python, repeats):
    file_commands = {
        "featlab": [*FEATLAB, "predict", "featlab.model", "new.csv", "-o", "out.csv", "--force"],
        "catboost": [catboost_python, "-c", LOAD["catboost"] + PREDICT_FILE],
    }
    for name, python in (("featlab", sys.executable), ("catboost", catboost_python)):
        frame_command = [python, "-c", LOAD[name] + PREDICT_FRAME]
        timings = {
            "file": [time_command(file_commands[name], directory) for _ in range(repeats)],
            "frame": [
                tuple(map(float, run_command(frame_command, directory).split()))
                for _ in range(repeats)
            ],
        }
        for source, runs in timings.items():
            wall, cpu = map(min, zip(*runs, strict=True))
            print(f"{name:9}{source:6}{wall:6.2f} s, {cpu:.2f} CPU s", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--catboost-python", type=lambda path: Path(path).absolute(), required=True)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--train-rows", type=int, default=10_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--directory", type=Path, help="Keep the files here, and reuse them.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        directory = arguments.directory or Path(temporary)
        directory.mkdir(exist_ok=True)
        if not (directory / "catboost.model").exists():
            prepare_files(directory, arguments)
        compare_libraries(directory, arguments.catboost_python, arguments.repeats)


if __name__ == "__main__":
    main()
