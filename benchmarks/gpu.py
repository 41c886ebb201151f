"""Checks a GPU's scores against the CPU's, and times both devices.

    python benchmarks/gpu.py --scores [PRESET ...]     the difference between the devices' scores
    python benchmarks/gpu.py --timing [JOB ...]        each device's time, and the choice of `auto`

Times are from launch to exit, with an empty run store. A first launch has nothing compiled.
"""

import argparse
import json
import os
import tempfile

import numpy as np
from sweeps import NO_PROBES, measure_featlab

from featlab.execution.device_choice import estimate_seconds, is_gpu_faster
from featlab.execution.resources import get_default_worker_count
from featlab.experiments.assignments import parse_settings
from featlab.experiments.experiment import load_experiment
from featlab.experiments.presets import load_preset
from featlab.experiments.run import RunJob
from featlab.experiments.store import RunStore

PRESETS = ["fig4", "table1", "fig2b", "diabetes", "methods"]
JOBS = {
    "tiny": ["fig4"],
    "tiny-many": ["fig4", "trials=1000"],
    "wide": ["fig2a"],
    "wide-many": ["fig2a", "trials=200"],
    "cg": ["fig2b"],
    "table": ["diabetes"],
    "deep": [
        *("fig2a", "layers=2", "activation=relu", "optimiser=adam", "learning_rate=0.002"),
        *("train_rows=1000", "epochs=400", "check_every=10", "patience=0", "trials=20"),
    ],
}


def compare_scores(preset):
    cpu_rows, gpu_rows = (
        json.loads(measure_featlab(preset, "trials=10", device=device).output)["results"]
        for device in ("cpu", "gpu")
    )
    cpu, gpu = (np.array([row["scores"] for row in rows], float) for rows in (cpu_rows, gpu_rows))
    differences = np.abs(gpu / cpu - 1)
    standard_errors = np.array([row["standard_error"] for row in cpu_rows])
    mean_distance = np.max(np.abs(gpu.mean(axis=1) - cpu.mean(axis=1)) / standard_errors)
    print(
        f"{preset}: {cpu.size} scores differ by {np.median(differences):.0e} (median) and "
        f"{differences.max():.0e} (largest); means by {mean_distance:.2g} standard errors at most",
        flush=True,
    )


def compare_times(name):
    preset, *settings = JOBS[name]
    tasks = RunJob(
        load_experiment(load_preset(preset), parse_settings([*settings, NO_PROBES])), RunStore()
    ).tasks
    core_count = get_default_worker_count()
    cpu_estimate, gpu_estimate = estimate_seconds(tasks, core_count)
    line = (
        f"{name}: {len(tasks)} nets, auto: {'gpu' if is_gpu_faster(tasks, core_count) else 'cpu'}"
    )
    line += f" (estimates {cpu_estimate:.0f} and {gpu_estimate:.0f} s)"
    for label, device in (("CPU", "cpu"), ("GPU first", "gpu"), ("GPU later", "gpu")):
        line += f", {label} {measure_featlab(preset, *settings, device=device).seconds:.1f} s"
    print(line, flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scores", nargs="*")
    parser.add_argument("--timing", nargs="*")
    options = parser.parse_args()
    if options.scores is not None:
        for preset in options.scores or PRESETS:
            compare_scores(preset)
    if options.timing is not None:
        for name in options.timing or JOBS:
            with tempfile.TemporaryDirectory() as directory:
                os.environ.update(FEATLAB_HOME=f"{directory}/home", FEATLAB_CACHE=directory)
                compare_times(name)


if __name__ == "__main__":
    main()
