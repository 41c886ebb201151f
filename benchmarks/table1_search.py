"""Looks for settings, among those that the paper leaves open, under which Table 1's gain appears.

    python benchmarks/table1_search.py [--settings 240]

Random settings are screened on a few trials of one seed. The most promising are run again on many
trials of another, since the best of many noisy results is optimistic. The scorecard uses neither.
"""

import argparse
import os
import tempfile
from operator import itemgetter

import numpy as np

from featlab.execution.executors import create_executor
from featlab.experiments.experiment import load_experiment
from featlab.experiments.presets import load_preset
from featlab.experiments.run import RunJob
from featlab.experiments.store import RunStore

SCREEN = {"seed": 1001, "trials": 8}
CONFIRM = {"seed": 1002, "trials": 48}
FIXED = {
    "arms": ["STD", "STD+OUT"],
    "epochs": 30_000,
    "check_every": 20,
    "patience": 600,
    "check_convergence": False,
}
FINALIST_COUNT = 6
# The paper's STD scores 0.065. A gain over a net that has hardly learned would not be its gain.
MAX_STD_ERROR = 0.1


def draw_settings(rng):
    def draw_log_uniform(low, high):
        return float(f"{np.exp(rng.uniform(np.log(low), np.log(high))):.2g}")

    unit = str(rng.choice(["sigmoid", "linear"]))
    return {
        "output_unit": unit,
        "learning_rate": draw_log_uniform(0.15, 6)
        if unit == "sigmoid"
        else draw_log_uniform(0.02, 0.6),
        "momentum": float(rng.choice([0, 0.5, 0.9, 0.95])),
        "init_range": draw_log_uniform(0.03, 3),
        "input_coding": str(rng.choice(["0/1", "-1/+1"])),
        "squeeze": float(rng.choice([0, 0.025, 0.05, 0.1, 0.2])),
        "weight_decay": float(rng.choice([0, draw_log_uniform(1e-6, 1e-3)])),
        "extra_weight": float(rng.choice([1, draw_log_uniform(0.01, 3)])),
    }


def compare_arms(settings, executor):
    experiment = load_experiment(load_preset("table1"), settings | FIXED)
    return RunJob(experiment, RunStore()).finish(executor).compare("STD+OUT", "STD")


def search_settings(count, executor):
    rng, candidates = np.random.default_rng(0), []
    for settings in (draw_settings(rng) for _ in range(count)):
        comparison = compare_arms(settings | SCREEN, executor)
        baseline = comparison.baseline_row
        if comparison.difference and not baseline.is_cut_short and baseline.mean < MAX_STD_ERROR:
            candidates.append((comparison.relative_difference, baseline.mean, settings))
    candidates.sort(key=itemgetter(0))
    changes = np.array([change for change, *_ in candidates])
    print(f"{len(candidates)} of {count} settings train STD to convergence, below {MAX_STD_ERROR}.")
    print(f"STD+OUT has the lower mean in {(changes < 0).sum()}.")
    print(f"Median change: {np.median(changes):+.0%}.")
    _, error, settings = min(candidates, key=itemgetter(1))
    print(f"Best for STD: {error:.4f} with {settings}")
    for screened_change, _, settings in candidates[:FINALIST_COUNT]:
        comparison = compare_arms(settings | CONFIRM, executor)
        change = comparison.relative_difference
        confirmed = "-" if change is None else f"{change:+.1%}, p = {comparison.p_value:.3f}"
        error = comparison.baseline_row.mean
        print(f"{screened_change:+.1%}, then {confirmed}; STD {error:.4f}; {settings}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--settings", type=int, default=240)
    with tempfile.TemporaryDirectory() as home:
        os.environ["FEATLAB_HOME"] = home
        with create_executor() as executor:
            search_settings(parser.parse_args().settings, executor)


if __name__ == "__main__":
    main()
