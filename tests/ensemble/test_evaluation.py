import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import featlab
from featlab import DataWarning, InputError
from featlab.datasets.encoders import ColumnEncoder, TargetEncoder
from featlab.ensemble.drift import build_profile, find_drift
from featlab.ensemble.metrics import (
    ScoredRows,
    _jackknife_curves,
    compute_metrics,
    estimate_metrics,
)
from featlab.ensemble.predictor import Ensemble
from featlab.ensemble.training_rows import build_row_sketch, estimate_overlap
from featlab.tables.table import Column


def get_values(evaluation):
    return {name: estimate.value for name, estimate in evaluation.metrics.items()}


def test_regression_metrics_match_scikit_learn(price_model, houses):
    new = houses.tail(240)
    evaluation, predictions = price_model.evaluate(new), price_model.predict(new)
    assert get_values(evaluation) == pytest.approx(
        {
            "rmse": metrics.root_mean_squared_error(new.price, predictions),
            "mae": metrics.mean_absolute_error(new.price, predictions),
            "r2": metrics.r2_score(new.price, predictions),
        }
    )
    assert evaluation.constant["mae"] == pytest.approx(
        (new.price - houses.price[:160].mean()).abs().mean()
    )
    assert evaluation.reported["rmse"] == price_model.report().to_dict()["held_out"]
    assert (evaluation.drift, evaluation.is_training_table) == ([], False)


def test_class_metrics_match_scikit_learn(dear_model, houses):
    new = houses.tail(240)
    y, weights = new.price > 320_000, np.arange(240) % 3
    probabilities = dear_model.predict_proba(new)[:, 1]
    values = get_values(dear_model.evaluate(new, y, sample_weight=weights))
    functions = {
        "cross_entropy": metrics.log_loss,
        "auc": metrics.roc_auc_score,
        "average_precision": metrics.average_precision_score,
        "brier": metrics.brier_score_loss,
    }
    for name, function in functions.items():
        assert values[name] == pytest.approx(function(y, probabilities, sample_weight=weights))
    assert values["accuracy"] == pytest.approx(
        np.average(y == (probabilities > 0.5), weights=weights)
    )


def test_calibration_error_measures_overconfidence():
    targets = np.arange(1000) % 10 < 6
    rows = ScoredRows(targets * 1, np.tile([0.1, 0.9], (1000, 1)), np.ones(1000), np.arange(1000))
    assert estimate_metrics(rows)[-1].value == pytest.approx(0.3)


@pytest.mark.parametrize("class_count", [2, 4])
def test_jackknife_replicates_match_scikit_learn(class_count):
    rng = np.random.default_rng(0)
    probabilities = rng.dirichlet([1] * class_count, 20)[rng.integers(20, size=60)]  # With ties.
    rows = ScoredRows(
        rng.integers(class_count, size=60), probabilities, rng.random(60), np.arange(60)
    )
    masks = [rng.random(60) < 0.8, rows.targets != 3]
    for name, values in _jackknife_curves(rows, masks).items():
        assert values == pytest.approx([compute_metrics(rows.take(mask))[name] for mask in masks])


def test_intervals_cover_the_true_error_with_groups():
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(15), 20)
    hits = {"grouped": 0, "ungrouped": 0}
    for _ in range(25):
        errors = 0.8 * rng.normal(size=15)[groups] + 0.6 * rng.normal(size=300)
        for name, ids in (("grouped", groups), ("ungrouped", np.arange(300))):
            rows = ScoredRows(errors, np.zeros(300), np.ones(300), ids)
            low, high = estimate_metrics(rows)[0].interval
            hits[name] += low <= 1 <= high
    assert hits["grouped"] >= 21 > hits["ungrouped"]


def test_group_column_is_used_and_its_absence_reported(fit_model, houses):
    frame = houses.assign(street=[f"S{index // 10}" for index in range(400)]).drop(columns="ratio")
    model = fit_model(frame.head(160), "price", group="street")
    assert "24 groups" in repr(model.evaluate(frame.tail(240)))
    with pytest.warns(DataWarning, match="'street'.*independent"):
        model.evaluate(frame.tail(240).drop(columns="street"))


def test_training_table_is_recognised_in_any_order(price_model, houses, run_command):
    result = run_command("evaluate", price_model, houses.head(160).iloc[::-1, ::-1])
    assert "training table" in result.stdout
    assert "training table" not in run_command("evaluate", price_model, houses.tail(160)).stdout


@pytest.mark.filterwarnings("ignore::featlab.DataWarning")
def test_training_table_is_recognised_after_rounding(price_model, houses):
    assert price_model.evaluate(houses.head(160).round(2)).is_training_table


def test_overlap_with_training_rows_is_reported(fit_model):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(2000, 3)), columns=["size", "age", "y"])
    model = fit_model(frame[:1000])
    with pytest.warns(DataWarning, match="About [67]0% of these rows are training rows"):
        assert not model.evaluate(frame[350:1350]).is_training_table
    assert model.evaluate(frame[1000:]).training_overlap == 0


