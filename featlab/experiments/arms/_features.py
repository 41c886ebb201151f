"""Reads extra features and adds inputs, for the arms whose fits transform a trial's data."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from featlab.datasets.trial import Subset, TrialData, create_rng
from featlab.training.spec import FitTask


def read_feature(
    data: TrialData, name: str, task: FitTask, shuffle: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the training and the halt values as (columns, rows), NaN where missing."""
    train, halt = data.outputs[name].values, data.outputs[name].halt_values
    assert halt is not None
    if not shuffle:
        return train, halt
    rng = create_rng(task.spec.seed, task.trial, 2, zlib.crc32(name.encode()))
    return rng.permutation(train, axis=1), rng.permutation(halt, axis=1)


def drop_test_rows(data: TrialData) -> TrialData:
    return replace(data, test=Subset(data.test.inputs[:0], data.test.target[:, :0]))


def set_inputs(data: TrialData, features: Mapping[str, Sequence[np.ndarray]]) -> TrialData:
    """Feeds in each feature's training, halt and test values, given as (columns, rows).

    A feature that has input columns of that width is overwritten, which keeps the net's shape and
    initial weights. Any other is appended.
    """
    slices = dict(data.input_slices)
    end = max((columns.stop for columns in slices.values()), default=1)
    for name, (values, *_) in features.items():
        if name not in slices or slices[name].stop - slices[name].start != len(values):
            slices[name] = slice(end, end := end + len(values))
    subsets = []
    for index, subset in enumerate((data.train, data.halt, data.test)):
        inputs = np.pad(subset.inputs, ((0, 0), (0, max(end - subset.inputs.shape[1], 0))))
        for name, values_by_subset in features.items():
            inputs[:, slices[name]] = values_by_subset[index].T
        subsets.append(subset._replace(inputs=inputs))
    train, halt, test = subsets
    return replace(data, train=train, halt=halt, test=test, input_slices=slices)
