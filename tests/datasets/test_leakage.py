import pickle

import numpy as np
import pandas as pd
import pytest

from featlab.datasets.leakage import LeakageError, detect_leakage
from featlab.tables.read import read_table

RNG = np.random.default_rng(0)
A, B, C, NOISE = RNG.normal(size=(4, 3000))
GRADE = RNG.integers(0, 4, 3000)
STAY, SURVIVAL = RNG.integers(1, 30, (2, 3000))
LABELS = np.array(["w", "z", "x", "y"])
SEQUENCE = np.arange(3000) * 0.5


def detect(y, group_ids=None, row_count=None, **inputs):
    columns = read_table(pd.DataFrame({"y": y, **inputs})[:row_count]).columns
    target = columns.pop("y")
    if len(np.unique(target.values)) <= 5:
        target = target.to_category()
    return detect_leakage(target, list(columns.values()), group_ids)


def find_leaking_columns(y, **inputs):
    return [leak.columns for leak in detect(y, **inputs).leaks]


def corrupt(values):
    """Replaces one value in fifty with that of another row."""
    values = values.copy()
    values[7::50] = values[20::50]
    return values


SINGLE_COLUMN_LEAKS = {
    "copy": (A, A),
    "affine": (A, 2 * A + 1),
    "rounded affine": ((10 * A).round(1), (18 * A + 32).round(1)),
    "monotone": (A, np.tanh(A)),
    "nearly straight": (A, np.log(A + 100)),
    "rounded monotone": (A, np.exp(-A).round(2)),
    "partly missing": (A, np.where(B > 0, A, np.nan)),
    "mostly zero": (A.clip(0.5) - 0.5, 3 * A.clip(0.5)),
    "recoded": (LABELS[GRADE], (GRADE * 3) % 4),
    "finer": (LABELS[GRADE // 2], LABELS[GRADE]),
    "flag": (A > 0, np.where(A > 0, "yes", "no")),
    "threshold": (A > 0.5, A),
    "binned target": (LABELS[np.digitize(A, [-1, 0, 1])], A),
    "binned input": (A, LABELS[np.digitize(A, [-1, 0, 1])]),
    "missing by class": (A > 0, np.where(A > 0, B, np.nan)),
}
COMBINED_LEAKS = {
    "sum": (2 * A - B + 5, A, B),
    "rounded sum": ((10 * A + 10 * B).round(2), (10 * A).round(2), (10 * B).round(2)),
    "count as classes": ((A > 0) + GRADE, 1 * (A > 0), GRADE),
    "product": (A * B, A, B),
    "ratio": ((np.exp(A / 4 + 4) / np.exp(B / 9) ** 2).round(2), np.exp(A / 4 + 4), np.exp(B / 9)),
    "comparison": (SURVIVAL <= STAY, SURVIVAL, STAY),
}


@pytest.mark.parametrize("row_count", [200, 3000])
@pytest.mark.parametrize("edit", [np.copy, corrupt])
class TestLeaks:
    @pytest.mark.parametrize("name", SINGLE_COLUMN_LEAKS)
    def test_single_column(self, name, edit, row_count):
        y, x = SINGLE_COLUMN_LEAKS[name]
        assert find_leaking_columns(y, x=edit(x), c=C, row_count=row_count) == [("x",)]

    @pytest.mark.parametrize("name", COMBINED_LEAKS)
    def test_combination(self, name, edit, row_count):
        y, a, b = COMBINED_LEAKS[name]
        assert find_leaking_columns(edit(y), a=a, c=C, b=b, row_count=row_count) == [("a", "b")]


def test_ranks_are_a_leak():
    assert find_leaking_columns(A, x=A.argsort().argsort() / 3000) == [("x",)]


def test_near_copy_reports_its_row_count():
    x = A[:200].copy()
    x[[3, 50, 90, 170]] = [1000, -5, 0, 2]
    (leak,) = detect(A[:200], x=x).leaks
    assert leak.message == "Target leakage: 'x' is a copy of the target 'y' in 196 of 200 rows."


def test_sum_names_only_its_terms():
    b = np.where(C > 1, np.nan, B)
    inputs = {"near": 2 * A - B + NOISE / 10, "a": A, "c": C, "b": b, "twice": 2 * C}
    assert find_leaking_columns(2 * A - B + 5, **inputs) == [("a", "b")]


def test_every_leak_is_found():
    inputs = {"copy": A + B, "a": A, "b": B, "c": C, "remainder": A + B - C}
    columns = {name for names in find_leaking_columns(A + B, **inputs) for name in names}
    assert columns == set(inputs)


STRONG_PREDICTORS = {
    "little noise": (A + NOISE / 100, A),
    "noise below the spacing": (3 * SEQUENCE + NOISE / 10, SEQUENCE),
    "skewed": (3 * np.exp(2 * A) + NOISE / 100, np.exp(2 * A)),
    "doses": (10 * STAY + NOISE, STAY),
    "noisy threshold": (A + NOISE / 20 > 0, A),
    "separate clusters": (A > 0, B + 20 * (A > 0)),
    "adjacent clusters": (A > 0, B + 6 * (A > 0)),
}


@pytest.mark.parametrize("row_count", [200, 3000])
@pytest.mark.parametrize("name", STRONG_PREDICTORS)
def test_strong_predictor_is_reported_but_no_leak(name, row_count):
    y, x = STRONG_PREDICTORS[name]
    report = detect(y, x=x, c=C, row_count=row_count)
    assert not report.leaks
    assert [name for name, _ in report.strong_predictors] == ["x"]


def test_inexact_relations_are_no_leak():
    assert not find_leaking_columns(A + B + NOISE / 100, a=A, b=B)
    assert not find_leaking_columns(A + NOISE / 20 > B, a=A, b=B)
    assert not find_leaking_columns(A, x=np.where(B > -1, A, C))
    assert not find_leaking_columns(A > 0, x=(A > 0) ^ (B > 1.4))


def test_agreeing_on_the_mode_is_no_leak():
    assert not find_leaking_columns(A > 2.2, x=A + B / 2 > 2.5)
    assert not find_leaking_columns(np.where(A > 2, B, 0), x=np.where(A > 2, C, 0))


@pytest.mark.parametrize("y", [A, A > 0, LABELS[GRADE]])
def test_repeated_rows_are_no_leak(y):
    rows = np.repeat(np.arange(30), 3)
    inputs = {"b": B[rows], "c": C[rows], "name": [f"n{row}" for row in rows]}
    assert detect(y[rows], **inputs) == ((), ())
    assert detect(y[rows], group_ids=rows, varying=C[:90], **inputs) == ((), ())


def test_leak_is_found_among_duplicate_rows():
    rows = np.repeat(np.arange(30), 3)
    assert find_leaking_columns(A[rows], x=2 * A[rows] + 1, c=C[rows]) == [("x",)]


@pytest.mark.parametrize("row_count", [6, 12, 20, 40])
def test_small_wide_table_has_no_leak(row_count):
    rng = np.random.default_rng(row_count)
    inputs = {f"x{index}": rng.normal(size=row_count).round(1) for index in range(100)}
    inputs |= {f"c{index}": rng.choice(LABELS, row_count) for index in range(20)}
    for y in (
        rng.normal(size=row_count).round(1),
        np.arange(row_count) < 2,
        np.arange(row_count) % 2,
    ):
        assert not find_leaking_columns(y, **inputs)


def test_error_names_the_remedies():
    error = pickle.loads(pickle.dumps(LeakageError(detect(A, **{"net {cost}": A}).leaks)))
    for flag in ("--train-only", "--drop", "--allow-leakage"):
        assert f"{flag} 'net {{cost}}'" in str(error)
