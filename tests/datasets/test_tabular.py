"""From a user's table to the rows that the engine receives."""

import numpy as np
import pandas as pd
import pytest

from featlab._base.errors import InputError
from featlab.datasets.leakage import LeakageError
from featlab.datasets.settings import DataSettings
from featlab.datasets.table_spec import parse_table_spec
from featlab.datasets.tabular import load_tabular_dataset, restore_tabular_dataset
from featlab.experiments.experiment import load_experiment
from featlab.experiments.presets import create_table_preset
from featlab.tables.read import read_table

WHOLE_TABLE = DataSettings.model_construct(train_rows=0, noise=0)


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    x, later = rng.normal(size=(2, 200))
    colour = rng.choice(["red", "blue", "green"], 200)
    y = x + rng.normal(size=200)
    return pd.DataFrame({"id": np.arange(1, 201), "x": x, "colour": colour, "later": later, "y": y})


def load_dataset(frame, **options):
    spec = parse_table_spec({"target": "y", **options})
    return load_tabular_dataset(spec, read_table(frame, spec.read_options))


def get_warning(dataset, code):
    (warning,) = (each for each in dataset.warnings if each.code == code)
    return warning


def test_encoders_are_fitted_on_training_rows(frame):
    dataset = load_dataset(frame, train_only=["later"])
    arrays, source = dataset.arrays, dataset.create_source(WHOLE_TABLE)
    before = source.load_trial(0, 0, arrays)
    _, halt, test = arrays.splitter.split_trial(0, 0)
    for column in (arrays.target, arrays.columns["x"], arrays.columns["later"]):
        column.values[np.r_[halt, test]] = 1e6
    arrays.columns["colour"].values[test] = np.nan
    after = source.load_trial(0, 0, arrays)
    np.testing.assert_array_equal(before.train.inputs, after.train.inputs)
    np.testing.assert_array_equal(before.train.target, after.train.target)
    np.testing.assert_array_equal(before.outputs["later"].values, after.outputs["later"].values)


def test_train_only_column_cannot_be_an_input(frame):
    assert "later" not in load_dataset(frame, train_only=["later"]).input_names
    preset = create_table_preset(parse_table_spec({"target": "y", "train_only": "later"}))
    with pytest.raises(InputError, match="only in training"):
        load_experiment(preset, {"arms": {"mine": {"later": "both"}}}, read_table(frame))
    with pytest.raises(InputError, match="cannot be both"):
        load_dataset(frame, train_only=["later"], input=["later"])


def test_id_is_excluded_unless_requested(frame):
    dataset = load_dataset(frame)
    assert list(dataset.excluded) == [get_warning(dataset, "excluded").column] == ["id"]
    assert load_dataset(frame, input=["id"]).input_names == ("id", "x", "colour", "later")
    assert load_dataset(frame, input=["x"]).input_names == ("x",)


def test_rows_without_target_are_counted(frame):
    frame.loc[:6, "y"] = None
    dataset = load_dataset(frame)
    assert dataset.table_rows.tolist() == list(range(7, 200))
    assert get_warning(dataset, "missing_target").count == 7


def test_input_without_labelled_values_is_excluded(frame):
    frame.loc[:6, "y"] = None
    frame.loc[7:, "later"] = None
    dataset = load_dataset(frame)
    assert dataset.input_names == ("x", "colour")
    assert any(each.column == "later" and each.code == "excluded" for each in dataset.warnings)


def test_extreme_target_is_named_by_row(frame):
    assert "extreme_target" not in {each.code for each in load_dataset(frame).warnings}
    frame["y"] += 10
    frame.loc[:6, "y"] = None
    frame.loc[41, "y"] = 1234.5
    warning = get_warning(load_dataset(frame), "extreme_target")
    assert "row 42." in warning.message
    assert "1234.5" in warning.detail
    assert "1234.5" not in warning.message


def test_sentinel_in_target_is_refused(frame):
    frame.loc[:4, "y"] = -999
    with pytest.raises(InputError, match="--missing y=-999"):
        load_dataset(frame)
    assert load_dataset(frame, missing="y=-999").arrays.row_count == 195
    assert load_dataset(frame, kinds={"y": "number"}).arrays.row_count == 200


