"""Unlabelled rows, `labelled_fraction` and the value of train-only columns."""

import json
import tomllib
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from featlab import api
from featlab.api.tables import describe_table
from featlab.experiments.arms._reference_models import BoostedTrees
from featlab.experiments.experiment import load_experiment
from featlab.experiments.export import format_command, format_toml
from featlab.experiments.presets import create_table_preset, load_preset
from featlab.experiments.report import render_result
from featlab.experiments.run import RunJob, load_stored_result
from featlab.experiments.store import RunStore
from featlab.training.spec import FitTask

ROW_COUNT = 400
SHORT_RUN = {"check_convergence": False, "patience": 60}


def make_frame(labelled_count=ROW_COUNT):
    """The train-only columns `p` and `q` sum to the target, which would be leakage in inputs."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(ROW_COUNT, 3)), columns=[*"abc"])
    frame["p"] = frame.a * frame.b + 0.1 * rng.normal(size=ROW_COUNT)
    frame["q"] = np.sin(2 * frame.c)
    frame["day"] = rng.permutation(ROW_COUNT)
    frame["site"] = frame.day % 40
    return frame.assign(y=(frame.p + frame.q).where(frame.index < labelled_count))


def make_experiment(frame, settings=(), **options):
    options = {"input": [*"abc"], "train_only": ["p", "q"], "split": "random", **options}
    spec, table = describe_table(frame, "y", options)
    return load_experiment(create_table_preset(spec), dict(settings), table)


def load_trial(experiment, arm, trial=0):
    """Returns the data before and after the arm's transform."""
    (spec,) = experiment.plan_fits(arm).specs
    data = spec.source.load_trial(0, trial, experiment.dataset.shared_arrays)
    return data, FitTask(spec, trial).transform_data(data)


def count_labels(subset):
    return int((~np.isnan(subset.target[0])).sum())


@pytest.fixture(scope="module")
def stored_result(executor, tmp_path_factory):
    store = RunStore(tmp_path_factory.mktemp("scarce") / "runs.sqlite")
    experiment = make_experiment(make_frame(60), SHORT_RUN | {"trials": 5})
    job = api.create_run_job(experiment, store)
    job.finish(executor)
    return load_stored_result(store.get_run(job.id), store)


def test_unlabelled_rows_lower_the_error_by_default(stored_result):
    for arm in ("STD+OUT", "STD+PREDICTED", "STD+DISTILLED", "best use"):
        assert stored_result.compare(arm, "STD").relative_difference < -0.2
    assert stored_result.compare("best use", "STD").control_difference.mean < 0


def test_three_figures_are_reported(stored_result):
    report = json.loads(render_result(stored_result, "json"))
    (value,) = report["train_only_value"]
    references = {row["arm"]: row for row in report["references"]}
    assert value["measured"]["mean"] == references["measured"]["mean"]
    assert value["measured"]["deployable"] is references["measured"]["deployable"] is False
    assert value["without"]["mean"] == report["results"][0]["mean"]
    for figure in (value["best_use"], value["measured"]):
        assert figure["interval"][0] < figure["mean"] < figure["interval"][1]
        assert figure["change_interval"][0] < figure["change"] < figure["change_interval"][1] < 0
    assert references["gradient boosting"]["trials"] == 5
    assert "measured (not deployable)" in render_result(stored_result, "text")


def test_boosting_trains_last_and_delays_no_comparison(stored_result, store):
    key = stored_result.plan.get_condition("gradient boosting").key
    unfinished = replace(stored_result, fit_results={**stored_result.fit_results, key: {}})
    assert (unfinished.trial_count, unfinished.is_complete) == (5, False)
    assert "provisional" in render_result(unfinished, "text")
    tasks = RunJob(make_experiment(make_frame(), {"check_convergence": False}), store).tasks
    is_boosting = [task.spec.estimator is not None for task in tasks]
    assert is_boosting == sorted(is_boosting)


