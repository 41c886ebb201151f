"""Runs on a user's table: equal requests, leakage, learning curves and added noise."""

import json

import numpy as np
import pandas as pd
import pytest

from featlab.api.experiments import create_resume_job, create_run_job
from featlab.cli import main
from featlab.datasets.table_source import add_noise
from featlab.datasets.table_spec import parse_table_spec
from featlab.experiments.experiment import load_experiment
from featlab.experiments.presets import create_table_preset
from featlab.experiments.run import RunJob
from featlab.experiments.store import RunStore
from featlab.tables.table import Column


@pytest.fixture
def table_path(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 4)), columns=[*"pabe"])
    frame["y"] = frame.a + frame.p + frame.pop("e")
    frame.assign(copy=2 * frame.y + 1, site=[*"vwxyz"] * 20).to_csv(tmp_path / "t.csv", index=False)
    return str(tmp_path / "t.csv")


@pytest.fixture
def make_experiment(table_path):
    def make(settings=(), **options):
        spec = {"path": table_path, "target": "y", "input": ["a", "b"], **options}
        changes = {"trials": 2, "epochs": 5, "arms": ["STD", "STD+OUT"], **dict(settings)}
        return load_experiment(create_table_preset(parse_table_spec(spec)), changes)

    return make


def load_first_trial(experiment, arm, **point):
    (spec,) = experiment.plan_fits(arm, frozendict(point)).specs
    return spec.source.load_trial(0, 0, experiment.dataset.shared_arrays)


def test_same_roles_give_same_result(make_experiment, executor, tmp_path):
    results = [
        RunJob(make_experiment(**options), RunStore(tmp_path / f"{index}.sqlite")).finish(executor)
        for index, options in enumerate([{"train_only": ["p"]}, {"extra": ["p"]}, {}])
    ]
    as_train_only, as_extra, unused = (result.to_dict() for result in results)
    for key in ("results", "comparisons"):
        assert as_train_only[key] == as_extra[key]
    assert as_train_only["references"][:3] == as_extra["references"]
    assert unused["results"][0] == as_extra["results"][0]


def test_leakage_stops_compare_before_run_is_stored(table_path, store, capsys):
    assert main(["compare", table_path, "--target", "y", "--extra", "p", "--workers", "0"]) == 2
    assert "--allow-leakage" in capsys.readouterr().err
    assert store.list_runs() == []


def test_leakage_concerns_only_inputs_of_new_runs(make_experiment, store):
    assert create_run_job(make_experiment(extra=["copy"]), store).tasks
    leaking = make_experiment({"arms": ["STD", "STD+IN"]}, extra=["copy"])
    with pytest.raises(ValueError, match="copy"):
        create_run_job(leaking, store)
    store.save_trials(run_id := store.begin_run(leaking), "interrupted")
    assert create_resume_job(store.get_run(run_id), store).id == run_id


def test_stored_run_keeps_validation_and_warnings(make_experiment, store, capsys):
    experiment = make_experiment(input=["a", "copy"], allow_leakage=["copy"], group="site")
    assert experiment.plan.cluster_count == 5
    run_id = create_run_job(experiment, store).id
    main(["runs", "show", str(run_id)])
    text = capsys.readouterr().out
    assert "Validation: grouped by 'site'" in text
    assert "Warning:" in text
    main(["runs", "show", str(run_id), "--format", "json"])
    assert json.loads(capsys.readouterr().out)["validation"]["kind"] == "grouped"


def test_train_rows_gives_nested_subsets(make_experiment):
    experiment = make_experiment({"train_rows": [10, 30], "batch_size": 16}, extra=["p"])
    arrays = experiment.dataset.shared_arrays
    specs = [experiment.plan_fits("STD", point).specs[0] for point in experiment.plan.points]
    small, large = (spec.source.split_trial(arrays, 0, 0) for spec in specs)
    assert (len(small.train), len(large.train)) == (10, 30)
    assert set(small.train) < set(large.train)
    assert small.test.tolist() == large.test.tolist()
    assert [spec.training.epochs for spec in specs] == [20, 10]  # 5 epochs of 4 updates
    with pytest.raises(ValueError, match="train_rows must be at most 64 on this table, not 90"):
        make_experiment({"train_rows": [10, 90]})


def test_noise_degrades_only_extra_columns(make_experiment):
    experiment = make_experiment({"noise": [0, 2], "arms": ["STD", "STD+IN"]}, extra=["p"])
    assert experiment.plan.get_condition("STD").point == {}
    clean, noisy = (load_first_trial(experiment, "STD+IN", noise=x) for x in (0.0, 2.0))
    changed = [
        name
        for name, columns in clean.input_slices.items()
        if not np.array_equal(clean.test.inputs[:, columns], noisy.test.inputs[:, columns])
    ]
    assert changed == ["p"]


@pytest.mark.parametrize("levels", [(), ("no", "yes")])
def test_noise_sets_correlation_and_keeps_missing_values(levels):
    rng = np.random.default_rng(0)
    values = np.append(rng.integers(2, size=20_000), np.nan)
    noisy = add_noise(Column("x", "category" if levels else "number", values, levels), 2, rng)
    assert np.isnan(noisy.values[-1])
    assert np.corrcoef(values[:-1], noisy.values[:-1])[0, 1] == pytest.approx(5**-0.5, abs=0.02)
