"""Interrupts a real `featlab run` in several ways, and checks that finished trials survive."""

import contextlib
import json
import os
import signal
import sqlite3

import psutil
import pytest
from numpy.testing import assert_allclose

from featlab._base.errors import InputError
from featlab.api.experiments import create_resume_job


def has_exited(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@pytest.fixture
def assert_resumes(store, executor, get_scores, long_scores, count_stored_trials):
    def check():
        stored_count = count_stored_trials()
        assert 0 < stored_count < long_scores.size
        run = create_resume_job(store.get_run(1), store)
        assert len(run.tasks) == long_scores.size - stored_count
        assert_allclose(get_scores(run.finish(executor)), long_scores, rtol=1e-6)
        assert [(each.id, each.status) for each in store.list_runs()] == [(1, "done")]

    return check


@pytest.mark.parametrize(
    ("signal_number", "send_signal"),
    [
        (signal.SIGINT, os.killpg),
        (signal.SIGHUP, os.killpg),
        (signal.SIGTERM, os.kill),
        (signal.SIGKILL, os.kill),
    ],
)
def test_signal_preserves_trials_and_terminates_workers(
    signal_number,
    send_signal,
    start_run,
    long_settings,
    store,
    count_stored_trials,
    wait_until,
    assert_resumes,
):
    process = start_run(long_settings)
    wait_until(count_stored_trials)
    children, stored = psutil.Process(process.pid).children(recursive=True), store.get_run(1)
    send_signal(process.pid, signal_number)
    stdout, stderr = process.communicate(timeout=120)

    assert stdout == ""
    if signal_number == signal.SIGKILL:
        assert stderr == ""
    else:
        assert process.returncode == 130
        assert stderr.count("\n") == 1
        assert stderr.endswith("featlab runs resume 1\n")
    assert children
    wait_until(lambda: all(map(has_exited, children)))
    with pytest.raises(InputError, match="still training"):
        create_resume_job(stored, store)
    assert store.get_run(1).status == "interrupted"
    assert_resumes()


def test_second_sigint_does_not_wait_for_store(
    start_run, long_settings, store, count_stored_trials, wait_until
):
    process = start_run(long_settings)
    wait_until(count_stored_trials)
    with contextlib.closing(sqlite3.connect(store.path, timeout=60)) as db:
        db.execute("BEGIN EXCLUSIVE")
        wait_until(lambda: process.send_signal(signal.SIGINT) or process.poll() is not None)
    assert (process.returncode, *process.communicate()) == (130, "", "")
    assert store.get_run(1).status == "interrupted"


def test_full_disk_preserves_trials(start_run, long_settings, long_scores, assert_resumes):
    limit_file_size = (
        "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))"
    )
    process = start_run(long_settings, limit_file_size)
    stdout, stderr = process.communicate(timeout=120)
    assert (process.returncode, stdout, stderr.count("\n")) == (1, "", 1)
    assert "disk may be full" in stderr
    assert_resumes()


def test_two_processes_share_new_store(start_run, long_settings, long_scores):
    processes = [start_run(long_settings | {"trials": trials}) for trials in (8, 12)]
    outputs = [json.loads(process.communicate(timeout=120)[0]) for process in processes]
    assert {output["id"] for output in outputs} == {1, 2}
    for output, trials in zip(outputs, (8, 12), strict=True):
        scores = [row["scores"] for row in output["results"]]
        assert_allclose(scores, long_scores[:, :trials], rtol=1e-6)
