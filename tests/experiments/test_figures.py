"""Figures and long-format frames hold the numbers of the result."""

import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from featlab import InputError
from featlab.experiments.curves import compute_learning_curves
from featlab.experiments.experiment import load_experiment
from featlab.experiments.figures.rendering import render_figure
from featlab.experiments.figures.view import FigureView
from featlab.experiments.frames import format_frame_csv
from featlab.experiments.presets import load_preset
from featlab.experiments.run import RunJob
from featlab.experiments.store import RunStore

RHOS, RATES = [0.0, 0.5, 1.0], [0.05, 0.5]
ARMS = {"STD": {}, "STD+IN": {}, "STD+OUT": {}, "=mine": {"X": "drop"}}


@pytest.fixture(scope="module")
def result(executor, tmp_path_factory):
    settings = {"rho": RHOS, "learning_rate": RATES, "trials": 3, "epochs": 40, "arms": ARMS}
    store = RunStore(tmp_path_factory.mktemp("store") / "runs.sqlite")
    job = RunJob(load_experiment(load_preset("fig4"), settings), store)
    for _ in job.iter_progress(executor):
        pass
    return job.get_result()


@pytest.fixture
def axes():
    return Figure().subplots()


def test_trials_frame_pairs_every_arm_at_every_point(result):
    frame = result.to_frame("trials")
    assert list(frame.columns[:5]) == ["arm", "rho", "learning_rate", "trial", "score"]
    scores = frame.pivot(index=["rho", "learning_rate", "trial"], columns="arm", values="score")
    assert (scores.shape, scores.isna().any(axis=None)) == ((18, 4), False)
    expected = result.compare("STD+OUT", "STD", {"rho": 0.5, "learning_rate": 0.5}).differences
    assert (scores["STD+OUT"] - scores["STD"]).loc[0.5, 0.5].tolist() == expected.tolist()


def test_curves_frame_reaches_each_halt_score(result):
    keys = ["arm", "rho", "learning_rate", "trial"]
    curves, trials = result.to_frame("curves"), result.to_frame("trials").set_index(keys)
    best = curves.groupby(keys)["halt_error"].min().loc[trials.index]
    assert best.to_numpy() == pytest.approx(trials["halt_score"].to_numpy())
    assert (curves["epoch"].min(), curves["epoch"].max()) == (0, 40)


@pytest.mark.parametrize("kind", ["trials", "curves"])
def test_csv_equals_frame_with_formulas_escaped(result, kind):
    frame, read = result.to_frame(kind), pd.read_csv(io.StringIO(format_frame_csv(result, kind)))
    assert set(read["arm"]) == {"STD", "STD+IN", "STD+OUT", "'=mine"}
    pd.testing.assert_frame_equal(read.iloc[:, 1:], frame.iloc[:, 1:], check_dtype=False)


@pytest.mark.parametrize("is_paired", [False, True])
def test_sweep_draws_means_along_free_setting(result, axes, is_paired):
    result.plot("sweep", axes, at={"learning_rate": 0.5}, paired=is_paired)
    for bars, arm in zip(axes.containers, ("STD+IN", "STD+OUT"), strict=True):
        points = [{"rho": rho, "learning_rate": 0.5} for rho in RHOS]
        offset = result.get_row("STD", points[0]).mean if is_paired else 0
        expected = [result.get_row(arm, point).mean - offset for point in points]
        assert bars[0].get_ydata().tolist() == pytest.approx(expected)
    assert [bars[0].get_marker() for bars in axes.containers] == ["^", "s"]
    assert "learning_rate = 0.5; 3 trials; with " in axes.get_title()
    assert "epochs 40" in axes.get_title().replace("\n", " ")


def test_grid_draws_relative_differences(result, axes):
    result.plot(ax=axes, arm="STD+IN", baseline="STD")
    points = [[{"rho": rho, "learning_rate": rate} for rho in RHOS] for rate in RATES]
    expected = [
        [result.compare("STD+IN", "STD", x).relative_difference for x in row] for row in points
    ]
    assert np.array_equal(axes.images[0].get_array(), expected)
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("ρ", "learning_rate")


def test_curves_draw_chosen_point(result, axes):
    point = frozendict(rho=1.0, learning_rate=0.5)
    result.plot("curves", axes, at=point)
    expected = compute_learning_curves(result, "STD+IN", point).mean
    assert np.array_equal(axes.lines[1].get_ydata(), expected)


@pytest.mark.parametrize(
    ("suffix", "kind", "signature"),
    [(".png", "trials", b"\x89PNG"), (".pdf", "grid", b"%PDF"), (".svg", "sweep", b"<?xml")],
)
def test_file_formats(result, suffix, kind, signature):
    assert render_figure(result, suffix, FigureView(kind, grid_mode="winner")).startswith(signature)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "curve"}, "Did you mean 'curves'"),
        ({"arm": "OUT"}, "no arm 'OUT'"),
        ({"at": {"rho": 0.25}}, "no point with rho = 0.25"),
    ],
)
def test_bad_view_is_named(result, axes, options, message):
    with pytest.raises(InputError, match=message):
        result.plot(ax=axes, **options)
