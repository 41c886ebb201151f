"""Measures whether advice is safe to follow. docs/advice.md has the results.

python benchmarks/advice.py roles  [--tables 25]   planted roles found, useless columns credited
python benchmarks/advice.py scores [--tables 12]   reported error against the error on new rows
python benchmarks/advice.py tasks DIRECTORY        advised roles against a default fit
"""

import argparse
import time
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from tasks import SEEDS, compute_geometric_mean, load_tasks

import featlab

NEW_ROW_COUNT = 4000


def make_normal_frame(rng, row_count, names):
    return pd.DataFrame(rng.normal(size=(row_count, len(names))), columns=list(names))


def make_subtle_table(rng):
    """`clean` is the target without its noise. Of the other columns only a and b are useful."""
    frame = make_normal_frame(rng, 500, ["a", "b", "junk1", "junk2", "junk3", "static", "y"])
    clean = 1.5 * np.sin(2.5 * frame.a) * frame.b + frame.a + frame.b
    frame = frame.assign(clean=clean, y=clean + 1.5 * frame.y)
    return frame, {"train_only": ["clean", "static"]}


def make_strong_table(rng):
    """Eight inputs determine `clean` between them, and the target is `clean` with noise."""
    frame = make_normal_frame(rng, 400, [f"x{index}" for index in range(8)])
    u, v, w = np.linalg.qr(rng.normal(size=(8, 3)))[0].T @ frame.to_numpy().T
    clean = 1.5 * np.abs(u) + v * w
    return frame.assign(clean=clean, y=clean + rng.normal(size=400)), {"train_only": ["clean"]}


def make_five_group_table(rng):
    """Half of each useless column's variance lies between the groups, as does some of y's."""
    names = ["junk1", "junk2", "junk3", "static", "y"]
    site = np.arange(200) % 5
    frame = make_normal_frame(rng, 200, names) + rng.normal(size=(5, 5))[site] * [1, 1, 1, 1, 0.5]
    frame = frame.assign(a=rng.normal(size=200), site=site).eval("y = y + 2 * a")
    return frame, {"train_only": ["static"], "group": "site"}


def make_scarce_table(rng):
    """50 of 300 rows are labelled, and both train-only columns are useless."""
    frame = make_normal_frame(rng, 300, ["a", "b", "junk1", "static1", "static2", "y"])
    frame["y"] = (np.sin(2 * frame.a) + frame.a * frame.b + 0.3 * frame.y)[:50]
    return frame, {"train_only": ["static1", "static2"]}


def make_clinical_rows(rng, row_count):
    """100 columns: 40 measure 8 risk factors with noise, one is a rare and grave flag, and the
    others are useless."""
    factors = rng.normal(size=(row_count, 8))
    frame = make_normal_frame(rng, row_count, [f"x{index}" for index in range(99)])
    frame.iloc[:, :40] += np.repeat(factors, 5, axis=1) * np.tile([2, 1.5, 1, 0.7, 0.5], 8)
    frame.iloc[:, 70:] = (frame.iloc[:, 70:] > 1).astype(float)
    flag = rng.random(row_count) < 0.09
    risk = factors @ [1.2, 0.8, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1] + 4.5 * flag - 2
    return frame.assign(flag=flag.astype(int), y=(risk + rng.logistic(size=row_count) > 0) * 1)


def make_clinical_split(rng):
    return make_clinical_rows(rng, 500), make_clinical_rows(rng, NEW_ROW_COUNT), {}


def make_sparse_split(rng):
    """Three of 60 columns are useful, so there is much to select on few rows."""
    frame = make_normal_frame(rng, 200 + NEW_ROW_COUNT, [*(f"x{i}" for i in range(60)), "y"])
    frame["y"] += frame.x0 + 0.7 * frame.x1 * frame.x2 + 0.3 * frame.x1
    return frame[:200], frame[200:], {}


def make_weak_split(rng):
    """Each of 10 useful columns in 20 explains 1% of the variance."""
    frame = make_normal_frame(rng, 300 + NEW_ROW_COUNT, [*(f"x{i}" for i in range(20)), "y"])
    frame["y"] += 0.1 * frame.iloc[:, :10].sum(axis=1)
    return frame[:300], frame[300:], {}


def make_grouped_split(rng):
    """60 patients have five rows each. Their ten traits are useless, but identify them."""
    patient = np.arange(300 + NEW_ROW_COUNT) // 5
    traits = make_normal_frame(rng, patient[-1] + 1, [*(f"trait{i}" for i in range(10)), "y"])
    frame = make_normal_frame(rng, len(patient), [f"x{index}" for index in range(10)])
    frame = frame.join(traits.iloc[patient].reset_index(drop=True)).assign(patient=patient)
    frame["y"] = 0.7 * frame.y + frame.x0 + np.abs(frame.x1) + 0.7 * rng.normal(size=len(frame))
    return frame[:300], frame[300:], {"group": "patient"}


def make_forward_split(rng):
    """400 days of 15 autocorrelated columns, two of them useful. The new rows come after."""
    frame = make_normal_frame(rng, 800, [*(f"x{index}" for index in range(15)), "y"])
    frame = 2 * frame.ewm(alpha=0.4).mean()
    frame = frame.assign(day=np.arange(800)).eval("y = y + x0 + abs(x1)")
    return frame[:400], frame[400:], {"time": "day"}


