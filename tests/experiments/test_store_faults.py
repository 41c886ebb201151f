"""The store under a lock, after damage, and shared between hosts."""

import contextlib
import json
import os
import signal
import sqlite3
import threading

import pytest

from featlab import RunError
from featlab.cli import main
from featlab.experiments import database
from featlab.experiments.experiment import load_experiment
from featlab.experiments.presets import load_preset


@pytest.fixture
def run_ids(store):
    experiment = load_experiment(load_preset("fig4"), {"trials": 2})
    run_ids = [store.begin_run(experiment) for _ in range(2)]
    for run_id in run_ids:
        store.save_trials(run_id, "stopped")
    return run_ids


@pytest.fixture
def db(store):
    with contextlib.closing(sqlite3.connect(store.path, isolation_level=None)) as db:
        yield db


def test_sigint_ends_wait_for_lock(db, monkeypatch, capsys):
    monkeypatch.setattr(database, "LOCK_TIMEOUT_SECONDS", float("inf"))
    db.execute("BEGIN EXCLUSIVE")
    threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        assert main(["runs"]) == 130
    finally:
        signal.signal(signal.SIGINT, previous)


def test_stopping_job_shortens_wait_for_lock(store, run_ids, db, monkeypatch):
    monkeypatch.setattr(database, "LOCK_TIMEOUT_SECONDS", float("inf"))
    monkeypatch.setattr(database, "STOPPING_LOCK_TIMEOUT_SECONDS", 0)
    db.execute("BEGIN EXCLUSIVE")
    with pytest.raises(RunError, match="holds its lock"):
        store.save_trials(run_ids[0], "interrupted", is_stopping=lambda: True)


def test_delete_refuses_run_of_other_host(store, run_ids, db, capsys):
    owner = json.dumps(["another-host", 1, 0.0])
    db.execute("UPDATE runs SET status = 'running', owner = ? WHERE id = 1", (owner,))
    assert main(["runs", "delete", "1"]) == 2
    assert "'another-host'" in capsys.readouterr().err
    assert len(store.list_runs()) == 2
    assert main(["runs", "delete", "1", "--force"]) == 0
    assert [run.id for run in store.list_runs()] == [2]


@pytest.mark.parametrize("column", ["settings", "plan", "versions", "owner"])
@pytest.mark.parametrize("content", ["{", "3"])
def test_damaged_run_is_named_and_deletable(store, run_ids, db, column, content, capsys):
    db.execute(f"UPDATE runs SET {column} = ? WHERE id = 1", (content,))
    assert main(["runs", "show", "1"]) == 1
    assert "Run 1 is damaged" in capsys.readouterr().err
    main(["runs"])
    assert "featlab runs delete 1" in capsys.readouterr().err
    assert main(["runs", "show", "2"]) == main(["runs", "delete", "1"]) == main(["runs"]) == 0
    assert [run.id for run in store.list_runs()] == [2]


def test_damaged_trial_is_named(store, run_ids, db, capsys):
    key = next(iter(store.get_run(1).plan.trial_counts))
    db.execute("INSERT INTO trials VALUES (?, 0, '{', x'')", (key,))
    assert main(["runs", "show", "1"]) == 1
    assert "A trial of this run is damaged" in capsys.readouterr().err
