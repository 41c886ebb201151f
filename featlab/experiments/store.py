"""Runs and their finished trials, in SQLite. It holds scores and curves, never a table's rows."""

import json
import os
import socket
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

import psutil

from featlab._base import paths
from featlab._base.errors import InputError, RunError
from featlab._base.source_hash import compute_source_hash
from featlab.experiments.database import open_transaction
from featlab.experiments.plan import STORE_FORMAT, Plan
from featlab.experiments.store_format import dump_fit_result, dump_plan, load_fit_result, load_plan
from featlab.training.result import FitResult
lazy from featlab.experiments.experiment import Experiment

RunStatus = Literal["running", "done", "stopped", "interrupted", "failed"]
FitResults = dict[str, dict[int, FitResult]]
"""By a fit group's key, then by trial."""

_SCHEMA = (
    """CREATE TABLE runs (
        id INTEGER PRIMARY KEY AUTOINCREMENT, started REAL NOT NULL, status TEXT NOT NULL,
        preset TEXT NOT NULL, settings TEXT NOT NULL, plan TEXT NOT NULL, versions TEXT NOT NULL,
        owner TEXT NOT NULL)""",
    """CREATE TABLE trials (
        key TEXT NOT NULL, trial INTEGER NOT NULL, scores TEXT NOT NULL, curve BLOB NOT NULL,
        PRIMARY KEY (key, trial))""",
)
_RUN_COLUMNS = "id, started, status, preset, settings, plan, versions, owner"

_unsaved_statuses: dict[tuple[Path, int | None], RunStatus] = {}
"""This process's runs whose final status could not be written, and so is still `running`."""


class DamagedRunError(RunError):
    """A row of the store does not hold the JSON that its format requires."""


@dataclass(frozen=True)
class StoredRun:
    id: int
    started: float
    status: RunStatus
    preset: str
    settings: dict[str, Any]
    versions: dict[str, str]
    plan: Plan
    remote_host: str | None = None
    """The other host on which the run was last seen training. It may still be."""


