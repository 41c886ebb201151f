"""The choice of device and its store keys, with no GPU."""

from dataclasses import replace

import pytest

from featlab._base.errors import InputError
from featlab.api.experiments import create_resume_job
from featlab.execution import executors
from featlab.execution.device_choice import is_gpu_faster
from featlab.execution.executors import InlineExecutor, create_executor
from featlab.experiments.experiment import load_experiment
from featlab.experiments.presets import load_preset
from featlab.experiments.run import RunJob, load_stored_result

LARGE_NETS = {
    "layers": 2,
    "check_convergence": False,
    "train_rows": 1000,
    "epochs": 400,
    "patience": 0,
    "trials": 100,
}


class FakeGpuExecutor(InlineExecutor):
    def submit(self, request, arrays):
        return super().submit(replace(request, device="cpu"), arrays)


@pytest.fixture
def fake_plugin(monkeypatch):
    """A plug-in that finds no GPU, in a job for which a GPU is expected to be faster."""
    monkeypatch.setattr(executors, "_has_gpu_plugin", lambda: True)
    monkeypatch.setattr(executors, "is_gpu_faster", lambda *_: True)
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")


def test_gpu_trials_have_their_own_store_keys(make_experiment, store, count_stored_trials):
    cpu_job, gpu_job = RunJob(make_experiment(), store), RunJob(make_experiment(), store)
    gpu_result = gpu_job.finish(FakeGpuExecutor("gpu"))
    assert len(RunJob(make_experiment(), store).tasks) == len(cpu_job.tasks) == 9
    stored = store.get_run(gpu_job.id)
    assert load_stored_result(stored, store).rows[0].mean == gpu_result.rows[0].mean

    resumed = create_resume_job(stored, store)
    assert resumed.finish(FakeGpuExecutor("gpu")).is_complete
    assert (resumed.id, resumed.tasks) == (gpu_job.id, [])
    cpu_job.finish(InlineExecutor())
    assert count_stored_trials() == 18
    store.delete_run(gpu_job.id)
    assert count_stored_trials() == 9


@pytest.mark.parametrize(
    ("preset", "settings", "expected"),
    [
        ("fig4", {}, False),
        ("fig2a", {}, False),
        ("diabetes", {}, False),
        ("fig2a", LARGE_NETS, True),
    ],
)
def test_only_large_jobs_prefer_gpu(preset, settings, expected, store):
    tasks = RunJob(load_experiment(load_preset(preset), settings), store).tasks
    assert is_gpu_faster(tasks, core_count=2) == expected


def test_auto_never_uses_gpu_in_callers_process(fake_plugin):
    with create_executor(0) as executor:
        assert executor.choose_device([]) == "cpu"


def test_auto_uses_cpu_when_plugin_finds_no_gpu(fake_plugin):
    with create_executor(1) as executor:
        assert executor.choose_device([]) == "cpu"


def test_missing_gpu_is_an_input_error(fake_plugin, make_experiment, store, monkeypatch):
    with create_executor(1, device="gpu") as executor, pytest.raises(InputError, match="no GPU"):
        RunJob(make_experiment(), store).finish(executor)
    monkeypatch.setattr(executors, "_has_gpu_plugin", lambda: False)
    with pytest.raises(InputError, match="no GPU plug-in"):
        create_executor(device="gpu")