ROLE_TABLES = {
    "subtle": make_subtle_table,
    "strong": make_strong_table,
    "five groups": make_five_group_table,
    "scarce": make_scarce_table,
}
SPLITS = {
    "clinical": make_clinical_split,
    "sparse": make_sparse_split,
    "weak": make_weak_split,
    "grouped": make_grouped_split,
    "forward": make_forward_split,
}


def measure_roles(name, seeds):
    outcomes, credited_table_count = Counter(), 0
    for seed in seeds:
        frame, options = ROLE_TABLES[name](np.random.default_rng(seed))
        advice = featlab.advise(frame, "y", workers=1, **options)
        columns, figures = advice.columns, advice.train_only_value.to_dict()
        for key in ("best_use", "measured"):
            outcomes[key, figures[key]["verdict"], figures[key]["caveat"] or ""] += 1
        outcomes.update(
            (each.name.rstrip("0123456789"), each.role, each.verdict) for each in columns
        )
        credited_table_count += any(
            each.name.startswith(("junk", "static"))
            and (each.verdict == "conclusive" and each.role != "drop")
            for each in columns
        )
    print(f"{name}: a useless column is credited in {credited_table_count} of {len(seeds)} tables")
    for outcome, count in sorted(outcomes.items()):
        print(f"{count:6}  {' '.join(outcome)}")


def fit_both(train, target, advice, seed=0, workers=1, **options):
    """Returns the advised model, which gets its options from the roles, and the default one."""
    advised = featlab.fit(train, target, roles=advice.roles, seed=seed, workers=workers)
    train_only = options.get("train_only", ())
    if all(
        each.role == ("output" if each.name in train_only else "input")
        for each in advice.columns
        if each.verdict != "excluded"
    ):
        return advised, advised
    return advised, featlab.fit(train, target, seed=seed, workers=workers, **options)


def compute_error(model, frame):
    if not model.classes:
        return float(np.sqrt(np.mean((model.predict(frame) - frame.y) ** 2)))
    return float(-np.log(model.predict_proba(frame)[np.arange(len(frame)), frame.y]).mean())


def measure_scores(name, seeds):
    records = []
    for seed in seeds:
        train, test, options = SPLITS[name](np.random.default_rng(seed))
        advice = featlab.advise(train, "y", workers=1, **options)
        record = {"dropped": count_dropped(advice), "optimism": advice.optimism}
        advised, default = fit_both(train, "y", advice, workers=1, **options)
        for key, model in (("advised", advised), ("default", default)):
            record[f"{key} reported"] = model.report().to_dict()["held_out"]
            record[f"{key} new"] = compute_error(model, test)
        records.append(record)
    results = pd.DataFrame(records)
    means, ratios = results.mean(), results["advised new"] / results["default new"]
    print(
        f"{name}: dropped {means['dropped']:.1f}, optimism {means['optimism']:.3f}; reported over "
        f"new error {means['advised reported'] / means['advised new']:.3f} advised, "
        f"{means['default reported'] / means['default new']:.3f} default; advised over default "
        f"{compute_geometric_mean(ratios):.3f}, at most {ratios.max():.3f}"
    )


def count_dropped(advice):
    return sum(each.role == "drop" and each.verdict != "excluded" for each in advice.columns)


def measure_task(task, seed):
    kind = "classification" if task.classify else "regression"
    options = {"train_only": task.train_only, "group": task.group, "task": kind, "seed": seed}
    train, test = task.split_rows(seed)
    advice = featlab.advise(train, task.target, workers=1, **options)
    advised, default = fit_both(train, task.target, advice, **options)
    return {
        "task": task.name,
        "columns": len(advice.columns),
        "dropped": count_dropped(advice),
        "advised": task.compute_error(advised, test),
        "default": task.compute_error(default, test),
    }


def measure_tasks(tasks):
    """Prints each split's result, and after each seed the ratios of the mean test errors so far."""
    records = []
    for seed in SEEDS:
        for task in tasks:
            records.append(measure_task(task, seed))
            print(f"seed {seed}: {records[-1]}")
        means = pd.DataFrame(records).groupby("task").mean()
        ratios = means.advised / means.default
        print(means.assign(ratio=ratios).round(4).to_string())
        print(f"geometric mean {compute_geometric_mean(ratios):.4f}, at most {ratios.max():.4f}")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("command", choices=["roles", "scores", "tasks"])
    parser.add_argument("directory", type=Path, nargs="?", help="holds tasks.toml and its tables")
    parser.add_argument("--tables", type=int, help="of each generated kind")
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--only", action="append", help="a kind of table, or a task")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", featlab.DataWarning)
    if arguments.command == "tasks":
        if arguments.directory is None:
            parser.error("tasks needs a directory")
        tasks = load_tasks(arguments.directory)
        measure_tasks([tasks[name] for name in arguments.only or tasks])
    else:
        measure, kinds, table_count = {
            "roles": (measure_roles, ROLE_TABLES, 25),
            "scores": (measure_scores, SPLITS, 12),
        }[arguments.command]
        first_seed = arguments.first_seed
        for name in arguments.only or kinds:
            measure(name, range(first_seed, first_seed + (arguments.tables or table_count)))
    print(f"{time.process_time():.0f} s of CPU time")


if __name__ == "__main__":
    main()
