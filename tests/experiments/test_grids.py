"""Planning, reporting, storing and exporting a grid."""

import shlex
import tomllib
from dataclasses import replace

import numpy as np
import pytest

from featlab.experiments.assignments import parse_settings
from featlab.experiments.curves import compute_learning_curves
from featlab.experiments.experiment import load_experiment, restore_experiment
from featlab.experiments.export import format_command, format_python, format_toml
from featlab.experiments.presets import build_config, load_preset
from featlab.experiments.run import RunJob, load_stored_result
from featlab.experiments.series import compute_grid, compute_sweep_series, get_arm_style_index
from featlab.experiments.store import RunStore
from featlab.experiments.store_format import dump_plan, load_plan

GRID = {"rho": [0, 1], "anneal": [False, True], "trials": 3, "epochs": 40}


def make_point(noise, train_rows):
    return frozendict(noise=noise, train_rows=train_rows)


@pytest.fixture(scope="module")
def grid_run(executor, tmp_path_factory):
    store = RunStore(tmp_path_factory.mktemp("grid") / "runs.sqlite")
    return RunJob(load_experiment(load_preset("fig4"), GRID), store).finish(executor), store


@pytest.fixture
def make_grid(make_result):
    """STD+IN wins at noise 0, STD+OUT at noise 5 with 20 rows, and they tie in the last cell."""

    def make(unfinished_point=None):
        rng = np.random.default_rng(0)

        def draw_scores(mean):
            return list(mean + 0.01 * rng.normal(size=10))

        scores = {("STD", frozendict(train_rows=rows)): draw_scores(1.0) for rows in (20, 50)}
        for noise, rows, as_input in [(0, 20, 0.5), (0, 50, 0.5), (5, 20, 1.1), (5, 50, 0.9)]:
            point = make_point(noise, rows)
            scores["STD+IN", point] = draw_scores(as_input)
            scores["STD+OUT", point] = draw_scores(0.9)
            scores["STD+SHUFFLED", point] = draw_scores(0.1)
        if unfinished_point:
            scores["STD+IN", unfinished_point] = [None] * 10
        return make_result(scores)

    return make


def test_grid_trains_only_distinct_nets():
    settings = {"optimiser": ["cg", "adam"], "learning_rate": [0.1, 0.2, 0.3], "rho": 0.5}
    plan = load_experiment(load_preset("fig4"), settings).plan
    assert len(plan.points) == 6
    assert len(plan.trial_counts.keys() - plan.deferred_keys) == 3 * (1 + 3)


def test_arm_setting_overrides_swept_value():
    settings = {"extra_weight": [0.1, 1], "arm_settings": {"STD+OUT": {"extra_weight": 0.5}}}
    experiment = load_experiment(load_preset("fig4"), settings)
    assert experiment.plan.get_condition("STD+OUT").point == {}
    assert experiment.plan_fits("STD+OUT").specs[0].training.extra_weight == 0.5


def test_grid_json_has_points(grid_run):
    report = grid_run[0].to_dict()
    assert (report["swept"], report["sweeps"]) == (None, {"rho": [0, 1], "anneal": [False, True]})
    assert [row["point"] for row in report["results"][:3]] == [
        {"rho": None, "anneal": False},
        {"rho": None, "anneal": True},
        {"rho": 0, "anneal": False},
    ]
    assert (len(report["results"]), len(report["comparisons"])) == (2 + 4 + 4, 3 * 4)
    assert report["comparisons"][-1]["point"] == {"rho": 1, "anneal": True}


def test_grid_cell_equals_single_run(grid_run, store, executor):
    experiment = load_experiment(load_preset("fig4"), GRID | {"rho": 1, "anneal": True})
    single = RunJob(experiment, store).finish(executor)
    cell = grid_run[0].get_row("STD+OUT", {"rho": 1, "anneal": True})
    assert cell.scores == pytest.approx(single.get_row("STD+OUT").scores)
    assert [(row["at"], row["point"]) for row in single.to_dict()["results"][:2]] == [
        (None, {}),
        (1, {}),
    ]


def test_stored_grid_round_trips(grid_run):
    result, store = grid_run
    stored = store.get_run(result.run_id)
    assert load_stored_result(stored, store).to_dict() == result.to_dict()
    assert restore_experiment(stored).plan == result.plan
    assert stored.plan.changes == "ρ 0 1, trials 3, anneal false true, epochs 40"


def test_plan_with_unknown_key_is_refused(grid_run):
    with pytest.raises(ValueError, match="surplus"):
        load_plan(dump_plan(grid_run[0].plan).replace('"control"', '"surplus":1,"control"'))


def test_unknown_point_is_refused(grid_run):
    with pytest.raises(ValueError, match=r"no point with rho = 0\.3"):
        grid_run[0].sentence({"rho": 0.3})


def test_curve_standard_error_uses_sample_variance(grid_run):
    curves = compute_learning_curves(grid_run[0], "STD")
    assert curves.standard_error == pytest.approx(curves.trials.std(axis=0, ddof=1) / np.sqrt(3))


def test_grid_summary_names_regions(make_grid):
    assert make_grid().sentence() == (
        "STD+OUT beats STD+IN at noise = 5 with train_rows = 20; "
        "STD+IN beats STD+OUT at noise = 0 with train_rows = 20 to 50."
    )


