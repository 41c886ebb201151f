"""Writes a run store and experiment files in the current formats, with that release's answers.

    python tests/compatibility/write_later_runs.py format_2    # At commit 0a398bb.
    python tests/compatibility/write_later_runs.py format_3    # Only experiment files have it.

Run it only for a new format: existing fixtures stand for users' files.
"""

import json
import os
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from record_scores import FIXTURES, build_training_command, run_command

from featlab.cli import main as run_cli

SMALL = "trials=3 epochs=30 check_every=5 patience=5"
COMMANDS = {
    "format_2": {
        "grid": ("run formula", f"{SMALL} noise=[0,2] train_rows=[20,30] arms=[STD,STD+DISTILLED]"),
        "table": ("run diabetes", f"{SMALL} train_rows=100 noise=1 input_dropout=0.1"),
    },
    "format_3": {
        "scarce": ("run scarce", f"{SMALL} labelled_fraction=[0.2,1] arms=[STD,STD+SELF]")
    },
}


def main(format_name: str) -> None:
    directory, answers = FIXTURES / format_name, {}
    directory.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as home:
        os.environ["FEATLAB_HOME"] = home
        for name, arguments in COMMANDS[format_name].items():
            run_id = run_command(build_training_command(*arguments))["id"]
            answers[name] = run_command(f"runs show {run_id}")
            export = ["runs", "export", str(run_id), "-o", str(directory / f"{name}.toml")]
            assert run_cli(export) == 0
        with closing(sqlite3.connect(Path(home, "runs.sqlite"), autocommit=True)) as db:
            db.execute("UPDATE runs SET owner = '[\"host\", 1, 0]'")
            db.execute("VACUUM INTO ?", (str(directory / "runs.sqlite"),))
    (directory / "runs.json").write_text(json.dumps(answers) + "\n")


if __name__ == "__main__":
    main(sys.argv[1])
