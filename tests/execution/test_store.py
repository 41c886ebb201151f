import contextlib
import sqlite3
import stat

import pytest
from numpy.testing import assert_array_equal

from featlab._base import paths
from featlab._base.errors import InputError, RunError
from featlab.api.experiments import create_resume_job
from featlab.experiments.experiment import restore_experiment
from featlab.experiments.report import render_result
from featlab.experiments.run import RunJob, load_stored_result
from featlab.experiments.store import RunStore

# A store as the first release wrote it. Every later release must open it, so never edit this.
FORMAT_1 = """
CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT, started REAL NOT NULL, status TEXT NOT NULL,
    preset TEXT NOT NULL, settings TEXT NOT NULL, plan TEXT NOT NULL, versions TEXT NOT NULL,
    owner TEXT NOT NULL);
CREATE TABLE trials (
    key TEXT NOT NULL, trial INTEGER NOT NULL, scores TEXT NOT NULL, curve BLOB NOT NULL,
    PRIMARY KEY (key, trial));
PRAGMA user_version = 1;
INSERT INTO runs VALUES (7, 1790000000.0, 'running', 'fig4',
    '{"task": "gray", "arms": ["STD", "STD+IN"], "rho": 0.5, "trials": 2, "epochs": 5}',
    '{"title": "Old", "classes": ["0", "1"], "swept": null, "points": [0.5], "overlap": 0.0,
      "fingerprint": null, "reported": {}, "give_aways": [], "cells": [
      {"arm": "STD", "at": null, "trials": 2, "key": "a", "control": null, "is_reference": false},
      {"arm": "STD+IN", "at": 0.5, "trials": 2, "key": "b", "control": null, "is_reference": false}
    ]}',
    '{"featlab": "0.1.0", "numerics": "0000000000000000"}', '["elsewhere", 1, 0.0]');
INSERT INTO trials VALUES
    ('a', 0, '{"ending":"converged","best_epoch":5,"score":0.75,"halt_score":0.5,"accuracy":0.5,
      "auc":0.6,"brier":0.2,"confusion":[[1,1],[1,1]],"calibration":[[4,2.0,2]]}',
      x'0000a0400000003f0000803e0000803f'),
    ('a', 1, '{"ending":"cut_short","best_epoch":5,"score":0.25}', x''),
    ('b', 0, '{"ending":"converged","best_epoch":5,"score":0.5,"input_share":1.0}', x''),
    ('b', 1, '{"ending":"diverged","best_epoch":0}', x'');
"""


def execute_sql(path, script):
    with contextlib.closing(sqlite3.connect(path)) as db:
        db.executescript(script)


@pytest.fixture
def old_store(tmp_path):
    execute_sql(tmp_path / "old.sqlite", FORMAT_1)
    return RunStore(tmp_path / "old.sqlite")


def test_format_1_store_opens(old_store):
    (stored,) = old_store.list_runs()
    result = load_stored_result(stored, old_store)
    assert (stored.id, stored.status) == (7, "interrupted")
    assert [row["scores"] for row in result.to_dict()["results"]] == [[0.75, 0.25], [0.5, None]]
    assert result.rows[0].fit_results[0].curve.tolist() == [[5, 0.5, 0.25, 1]]
    assert "1 diverged" in render_result(result, "text")
    assert restore_experiment(stored).config.trials == 2


def test_resume_after_engine_change_creates_new_run(old_store):
    run = create_resume_job(old_store.get_run(7), old_store)
    assert (run.id, len(run.tasks)) == (8, 4)
    assert load_stored_result(old_store.get_run(7), old_store).rows[0].mean == 0.5


def test_later_or_damaged_store_is_refused_unchanged(store):
    execute_sql(store.path, "PRAGMA user_version = 99")
    with pytest.raises(RunError, match="later featlab"):
        RunStore()
    store.path.write_text("not a database " * 100)
    with pytest.raises(RunError, match="Move the file away"):
        RunStore()
    assert store.path.read_text() == "not a database " * 100


def test_unusable_home_error_names_variable(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("FEATLAB_HOME", str(tmp_path / "file" / "home"))
    with pytest.raises(RunError, match="FEATLAB_HOME"):
        RunStore()


def test_store_is_private(tmp_path, monkeypatch):
    monkeypatch.setenv("FEATLAB_HOME", str(tmp_path / "new"))
    made = (RunStore().path, paths.get_home_directory(), paths.get_log_path("workers").parent)
    assert [stat.S_IMODE(path.stat().st_mode) for path in made] == [0o600, 0o700, 0o700]


def test_only_new_trials_and_points_are_trained(make_experiment, store, executor, get_scores):
    first = RunJob(make_experiment(), store).finish(executor)
    more = RunJob(make_experiment(trials=4), store)
    assert [task.trial for task in more.tasks] == [3, 3, 3]
    assert_array_equal(get_scores(more.finish(executor))[:, :3], get_scores(first))
    wider = RunJob(make_experiment(rho=[0.5, 1]), store)
    assert [task.spec.source.settings.rho for task in wider.tasks] == [1] * 6
    assert RunJob(make_experiment(), store).tasks == []


def test_changed_setting_or_engine_reuses_nothing(make_experiment, store, executor, monkeypatch):
    RunJob(make_experiment(), store).finish(executor)
    for change in ({"seed": 1}, {"learning_rate": 0.0123}, {"test_rows": 999}, {"epochs": 41}):
        assert len(RunJob(make_experiment(**change), store).tasks) == 9
    monkeypatch.setattr("featlab.training.spec.compute_source_hash", lambda: "another engine")
    assert len(RunJob(make_experiment(), store).tasks) == 9


def test_store_holds_no_rows_and_changed_cell_retrains(make_table_experiment, store, executor):
    experiment = make_table_experiment(
        last_target=123.456789, footer="\nSource: the diary of Mrs Dalloway\n"
    )
    assert any("Dalloway" in str(warning) for warning in experiment.plan.warnings)
    run = RunJob(experiment, store)
    run.finish(executor)
    for secret in (b"Dalloway", b"Zanzibar", b"123.456"):
        assert secret not in store.path.read_bytes()
    assert store.has_trials(restore_experiment(store.get_run(run.id)).plan.trial_counts)

    assert len(RunJob(make_table_experiment(last_target=123.4), store).tasks) == len(run.tasks)
    with pytest.raises(InputError, match="table has changed"):
        create_resume_job(store.get_run(run.id), store)


def test_delete_keeps_shared_trials(make_experiment, store, executor, count_stored_trials):
    RunJob(make_experiment(), store).finish(executor)
    RunJob(make_experiment(arms=["STD"]), store).finish(executor)
    store.delete_run(1)
    assert count_stored_trials() == 3
    assert load_stored_result(store.get_run(2), store).is_complete
    with pytest.raises(InputError, match="still training"):
        store.delete_run(RunJob(make_experiment(), store).id)


def test_unrecorded_end_is_reported_as_failed(make_experiment, store, executor):
    run = RunJob(make_experiment(), store)
    refuse = "CREATE TRIGGER broken BEFORE UPDATE ON runs BEGIN SELECT RAISE(ABORT, 'no'); END"
    execute_sql(store.path, refuse)
    with pytest.raises(RunError):
        run.finish(executor)
    execute_sql(store.path, "DROP TRIGGER broken")
    assert store.get_run(run.id).status == "failed"
    assert create_resume_job(store.get_run(run.id), store).finish(executor).is_complete
