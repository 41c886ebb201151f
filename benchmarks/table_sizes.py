"""Times reading against pandas, and the table commands, on generated CSV files.

python benchmarks/table_sizes.py [10000 100000 1000000]
python benchmarks/table_sizes.py --reading
"""

import argparse
import os
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
from measuring import FEATLAB, measure_command

from featlab.tables.read import read_table

READING_SHAPES = ((10_000, 20), (300_000, 20), (20_000, 300), (1_000, 3_000))
READING_REPEATS = 7


def generate_training_table(row_count):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(row_count, 16)).round(4)).add_prefix("x")
    frame["shop"] = rng.choice(list("abcdefgh"), row_count)
    frame["kind"] = rng.choice(list("pqr"), row_count)
    signal = frame.x0 * frame.x1 + np.sin(2 * frame.x2) + frame.x3 + (frame.shop == "a")
    frame["later"] = (signal + rng.normal(0, 0.3, row_count)).round(4)
    frame["y"] = (signal + rng.normal(0, 1, row_count)).round(4)
    return frame


def generate_reading_table(row_count, column_count, content):
    """A mixed table has a date, floats with and without missing values, integers and labels."""
    rng = np.random.default_rng(0)
    columns = {f"x{j}": rng.normal(size=row_count).round(4) for j in range(column_count)}
    if content != "numeric":
        for index, name in enumerate(columns):
            if index % 4 == 1:
                columns[name][rng.random(row_count) < 0.1] = np.nan
            elif index % 4 == 2:
                columns[name] = rng.integers(100, size=row_count)
            elif index % 4 == 3:
                columns[name] = rng.choice(["north", "south", "east", "west"], row_count)
        columns["x1"] = np.datetime64("2020-01-01") + rng.integers(1500, size=row_count).astype(
            "m8[D]"
        )
    if content == "mixed, id":
        columns["x0"] = [f"P{index:07}" for index in rng.permutation(row_count)]
    return pd.DataFrame(columns)


def measure_cpu_seconds(function, path):
    start = time.process_time()
    function(path)
    return time.process_time() - start


def benchmark_reading(path):
    """Prints median CPU seconds. `read_csv` has its defaults, so it leaves dates as strings."""
    for row_count, column_count in READING_SHAPES:
        for content in ("numeric", "mixed", "mixed, id"):
            frame = generate_reading_table(row_count, column_count, content)
            frame.to_csv(path, index=False)
            pairs = [
                [measure_cpu_seconds(read, path) for read in (read_table, pd.read_csv)]
                for _ in range(READING_REPEATS)
            ]
            ours, theirs = map(median, zip(*pairs, strict=True))
            print(
                f"{row_count:>9,} x {column_count:<6,}{content:10} featlab {ours:.3f} s, "
                f"pandas {theirs:.3f} s, ratio {ours / theirs:.2f}",
                flush=True,
            )


def benchmark_commands(path, row_counts):
    model = str(Path(path).with_name("model"))
    options = [path, "--target", "y", "--train-only", "later"]
    commands = {
        "inspect": [path],
        "compare": options,
        "advise": options,
        "fit": [*options, "-o", model, "--force"],
        "predict": [model, path],
    }
    for row_count in row_counts:
        generate_training_table(row_count).to_csv(path, index=False)
        for name, arguments in commands.items():
            result = measure_command([FEATLAB, name, *arguments])
            print(f"{row_count:>9,} rows  {name:8}", result, flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("row_counts", nargs="*", type=int, default=[10_000, 100_000, 1_000_000])
    parser.add_argument("--reading", action="store_true", help="compare reading with pandas")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        os.environ["FEATLAB_HOME"] = directory
        path = str(Path(directory, "table.csv"))
        if arguments.reading:
            benchmark_reading(path)
        else:
            benchmark_commands(path, arguments.row_counts)


if __name__ == "__main__":
    main()
