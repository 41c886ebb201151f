import numpy as np

from featlab.datasets.validation.unlabelled import UnlabelledRows
from featlab.tables.table import Column

LABELLED_ROWS, UNLABELLED_ROWS = np.arange(0, 60, 2), np.arange(1, 60, 2)


def make_column(values):
    return Column("x", "number", np.asarray(values, dtype=float))


def make_unlabelled(values=range(60), **split_columns):
    columns = {"x": make_column(values), "z": make_column(np.sin(values))}
    return UnlabelledRows.from_columns(columns, UNLABELLED_ROWS, LABELLED_ROWS, **split_columns)


def test_held_out_groups_are_omitted():
    unlabelled = make_unlabelled(group=make_column(np.arange(60) // 6))
    assert unlabelled.select_rows(np.array([0, 29])).tolist() == list(range(3, 27))
    assert unlabelled.take(np.arange(6)).columns["x"].values.tolist() == [1, 3, 5, 7, 9, 11]


def test_later_rows_are_omitted():
    unlabelled = make_unlabelled(time=make_column(range(60)))
    assert unlabelled.select_rows(np.arange(10, 15)).tolist() == list(range(10))
    assert unlabelled.take(np.arange(4)).columns["x"].values.tolist() == [1, 3, 5]


def test_duplicates_of_held_out_rows_are_omitted():
    assert make_unlabelled(np.arange(60) // 2).select_rows(np.arange(25)).tolist() == [
        *range(25, 30)
    ]


def test_refit_uses_every_row():
    unlabelled = make_unlabelled(time=make_column(range(60)), group=make_column(range(60)))
    assert (
        len(unlabelled.select_rows(np.arange(0))) == unlabelled.take(np.arange(30)).row_count == 30
    )
