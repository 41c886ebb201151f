"""Times each feature at its usual size and at ten times that, in Python and as a command.

    python benchmarks/features.py [FEATURE ...]

Python's time is that of a call on warm workers, and a command's is from launch. Compiled code is
cached for both, and nothing stored is reused. A growth over 10 is faster than the job's own.
"""

import argparse
import json
import os
import tempfile
import warnings
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import FEATLAB, measure_command, time_call
from table_sizes import generate_training_table

import featlab
from featlab.execution.executors import create_executor
from featlab.experiments.experiment import load_experiment
from featlab.experiments.inspection import iter_training_history
from featlab.experiments.presets import load_preset

TABLE_OPTIONS = ["--target=y", "--train-only=later"]


def plan_run(preset, trial_count, scale, **settings):
    """Like each `plan_` function, returns a Python call and a command's arguments."""
    settings["trials"] = trial_count * scale
    options = [f"--set={key}={json.dumps(value)}" for key, value in settings.items()]
    return partial(featlab.run, preset, **settings), ["run", preset, *options]


def plan_unlabelled(command, scale):
    """A tenth of the rows have a target."""
    path, frame = f"scarce-{scale}.csv", generate_training_table(1000 * scale)
    frame.loc[100 * scale :, "y"] = np.nan
    frame.to_csv(path, index=False)
    output = ["-o", "scarce.model", "--force"] if command == "fit" else []
    call = partial(getattr(featlab, command), path, target="y", train_only=["later"])
    return call, [command, path, *TABLE_OPTIONS, *output]


def plan_model_use(method, row_count, command, scale):
    path = f"new-{row_count * scale}.csv"
    generate_training_table(row_count * scale).to_csv(path, index=False)
    call = partial(getattr(fit_model(), method), pd.read_csv(path))
    return call, [command[0], "default.model", path, *command[1:]]


def plan_playback(scale):
    """Records one net for the explorer's Inside panel, which has no command."""
    experiment = load_experiment(load_preset("fig1"), {"epochs": 3000 * scale, "patience": 0})

    def record_history():
        with create_executor(shared=True) as executor:
            return list(iter_training_history(experiment, "STD+OUT", frozendict(), 0, executor))

    return record_history, None


@cache
def fit_model():
    model = featlab.fit(generate_training_table(1000), target="y", train_only=["later"])
    model.save("default.model")
    return model


FEATURES = {
    "formula": partial(plan_run, "formula", 5),
    "grid": partial(plan_run, "fig4", 10, rho=[0, 0.5, 1], train_rows=[35, 70, 140]),
    **{
        arm: partial(plan_run, "fig4", 50, rho=0.75, arms=[arm])
        for arm in ("STD+OUT", "STD+BOTH", "STD+PREDICTED", "STD+DISTILLED", "STD+ENSEMBLE")
    },
    **{
        f"unlabelled-{name}": partial(plan_unlabelled, name)
        for name in ("compare", "advise", "fit")
    },
    "evaluate": partial(plan_model_use, "evaluate", 10_000, ["evaluate"]),
    "interval": partial(plan_model_use, "predict_interval", 10_000, ["predict", "--interval=0.9"]),
    "explain": partial(plan_model_use, "explain", 100, ["explain"]),
    "playback": plan_playback,
}


def use_empty_store():
    os.environ["FEATLAB_HOME"] = tempfile.mkdtemp(dir=Path.cwd())


def time_feature(plan_feature):
    """Returns the seconds at both sizes, by interface."""
    seconds = {"Python": [], "command": []}
    for scale in (1, 10):
        call, arguments = plan_feature(scale)
        for _ in range(2):  # The first call compiles.
            use_empty_store()
            call_seconds = time_call(call)
        seconds["Python"].append(call_seconds)
        if arguments:
            use_empty_store()
            seconds["command"].append(measure_command([FEATLAB, *arguments]).seconds)
    return {interface: pair for interface, pair in seconds.items() if pair}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("features", nargs="*", choices=FEATURES)
    names = parser.parse_args().features or FEATURES
    warnings.simplefilter("ignore", featlab.DataWarning)
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        for name in names:
            cells = [
                f"{interface} {usual:.2f} s, {large:.2f} s (x {large / usual:.1f})"
                for interface, (usual, large) in time_feature(FEATURES[name]).items()
            ]
            print(f"{name:19}", "   ".join(cells), flush=True)


if __name__ == "__main__":
    main()
