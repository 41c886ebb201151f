"""Times a 6 x 6 grid of Figure 4 with 20 trials, from loading the preset to each heat map state.

    python benchmarks/grid.py [--workers 2]

It runs twice with an empty store and new workers: first with no compiled code, then with the
first run's. The heat map is recomputed ten times a second, as in the explorer.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

from featlab import api
from featlab.execution.executors import create_executor
from featlab.experiments.presets import load_preset
from featlab.experiments.series import compute_grid
from featlab.experiments.store import RunStore

GRIDS = {
    "train_rows": [20, 35, 70, 100, 140, 200],
    "hidden": [4, 8, 12, 20, 32, 48],
    "learning_rate": [0.05, 0.1, 0.2, 0.3, 0.5, 0.8],
}
SETTINGS = {"rho": [0, 0.25, 0.5, 0.75, 0.9, 1], "trials": 20}
REFRESH_SECONDS = 0.1


def time_grid(settings, store, workers):
    """Returns the seconds until every cell has a difference, and until the run ends."""
    start = time.perf_counter()
    filled_seconds, next_refresh = None, 0.0
    with create_executor(workers) as executor:
        experiment = api.prepare_experiment(load_preset("fig4"), settings, store, executor)
        job = api.create_run_job(experiment, store)
        for _ in job.iter_progress(executor):
            seconds = time.perf_counter() - start
            if filled_seconds is None and seconds > next_refresh:
                cells = compute_grid(job.get_result()).cells.values()
                if all(cell.relative_difference is not None for cell in cells):
                    filled_seconds = seconds
                next_refresh = seconds + REFRESH_SECONDS
        total_seconds = time.perf_counter() - start
    return filled_seconds or total_seconds, total_seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("settings", nargs="*", choices=GRIDS, help="What to sweep against rho.")
    parser.add_argument("--workers", type=int, default=2)
    arguments = parser.parse_args()
    for key in arguments.settings or GRIDS:
        with tempfile.TemporaryDirectory() as directory:
            os.environ["FEATLAB_HOME"] = directory
            os.environ["FEATLAB_CACHE"] = str(Path(directory, "cache"))
            for cache in ("empty", "warm"):
                store = RunStore(Path(directory, f"{cache}.sqlite"))
                filled, total = time_grid(SETTINGS | {key: GRIDS[key]}, store, arguments.workers)
                print(f"rho x {key}, {cache} cache: every cell {filled:.1f} s, done {total:.1f} s")


if __name__ == "__main__":
    main()
