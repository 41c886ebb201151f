import os

import numpy as np
import pytest

from featlab.execution.executors import ProcessExecutor
from featlab.experiments.plan import Condition, ConvergenceProbe, Plan
from featlab.experiments.point import Sweep
from featlab.experiments.result import ExperimentResult
from featlab.experiments.store import RunStore
from featlab.training.result import FitResult


@pytest.fixture(scope="session", autouse=True)
def private_directories(tmp_path_factory):
    """Keeps the tests out of the user's directories. They share one compilation cache."""
    os.environ["FEATLAB_HOME"] = str(tmp_path_factory.mktemp("home"))
    os.environ["FEATLAB_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def fresh_home(private_directories, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("FEATLAB_HOME", str(tmp_path_factory.mktemp("home")))


@pytest.fixture(scope="session")
def executor(private_directories):
    """Two real workers, kept warm for the whole session."""
    with ProcessExecutor(2) as executor:
        yield executor


@pytest.fixture(scope="session")
def make_result():
    """Builds a result from scores by (arm, point). NaN is a diverged net, None an unfinished one.

    A point is None, a value of `noise`, or a frozendict. `controls` maps an arm to its control arm,
    and `probes` maps an arm to its first scores after longer training.
    """

    def make_fit_results(scores, stop_reason="converged"):
        curve = np.zeros((1, 4), np.float32)
        return {
            trial: FitResult("diverged", 0, curve)
            if np.isnan(score)
            else FitResult(stop_reason, 0, curve, score, halt_score=score)
            for trial, score in enumerate(scores)
            if score is not None
        }

    def make(scores, controls=None, cut_short=(), probes=None, **plan_options):
        conditions, fit_results, values = [], {}, {}
        for (arm, point), trial_scores in scores.items():
            key, probe = f"{arm} {point}", None
            stop_reason = "cut_short" if arm in cut_short else "converged"
            fit_results[key] = make_fit_results(trial_scores, stop_reason)
            if arm in (probes or {}):
                probe = ConvergenceProbe(f"{key} probe", len(probes[arm]), 400)
                fit_results[probe.key] = make_fit_results(probes[arm])
            control = f"{controls[arm]} {point}" if arm in (controls or {}) else None
            if not isinstance(point, frozendict):
                point = frozendict({} if point is None else {"noise": point})
            for setting, value in point.items():
                values.setdefault(setting, {})[value] = None
            conditions.append(Condition(arm, point, len(trial_scores), key, control, probe))
        sweeps = tuple(Sweep(key, tuple(values[key])) for key in sorted(values))
        return ExperimentResult(
            Plan("", (), sweeps, tuple(conditions), **plan_options), fit_results
        )

    return make


@pytest.fixture
def store():
    return RunStore()