def test_dropped_column_raises_no_warning(frame):
    frame.loc[:4, "later"] = -999
    assert "later" in {each.column for each in load_dataset(frame).warnings}
    assert "later" not in {each.column for each in load_dataset(frame, drop="later").warnings}


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda frame: frame.head(2), "At least 10 rows"),
        (lambda frame: frame.head(30).assign(y=4.0), "constant"),
        (lambda frame: frame.assign(later=np.nan), "'later' is missing in every row"),
        (lambda frame: frame.rename(columns={"y": "Y"}), "Did you mean 'Y'"),
    ],
)
def test_unusable_table_is_refused(frame, edit, message):
    with pytest.raises(InputError, match=message):
        load_dataset(edit(frame), train_only=["later"])


def test_class_of_one_row_is_trained_and_reported(frame):
    dataset = load_dataset(frame.head(100).assign(y=["A"] * 50 + ["B"] * 49 + ["C"]))
    source = dataset.create_source(WHOLE_TABLE)
    assert source.load_trial(0, 3, dataset.arrays).train.target.sum(axis=1)[2] == 1
    assert "'C'" in get_warning(dataset, "rare_class").detail


class TestLeakage:
    @pytest.fixture
    def frame(self, frame):
        return frame.assign(later=2 * frame["y"] + 1)

    @pytest.mark.parametrize("options", [{}, {"extra": "later"}, {"allow_leakage": "x"}])
    def test_leaking_input_is_refused(self, frame, options):
        with pytest.raises(LeakageError, match="--train-only later"):
            load_dataset(frame, **options).check_leakage()

    @pytest.mark.parametrize("option", ["train_only", "drop", "allow_leakage"])
    def test_each_remedy_works(self, frame, option):
        dataset = load_dataset(frame, **{option: "later"})
        dataset.check_leakage()
        assert bool(dataset.get_leakage_warnings()) == (option == "allow_leakage")

    def test_only_inputs_in_use_are_checked(self, frame):
        dataset = load_dataset(frame)
        dataset.check_leakage(["x", "colour"])
        assert not dataset.get_leakage_warnings(["x", "colour"])

    def test_strong_predictor_is_reported_only(self, frame):
        dataset = load_dataset(frame.assign(later=frame["y"] + frame["id"] % 7 / 50))
        dataset.check_leakage()
        assert get_warning(dataset, "strong_predictor").column == "later"

    def test_unknown_allowed_column_is_refused(self, frame):
        with pytest.raises(InputError, match="Did you mean 'later'"):
            load_dataset(frame, allow_leakage="latter")


def test_rows_with_train_only_values_are_unlabelled(frame):
    frame.loc[:9, "y"] = frame.loc[:2, "later"] = None
    dataset = load_dataset(frame, train_only="later")
    np.testing.assert_array_equal(dataset.arrays.unlabelled.columns["x"].values, frame["x"][3:10])
    assert get_warning(dataset, "unlabelled_rows").count == 7
    assert get_warning(dataset, "missing_target").count == 3
    assert restore_tabular_dataset(dataset.spec, dataset.table, None).arrays.unlabelled is None


@pytest.mark.parametrize("name", ["x", "colour"])
def test_selective_labelling_is_reported(frame, name):
    at_random = load_dataset(frame.assign(y=frame["y"][::4]), train_only="later")
    assert "unlabelled_shift" not in {each.code for each in at_random.warnings}
    frame.loc[frame[name].rank() > 100, "y"] = None
    assert get_warning(load_dataset(frame, train_only="later"), "unlabelled_shift").column == name


def test_zero_weight_equals_omitting_the_row(frame):
    frame = frame.drop(columns="id").assign(w=np.arange(200) % 4)
    dataset = load_dataset(frame, weight="w")
    assert dataset.fingerprint == load_dataset(frame[frame["w"] > 0], weight="w").fingerprint
    np.testing.assert_array_equal(dataset.arrays.weights, frame["w"][dataset.table_rows])
    assert "w" not in dataset.input_names


@pytest.mark.parametrize(
    ("weights", "options", "message"),
    [
        ([1, 2, -0.5, 1] * 50, {}, "negative in 50 rows, first in row 3"),
        ([1, np.inf] * 100, {}, "missing or infinite"),
        (0, {}, "zero in every row"),
        (["low", "high"] * 100, {}, "must hold numbers"),
        (1, {"input": "w"}, "both an input and the weight"),
    ],
)
def test_invalid_weights_are_refused(frame, weights, options, message):
    with pytest.raises(InputError, match=message):
        load_dataset(frame.assign(w=weights), weight="w", **options)
