"""A real scheduler and real workers, all bound to the loopback address."""

import asyncio
import contextlib
import json
import socket
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from featlab import api
from featlab._base.errors import InputError, RunError
from featlab.api.experiments import create_resume_job
from featlab.api.tables import describe_table
from featlab.execution import cluster, remote
from featlab.execution.executors import create_executor
from featlab.experiments.run import RunJob, load_stored_result
from featlab.experiments.store import RunStore
from featlab.training.requests import TrainRequest
from featlab.tui.app import ExplorerApp
from featlab.tui.launch import LaunchRequest

distributed = pytest.importorskip("distributed")
LOOPBACK = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]


class LocalDaskCluster:
    def __init__(self, directory, wait_until):
        self._directory, self._wait_until, self.processes = directory, wait_until, []
        self.scheduler = self._start_process(
            "scheduler", "--port=0", f"--scheduler-file={directory}/file"
        )
        self.address = wait_until(self._read_address)
        self.client = distributed.Client(self.address, set_as_default=False)

    def scale_workers(self, worker_count):
        while len(self.workers) < worker_count:
            options = ["--nthreads=1", "--no-nanny", f"--local-directory={self._directory}"]
            self._start_process("worker", self.address, *options)
        for worker in self.workers[worker_count:]:
            worker.kill()
            worker.wait()
        self._wait_until(lambda: len(self.client.nthreads()) == worker_count)

    @property
    def workers(self):
        return [process for process in self.processes[1:] if process.returncode is None]

    def _start_process(self, *arguments):
        command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
        self.processes.append(subprocess.Popen(command, stderr=subprocess.DEVNULL))
        return self.processes[-1]

    def _read_address(self):
        with contextlib.suppress(OSError, ValueError):
            return json.loads((self._directory / "file").read_text())["address"]


@pytest.fixture(scope="module")
def dask(tmp_path_factory, wait_until):
    local_cluster = LocalDaskCluster(tmp_path_factory.mktemp("dask"), wait_until)
    yield local_cluster
    local_cluster.client.close()
    for process in local_cluster.processes:
        process.kill()
        process.wait()


def run_until_first_result(run, executor):
    updates = run.iter_progress(executor)
    next(update for update in updates if update.fraction > 0)
    return updates


def test_table_is_sent_once_and_gives_local_scores(
    dask, make_table_experiment, store, executor, tmp_path, monkeypatch
):
    """With unlabelled rows, `best use` also runs the ridge teacher and the joint predictor."""
    dask.scale_workers(2)
    experiment, sent = make_table_experiment(labelled_fraction=0.4), []
    key = experiment.dataset.fingerprint
    with cluster.DaskExecutor(dask.address, "cpu") as cluster_executor:
        send = cluster_executor._client.run

        def record_sends(function, *arguments, **options):
            sent.extend(options["workers"] if function is remote.store_table else [])
            return send(function, *arguments, **options)

        monkeypatch.setattr(cluster_executor._client, "run", record_sends)
        run = RunJob(experiment, store)
        updates = run_until_first_result(run, cluster_executor)
        assert sorted(sent) == sorted(dask.client.nthreads())
        list(updates)
        assert len(sent) == 2

        # Workers that lack the table, as one that joins late does, ask for it.
        dask.client.run(remote.delete_tables, [key])
        response = cluster_executor.submit(
            TrainRequest((run.tasks[0],), 60), experiment.dataset.shared_arrays
        ).result()
        assert (len(response.finished), len(sent)) == (1, 4)
    assert not any(dask.client.run(remote.has_table, key).values())
    local = RunJob(experiment, RunStore(tmp_path / "local.sqlite")).finish(executor)
    actual, expected = (each.to_frame("trials") for each in (run.get_result(), local))
    assert {"gradient boosting", "best use", "measured"} < set(actual.arm)
    assert_allclose(actual.score, expected.score, rtol=1e-6, equal_nan=False)


def test_dependent_fits_give_local_scores(
    dask, make_experiment, store, executor, get_scores, tmp_path
):
    dask.scale_workers(2)
    experiment = make_experiment(arms=["STD+PREDICTED", "STD+DISTILLED", "STD+ENSEMBLE"])
    with create_executor(cluster=dask.address) as cluster_executor:
        result = RunJob(experiment, store).finish(cluster_executor)
    expected = RunJob(experiment, RunStore(tmp_path / "local.sqlite")).finish(executor)
    assert_allclose(get_scores(result), get_scores(expected), rtol=1e-6, equal_nan=False)


