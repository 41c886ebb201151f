"""Early stopping does not decide a verdict unseen."""

import numpy as np
import pytest

from featlab.experiments.convergence import estimate_remaining_gain
from featlab.experiments.experiment import load_experiment
from featlab.experiments.presets import load_preset
from featlab.experiments.run import RunJob
from featlab.training.result import FitResult


def test_plateau_in_figure_2b_withholds_verdict(store, executor):
    """STD+OUT stalls for hundreds of epochs here, and then beats STD by 18%."""
    settings = {"noise": 0, "train_rows": 400, "trials": 4, "arms": ["STD", "STD+OUT"]}
    result = RunJob(load_experiment(load_preset("fig2b"), settings), store).finish(executor)
    assert result.compare("STD+OUT", "STD").caveat == "plateau"
    assert "STD+OUT stopped on a plateau: raise patience to 400" in result.sentence()


@pytest.mark.parametrize(
    ("settings", "probe_count"),
    [
        ({}, 3),
        ({"trials": 4}, 1),
        ({"trials": 160}, 10),
        ({"patience": 0}, 0),
        ({"epochs": 150}, 0),
        ({"arms": ["STD"]}, 0),
        ({"check_convergence": False}, 0),
    ],
)
def test_probes_are_planned_only_where_useful(settings, probe_count):
    probe = load_experiment(load_preset("fig3"), settings).plan.get_condition("STD").probe
    assert (probe.trial_count if probe else 0) == probe_count


@pytest.mark.parametrize(
    ("test_error", "halt_error", "expected"), [(0.7, 0.8, 0.2), (1.1, 0.8, 0), (0.7, 1, 0)]
)
def test_remaining_gain_needs_halt_and_test_rows(test_error, halt_error, expected):
    original, probe = (
        FitResult("converged", 0, np.zeros((1, 4)), score, halt_score)
        for score, halt_score in [(1, 1), (test_error, halt_error)]
    )
    assert estimate_remaining_gain([original], [probe]) == pytest.approx(expected)
