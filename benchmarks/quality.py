"""Scores the estimators, with their defaults, on real prediction tasks.

    python benchmarks/quality.py DIRECTORY [--scarce] [--controls] [--task NAME] [--seed N]

DIRECTORY holds the tables, `tasks.toml` and `peers.tsv`; docs/models.md describes them. With all
labels, errors are relative to each task's best peer. With --scarce they are relative to a fit on
the labelled rows alone.
"""

import argparse
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from tasks import SEEDS, compute_geometric_mean, load_peer_errors, load_tasks

from featlab import DataWarning, FeatlabClassifier, FeatlabRegressor
from featlab.ensemble import semi_supervised


def fit_estimator(task, train, seed, n_jobs=None):
    estimator = (FeatlabClassifier if task.classify else FeatlabRegressor)(
        train_only=[
            name for name in train if name not in (*task.input_names, task.group, task.target)
        ],
        group=task.group,
        random_state=seed,
        n_jobs=n_jobs,
    )
    return estimator.fit(train.drop(columns=task.target), train[task.target].infer_objects())


def fit_variant(task, variant, train, seed, n_jobs=None):
    if variant != "self-training":
        return fit_estimator(task, train, seed, n_jobs)
    # By default, no teacher is used unless the train-only columns inform the target.
    with mock.patch.object(semi_supervised, "MIN_LOG_BAYES_FACTOR", -np.inf):
        return fit_estimator(task, train, seed, n_jobs)


def shuffle_train_only(task, train, seed):
    rows = np.random.default_rng([seed, 1]).permutation(len(train))
    return train.assign(**{name: train[name].to_numpy()[rows] for name in task.train_only})


def build_controls(task, train, seed, is_scarce):
    """For self-training, a constant replaces the train-only columns: teachers see inputs only."""
    without_columns = train.drop(columns=task.train_only).copy()
    return {"shuffled": shuffle_train_only(task, train, seed)} | (
        {"self-training": without_columns.assign(constant=0.0)}
        if is_scarce
        else {"no train-only": without_columns}
    )


def measure_errors(task, seed, options):
    """Returns the test error of each variant of the training rows."""
    train, test = task.split_scarce_rows(seed) if options.scarce else task.split_rows(seed)
    variants = {"featlab": train}
    if options.scarce:
        variants["labelled only"] = train.dropna(subset=task.target)
    if options.controls and task.train_only:
        variants |= build_controls(task, train, seed, options.scarce)
    return {
        name: task.compute_error(fit_variant(task, name, rows, seed, options.n_jobs), test)
        for name, rows in variants.items()
    }


def summarize_ratios(ratios):
    statistics = {"geometric mean": compute_geometric_mean, "median": np.median, "worst": np.max}
    return pd.DataFrame({name: ratios.apply(each) for name, each in statistics.items()})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--scarce", action="store_true")
    parser.add_argument("--controls", action="store_true", help="also fit useless or no columns")
    parser.add_argument("--task", action="append", metavar="NAME")
    parser.add_argument("--seed", action="append", type=int, help="the peers ran on 0, 1 and 2")
    parser.add_argument("--n-jobs", type=int)
    options = parser.parse_args()
    warnings.simplefilter("ignore", DataWarning)
    tasks, peers = load_tasks(options.directory), load_peer_errors(options.directory)
    seeds, ratios = options.seed or SEEDS, {}
    for name in options.task or tasks:
        if options.scarce and not tasks[name].train_only:
            continue
        errors = pd.DataFrame([measure_errors(tasks[name], seed, options) for seed in seeds]).mean()
        if options.scarce:
            label, reference = "labelled only", errors.pop("labelled only")
        else:
            label, reference = peers.loc[name].idxmin(), peers.loc[name].min()
        ratios[name] = errors / reference
        cells = "  ".join(f"{variant} {ratio:.3f}" for variant, ratio in ratios[name].items())
        print(f"{name:18} {label:13} {reference:8.4f}  {cells}", flush=True)
    # Without train-only columns, all variants of a task are the same fit.
    table = pd.DataFrame(ratios).T.apply(lambda row: row.fillna(row["featlab"]), axis=1)
    print(summarize_ratios(table).round(3).to_string())


if __name__ == "__main__":
    main()