@pytest.mark.parametrize("command", ["fit", "advise"])
def test_fit_and_advice_give_local_scores(dask, executor, command):
    """The unlabelled rows bring in the teacher, the students and the predicted columns."""
    dask.scale_workers(2)
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(90, 3)), columns=[*"aby"])
    frame = frame.eval("late = a * b").eval("y = late + y / 10")
    arguments = describe_table(frame.assign(y=frame.y[:40]), "y", {"train_only": ["late"]})

    def run_job(job_executor):
        if command == "fit":
            job = api.create_fit_job(*arguments, effort=0.1)
        else:
            job = api.create_advice_job(api.load_table_dataset(*arguments))
        list(job.iter_progress(job_executor))
        result = job.get_result()
        if command == "fit":
            return [result.report().to_dict()["held_out"], *result.predict(frame[["a", "b"]])]
        figures = result.train_only_value.to_dict().values()
        return [*(x["mean"] for x in figures), *(x.effect_value for x in result.columns)]

    with create_executor(cluster=dask.address) as cluster_executor:
        assert_allclose(run_job(cluster_executor), run_job(executor), rtol=1e-5, atol=1e-6)


async def test_explorer_trains_on_cluster(dask, long_settings, long_scores, get_scores, store):
    dask.scale_workers(2)
    events_before = len(dask.client.get_task_stream())
    settings = [f"{key}={value}" for key, value in long_settings.items()]
    app = ExplorerApp(LaunchRequest("fig4", settings, cluster=dask.address))
    try:
        async with app.run_test(size=(140, 40)), asyncio.timeout(120):
            while not (runs := [run for run in store.list_runs() if run.status == "done"]):
                assert app.return_code is None
                await asyncio.sleep(0.05)
    finally:
        app.release_resources()
    assert len(dask.client.get_task_stream()) > events_before
    assert_allclose(get_scores(load_stored_result(runs[0], store)), long_scores, rtol=1e-6)


def test_worker_with_other_version_is_refused(dask, monkeypatch):
    dask.scale_workers(2)
    monkeypatch.setattr(remote, "get_installation_id", lambda: "featlab 0.0.1")
    with pytest.raises(RunError, match=r"has featlab .* this machine has featlab 0\.0\.1"):
        create_executor(cluster=dask.address).start()


def test_resume_and_worker_death_give_local_scores(
    dask, make_experiment, long_settings, long_scores, store, get_scores
):
    dask.scale_workers(2)
    with create_executor(cluster=dask.address) as executor:
        run = RunJob(make_experiment(**long_settings), store)
        updates = run_until_first_result(run, executor)
        run.control.stop()
        list(updates)
    assert store.get_run(run.id).status == "stopped"
    with create_executor(cluster=dask.address) as executor:
        run = create_resume_job(store.get_run(run.id), store)
        assert 0 < len(run.tasks) < long_scores.size
        updates = run_until_first_result(run, executor)
        dask.scale_workers(1)
        list(updates)
    assert_allclose(get_scores(run.get_result()), long_scores, rtol=1e-6)


def test_losing_workers_or_scheduler_ends_run(
    dask, make_experiment, long_settings, store, monkeypatch, capfd
):
    """The last test on the cluster, since it takes it down."""
    dask.scale_workers(1)
    monkeypatch.setattr(cluster, "NO_WORKER_TIMEOUT_SECONDS", 0.2)
    with create_executor(cluster=dask.address) as executor:
        executor.start()
        dask.scale_workers(0)
        with pytest.raises(RunError, match="workers have all gone"):
            RunJob(make_experiment(), store).finish(executor)

        monkeypatch.setattr(cluster, "FIRST_WORKER_TIMEOUT_SECONDS", 0)
        with pytest.raises(RunError, match=f"no workers.*dask worker {dask.address}"):
            create_executor(cluster=dask.address).start()

        monkeypatch.setattr(cluster, "NO_WORKER_TIMEOUT_SECONDS", 600)
        call = executor.submit(TrainRequest((), 0), None)
        dask.client.close()
        dask.scheduler.kill()
        with pytest.raises(RunError, match="Lost the scheduler"):
            call.result(timeout=120)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("listens", [False, True])
def test_unresponsive_address_times_out(listens, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_TIMEOUT_SECONDS", 0.2)
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if listens:
            server.listen()
        address = f"tcp://127.0.0.1:{server.getsockname()[1]}"
        with pytest.raises(RunError, match=f"No Dask scheduler answers at {address}"):
            create_executor(cluster=address).start()


@pytest.mark.parametrize("address", ["", "127.0.0.1", "tcp://127.0.0.1:port", "ftp://127.0.0.1:1"])
def test_malformed_address_is_refused(address, monkeypatch):
    monkeypatch.delattr(distributed, "Client")
    with pytest.raises(InputError, match="an address such as"):
        create_executor(cluster=address).start()


def test_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match="pip install distributed"):
        create_executor(cluster="").start()
