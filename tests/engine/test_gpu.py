"""Needs a GPU, and is skipped without one."""

from importlib.metadata import entry_points

import numpy as np
import pytest

from featlab.engine.runtime import get_jax_device
from featlab.execution.executors import InlineExecutor
from featlab.execution.scheduler import iter_results

pytestmark = pytest.mark.skipif(not entry_points(group="jax_plugins"), reason="no GPU plug-in")


@pytest.mark.parametrize(
    "settings",
    [
        {"patience": 20, "epochs": 300},
        {"optimiser": "adam", "learning_rate": 0.01, "batch_size": 32, "input_dropout": 0.2},
        {"optimiser": "cg", "epochs": 5, "check_every": 1},
    ],
    ids=str,
)
def test_gpu_matches_cpu(make_task, train_tasks, settings):
    tasks = [make_task(trial=trial, **settings) for trial in range(5)]
    results = dict(iter_results(tasks, None, InlineExecutor("gpu")))
    for index, expected in enumerate(train_tasks(*tasks)):
        assert results[index].score == pytest.approx(expected.score, rel=1e-3)
        np.testing.assert_allclose(results[index].curve, expected.curve, rtol=1e-3)
    memory = get_jax_device("gpu").memory_stats()
    assert 0 < memory["peak_pool_bytes"] < memory["bytes_limit"] / 2