class RunStore:
    """Safe to share between threads and between copies of featlab."""

    def __init__(self, path: Path | None = None) -> None:
        try:
            self.path = path or paths.get_home_directory() / "runs.sqlite"
            if not self.path.exists():
                self.path.touch(mode=0o600)
        except OSError as error:
            raise RunError(
                f"Runs cannot be stored in {error.filename}: {error.strerror}. "
                "Point FEATLAB_HOME at a directory that you can write to."
            ) from None
        with open_transaction(self.path) as db:
            file_format = db.execute("PRAGMA user_version").fetchone()[0]
        if file_format > STORE_FORMAT:
            raise RunError(f"{self.path} is from a later featlab. Upgrade to open it.")
        if file_format < STORE_FORMAT:
            # Format 1 has the same tables, and its rows are read as they are.
            with open_transaction(self.path, write=True) as db:
                if not db.execute("PRAGMA user_version").fetchone()[0]:
                    for statement in _SCHEMA:
                        db.execute(statement)
                db.execute(f"PRAGMA user_version = {STORE_FORMAT}")

    def begin_run(
        self, experiment: Experiment, run_id: int | None = None, plan: Plan | None = None
    ) -> int:
        """Records a run as this process's. With an id, takes over that run.

        `plan` replaces the experiment's, for a run whose store keys are renamed.
        """
        settings = json.dumps(experiment.config.to_settings())
        plan_json = dump_plan(plan or experiment.plan)
        values = (experiment.preset.name, settings, plan_json, _dump_versions(), _dump_owner())
        _unsaved_statuses.pop((self.path, run_id), None)
        with open_transaction(self.path, write=True) as db:
            if run_id is None:
                insert = f"INSERT INTO runs ({_RUN_COLUMNS}) VALUES (NULL, ?, 'running', ?,?,?,?,?)"
                return db.execute(insert, (time.time(), *values)).lastrowid or 0
            db.execute(
                "UPDATE runs SET status = 'running', preset = ?, settings = ?, plan = ?, "
                "versions = ?, owner = ? WHERE id = ?",
                (*values, run_id),
            )
        return run_id

    def save_trials(
        self,
        run_id: int,
        status: RunStatus,
        trials: Iterable[tuple[str, int, FitResult]] = (),
        is_stopping: Callable[[], bool] = bool,
    ) -> None:
        """One transaction: after any crash a trial is either whole or absent."""
        if status != "running":
            _unsaved_statuses[self.path, run_id] = "failed"
        rows = [(key, trial, *dump_fit_result(result)) for key, trial, result in trials]
        with open_transaction(self.path, write=True, is_stopping=is_stopping) as db:
            db.executemany("INSERT OR IGNORE INTO trials VALUES (?, ?, ?, ?)", rows)
            db.execute("UPDATE runs SET status = ? WHERE id = ?", (status, run_id))
        _unsaved_statuses.pop((self.path, run_id), None)

    def load_results(self, trial_counts: Mapping[str, int]) -> FitResults:
        """Returns the stored trials of each key whose index is below its count."""
        query = "SELECT trial, scores, curve FROM trials WHERE key = ? AND trial < ?"
        with open_transaction(self.path) as db, _report_damage("A trial of this run"):
            return {
                key: {trial: load_fit_result(*rest) for trial, *rest in db.execute(query, (key, n))}
                for key, n in trial_counts.items()
            }

    def has_trials(self, trial_counts: Mapping[str, int]) -> bool:
        """Whether nothing is left to train."""
        query = "SELECT count(*) FROM trials WHERE key = ? AND trial < ?"
        with open_transaction(self.path) as db:
            return all(
                db.execute(query, pair).fetchone()[0] == pair[1] for pair in trial_counts.items()
            )

    def list_runs(self, limit: int = -1) -> list[StoredRun]:
        """Newest first, without those of `list_damaged_runs`."""
        return [run for run in self._load_runs(limit).values() if run]

    def list_damaged_runs(self) -> list[int]:
        return [run_id for run_id, run in self._load_runs().items() if run is None]

    def has_table(self, options: Mapping[str, Any]) -> bool:
        """Whether some run has these options as its `table` setting."""
        query = "SELECT 1 FROM runs WHERE instr(settings, ?)"
        with open_transaction(self.path) as db:
            return db.execute(query, (f'"table": {json.dumps(options)}',)).fetchone() is not None

    def get_run(self, run_id: int | str) -> StoredRun:
        return self._parse_run(*self._select_run(run_id))

    def delete_run(self, run_id: int | str, *, force: bool = False) -> int:
        """Also deletes the trials that no other run uses. Returns the run's id.

        `force` deletes a run that may be training on another host.
        """
        row = self._select_run(run_id)
        keys: Iterable[str] = ()
        with suppress(DamagedRunError):  # Deleting it is the remedy.
            run = self._parse_run(*row)
            if run.status == "running":
                raise InputError(f"Run {run.id} is still training. Stop it first.")
            if run.remote_host and not force:
                raise InputError(
                    f"Run {run.id} may still be training on the host {run.remote_host!r}. "
                    f"If it is not, use: featlab runs delete {run.id} --force"
                )
            keys = run.plan.trial_counts
        with open_transaction(self.path, write=True) as db:
            db.execute("DELETE FROM runs WHERE id = ?", (row[0],))
            db.executemany(
                "DELETE FROM trials WHERE key = :key AND NOT EXISTS "
                "(SELECT 1 FROM runs WHERE instr(plan, '\"' || :key || '\"'))",
                [{"key": key} for key in keys],
            )
        return row[0]

    def _load_runs(self, limit: int = -1) -> dict[int, StoredRun | None]:
        """A damaged run is None."""
        query = f"SELECT {_RUN_COLUMNS} FROM runs ORDER BY id DESC LIMIT ?"
        with open_transaction(self.path) as db:
            rows = db.execute(query, (limit,)).fetchall()
        runs: dict[int, StoredRun | None] = dict.fromkeys(row[0] for row in rows)
        for row in rows:
            with suppress(DamagedRunError):
                runs[row[0]] = self._parse_run(*row)
        return runs

    def _select_run(self, run_id: int | str) -> tuple[Any, ...]:
        query = f"SELECT {_RUN_COLUMNS} FROM runs WHERE id = ?"
        with open_transaction(self.path) as db:
            if row := db.execute(query, (str(run_id).lstrip("#"),)).fetchone():
                return row
        raise InputError(f"There is no run {run_id}. List them with: featlab runs")

    def _parse_run(self, run_id: int, started: float, status: RunStatus, *texts: str) -> StoredRun:
        preset, settings_json, plan_json, versions_json, owner_json = texts
        with _report_damage(f"Run {run_id}", run_id):
            settings, versions = dict(json.loads(settings_json)), dict(json.loads(versions_json))
            host, pid, start_time = json.loads(owner_json)
            plan = load_plan(plan_json)
        remote_host = None
        if status == "running":
            if host != socket.gethostname():  # Resuming it does no harm even if it is alive.
                status, remote_host = "interrupted", host
            elif _is_process_alive(pid, start_time):
                status = _unsaved_statuses.get((self.path, run_id), status)
            else:
                status = "interrupted"
        return StoredRun(run_id, started, status, preset, settings, versions, plan, remote_host)


@contextmanager
def _report_damage(subject: str, run_id: int | str = "ID") -> Iterator[None]:
    try:
        yield
    except ValueError, TypeError:
        raise DamagedRunError(
            f"{subject} is damaged in the store. Remove it with: featlab runs delete {run_id}"
        ) from None


@cache
def _dump_versions() -> str:
    versions = {name: version(name) for name in ("featlab", "jax", "jaxlib", "numpy", "optax")}
    return json.dumps({**versions, "numerics": compute_source_hash()})


def _dump_owner() -> str:
    return json.dumps([socket.gethostname(), os.getpid(), psutil.Process().create_time()])


def _is_process_alive(pid: int, start_time: float) -> bool:
    try:
        process = psutil.Process(pid)
        is_same_process = abs(process.create_time() - start_time) < 2
        return is_same_process and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
