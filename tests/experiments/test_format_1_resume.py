"""Table runs of store format 1 continue on the same table."""

import contextlib
import json
import shutil
import sqlite3
from pathlib import Path

import pandas as pd
import pytest

from featlab import api
from featlab._base.errors import InputError
from featlab.experiments.store import RunStore

FIXTURES = Path(__file__).parents[1] / "compatibility" / "fixtures"


@pytest.fixture
def old_store(tmp_path):
    """The stored paths are rewritten to those of copies of the tables."""
    shutil.copy(FIXTURES / "runs.sqlite", tmp_path)
    grades = pd.read_csv(shutil.copy(FIXTURES / "grades.csv", tmp_path), dtype=str)
    passed = (grades.grade.astype(float) > 2).map({True: "yes", False: "no"})
    grades.assign(passed=passed).to_csv(tmp_path / "leaky.csv", index=False)
    with contextlib.closing(sqlite3.connect(tmp_path / "runs.sqlite", autocommit=True)) as db:
        prefix = json.dumps(f"{tmp_path}/")[:-1]
        db.execute("UPDATE runs SET settings = replace(settings, ?, ?)", ('"/data/', prefix))
    return RunStore(tmp_path / "runs.sqlite")


@pytest.mark.parametrize(("run_id", "kind"), [(5, "random"), (8, "grouped_forward")])
def test_run_keeps_its_rows_arms_and_scheme(old_store, run_id, kind):
    stored = old_store.get_run(run_id)
    assert (stored.settings["noise"], stored.settings["train_rows"]) == (1, 50)
    job = api.create_resume_job(stored, old_store)
    experiment = job.experiment
    assert job.id != run_id
    assert old_store.get_run(run_id) == stored
    assert experiment.plan.fingerprint == stored.plan.fingerprint
    assert experiment.plan.validation.kind == kind
    assert list(experiment.config.arms) == list(stored.settings["arms"])
    assert (experiment.config.noise, experiment.config.train_rows) == (0, 0)


def test_opening_raises_the_store_format(old_store):
    with contextlib.closing(sqlite3.connect(old_store.path)) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (2,)


def test_run_finishes(old_store, executor):
    assert api.create_resume_job(old_store.get_run(5), old_store).finish(executor).is_complete


def test_changed_table_is_refused(old_store, tmp_path):
    pd.read_csv(tmp_path / "grades.csv")[1:].to_csv(tmp_path / "grades.csv", index=False)
    with pytest.raises(InputError, match="table has changed"):
        api.create_resume_job(old_store.get_run(5), old_store)


def test_table_that_is_read_differently_is_refused(old_store):
    """That run took the code -999 in `dose` for a number."""
    with pytest.raises(InputError, match="or is read differently now"):
        api.create_resume_job(old_store.get_run(6), old_store)
