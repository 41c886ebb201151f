"""Measures a Dask scheduler's cost for each call, and says how many workers it could feed.

    python benchmarks/cluster.py [--trials 200]

Starts a scheduler and two workers on the loopback address, and trains fig4 on them and on local
workers. The scheduler and featlab's own process each work on one core, so the slower of the two
sets the limit. Their costs are processor time, and include their heartbeats.
"""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from featlab.execution.executors import create_executor
from featlab.experiments.experiment import load_experiment
from featlab.experiments.presets import load_preset
from featlab.experiments.run import RunJob
from featlab.experiments.store import RunStore

WORKER_COUNT = 2
LOOPBACK = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]


@contextlib.contextmanager
def start_dask(*arguments):
    command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            yield psutil.Process(process.pid)
        finally:
            process.kill()


def wait_for_address(file):
    for _ in range(600):
        with contextlib.suppress(OSError, ValueError):
            return json.loads(file.read_text())["address"]
        time.sleep(0.1)
    raise SystemExit("The scheduler did not start.")


def measure_run(executor, trials, processes):
    """Returns the run's seconds and call count, and the CPU seconds of each of `processes`."""

    def run_trials(count, seed):
        with tempfile.TemporaryDirectory() as directory:
            experiment = load_experiment(load_preset("fig4"), {"trials": count, "seed": seed})
            updates = RunJob(experiment, RunStore(Path(directory, "runs.sqlite"))).iter_progress(
                executor
            )
            return sum(update.phase == "training" for update in updates)

    def get_cpu_seconds():
        return [sum(process.cpu_times()[:2]) for process in processes]

    run_trials(16, seed=1)  # Compiles.
    before, start_time = get_cpu_seconds(), time.monotonic()
    calls = run_trials(trials, seed=0)
    return (
        time.monotonic() - start_time,
        calls,
        [b - a for a, b in zip(before, get_cpu_seconds(), strict=True)],
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=200)
    trials = parser.parse_args().trials
    with contextlib.ExitStack() as stack:
        os.environ["FEATLAB_HOME"] = home = stack.enter_context(tempfile.TemporaryDirectory())
        with create_executor(WORKER_COUNT) as executor:
            local, _, _ = measure_run(executor, trials, [])
        file = Path(home, "scheduler.json")
        scheduler = stack.enter_context(
            start_dask("scheduler", "--port=0", f"--scheduler-file={file}")
        )
        address = wait_for_address(file)
        options = ["--nthreads=1", "--no-nanny", f"--local-directory={home}"]
        for _ in range(WORKER_COUNT):
            stack.enter_context(start_dask("worker", address, *options))
        with create_executor(cluster=address) as executor:
            for _ in range(600):
                if executor.get_slot_count(None) == 2 * WORKER_COUNT:
                    break
                time.sleep(0.1)
            seconds, calls, costs = measure_run(executor, trials, [scheduler, psutil.Process()])
    call = WORKER_COUNT * seconds / calls
    print(
        f"fig4, {trials} trials, {WORKER_COUNT} workers: "
        f"local {local:.1f} s, cluster {seconds:.1f} s"
    )
    print(f"{calls} calls of {1000 * call:.0f} ms")
    for name, cost in zip(("the scheduler", "featlab's process"), costs, strict=True):
        overhead = cost / calls
        print(f"{name}: {1000 * overhead:.1f} ms a call, enough for {call / overhead:.0f} workers")


if __name__ == "__main__":
    main()