@pytest.mark.parametrize("class_count", [0, 2, 3])
def test_boosting_learns_a_step(class_count):
    frame = make_frame().eval("y = floor(2 * a) + 0.01 * b")
    frame["y"] = frame.y.round().clip(0, class_count - 1) if class_count else frame.y
    data, _ = load_trial(make_experiment(frame, {"labelled_fraction": 0.5}), "STD")
    assert BoostedTrees(("a",))(data).score < 0.3 * BoostedTrees(("c",))(data).score


def test_best_use_is_chosen_without_test_labels(executor, store):
    experiment = make_experiment(make_frame(60), SHORT_RUN | {"trials": 1})
    key = experiment.plan.get_condition("best use").key
    group, recorded = experiment.fit_groups[key], []
    experiment.fit_groups[key] = group._replace(
        combine=lambda *results: recorded.extend(results) or group.combine(*results)
    )
    RunJob(experiment, store).finish(executor)

    def compute_squared_error(test_targets):
        results = []
        for result in recorded:
            test = result.artifacts.test._replace(targets=test_targets)
            results.append(replace(result, artifacts=result.artifacts._replace(test=test)))
        return group.combine(*results).score ** 2

    # Only for fixed predictions does the squared error obey the parallelogram law.
    _, targets, _, scale, _ = recorded[0].artifacts.test
    errors = [compute_squared_error(factor * targets) for factor in (-1, 0, 1)]
    expected = 2 * scale**2 * np.mean(targets**2)
    assert errors[0] + errors[2] - 2 * errors[1] == pytest.approx(expected, rel=1e-4)


def test_teacher_sees_no_held_out_or_hidden_label():
    experiment = make_experiment(make_frame(200), {"labelled_fraction": 0.3})
    arrays = experiment.dataset.shared_arrays
    data, student_data = load_trial(experiment, "STD+DISTILLED")
    assert (count_labels(data.train), count_labels(student_data.train)) == (38, 328)
    assert count_labels(student_data.test) == len(student_data.test.inputs) == 40
    seen = data.target_offset + data.scale * data.train.target[0, :38]
    is_seen = np.isclose(arrays.target.values[:, None], seen, atol=1e-6, rtol=0).any(axis=1)
    assert is_seen.sum() == 38
    for column in (arrays.target, arrays.columns["p"]):
        column.values[arrays.splitter.split_trial(0, 0).test] = 1e3
    arrays.target.values[~is_seen] = 1e3
    _, changed = load_trial(experiment, "STD+DISTILLED")
    np.testing.assert_array_equal(changed.train.target, student_data.train.target)


@pytest.mark.parametrize("arm", ["STD+SELF", "STD+DISTILLED", "STD+PREDICTED"])
def test_dependency_encodes_inputs_as_its_dependent_does(arm):
    frame = make_frame(ROW_COUNT - 1)
    frame.loc[ROW_COUNT - 1, "a"] = np.nan  # Only the unlabelled row needs an indicator input.
    experiment = make_experiment(frame, {"arms": [arm]})
    specs, arrays = experiment.plan_fits(arm).all_specs, experiment.dataset.shared_arrays
    expected, *others = (spec.source.load_trial(0, 0, arrays).train.inputs for spec in specs)
    assert {np.array_equal(inputs, expected) for inputs in others} == {True}


@pytest.mark.parametrize("options", [{"group": "site"}, {"time": ["day"], "drop": ["site"]}])
def test_groups_and_time_hold_for_unlabelled_rows(options):
    frame = make_frame(100)
    experiment = make_experiment(frame, split="auto", input=["a", "b"], **options)
    for trial in range(5):
        data, _ = load_trial(experiment, "STD+OUT", trial)
        assert len(data.train.inputs) > 2 * count_labels(data.train)
        subsets = (data.train, data.halt, data.test)
        # The column `a` is encoded by an increasing function, which identifies each row.
        values = np.concatenate([each.inputs[:, 1] for each in subsets])
        labelled = experiment.dataset.shared_arrays.splitter.split_trial(0, trial).test
        slope, intercept = np.polyfit(data.test.inputs[:, 1], frame.a[labelled], 1)
        rows = np.abs(slope * values[:, None] + intercept - frame.a.to_numpy()).argmin(axis=1)
        train, held_out = (frame.loc[each] for each in np.split(rows, [len(data.train.inputs)]))
        if "group" in options:
            assert set(train.site).isdisjoint(held_out.site)
        else:
            assert train.day.max() < held_out.day.min()


