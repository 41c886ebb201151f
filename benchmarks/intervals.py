"""Measures 90% prediction intervals on the regression tasks of DIRECTORY, beside MAPIE's.

    pip install mapie
    python benchmarks/intervals.py DIRECTORY [--seeds 0 1 2] [--tasks NAME ...]

docs/models.md describes DIRECTORY. MAPIE's CV+ wraps the scikit-learn peer with the lowest error in
`peers.tsv`. Where a peer outside scikit-learn is better, `ratio_to_best` first narrows MAPIE's
intervals by the ratio of the two peers' errors.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from mapie.regression import CrossConformalRegressor
from sklearn import ensemble
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import GroupKFold, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, SplineTransformer, StandardScaler
from tasks import SEEDS, compute_geometric_mean, load_peer_errors, load_tasks

from featlab import DataWarning, FeatlabRegressor

COVERAGE = 0.9
PEERS = {
    "linear": lambda seed: RidgeCV(np.logspace(-3, 4, 22)),
    "splines": lambda seed: RidgeCV(np.logspace(-3, 4, 22)),
    "forest": lambda seed: ensemble.RandomForestRegressor(random_state=seed),
    "extra_trees": lambda seed: ensemble.ExtraTreesRegressor(random_state=seed),
    "boosting": lambda seed: ensemble.HistGradientBoostingRegressor(random_state=seed),
}


def predict_with_featlab(task, train, test, seed):
    estimator = FeatlabRegressor(task.train_only, group=task.group, random_state=seed, n_jobs=1)
    estimator.fit(train.drop(columns=task.target), train[task.target])
    return estimator.predict_interval(test[task.input_names], COVERAGE)


def predict_with_mapie(task, train, test, seed, peer):
    numeric_steps = [SimpleImputer(strategy="median"), StandardScaler()]
    numeric_steps += [SplineTransformer(n_knots=4)] * (peer == "splines")
    encoder = make_column_transformer(
        (make_pipeline(*numeric_steps), make_column_selector(dtype_include="number")),
        (
            OneHotEncoder(handle_unknown="ignore", sparse_output=False),
            make_column_selector(dtype_exclude="number"),
        ),
    )
    folds = GroupKFold(5) if task.group else KFold(5, shuffle=True, random_state=seed)
    regressor = CrossConformalRegressor(PEERS[peer](seed), COVERAGE, cv=folds)
    regressor.fit_conformalize(
        encoder.fit_transform(train[task.input_names]),
        train[task.target],
        groups=pd.factorize(train[task.group])[0] if task.group else None,
    )
    return regressor.predict_interval(encoder.transform(test[task.input_names]))[1][:, :, 0]


def measure_task(task, peer, seeds):
    measurements = []
    for seed in seeds:
        train, test = task.split_rows(seed)
        bounds = {
            "": predict_with_featlab(task, train, test, seed),
            "mapie_": predict_with_mapie(task, train, test, seed, peer),
        }
        row = {}
        for prefix, (lower, upper) in ((key, value.T) for key, value in bounds.items()):
            row[f"{prefix}coverage"] = test[task.target].between(lower, upper).mean()
            row[f"{prefix}width"] = np.mean(upper - lower)
        measurements.append(row)
    return pd.DataFrame(measurements).mean().to_dict()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=list(SEEDS))
    parser.add_argument("--tasks", nargs="+")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", DataWarning)
    peer_errors, rows = load_peer_errors(arguments.directory), {}
    for name, task in load_tasks(arguments.directory).items():
        if task.classify or name not in (arguments.tasks or [name]):
            continue
        errors = peer_errors.loc[name]
        peer = errors[list(PEERS)].idxmin()
        row = measure_task(task, peer, arguments.seeds)
        ratio = row["width"] / row["mapie_width"]
        rows[name] = row | {"ratio": ratio, "ratio_to_best": ratio * errors[peer] / errors.min()}
        print(name, peer, *(f"{key}={value:.4g}" for key, value in rows[name].items()), flush=True)
    results = pd.DataFrame(rows).T
    for key in ("coverage", "mapie_coverage"):
        print(f"{key}: mean {results[key].mean():.3f}, lowest {results[key].min():.3f}")
    for key in ("ratio", "ratio_to_best"):
        print(f"{key}: geometric mean {compute_geometric_mean(results[key]):.3f}")


if __name__ == "__main__":
    main()
