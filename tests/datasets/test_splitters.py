import pickle

import numpy as np
import pytest

from featlab._base.errors import InputError
from featlab.datasets.validation.construction import create_splitter
from featlab.tables.table import Column


def make_splitter(*columns, **options):
    return create_splitter(*columns, **options)[0]


def make_numbers(values):
    return Column("x", "number", np.asarray(values, dtype=float))


def make_classes(*counts):
    codes = np.repeat(np.arange(len(counts)), counts).astype(float)
    return Column("y", "category", codes, tuple("ABCDE"[: len(counts)]))


def make_noise(row_count, seed=0):
    return make_numbers(np.random.default_rng(seed).normal(size=row_count))


def are_disjoint(keys, subsets):
    key_counts = [len(set(keys[rows])) for rows in subsets]
    return sum(key_counts) == len(set(keys[np.concatenate(subsets)]))


def test_five_trials_test_every_row_once():
    target = make_classes(100, 25)
    splitter = make_splitter(target, [make_noise(125)])
    splits = [splitter.split_trial(7, trial) for trial in range(5)]
    assert sorted(np.concatenate([split.test for split in splits])) == list(range(125))
    for split in splits:
        assert sorted(np.concatenate(split)) == list(range(125))
        counts = [(len(rows), target.values[rows].sum()) for rows in split]
        assert counts == [(80, 16), (20, 4), (25, 5)]


def test_split_depends_on_seed_and_trial_only():
    splitter = make_splitter(make_classes(100, 25), [make_noise(125)])
    split = splitter.split_trial(7, 3)
    np.testing.assert_equal(pickle.loads(pickle.dumps(splitter)).split_trial(7, 3), split)
    assert set(split.test) != set(splitter.split_trial(7, 8).test)
    assert set(split.test) != set(splitter.split_trial(8, 3).test)
    assert list(split.train) != sorted(split.train)


def test_numeric_target_is_stratified_by_quantile():
    splitter = make_splitter(make_numbers(np.arange(200)), [make_noise(200)])
    assert np.bincount(splitter.split_trial(0, 0).test // 10).tolist() == [2] * 20


def test_rare_class_stays_in_training():
    splitter = make_splitter(make_classes(50, 49, 1), [make_noise(100)])
    assert all(99 in splitter.split_trial(0, trial).train for trial in range(10))
    assert all(99 in fold.train for fold in splitter.split_folds(0, 5))


def test_class_of_three_rows_is_trained_and_tested():
    splitter = make_splitter(make_classes(30, 3), [make_noise(33)])
    splits = [splitter.split_trial(0, trial) for trial in range(50)]
    assert all(split.train.max() >= 30 for split in splits)
    assert sum((split.test >= 30).sum() for split in splits) == 30


def test_duplicates_and_groups_stay_together():
    source_rows, group_ids = np.r_[np.arange(200), np.arange(0, 200, 10)], np.arange(220) // 4
    target, x = make_noise(200, 1).take(source_rows), make_noise(200).take(source_rows)
    for trial in range(5):
        assert are_disjoint(source_rows, make_splitter(target, [x]).split_trial(0, trial))
        split = make_splitter(target, [x], group=make_numbers(group_ids)).split_trial(0, trial)
        assert are_disjoint(source_rows, split)
        assert are_disjoint(group_ids, split)


def test_chance_duplicates_are_split_freely():
    x = np.random.default_rng(0).integers(0, 3, (3, 600))
    splitter = make_splitter(make_numbers(x.sum(axis=0)), list(map(make_numbers, x)))
    split, combinations = splitter.split_trial(0, 0), np.array([1, 3, 9]) @ x
    assert set(combinations[split.test]) <= set(combinations[split.train])


@pytest.mark.parametrize("group_count", [3, 4])
def test_few_groups_are_left_out_one_at_a_time(group_count):
    group_ids = np.arange(60) % group_count
    splitter = make_splitter(make_noise(60), [], group=make_numbers(group_ids))
    splits = [splitter.split_trial(0, trial) for trial in range(2 * group_count)]
    assert all(are_disjoint(group_ids, split) and all(map(len, split)) for split in splits)
    tested_rows = np.concatenate([split.test for split in splits])
    assert np.bincount(tested_rows).tolist() == [2] * 60
    assert len(splitter.split_folds(0, 5)) == splitter.fold_count == group_count


@pytest.mark.parametrize("time_count", [7, 60])
def test_training_rows_precede_test_rows(time_count):
    times = np.random.default_rng(0).permutation(np.arange(300) % time_count)
    splitter = make_splitter(make_noise(300), [], time=make_numbers(times))
    for trial in range(10):
        train, halt, test = (times[rows] for rows in splitter.split_trial(0, trial))
        assert train.max() < halt.min() <= halt.max() < test.min()
    assert are_disjoint(times, [splitter.split_trial(0, trial).test for trial in range(5)])
    folds = splitter.split_folds(0, 5)
    assert len(folds) == 5
    assert all(times[fold.train].max() < times[fold.validation].min() for fold in folds)


def test_time_clusters_are_consecutive_blocks():
    times = np.random.default_rng(0).permutation(400)
    splitter = make_splitter(make_noise(400), [], time=make_numbers(times))
    cluster_ids = splitter.cluster_ids[np.argsort(times)]
    assert (np.diff(cluster_ids) >= 0).all()
    assert cluster_ids.max() == 39


def test_time_and_groups_hold_together():
    times, group_ids = np.arange(200), np.arange(200) // 20 * 2 + np.arange(200) % 2
    splitter = make_splitter(
        make_noise(200), [], group=make_numbers(group_ids), time=make_numbers(times)
    )
    for train, halt, test in (splitter.split_trial(0, trial) for trial in range(10)):
        assert train.max() < halt.min() <= halt.max() < test.min()
        assert are_disjoint(group_ids, [train, halt, test])


def test_folds_of_small_and_nested_splitters():
    splitter = make_splitter(make_classes(5, 5), [make_noise(10)])
    folds = splitter.split_folds(0, 20)
    assert sorted(np.concatenate([fold.validation for fold in folds])) == list(range(10))
    assert all(sorted(np.concatenate(fold)) == list(range(10)) for fold in folds)
    inner_folds = splitter.take(np.array([0, 1, 8, 9])).split_folds(0, 2)
    assert [sorted(fold.validation // 2) for fold in inner_folds] == [[0, 1], [0, 1]]


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        (make_noise(30), {"time": make_numbers([np.nan] * 9 + [*range(21)])}, "missing in 9 rows"),
        (make_noise(30), {"group": make_numbers(np.arange(30) % 2)}, "At least 3 groups"),
        (make_noise(30), {"time": make_numbers(np.arange(30) % 3)}, "At least 7 distinct times"),
        (make_classes(2, 2, 2, 2, 2), {}, "too rare"),
    ],
)
def test_unsplittable_rows_are_refused(target, options, message):
    with pytest.raises(InputError, match=message):
        create_splitter(target, [make_noise(len(target.values), 1)], **options)
