"""Kills runs at random moments, and checks that each resumes to the uninterrupted scores.

    python benchmarks/stress.py [--kills 50] [--seed 0] [--workers 2]

Each round starts `featlab run` on an empty store and sends one signal: to the command alone, or
to its whole process group as a terminal would. Exits with 1 if any round goes wrong.
"""

import argparse
import contextlib
import io
import json
import os
import random
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil

from featlab import cli

SETTINGS = ["trials=192", "rho=0.5", "arms=[STD,STD+IN,STD+OUT,STD+BOTH]", "patience=1000"]
RUN = ["run", "fig4", *(f"--set={setting}" for setting in SETTINGS)]
SIGNALS = [signal.SIGKILL] * 3 + [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]
TOLERANCE = 1e-6


def start_run(home, workers):
    return subprocess.Popen(
        [sys.executable, "-m", "featlab", *RUN, f"--workers={workers}"],
        env={**os.environ, "FEATLAB_HOME": str(home)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def run_command(home, *arguments):
    """Runs the command line in this process, which saves loading JAX again in every round."""
    os.environ["FEATLAB_HOME"] = str(home)
    with contextlib.redirect_stdout(io.StringIO()) as out:
        if status := cli.main([*arguments, "--format=json"]):
            raise RuntimeError(f"featlab {' '.join(arguments)} exited with {status}")
    return json.loads(out.getvalue())


def get_scores(home, *arguments):
    return [score for row in run_command(home, *arguments)["results"] for score in row["scores"]]


def count_stored_trials(home):
    with contextlib.closing(sqlite3.connect(home / "runs.sqlite", timeout=60)) as db:
        if (state := db.execute("PRAGMA integrity_check").fetchone()[0]) != "ok":
            raise RuntimeError(f"the store is damaged: {state}")
        return db.execute("SELECT count(*) FROM trials").fetchone()[0]


def list_session_processes(session):
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(OSError, psutil.Error):
            if os.getsid(process.pid) == session and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


def wait_for_trials(process, home, trial_count):
    while trial_count and process.poll() is None:
        with contextlib.suppress(sqlite3.OperationalError):  # The store is not made yet.
            if (home / "runs.sqlite").exists() and count_stored_trials(home) >= trial_count:
                return
        time.sleep(0.05)


def run_round(home, workers, trials, delay, signal_number, send):
    """Returns the scores after recovery, and the trials that were stored at the kill."""
    process = start_run(home, workers)
    wait_for_trials(process, home, trials)
    time.sleep(delay)
    if process.poll() is None:
        send(process.pid, signal_number)
    _, errors = process.communicate(timeout=60)  # This also waits for all that share its pipes.
    if unexpected := [line for line in errors.splitlines() if not line.startswith("Interrupted")]:
        raise RuntimeError(f"unexpected output: {unexpected}")
    if left := psutil.wait_procs(list_session_processes(process.pid), timeout=5)[1]:
        raise RuntimeError(f"processes left behind: {left}")
    runs = run_command(home, "runs")["runs"]
    if runs and runs[0]["status"] not in ("interrupted", "done"):
        raise RuntimeError(f"the run is listed as {runs[0]['status']}")
    kept = count_stored_trials(home)
    command = ["runs", "resume", str(runs[0]["id"])] if runs else RUN
    return get_scores(home, *command, "--workers=0"), kept


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    # Under nohup or in the background these are ignored, and the runs would inherit that.
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    rng, kill_counts, failure_count, max_difference = random.Random(options.seed), Counter(), 0, 0.0
    with tempfile.TemporaryDirectory() as directory:
        start_time = time.monotonic()
        expected = get_scores(Path(directory, "whole"), *RUN)
        duration, total = (
            time.monotonic() - start_time,
            count_stored_trials(Path(directory, "whole")),
        )
        for index in range(options.kills):
            # A fifth of the kills happen during start-up. The rest wait for a random number of
            # trials, so that they land in training however busy the machine is.
            trials = 0 if rng.random() < 0.2 else rng.randint(1, int(0.7 * total))
            delay = rng.uniform(0, 0.3) if trials else rng.uniform(0.2, duration / 3)
            signal_number, send = rng.choice(SIGNALS), rng.choice([os.kill, os.killpg])
            timing = f"{delay:.2f} s after {trials:3} trials"
            print(f"{index + 1:3} {signal_number.name:7} by {send.__name__:6} {timing}:", end=" ")
            try:
                home = Path(directory, str(index))
                found, kept = run_round(home, options.workers, trials, delay, signal_number, send)
                difference = max(abs(a - b) for a, b in zip(found, expected, strict=True))
                if difference > TOLERANCE:
                    raise RuntimeError(f"scores differ by {difference:.2g}")
            except (RuntimeError, subprocess.TimeoutExpired) as error:
                failure_count += 1
                print(f"FAILED, {error}", flush=True)
                continue
            max_difference = max(max_difference, difference)
            kill_counts["none" if kept == 0 else "all" if kept == total else "some"] += 1
            print(f"{kept} of {total} trials kept", flush=True)
    print(
        f"{options.kills - failure_count} of {options.kills} resumed to the uninterrupted scores."
    )
    print(
        f"Largest difference: {max_difference:.2g}. Trials stored at the kill: {dict(kill_counts)}"
    )
    return bool(failure_count)


if __name__ == "__main__":
    sys.exit(main())
