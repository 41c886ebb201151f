"""Records the output of small runs of every command, or compares it with an earlier record.

    python tests/compatibility/record_scores.py record FILE     # Before a refactoring.
    python tests/compatibility/record_scores.py compare FILE    # After it; exits 1 on a difference.

Numbers and enumerated values must be identical, so a record holds only for the machine and the
library versions that wrote it. Prose and added keys are ignored. Runs use a temporary
FEATLAB_HOME, and FEATLAB_CACHE as it is set.
"""

import argparse
import csv
import io
import json
import os
import shlex
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path

from featlab.cli import main

FIXTURES = Path(__file__).resolve().parent / "fixtures"
PROSE_KEYS = {
    "about",
    "changed",
    "claim",
    "distribution",
    "measured",
    "notes",
    "reason",
    "summary",
    "title",
    "variant",
}
ENVIRONMENT_KEYS = {"path", "started", "versions"}

SMALL = "trials=2 epochs=20 check_every=5 hidden=4 train_rows=32 halt_rows=32 test_rows=32"
SMALL_TABLE = "trials=2 epochs=10 check_every=5 hidden=4"
BOTH = 'arms=["STD","STD+IN","STD+OUT","STD+BOTH","STD+SHUFFLED"]'
GRADES = "grades.csv --target grade --train-only late --missing dose=-999 --drop unused"
REGRESSION = f"{GRADES} --task regression"
CLASSES = "grades.csv --target band --task classification --train-only late"


def build_training_command(command: str, settings: str = "") -> str:
    """Where `settings` repeats a key, its last value is used."""
    values = dict(setting.split("=", 1) for setting in settings.split())
    options = [f"--set {shlex.quote(f'{key}={value}')}" for key, value in values.items()]
    return " ".join([command, *options, "--workers 0"])


COMMANDS = {
    "presets": "presets",
    "inspect grades": "inspect grades.csv",
    "inspect patients": "inspect new_patients.csv --dates day-first",
    **{
        name: build_training_command(*arguments)
        for name, arguments in {
            "run f1-f2": ("run table1", SMALL),
            "run f1-noisy": ("run table1", f"{SMALL} task=f1-noisy noise=[0.5,2]"),
            "run f3-noisy": ("run table1", f"{SMALL} task=f3-noisy standardise=true"),
            "run gray blend": ("run fig4", f"{SMALL} rho=[0,0.9] {BOTH} both_method=blend"),
            "run gray split": ("run fig4", f"{SMALL} rho=0.5 {BOTH} both_method=split"),
            "run adam": ("run table1", f"{SMALL} optimiser=adam learning_rate=0.01"),
            "run cg": ("run table1", f"{SMALL} optimiser=cg"),
            "run paper experiment": ("run paper_experiment.toml",),
            "run table experiment": ("run table_experiment.toml",),
            "reproduce": ("reproduce", SMALL.replace(" hidden=4", "")),
            "compare regression group": (f"compare {REGRESSION} --group site", SMALL_TABLE),
            "compare regression time": (f"compare {REGRESSION} --time step", SMALL_TABLE),
            "compare classes group": (f"compare {CLASSES} --group site", SMALL_TABLE),
            "compare classes time": (f"compare {CLASSES} --time step", SMALL_TABLE),
            "advise": (f"advise {REGRESSION} --drop site --drop step",),
            "fit": ("fit grades.csv --target grade --roles roles.toml -o grades.model",),
            "runs resume": ("runs resume 1",),
        }.items()
    },
    "predict": "predict grades.model grades.csv",
    "runs show": "runs show 4",
    "runs": "runs",
}


def run_command(command: str) -> object:
    arguments = shlex.split(command)
    prints_csv = arguments[0] == "predict"
    with redirect_stdout(io.StringIO()) as stdout, redirect_stderr(io.StringIO()) as stderr:
        exit_code = main(arguments if prints_csv else [*arguments, "--format", "json"])
    if exit_code:
        raise RuntimeError(f"featlab {command} exited with code {exit_code}: {stderr.getvalue()}")
    if prints_csv:
        return list(csv.reader(io.StringIO(stdout.getvalue())))
    return json.loads(stdout.getvalue())


def collect_outputs() -> dict[str, object]:
    outputs = {}
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        shutil.copytree(FIXTURES, directory, dirs_exist_ok=True)
        os.environ["FEATLAB_HOME"] = str(Path(directory) / "home")
        for name, command in COMMANDS.items():
            start_time = time.perf_counter()
            text = json.dumps(run_command(command))
            outputs[name] = json.loads(text.replace(str(Path.cwd()), "."))
            print(f"{time.perf_counter() - start_time:5.1f} s  {name}", file=sys.stderr)
    return outputs


def find_differences(
    expected: object, actual: object, tolerance: float = 0.0, location: str = ""
) -> Iterator[str]:
    """Yields a line for each value of `expected` that `actual` lacks or has changed.

    Floats may differ by `tolerance`, which is relative above 1 and absolute below. Of `warnings`
    only the count is compared, and of `set_aside` only whether it is set.
    """
    if isinstance(expected, dict) and isinstance(actual, dict):
        for key, value in expected.items():
            if key not in actual:
                yield f"{location}/{key}: missing"
            elif key not in PROSE_KEYS | ENVIRONMENT_KEYS:
                convert = {"warnings": len, "set_aside": bool}.get(key, lambda each: each)
                yield from find_differences(
                    convert(value), convert(actual[key]), tolerance, f"{location}/{key}"
                )
    elif isinstance(expected, list) and isinstance(actual, list):
        if len(expected) != len(actual):
            yield f"{location}: expected {len(expected)} items, got {len(actual)}"
        for index, pair in enumerate(zip(expected, actual, strict=False)):
            yield from find_differences(*pair, tolerance, f"{location}/{index}")
    elif expected != actual and not (
        isinstance(expected, float)
        and isinstance(actual, float)
        and abs(expected - actual) <= tolerance * max(1.0, abs(expected))
    ):
        yield f"{location}: expected {expected!r}, got {actual!r}"


def run_script() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("mode", choices=["record", "compare"])
    parser.add_argument("file", type=Path)
    arguments = parser.parse_args()
    if arguments.mode == "record":
        arguments.file.write_text(json.dumps(collect_outputs(), indent=1) + "\n")
        return 0
    differences = list(find_differences(json.loads(arguments.file.read_text()), collect_outputs()))
    print(*differences, f"{len(differences)} differences in {len(COMMANDS)} commands.", sep="\n")
    return 1 if differences else 0


if __name__ == "__main__":
    sys.exit(run_script())
