"""Times featlab's engine beside other ways to do the same training, after compilation.

    python benchmarks/engine.py [small tiny wide table] [--torch] [--device gpu --scale 16]

featlab's time is that of a whole run on warm workers: drawing rows, training, scoring and, for the
paper's tasks, storing. The baselines are given their arrays, and only train.
"""

import argparse
import itertools
import os
import tempfile
from dataclasses import replace
from statistics import median

import baselines
import numpy as np
from measuring import time_call
from workloads import LEARNING_RATE, MOMENTUM, WORKLOADS, RandomTable
lazy import jax

from featlab.execution.executors import create_executor
from featlab.execution.scheduler import iter_results
from featlab.experiments.experiment import load_experiment
from featlab.experiments.presets import Preset
from featlab.experiments.run import RunJob
from featlab.experiments.store import RunStore
from featlab.training.config import TrainingConfig
from featlab.training.spec import FitSpec, FitTask

TASK_SETTINGS = {
    "small": {"task": "f1-f2", "output_unit": "linear"},
    "tiny": {"task": "gray", "rho": np.linspace(0, 1, 8).tolist()},
    "wide": {"task": "f1-noisy", "output_unit": "linear", "standardise": True},
}


def create_featlab_run(name, workload, executor):
    seeds = itertools.count()  # A new seed for each run, so that nothing stored is reused.
    training = {
        **{key: getattr(workload, key) for key in ("hidden", "epochs", "check_every")},
        **{"learning_rate": LEARNING_RATE, "momentum": MOMENTUM, "patience": 0},
    }

    def train_experiment():
        settings = {**training, **TASK_SETTINGS[name], "arms": ["STD+OUT"], "seed": next(seeds)}
        trial_count = workload.net_count // len(settings.get("rho", [None]))
        settings |= {"train_rows": workload.train_rows, "trials": trial_count}
        result = RunJob(load_experiment(Preset(name, settings)), RunStore()).finish(executor)
        return [*row.fit_results for row in result.rows]

    def train_table():
        roles = {"x": "input", "extra": "output"}
        spec = FitSpec.create(RandomTable(workload), roles, TrainingConfig(**training), next(seeds))
        tasks = [FitTask(spec, trial) for trial in range(workload.net_count)]
        return [result for _, result in iter_results(tasks, None, executor)]

    def run():
        results = train_experiment() if name in TASK_SETTINGS else train_table()
        assert [result.curve[-1, 0] for result in results] == [workload.epochs] * workload.net_count

    return run


def measure_matmul_rate():
    """Returns the best float32 matrix product in GFLOP/s. On some processors one library is twice
    as fast as the other, so both JAX and NumPy are tried."""

    def measure_rate(matrix):
        seconds = min(time_call(lambda: jax.block_until_ready(matrix @ matrix)) for _ in range(10))
        return 2 * len(matrix) ** 3 / seconds / 1e9

    matrices = [np.ones((size, size), np.float32) for size in (1024, 2048)]
    return max(map(measure_rate, jax.device_put(matrices) + matrices))


def time_torch(workload):
    batched, single = (baselines.create_torch_baseline(workload, count) for count in (None, 1))
    single()
    return (
        f"  PyTorch batched {min(time_call(batched), time_call(batched)):.2f}"
        f"  a net at a time {time_call(single) * workload.net_count:.1f} (one, scaled)"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS))
    parser.add_argument("--torch", action="store_true", help="needs PyTorch")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--device", choices=["cpu", "gpu"], default="cpu")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--scale", type=int, default=1, help="multiplies the number of nets")
    options = parser.parse_args()
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # The workers share the baseline's GPU.
    jax.config.update("jax_default_device", options.device)
    with (
        tempfile.TemporaryDirectory() as home,
        create_executor(options.workers, device=options.device) as executor,
    ):
        os.environ["FEATLAB_HOME"] = home
        peak_rate = measure_matmul_rate()
        print(f"Matrix product: {peak_rate:.0f} GFLOP/s. Median seconds of {options.repeats} runs.")
        for name in options.workloads:
            workload = replace(WORKLOADS[name], net_count=options.scale * WORKLOADS[name].net_count)
            runs = [
                create_featlab_run(name, workload, executor),
                baselines.create_jax_baseline(workload),
            ]
            # The two alternate, so that noise affects both. The first round compiles.
            rounds = [list(map(time_call, runs)) for _ in range(options.repeats + 1)][1:]
            seconds, baseline_seconds = map(median, zip(*rounds, strict=True))
            line = (
                f"{name:6} featlab {seconds:.2f}  jit(vmap(scan)) {baseline_seconds:.2f}  "
                f"ratio {baseline_seconds / seconds:.1f}  "
                f"{workload.flops / seconds / 1e9 / peak_rate:.0%} of the matrix rate"
            )
            print(line + (time_torch(workload) if options.torch else ""), flush=True)


if __name__ == "__main__":
    main()
