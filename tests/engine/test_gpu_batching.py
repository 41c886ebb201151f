"""The GPU's code path, with the CPU in the device's place. `test_gpu.py` needs a real one."""

import jax
import numpy as np
import pytest

from featlab.engine import compilation, lanes, runtime
from featlab.engine.packing import pack_fit
from featlab.engine.trainer import train_chunk
from featlab.training import devices
from featlab.training.requests import TrainRequest


@pytest.fixture
def upload_widths(monkeypatch):
    """Fakes the GPU, and returns the lane count of each upload of rows."""
    widths = []
    for module in (runtime, compilation):
        monkeypatch.setattr(module, "get_jax_device", lambda _: jax.devices("cpu")[0])
    monkeypatch.setattr(devices, "_FREE_BYTES", 0)
    monkeypatch.setattr(lanes.jax, "device_put", lambda x: widths.append(len(x.mask)) or x)
    return widths


def test_rows_are_uploaded_once_for_each_width(make_task, train_tasks, upload_widths):
    settings = {"check_every": 1, "epochs": 900, "patience": 100}
    tasks = [make_task(trial=trial, **settings) for trial in range(3)]
    tasks.append(make_task(trial=3, **settings | {"patience": 0}))
    tasks[0] = tasks[0]._replace(snapshot_count=1)
    requests, results, call_count = [TrainRequest(tuple(tasks), 0, device="gpu")], {}, 0
    while requests:
        finished, requests = train_chunk(requests[0], None)
        results |= {task.trial: result for task, result in finished}
        call_count += 1
    assert upload_widths == [4, 1]
    assert call_count >= 2 * len(upload_widths)
    for trial, expected in enumerate(train_tasks(*tasks)):
        assert results[trial].score == pytest.approx(expected.score, rel=1e-5)
        np.testing.assert_allclose(results[trial].curve, expected.curve, rtol=1e-4)
        snapshots = zip(
            results[trial].artifacts.snapshots, expected.artifacts.snapshots, strict=True
        )
        for actual_snapshot, expected_snapshot in snapshots:
            assert actual_snapshot.epoch == expected_snapshot.epoch
            actual_weights, expected_weights = actual_snapshot.weights, expected_snapshot.weights
            np.testing.assert_allclose(actual_weights.output, expected_weights.output, atol=1e-4)


@pytest.mark.parametrize("batch_size", [0, 64, 1024])
@pytest.mark.parametrize("train_rows", [50, 3000, 100_000])
def test_padded_batch_fits_memory_limit(make_task, train_rows, batch_size):
    source = {"task": "f1-noisy", "train_rows": train_rows}
    task = make_task(source=source, batch_size=batch_size)
    packed = pack_fit(task, task.spec.source.load_trial(0, 0, None))
    lane_bytes = sum(array.nbytes for array in jax.tree.leaves(packed.inputs))
    max_count = devices.get_max_gpu_lane_count(task.spec)
    for net_count in (1, max_count // 4 + 1, max_count):
        lane_count = devices.get_gpu_lane_count(task.spec, net_count)
        assert net_count <= lane_count <= devices.MAX_GPU_BATCH_BYTES / lane_bytes
