import pickle

import numpy as np
import pandas as pd
import pytest

from featlab._base.errors import InputError
from featlab.datasets.table_spec import TableSpec, parse_table_spec
from featlab.datasets.tabular import load_tabular_dataset, restore_tabular_dataset
from featlab.datasets.validation.scheme import AmbiguousValidationError, ValidationScheme
from featlab.tables.read import read_table


def make_rows(row_count, effect=0.0, **columns):
    x, noise = np.random.default_rng(0).normal(size=(2, row_count))
    return pd.DataFrame({**columns, "x": x, "y": x + noise + effect})


def make_groups(name, group_count=30, group_size=5, pattern=None, **columns):
    ids = np.repeat(np.arange(group_count), group_size)
    effects = 3 * np.random.default_rng(1).normal(size=group_count)
    labels = ids + 1 if pattern is None else [pattern.format(each) for each in ids]
    return make_rows(len(ids), effects[ids], **{name: labels}, **columns)


def make_panel(name, group_count, time_count, trend=0.0):
    frame = make_groups(name, group_count, time_count)
    steps = np.tile(np.arange(time_count), group_count)
    dates = pd.date_range("2020-01-01", periods=time_count, freq="MS")[steps]
    return frame.assign(month=dates, y=frame["y"] + trend * steps / time_count)


def make_dates(offsets):
    return pd.Timestamp("2020-01-01") + pd.to_timedelta(offsets, unit="D")


def shuffle(frame):
    return frame.sample(frac=1, random_state=0)


def load_dataset(frame, may_ask=True, **options):
    spec = parse_table_spec({"target": "y", **options})
    return load_tabular_dataset(spec, read_table(frame), may_ask=may_ask)


def get_scheme(frame, **options):
    scheme = load_dataset(frame, **options).validation
    return scheme.kind, scheme.group, scheme.time


RANDOM = ("random", None, ())
RNG = np.random.default_rng(2)
RANDOM_DAYS = RNG.integers(0, 2000, 300)
DAILY = make_dates(np.arange(300))


class TestIds:
    @pytest.mark.parametrize(
        "name", ["patient_id", "PatientID", "patientid", "subject", "schoolNR", "id", "lesion_id"]
    )
    @pytest.mark.parametrize("pattern", [None, "P{:03}"])
    def test_repeating_id_groups_rows(self, name, pattern):
        frame = shuffle(make_groups(name, pattern=pattern))
        dataset = load_dataset(frame)
        assert (dataset.validation.kind, dataset.input_names) == ("grouped", ("x",))
        assert name in dataset.validation.describe()
        ids = frame[name].to_numpy()
        for train, validation in dataset.arrays.splitter.split_folds(0, 5):
            assert set(ids[train]).isdisjoint(ids[validation])

    @pytest.mark.parametrize("pattern", [None, "K{}"])
    def test_id_is_recognised_by_its_values(self, pattern):
        assert get_scheme(make_groups("kennung", pattern=pattern)) == ("grouped", "kennung", ())

    def test_shuffled_codes_need_a_group_attribute(self):
        frame = make_groups("kennung", pattern="K{}")
        assert get_scheme(shuffle(frame)) == RANDOM
        frame["size"] = np.repeat(np.random.default_rng(0).normal(size=30), 5)
        assert get_scheme(shuffle(frame)) == ("grouped", "kennung", ())

    def test_few_named_groups_are_grouped(self):
        assert get_scheme(make_groups("patient_id", 4, 20)) == ("grouped", "patient_id", ())

    @pytest.mark.parametrize(
        ("name", "count"),
        [("sex", 2), ("region", 30), ("region_id", 12), ("school", 4), ("subject", 5), ("paid", 9)],
    )
    @pytest.mark.parametrize("pattern", [None, "{}th"])
    def test_category_is_not_an_id(self, name, count, pattern):
        assert get_scheme(make_groups(name, count, 10, pattern)) == RANDOM

    def test_sorted_quantity_is_not_an_id(self):
        dose = np.repeat(np.arange(30), 5)
        assert get_scheme(make_rows(150, dose / 3, dose=dose)) == RANDOM

    def test_unique_id_does_not_group(self):
        assert get_scheme(make_groups("patient_id", 100, 1)) == RANDOM

    @pytest.mark.parametrize(("clinic_count", "expected"), [(25, "clinic_id"), (5, "patient_id")])
    def test_outer_id_is_used_if_it_has_enough_groups(self, clinic_count, expected):
        clinic_ids = np.arange(300) * clinic_count // 300
        assert get_scheme(make_groups("patient_id", 100, 3, clinic_id=clinic_ids))[1] == expected

    def test_crossed_ids_ask_only_if_both_matter(self):
        item_ids = RNG.integers(0, 25, 400)
        frame = make_groups("user_id", 40, 10, item_id=item_ids)
        assert get_scheme(frame) == ("grouped", "user_id", ())
        with pytest.raises(AmbiguousValidationError, match="--group item_id"):
            load_dataset(frame.assign(y=frame["y"] + item_ids % 5 * 2))


