import numpy as np
import pytest

from featlab.experiments.experiment import load_experiment
from featlab.experiments.inspection import iter_training_history
from featlab.experiments.net_frame import compute_decoding_r2, project_components
from featlab.experiments.point import NO_POINT
from featlab.experiments.presets import Preset
from featlab.experiments.run import RunJob

SETTINGS = {
    "task": "f1-noisy",
    "arms": ["STD", "STD+IN", "STD+OUT", "STD+BOTH"],
    "noise": 0.0,
    "squeeze": 0.1,
    "standardise": True,
    "hidden": 128,
    "trials": 2,
    "train_rows": 100,
    "halt_rows": 300,
    "test_rows": 2000,
    "optimiser": "adam",
    "learning_rate": 0.01,
    "epochs": 300,
    "check_convergence": False,
}


def train_history(experiment, arm, executor):
    *_, history = iter_training_history(experiment, arm, NO_POINT, 1, executor)
    return history


@pytest.fixture(scope="module")
def experiment():
    return load_experiment(Preset("", SETTINGS))


@pytest.fixture(scope="module")
def histories(experiment, executor):
    return {arm: train_history(experiment, arm, executor) for arm in experiment.roles}


def test_best_frame_has_score_of_run(experiment, histories, executor, store):
    result = RunJob(experiment, store).finish(executor)
    for arm, history in histories.items():
        expected = result.get_row(arm).scores[1]
        assert history.best_frame.test_error == pytest.approx(expected, rel=1e-3)
        assert history.get_frame(0).test_error > 2 * expected
        assert history.epochs == sorted(set(history.epochs))


def test_function_map_has_test_error(histories):
    for frame in (history.best_frame for history in histories.values()):
        error = np.sqrt(np.mean((frame.function - frame.grid.values) ** 2))
        assert error == pytest.approx(frame.test_error, rel=0.3)
    assert histories["STD"].best_frame.compute_unit_maps().shape == (128, 48, 48)
    assert len(histories["STD+BOTH"].best_frame.unit_ranges) == 256


def test_decoding_separates_arms_on_wide_net(histories):
    multitask, baseline = histories["STD+OUT"], histories["STD"]
    assert multitask.best_frame.mean_decoding > 0.9 > baseline.best_frame.mean_decoding + 0.15
    assert multitask.get_frame(0).mean_decoding == pytest.approx(
        baseline.get_frame(0).mean_decoding
    )
    assert multitask.get_frame(0).mean_decoding < 0.5


def test_decoding_is_scored_on_test_rows():
    rng = np.random.default_rng(0)
    hidden, test_hidden = rng.normal(size=(2, 40, 30))
    noise, test_noise = rng.normal(size=(2, 40))
    assert compute_decoding_r2(hidden, noise, test_hidden, test_noise) < 0
    with_missing = np.where(np.arange(40) == 3, np.nan, hidden[:, 0])
    assert compute_decoding_r2(hidden, with_missing, test_hidden, test_hidden[:, 0]) > 0.95


@pytest.mark.parametrize("shape", [(40, 10), (10, 40)])
def test_projection_matches_svd(shape):
    hidden = np.random.default_rng(0).normal(size=shape)
    projected, _ = project_components(hidden, hidden, 1)
    expected = np.linalg.svd(hidden - hidden.mean(axis=0)).U[:, 0]
    assert abs(np.corrcoef(projected[:, 0], expected)[0, 1]) == pytest.approx(1)


def test_divergence_gives_no_frames(experiment, executor):
    history = train_history(experiment.with_settings({"learning_rate": 1e20}), "STD+OUT", executor)
    assert (history.has_diverged, history.frames) == (True, ())