@pytest.mark.parametrize("level_count", [2, 6, 12, 30, 10_000])
def test_chance_repeats_are_no_overlap(level_count):
    rng = np.random.default_rng(0)
    for _ in range(10):
        old, new = (
            {
                name: Column(name, "number", rng.integers(level_count, size=3000) * 1.0)
                for name in "abc"
            }
            for _ in range(2)
        )
        encoders = [ColumnEncoder.fit(column, "plain") for column in old.values()]
        ensemble = Ensemble(TargetEncoder("y"), {"plain": encoders}, [])
        sketch = build_row_sketch(ensemble, old, np.zeros(3000))
        assert estimate_overlap(sketch, ensemble, new, np.zeros(3000)) == 0
        assert len(sketch.bits) * 4 < 3000 / 4 + 8  # A quarter of a bit for each row.


def test_built_in_table_can_be_evaluated(fit_model):
    model = fit_model("sklearn:diabetes", "progression", input=["bmi", "age"])
    with pytest.warns(DataWarning, match="training table"):
        model.evaluate("sklearn:diabetes")


def test_drifted_input_is_named(price_model, houses):
    shifted = houses.tail(240).assign(size=lambda frame: frame["size"] + 35)
    assert [drift.column for drift in price_model.evaluate(shifted).drift] == ["size"]


def test_group_level_column_raises_no_false_drift():
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(20), 30)
    alarm_count = 0
    for _ in range(30):
        old, new = (Column("x", "number", rng.normal(size=20)[groups]) for _ in range(2))
        alarm_count += len(find_drift({"x": build_profile(old, groups)}, {"x": new}, groups))
    assert alarm_count <= 1


def test_unseen_class_and_missing_target_are_reported(dear_model, houses):
    y = (houses.price > 320_000).astype(str).to_numpy(object)
    y[:3], y[3:5] = "maybe", None
    with pytest.warns(DataWarning) as caught:
        evaluation = dear_model.evaluate(houses, y)
    counts = {each.message.code: each.message.count for each in caught}
    assert (counts["unseen_class"], counts["missing_target"]) == (3, 2)
    assert evaluation.report().to_dict()["rows"] == 398


@pytest.mark.parametrize("row_count", [1, 2, 30])
def test_single_class_table_has_no_auc(dear_model, houses, run_command, row_count):
    new = houses.dropna().tail(row_count).assign(dear=True)
    report = json.loads(run_command("evaluate", dear_model, new, "--format", "json").stdout)
    assert {"accuracy", "auc"} & {metric["name"] for metric in report["metrics"]} == {"accuracy"}


def test_absent_target_is_named(price_model, houses):
    with pytest.raises(InputError, match="'price'"):
        price_model.evaluate(houses.drop(columns="price"))


def test_command_prints_metrics_and_plots(price_model, dear_model, houses, run_command):
    new = houses.tail(240).assign(dear=houses.price > 320_000)
    report = json.loads(run_command("evaluate", price_model, new, "--format", "json").stdout)
    for metric, expected in zip(
        report["metrics"], price_model.evaluate(new).metrics.values(), strict=True
    ):
        assert (metric["name"], metric["value"]) == (expected.name, pytest.approx(expected.value))
        assert metric["interval"][0] < metric["value"] < metric["interval"][1]
    for model, title in ((price_model, "against actual"), (dear_model, "Calibration curve")):
        plot = run_command("evaluate", model, new).stdout.partition(title)[2]
        assert sum("⠀" < character <= "⣿" for character in plot) > 30


def test_fit_writes_the_predictions_behind_its_score(houses, run_command, tmp_path):
    frame = houses.head(160).assign(price=houses.price.mask(houses.index == 3))
    options = "--target price --drop ratio -o model --predictions out.csv --format json"
    report = json.loads(run_command("fit", frame, *options.split()).stdout)
    written = pd.read_csv(tmp_path / "out.csv", dtype={"id": str})
    assert list(written.id) == list(frame.id.drop(3)) == list(frame.id[written.row - 1])
    error = metrics.root_mean_squared_error(written.actual, written.prediction)
    assert error == pytest.approx(report["held_out"], rel=1e-4)
    assert error == pytest.approx(report["metrics"][0]["value"])


def test_out_of_fold_labels_keep_their_dtype(dear_model, houses):
    frame = dear_model.get_out_of_fold_predictions()
    assert frame.actual.equals(houses.price.head(160).gt(320_000).rename("actual"))
    assert frame.prediction.dtype == bool


def test_inspect_describes_a_model(price_model, run_command):
    text = run_command("inspect", price_model).stdout
    report = json.loads(run_command("inspect", price_model, "--format", "json").stdout)
    assert (report["version"], report["seed"]) == (featlab.__version__, 0)
    assert report["roles"] == {"size": "input", "colour": "input", "ratio": "output"}
    assert report["validation"]["kind"] == "random"
    assert featlab.inspect("saved.model").to_dict()["schema"] == report["schema"]
    for expected in (
        report["fingerprint"],
        "blue, red",
        "Permutation importance",
        "Warning:",
        "MAE",
    ):
        assert expected in text
