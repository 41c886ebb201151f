"""Times `fit` beside CatBoost with its defaults, on the same cores.

    python3.14 -m venv peers && peers/bin/pip install catboost  # It has no build for 3.15.
    python benchmarks/fitting.py --catboost-python peers/bin/python [--tasks DIRECTORY]

`launch` times `featlab fit` on a CSV file of 300 rows, with and without categories, with its code
cached and with nothing compiled, beside a script that reads the same file, fits CatBoost and saves
it. `tasks` times a second fit in one process on each task of DIRECTORY, which docs/models.md
describes. There CatBoost gets imputed, one-hot inputs, whose preparation is not timed.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from quality import fit_estimator
from table_sizes import generate_training_table
from tasks import compute_geometric_mean, load_tasks

FIT_OPTIONS = "fit train.csv --target y --train-only later -o featlab.model --force"
FIT_CATBOOST_FILE = """
import catboost, pandas
table = pandas.read_csv("train.csv")
model = catboost.CatBoostRegressor(verbose=0, cat_features=[*table.select_dtypes(exclude="number")])
model.fit(table.drop(columns=["y", "later"]), table.y).save_model("catboost.model")
"""
# Reads a file name from each line, and prints the wall-clock and CPU seconds of a fit to it.
FIT_CATBOOST_ARRAYS = """
import catboost, numpy, sys, time
catboost.CatBoostRegressor(verbose=0).fit(numpy.eye(10), numpy.arange(10))
for line in sys.stdin:
    data = numpy.load(line.strip())
    create_model = catboost.CatBoostClassifier if data["classify"] else catboost.CatBoostRegressor
    start = time.perf_counter(), time.process_time()
    create_model(verbose=0).fit(data["inputs"], data["target"])
    print(time.perf_counter() - start[0], time.process_time() - start[1], flush=True)
"""


def read_clocks():
    """Returns the wall-clock seconds, and the CPU seconds of this process and its descendants."""
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return np.array([time.perf_counter(), sum(sum(each.cpu_times()[:4]) for each in processes)])


def time_command(command, directory, cache_name="cached"):
    # An installed package has its bytecode, so a source tree may write its own.
    environment = os.environ | {
        "FEATLAB_CACHE": str(directory / cache_name),
        "PYTHONDONTWRITEBYTECODE": "",
    }
    start = read_clocks()
    subprocess.run(command, cwd=directory, env=environment, check=True, capture_output=True)
    return read_clocks() - start


def print_ratio(label, numerator, denominator):
    wall_ratio, cpu_ratio = numerator / denominator
    print(f"{label}: {wall_ratio:.2f} ({cpu_ratio:.2f} in CPU time)", flush=True)


def compare_launches(directory, table, catboost_python, repeats):
    table.to_csv(directory / "train.csv", index=False)
    featlab = [sys.executable, "-m", "featlab", *FIT_OPTIONS.split()]
    catboost = [catboost_python, "-c", FIT_CATBOOST_FILE]
    time_command(featlab, directory)
    runs = [
        [
            time_command(catboost, directory),
            time_command(featlab, directory),
            time_command(featlab, directory, f"empty-{table.shape[1]}-{index}"),
        ]
        for index in range(repeats)
    ]
    medians = np.median(runs, axis=0)
    for name, (wall, cpu) in zip(("CatBoost", "featlab", "nothing compiled"), medians, strict=True):
        print(f"{name:18}{wall:6.2f} s, {cpu:.2f} CPU s")
    print_ratio("featlab is this many times as fast", medians[0], medians[1])
    print_ratio("with nothing compiled it takes this many times as long", medians[2], medians[1])


def time_catboost_task(process, task, train, path):
    inputs = pd.get_dummies(train[task.input_names]).astype(float)
    target = pd.factorize(train[task.target])[0] if task.classify else train[task.target]
    np.savez(path, inputs=inputs.fillna(inputs.median()), target=target, classify=task.classify)
    print(path, file=process.stdin, flush=True)
    return np.array(process.stdout.readline().split(), float)


def compare_tasks(directory, catboost_python, tasks):
    """The first fit has other rows and another seed than the timed one."""
    command, ratios, totals = [catboost_python, "-c", FIT_CATBOOST_ARRAYS], [], np.zeros((2, 2))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=directory, **pipes) as process:
        for name, task in tasks.items():
            fit_estimator(task, task.split_rows(1)[0], 1)
            train, start = task.split_rows(0)[0], read_clocks()
            fit_estimator(task, train, 0)
            featlab = read_clocks() - start
            catboost = time_catboost_task(process, task, train, directory / "task.npz")
            ratios.append(catboost / featlab)
            totals += [catboost, featlab]
            cells = "CatBoost {:.2f} s, {:.2f} CPU s; featlab {:.2f} s, {:.2f} CPU s"
            print(f"{name:18}", cells.format(*catboost, *featlab), flush=True)
    print_ratio("in total, featlab is this many times as fast", *totals)
    print_ratio("geometric mean", np.apply_along_axis(compute_geometric_mean, 0, ratios), 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--catboost-python", type=lambda path: Path(path).absolute(), required=True)
    parser.add_argument("--tasks", type=Path, metavar="DIRECTORY")
    parser.add_argument("--only", choices=["launch", "tasks"])
    parser.add_argument("--repeats", type=int, default=5, help="of each launch")
    arguments = parser.parse_args()
    if arguments.only == "tasks" and not arguments.tasks:
        parser.error("--only tasks needs --tasks")
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as directory:
        if arguments.only != "tasks":
            table = generate_training_table(300)
            for columns in (table, table.select_dtypes("number")):
                print(f"{columns.shape[1]} columns, of types {set(map(str, columns.dtypes))}")
                compare_launches(
                    Path(directory), columns, arguments.catboost_python, arguments.repeats
                )
        if arguments.only != "launch" and arguments.tasks:
            compare_tasks(Path(directory), arguments.catboost_python, load_tasks(arguments.tasks))


if __name__ == "__main__":
    main()