def test_latest_unlabelled_rows_are_reported_as_unused():
    frame = make_frame(100).assign(day=np.arange(ROW_COUNT))
    experiment = make_experiment(frame, time=["day"], split="auto")
    assert list(experiment.config.arms) == ["STD", "STD+OUT", "STD+SHUFFLED"]
    codes = {warning.code for warning in experiment.plan.warnings}
    assert "unlabelled_rows_unscored" in codes


def test_only_measured_reads_a_train_only_column_of_a_test_row():
    experiment = make_experiment(make_frame(60))
    arrays, readers = experiment.dataset.shared_arrays, set()
    for condition in experiment.plan.conditions:
        for spec in experiment.fit_groups[condition.key].all_specs:
            if "p" in spec.source.load_trial(0, 0, arrays).input_slices:
                readers.add(condition.arm)
    assert readers == {"measured"}


def test_shifted_unlabelled_rows_are_reported():
    frame = make_frame().eval("y = y.where(a > 0.5)", engine="python")
    (warning,) = (x for x in make_experiment(frame).plan.warnings if x.code == "unlabelled_shift")
    assert "'a'" in warning.message


@pytest.mark.parametrize("preset", ["fig4", "table1", "formula", "diabetes"])
def test_labelled_fraction_keeps_nested_labels_and_all_test_rows(preset):
    def load(fraction):
        experiment = load_experiment(load_preset(preset), {"labelled_fraction": fraction})
        return load_trial(experiment, "STD+OUT")[0]

    def get_labelled_targets(data):
        targets = data.target_offset + data.scale * data.train.target[0]
        return targets[~np.isnan(targets)]

    full, half, fifth = map(load, (1, 0.5, 0.2))
    for name in ("train", "halt"):
        row_count = len(getattr(full, name).inputs)
        assert len(getattr(fifth, name).inputs) == row_count
        assert count_labels(getattr(fifth, name)) == round(0.2 * row_count)
    assert count_labels(fifth.test) == count_labels(full.test)
    matches = np.isclose(get_labelled_targets(fifth)[:, None], get_labelled_targets(half), 1e-4)
    assert matches.any(axis=1).all()


@pytest.mark.parametrize("preset", ["scarce", "fig2a"])
def test_self_training_ignores_the_extra_features(preset):
    def get_soft_labels(arm, noise):
        settings = {"arms": [arm], "noise": noise, "labelled_fraction": 0.3}
        return load_trial(load_experiment(load_preset(preset), settings), arm)[1].train.target

    assert np.array_equal(get_soft_labels("STD+SELF", 0), get_soft_labels("STD+SELF", 5))
    assert not np.allclose(get_soft_labels("STD+DISTILLED", 0), get_soft_labels("STD+DISTILLED", 5))


@pytest.mark.parametrize(("fraction", "file_format"), [(1, 1), (0.5, 3), ([0.5, 1], 3)])
def test_export_repeats_labelled_fraction(fraction, file_format):
    settings = {"labelled_fraction": fraction, "arms": ["STD", "STD+OUT", "STD+SHUFFLED"]}
    experiment = load_experiment(load_preset("diabetes"), settings)
    content = tomllib.loads(format_toml(experiment.config, ""))
    assert (content["format"], content.get("labelled_fraction", 1)) == (file_format, fraction)
    assert ("arms=" in format_command(experiment.preset, experiment.config)) == (fraction != 1)
