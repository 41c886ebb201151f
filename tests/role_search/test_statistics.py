from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from featlab.datasets.arrays import EncodedTable, TableArrays
from featlab.datasets.encoders import ColumnEncoder, encode_columns
from featlab.role_search.association import compute_association_p_values
from featlab.role_search.groups import InputGroups
from featlab.role_search.importance import iter_permuted_outputs
from featlab.role_search.losses import ErrorChange, ValidationSample
from featlab.stats import Estimate
from featlab.tables.read import read_table
from featlab.training.forward import Weights, compute_raw_outputs


def make_sample(cluster_ids, exponent=1.0):
    return ValidationSample(cluster_ids, cluster_ids % 5, exponent)


def read_columns(frame):
    return list(read_table(frame).columns.values())


def test_five_groups_give_t_interval_on_group_means():
    new, old = np.random.default_rng(0).uniform(1, 2, (2, 100))
    groups = np.arange(100) % 5
    change = make_sample(groups).compare(new, old)
    expected = stats.ttest_1samp(np.bincount(groups, new - old) / 20 / old.mean(), 0)
    assert change.interval == pytest.approx(tuple(expected.confidence_interval()))
    assert min(change.increase_p_value, change.decrease_p_value) == pytest.approx(expected.pvalue)


@pytest.mark.parametrize("sizes", [[100], [96, 1, 1, 1, 1]])
def test_one_group_gives_no_verdict(sizes):
    sample = make_sample(np.repeat(np.arange(len(sizes)), sizes))
    change = sample.compare(np.full(100, 0.954), np.ones(100))
    assert str(change) == "-4.6% (no interval)"
    assert change.decrease_p_value == change.non_inferiority_p_value == 1


def test_rmse_change_is_ratio_of_roots():
    new, old = np.random.default_rng(0).uniform(0, 1, (2, 50)) * [[4], [1]]
    change = make_sample(np.arange(50), exponent=0.5).compare(new, old)
    assert change.value == pytest.approx(np.sqrt(new.mean() / old.mean()) - 1)


@pytest.mark.parametrize(
    ("mean", "standard_error", "is_harmless"),
    [(0.0, 0.004, True), (0.0, 0.02, False), (-0.05, 0.02, True), (0.008, 0.0001, False)],
)
def test_harmless_needs_narrow_interval_or_gain(mean, standard_error, is_harmless):
    change = ErrorChange(Estimate(mean, standard_error, 500), 1.0)
    assert (change.non_inferiority_p_value < 0.05) == is_harmless


@pytest.mark.parametrize(
    ("mean", "standard_error", "expected"),
    [
        (238.922, 26.6, "×240 ± 52"),
        (1.5, 0.1, "×2.5 ± 0.2"),
        (0.031, 0.006, "+3.1% ± 1.2%"),
        (-1e-6, 1e-6, "+0.0% ± 0.1%"),
    ],
)
def test_change_format(mean, standard_error, expected):
    assert str(ErrorChange(Estimate(mean, standard_error, 10_000), 1.0)) == expected


def test_row_weights_equal_repeated_rows():
    rng = np.random.default_rng(0)
    (new, old), counts = rng.uniform(1, 2, (2, 40)), rng.integers(4, size=40)
    weighted = ValidationSample(np.arange(40), np.arange(40) % 5, 0.5, counts).compare(new, old)
    rows = np.repeat(np.arange(40), counts)
    repeated = make_sample(rows, 0.5).compare(new[rows], old[rows])
    assert weighted.interval == pytest.approx(repeated.interval)


def test_excluded_fold_has_no_influence():
    sample, losses = make_sample(np.arange(50)), np.ones(50)
    rows, others = next(sample.iter_without_each_fold())
    assert others.compute_error(np.where(rows, 100.0, losses)) == 1


def test_correlated_columns_of_any_kind_are_grouped(make_frame):
    frame = make_frame(200, "abc")
    frame = frame.assign(
        exp_a=np.exp(3 * frame.a),
        b_band=pd.qcut(frame.b, 3, labels=["low", "middle", "high"]).astype(str),
        ward=[f"w{index % 25}" for index in range(200)],
        constant=1,
    )
    expected = [("a", "exp_a"), ("b", "b_band"), ("c",), ("ward",), ("constant",)]
    assert InputGroups.from_columns(read_columns(frame)).names == expected


def test_proxy_of_associated_column_is_not_droppable(make_frame):
    frame = make_frame(300, ["a", "proxy", "junk", "required", "y"])
    frame = frame.assign(proxy=frame.proxy + 0.6 * frame.a, y=frame.y + frame.a - 0.6 * frame.proxy)
    *columns, target = read_columns(frame)
    arrays = TableArrays(target, {column.name: column for column in columns}, None)
    groups = InputGroups.from_columns(columns, ["required"])
    assert groups.get_names(groups.find_associated(arrays)) == ["a"]
    assert groups.get_names(groups.find_droppable(arrays)) == ["junk"]


def test_association_of_flag_and_category_is_anova():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"ward": rng.choice(list("abcd"), 80), "flag": rng.integers(2, size=80)})
    ward, flag = read_columns(frame)
    expected = stats.f_oneway(*(values for _, values in frame.flag.groupby(frame.ward))).pvalue
    assert compute_association_p_values([ward], [flag])[0, 0] == pytest.approx(expected)


def test_association_detects_u_shape_and_missingness(make_frame):
    frame = make_frame(300, ["u", "lab", *(f"junk{index}" for index in range(200)), "y"])
    frame["y"] += frame.u**2
    frame["lab"] = frame.lab.where(frame.y < 1)
    *columns, target = read_columns(frame)
    p_values = compute_association_p_values(columns, [target])[:, 0]
    assert p_values[:2].max() < 1e-6
    assert stats.kstest(p_values[2:], "uniform").pvalue > 0.01


@pytest.mark.parametrize("layer_count", [0, 1, 2])
def test_incremental_permutation_equals_full_forward_pass(make_frame, layer_count):
    rng, columns = np.random.default_rng(0), read_columns(make_frame(40, "abc"))
    encoders = [ColumnEncoder.fit(column, "bins") for column in columns]
    table = EncodedTable(encoders, None, encode_columns(encoders, columns, 40))
    widths = [table.inputs.shape[1], 8, 8][: layer_count + 1]
    net = Weights(
        tuple(rng.normal(size=shape) for shape in pairwise(widths)),
        tuple(rng.normal(size=(1, 8)) for _ in widths[2:]),
        rng.normal(size=(3, widths[-1])),
        rng.normal(size=(3, 1)),
    )
    rows, source_rows = np.arange(40), rng.permutation(40)
    (actual,) = iter_permuted_outputs(net, "relu", table, rows, source_rows, [("a", "c")])
    permuted = [columns[0].take(source_rows), columns[1], columns[2].take(source_rows)]
    expected = compute_raw_outputs(net, encode_columns(encoders, permuted, 40), "relu")
    np.testing.assert_allclose(actual, expected, atol=1e-4)
