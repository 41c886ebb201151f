"""Tunes and compares the methods on the paper's tasks, and prints the table of docs/methods.md.

    python benchmarks/methods.py [PRESET ...] [--write]

Every arm is tuned on the same number of candidates: the preset's own settings, and then points of
one Halton sequence. The common settings take the same values in every arm. An arm's choice is the
candidate with the lowest mean log error, on a seed that the table does not use. `--write` saves
the choices as each preset's `arm_settings`.
"""

import argparse
import math
from functools import partial

import numpy as np
import tomli_w
from scipy.stats import bootstrap, qmc

import featlab
from featlab.experiments.catalogue import get_preset_path
from featlab.experiments.experiment import load_experiment
from featlab.experiments.point import format_point
from featlab.experiments.presets import load_preset

# For each preset: the trials of a candidate, and further cases that are tuned separately.
CASES = {
    "methods": (16, []),
    "methods-table1": (16, []),
    "methods-fig2a": (8, [{"noise": 2}]),
    "methods-fig2b": (8, [{"noise": 0.3}]),
}
CANDIDATE_COUNT = 8
TUNING_SEED = 1001
# Each range is sampled on a log scale. Those of RELATIVE_KEYS are multiples of the preset's value.
RELATIVE_KEYS = ("learning_rate", "extra_weight")
LEARNING_RATE_RANGE = (0.25, 2)
# The regression tasks' losses are about a hundredth of the classification task's.
WEIGHT_DECAY_RANGES = {"classes": (1e-6, 1e-2), "regression": (1e-8, 1e-4)}
OWN_RANGES = {
    "STD+OUT": {"extra_weight": (0.1, 3)},
    "STD+BOTH": {"extra_weight": (0.1, 3)},
    "STD+PREDICTED": {"predictor_rate": (0.003, 0.05)},
    "STD+DISTILLED": {"teacher_weight": (0.2, 1), "temperature": (0.7, 3)},
}
MARKER = "# Chosen by `python benchmarks/methods.py --write`."


def list_candidates(experiment, arm):
    config, task_kind = experiment.config, "classes" if experiment.plan.classes else "regression"
    ranges = {"learning_rate": LEARNING_RATE_RANGE, "weight_decay": WEIGHT_DECAY_RANGES[task_kind]}
    ranges |= OWN_RANGES.get(arm, {})
    if task_kind == "regression":
        ranges.pop("temperature", None)
    candidates = [{}]
    for fractions in qmc.Halton(4, scramble=False).random(CANDIDATE_COUNT)[1:]:
        candidate = {}
        for (key, (low, high)), fraction in zip(ranges.items(), fractions, strict=False):
            unit = getattr(config, key) if key in RELATIVE_KEYS else 1
            candidate[key] = float(f"{unit * low * (high / low) ** fraction:.2g}")
        candidates.append(candidate)
    return candidates


def compute_mean_log_error(result, arm):
    """A candidate with a diverged net is never chosen."""
    rows = [result.get_row(arm, point) for point in result.plan.points]
    if any(row.diverged_count for row in rows):
        return math.inf
    return np.mean([math.log(row.mean) for row in rows])


def choose_arm_settings(run, name, trial_count):
    experiment = load_experiment(load_preset(name))
    arms = list(experiment.config.arms)
    candidates = {arm: list_candidates(experiment, arm) for arm in arms}
    errors = {arm: [] for arm in arms}
    for index in range(CANDIDATE_COUNT):
        arm_settings = {arm: candidates[arm][index] for arm in arms}
        result = run(arm_settings=arm_settings, seed=TUNING_SEED, trials=trial_count)
        for arm in arms:
            errors[arm].append(compute_mean_log_error(result, arm))
    for arm in arms:
        print(f"{name} {arm:14}", *(f"{math.exp(error):.4f}" for error in errors[arm]), flush=True)
    return {arm: candidates[arm][np.argmin(errors[arm])] for arm in arms}


def write_arm_settings(name, arm_settings):
    path = get_preset_path(name)
    head = path.read_text(encoding="utf-8").partition(MARKER)[0]
    sections = tomli_w.dumps({"arm_settings": arm_settings})
    path.write_text(f"{head}{MARKER}\n{sections}", encoding="utf-8")


def format_change(result, arm, point):
    comparison = result.compare(arm, "STD", point)
    text = f"{comparison.relative_difference:+.1%}"
    return f"**{text}**" if comparison.p_value < 0.05 else text


def format_ensembling_share(result, point):
    """Returns STD+ENSEMBLE's gain over STD as a fraction of STD+BOTH's, with its 95% interval."""
    if result.compare("STD+BOTH", "STD", point).sign >= 0:
        return "no lead"
    std, ensemble, both = (
        result.get_row(arm, point).scores for arm in ("STD", "STD+ENSEMBLE", "STD+BOTH")
    )
    gains = (std - ensemble, std - both)

    def compute_share(ensemble_gains, both_gains):
        return ensemble_gains.mean() / both_gains.mean()

    interval = bootstrap(gains, compute_share, paired=True, method="percentile", rng=0)
    low, high = interval.confidence_interval
    return f"{compute_share(*gains):.0%} ({low:.0%} to {high:.0%})"


def print_rows(label, result):
    for point in result.plan.points:
        cells = [
            f"{label} {format_point(point)}".strip(),
            f"{result.get_row('STD', point).mean:.4f}",
            *(format_change(result, arm, point) for arm in result.arms[1:]),
            format_ensembling_share(result, point),
        ]
        print(f"| {' | '.join(cells)} |", flush=True)
    print(f"diverged nets: {sum(row.diverged_count for row in result.rows)}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("presets", nargs="*", default=list(CASES))
    parser.add_argument("--write", action="store_true")
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    for name in options.presets:
        trial_count, further_cases = CASES[name]
        for changes in ({}, *further_cases):
            settings = {"check_convergence": False, **changes}
            run = partial(featlab.run, name, workers=options.workers, device="cpu", **settings)
            arm_settings = choose_arm_settings(run, name, trial_count)
            if options.write and not changes:
                write_arm_settings(name, arm_settings)
            print_rows(f"`{name}` {format_point(changes)}", run(arm_settings=arm_settings))


if __name__ == "__main__":
    main()