@pytest.mark.parametrize(
    ("size", "expected"),
    [
        (2, "at noise = 0 with train_rows = 0, and at noise = 1 with train_rows = 0 to 1."),
        (3, "at 6 of 9 points."),
    ],
)
def test_triangular_region_is_not_described_as_rectangle(make_result, size, expected):
    scores = {("STD", None): [1.0, 1.1, 1.2]}
    for noise, rows in np.ndindex(size, size):
        scores["A", make_point(noise, rows)] = [0.5, 0.6, 0.7] if rows <= noise else [1.1, 1.0, 1.2]
    assert make_result(scores).sentence() == f"A beats STD {expected}"


def test_own_arms_take_free_styles():
    arms = ["STD", "mine", "STD+OUT", "other"]
    assert [get_arm_style_index(arm, arms) for arm in arms] == [0, 1, 2, 3]


def test_cells_mark_winner_and_inconclusive(make_grid):
    cells = list(compute_grid(make_grid(), "winner").cells.values())
    assert [cell.winner for cell in cells[:3]] == ["STD+IN", "STD+IN", "STD+OUT"]
    assert [cell.is_conclusive for cell in cells] == [True, True, True, False]
    differences = [cell.relative_difference for cell in compute_grid(make_grid()).cells.values()]
    assert differences == pytest.approx([0.8, 0.8, -0.18, 0], abs=0.03)


def test_cells_fill_in_independently(make_grid):
    cells = compute_grid(make_grid(unfinished_point=make_point(5, 20)), "winner").cells.values()
    assert [cell.trial_count for cell in cells] == [10, 10, 0, 10]
    assert [cell.winner is None for cell in cells] == [False, False, True, False]
    assert not any(cell.is_final for cell in cells)


def test_series_follows_one_axis(make_grid):
    result, point = make_grid(), make_point(5, 20)
    series = compute_sweep_series(result, "STD+IN", "train_rows", point)
    assert series.means == pytest.approx([1.1, 0.9], abs=0.02)
    paired = compute_sweep_series(result, "STD+IN", "noise", point, baseline="STD")
    low, high = result.compare("STD+IN", "STD", point).difference.get_interval()
    assert paired.half_widths[1] == pytest.approx((high - low) / 2)
    assert compute_sweep_series(result, "STD", "noise").is_constant


def test_records_repeat_arm_along_baseline_sweep(make_result):
    scores = {("STD+IN", 0): [1, 2], ("STD+IN", 1): [2, 4], ("STD", None): [1, 1]}
    frame = replace(make_result(scores), chosen_baseline="STD+IN").to_frame()
    assert frame.query("arm == 'STD'")[["noise", "difference"]].values.tolist() == [
        [0, -0.5],
        [1, -2],
    ]


@pytest.mark.parametrize(
    ("name", "steps", "file_format"),
    [
        ("fig4", [{"hidden": [4, 8], "trials": 3}], 1),
        ("diabetes", [{"hidden": 4}], 1),
        ("diabetes", [{"train_rows": [20, 50]}], 2),
        ("fig4", [{"rho": [0, 0.25, 0.5, 0.65, 0.75, 0.85, 0.95, 1], "hidden": [4, 8]}], 2),
        ("fig4", [{"activation": ["relu", "sigmoid"]}], 2),
        ("fig4", [{"arm_settings": {"STD+OUT": {"optimiser": "adam"}}}], 2),
        ("regimes", [{"train_rows": 50}], 2),
        ("formula", [{"formula": {"target": "k * A", "parameters": {"k": 1}}}, {"k": [1, 2]}], 2),
        ("formula", [{"task": "f1-f2", "activation": "sigmoid"}], 1),
    ],
)
def test_exports_repeat_experiment(name, steps, file_format, tmp_path, monkeypatch):
    experiment = load_experiment(load_preset(name))
    for step in steps:
        experiment = experiment.with_settings(step)

    def assert_same_fits(preset, changes):
        config, dataset = build_config(preset, changes)
        assert replace(experiment, config=config, dataset=dataset).plan.conditions == (
            experiment.plan.conditions
        )

    _, _, start, *options = shlex.split(format_command(experiment.preset, experiment.config))
    assert_same_fits(load_preset(start), parse_settings(options[1::2]))

    calls = []
    monkeypatch.setattr("featlab.run", lambda start, **changes: calls.append((start, changes)))
    exec(format_python(experiment.preset, experiment.config), {})
    assert_same_fits(load_preset(calls[0][0]), calls[0][1])

    (path := tmp_path / "export.toml").write_text(text := format_toml(experiment.config, "Title"))
    assert tomllib.loads(text)["format"] == file_format
    assert_same_fits(load_preset(path), {})


def test_every_arm_that_beats_baseline_is_named(make_result):
    rng = np.random.default_rng(0)
    means = {"STD": (1, 1), "A": (0.5, 1.5), "B": (0.7, 0.7)}
    scores = {
        (arm, noise): rng.normal(mean, 0.01, 10)
        for arm, pair in means.items()
        for noise, mean in enumerate(pair)
    }
    assert make_result(scores).sentence() == (
        "A beats STD at noise = 0; STD beats A at noise = 1; B beats STD at noise = 0 to 1."
    )