class TestTimes:
    @pytest.mark.parametrize(
        ("frame", "expected"),
        [
            (make_rows(300, when=DAILY), ("when",)),
            (shuffle(make_rows(300, when=DAILY)), ("when",)),
            (make_rows(300, when=make_dates(np.sort(RANDOM_DAYS))[::-1]), ("when",)),
            (make_rows(300, RANDOM_DAYS / 400, sale_date=make_dates(RANDOM_DAYS)), ("sale_date",)),
            (make_rows(300, t=np.arange(300)), ("t",)),
            (make_rows(300, year=np.tile(np.arange(2000, 2020), 15)), ("year",)),
            (
                shuffle(make_rows(300, day=DAILY.day, month=DAILY.month, year=DAILY.year)),
                ("year", "month", "day"),
            ),
        ],
    )
    def test_time_series_is_validated_forward(self, frame, expected):
        assert get_scheme(frame) == ("forward", None, expected)

    @pytest.mark.parametrize(
        "frame",
        [
            make_rows(300, birth_date=DAILY),
            make_rows(300, DOB=make_dates(np.sort(RANDOM_DAYS))),
            make_rows(300, RANDOM_DAYS / 400, data_nascita=make_dates(-10 * RANDOM_DAYS)),
            make_rows(300, RANDOM_DAYS / 400, col3=make_dates(-10 * RANDOM_DAYS)),
            make_rows(300, RANDOM_DAYS / 400, year=1990 + RANDOM_DAYS // 100),
            make_rows(300, date=make_dates(RANDOM_DAYS)),
            make_rows(240, hour=np.arange(240) % 24),
        ],
    )
    def test_other_times_are_not_a_series(self, frame):
        assert get_scheme(frame) == RANDOM

    def test_series_without_time_column_is_validated_in_row_order(self):
        a, b, c = np.random.default_rng(0).normal(size=(3, 400)).cumsum(axis=1)
        frame = pd.DataFrame({"a": a, "b": b, "y": a + c})
        dataset = load_dataset(frame)
        assert dataset.validation.label == "forward in time by row order"
        folds = dataset.arrays.splitter.split_folds(0, 5)
        assert all(fold.train.max() < fold.validation.min() for fold in folds)
        for other in (shuffle(frame), frame.sort_values("a"), frame.sort_values("y")):
            assert get_scheme(other) == RANDOM
        assert get_scheme(make_rows(100, z=a[:100] % 1).iloc[np.arange(400) // 4]) == RANDOM

    def test_repeated_time_option_is_one_key(self):
        frame = shuffle(make_rows(240, day=np.arange(240) // 24, hour=np.arange(240) % 24))
        dataset = load_dataset(frame, time=["day", "hour"])
        assert dataset.input_names == ("day", "hour", "x")
        for train, validation in dataset.arrays.splitter.split_folds(0, 5):
            assert frame.index[train].max() + 1 == frame.index[validation].min()

    def test_time_counter_is_an_input(self):
        frame = make_rows(300, row=np.arange(300), day=np.arange(300))
        assert load_dataset(frame).input_names == ("day", "x")
        assert load_dataset(frame, time="row").input_names == ("x",)

    def test_single_time_may_be_a_string(self):
        assert TableSpec(target="y", time="day").time == ("day",)

    def test_undated_rows_are_never_validated(self):
        dataset = load_dataset(make_rows(300, date=DAILY.where(np.arange(300) % 50 > 0)))
        rows = np.concatenate(
            [rows for f in dataset.arrays.splitter.split_folds(0, 5) for rows in f]
        )
        assert set(rows) == {row for row in range(300) if row % 50}
        assert [each.count for each in dataset.warnings if each.code == "missing_time"] == [6]


class TestIdsWithTimes:
    @pytest.mark.parametrize("options", [{}, {"group": "shop_id", "time": "month"}])
    def test_panel_forecasts_the_same_groups(self, options):
        frame = make_panel("shop_id", 10, 24)
        dataset = load_dataset(frame, **options)
        assert dataset.validation.kind == "panel"
        assert len(dataset.arrays.columns["shop_id"].levels) == 10
        train, halt, test = (frame.iloc[rows] for rows in dataset.arrays.splitter.split_trial(0, 0))
        assert (
            train["month"].max() < halt["month"].min() <= halt["month"].max() < test["month"].min()
        )
        assert train["shop_id"].nunique() == test["shop_id"].nunique() == 10

    def test_visits_without_trend_are_grouped(self):
        assert get_scheme(make_panel("patient_id", 30, 12)) == ("grouped", "patient_id", ())

    def test_drifting_cohorts_are_validated_on_later_groups(self):
        frame = make_groups("patient_id", 60, date=DAILY)
        assert get_scheme(frame) == ("grouped", "patient_id", ())
        frame["y"] += np.arange(300) / 20
        assert get_scheme(frame) == ("grouped_forward", "patient_id", ("date",))

    def test_disagreeing_schemes_ask(self):
        frame = make_panel("patient_id", 30, 12, trend=4)
        with pytest.raises(AmbiguousValidationError, match="patient_id --time month") as raised:
            load_dataset(frame)
        choices = pickle.loads(pickle.dumps(raised.value)).choices
        assert [get_scheme(frame, **each.options)[0] for each in choices] == ["grouped", "panel"]
        dataset = load_dataset(frame, may_ask=False)
        assert dataset.validation.kind == "grouped"
        assert "ambiguous_validation" in {each.code for each in dataset.warnings}


SCHEME_FRAMES = [make_rows(50), make_groups("patient_id"), make_panel("shop_id", 10, 24)]


def test_split_random_overrides_inference():
    assert [get_scheme(frame, split="random") for frame in SCHEME_FRAMES] == [RANDOM] * 3
    with pytest.raises(InputError, match="contradicts --time"):
        load_dataset(SCHEME_FRAMES[2], split="random", time="month")


@pytest.mark.parametrize("frame", SCHEME_FRAMES)
def test_splits_do_not_depend_on_how_they_were_requested(frame, tmp_path):
    frame = frame.assign(z=np.sin(frame["x"] * 99))
    frame.to_csv(path := tmp_path / "table.csv", index=False)
    expected = load_dataset(frame, train_only="z")
    datasets = [
        load_dataset(frame, extra="z"),
        load_dataset(frame, drop=frame.columns[0]),
        load_dataset(frame, **expected.validation.options),
        load_tabular_dataset(TableSpec(path=str(path), target="y")),
    ]
    for dataset in datasets:
        np.testing.assert_equal(
            dataset.arrays.splitter.split_trial(3, 7), expected.arrays.splitter.split_trial(3, 7)
        )


@pytest.mark.parametrize("frame", SCHEME_FRAMES)
def test_stored_scheme_restores_the_dataset(frame):
    dataset = load_dataset(frame)
    scheme = ValidationScheme.model_validate_json(dataset.validation.model_dump_json())
    restored = restore_tabular_dataset(dataset.spec, dataset.table, scheme)
    assert restored.fingerprint == dataset.fingerprint


def test_format_1_run_infers_nothing():
    table = read_table(make_groups("patient_id", 60, date=DAILY))
    assert restore_tabular_dataset(TableSpec(target="y"), table, None).validation.kind == "random"
    dataset = restore_tabular_dataset(TableSpec(target="y", time="date"), table, None)
    assert (dataset.validation.kind, dataset.input_names) == ("forward", ("x",))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "8dcc4bc939dae0470495bee818c8f444"),
        ({"train_only": ["z"]}, "8dcc4bc939dae0470495bee818c8f444"),
        ({"group": "patient_id"}, "29a1d516b293d2cb13693e26a6382930"),
        ({"time": "date"}, "ff82df85006f902f4618ace58f689adc"),
        ({"group": "patient_id", "time": "date"}, "39f90602d1a713eb4b49ab338ecca66c"),
    ],
)
def test_format_1_run_keeps_its_fingerprint(options, expected, tmp_path):
    """The expected values were computed by the release that wrote format 1."""
    rows, (y, x, z) = np.arange(200), np.random.default_rng(0).normal(size=(3, 200))
    columns = {"patient_id": rows // 5, "shop_id": rows % 10, "date": DAILY[:200]}
    columns |= {"x": x, "leak": 2 * y + 1, "z": z, "y": np.where(rows % 20 == 3, np.nan, y)}
    pd.DataFrame(columns).to_csv(path := tmp_path / "table.csv", index=False)
    spec = TableSpec(path=str(path), target="y", **options)
    assert restore_tabular_dataset(spec, None, None).fingerprint == expected
