import os
import signal
import subprocess
import sys

import psutil
import pytest
from numpy.testing import assert_allclose

from featlab._base import paths
from featlab._base.errors import InputError, RunError
from featlab.execution.executors import create_executor
from featlab.experiments.run import RunJob

# Announces a megabyte on the result pipe, and exits before sending it.
SEND_PARTIAL_RESPONSE = """
import os, struct, sys
frame = sys._getframe()
while "result_queue" not in frame.f_locals:
    frame = frame.f_back
os.write(frame.f_locals["result_queue"]._writer.fileno(), struct.pack("!i", 1 << 20) + b"half")
os._exit(7)
"""


def list_workers():
    children = psutil.Process().children()
    return {each for each in children if "popen_loky" in " ".join(each.cmdline())}


def test_dead_worker_is_replaced(make_experiment, long_settings, long_scores, store, get_scores):
    others = list_workers()
    with create_executor(1) as executor:
        run = RunJob(make_experiment(**long_settings | {"trials": 24}), store)
        updates = run.iter_progress(executor)
        next(update for update in updates if update.fraction > 0)
        (worker_process,) = list_workers() - others
        worker_process.send_signal(signal.SIGKILL)
        list(updates)
        assert list_workers() - others - {worker_process}
    assert list_workers() == others
    assert_allclose(get_scores(run.get_result()), long_scores[:, :24], rtol=1e-6)


@pytest.mark.parametrize(
    ("jax_source", "reason"),
    [
        (
            "import os; os.write(2, b'No such flag\\n'); os.kill(os.getpid(), 9)",
            "died 3 times.*signal 9.*out of memory.*last output: No such flag",
        ),
        (SEND_PARTIAL_RESPONSE, r"died 3 times.*Exit status: 7\.$"),
        ("raise ImportError('it needs AVX')", "JAX could not start: it needs AVX"),
    ],
    ids=["killed", "partial response", "cannot start"],
)
def test_failing_worker_ends_run_with_reason(
    jax_source, reason, make_experiment, store, tmp_path, monkeypatch, capfd
):
    paths.get_log_path("workers").write_text("Output of an earlier worker\n")
    (tmp_path / "jax.py").write_text(jax_source)
    monkeypatch.syspath_prepend(tmp_path)
    with create_executor(1) as executor, pytest.raises(RunError, match=reason):
        RunJob(make_experiment(trials=1), store).finish(executor)
    assert store.get_run(1).status == "failed"
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    "options", [(-1, None), (1.5, None), (True, None), (2, "127.0.0.1:1"), (1, None, "tpu")]
)
def test_invalid_options_are_refused(options):
    with pytest.raises(InputError, match=r"workers|device"):
        create_executor(*options)


def test_worker_exits_with_parent_although_getppid_is_constant(wait_until):
    """On Windows, `os.getppid` keeps returning the id of a parent that has died."""
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as parent:
        start_time = psutil.Process(parent.pid).create_time()
        program = (
            f"import os; os.getppid = lambda: {parent.pid}\n"
            "from featlab.execution import worker\n"
            f"worker.initialize_process({parent.pid}, {start_time}, {os.devnull!r}); input()"
        )
        with subprocess.Popen([sys.executable, "-c", program], stdin=subprocess.PIPE) as child:
            wait_until(lambda: psutil.Process(child.pid).num_threads() > 1)
            with pytest.raises(subprocess.TimeoutExpired):
                child.wait(0.7)
            parent.kill()
            assert child.wait(60) == 1
