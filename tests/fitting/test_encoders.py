import numpy as np

from featlab.datasets.encoders import ColumnEncoder, encode_output
from featlab.tables.table import Column


def test_unseen_level_is_encoded_as_mean():
    column = Column("c", "category", np.array([0.0, 0, 1]), ("red", "blue"))
    new_column = Column("c", "category", np.arange(3.0), ("blue", "green", "red"))
    blue, green, red = ColumnEncoder.fit(column, "plain").encode(new_column)[0]
    assert red < green == 0 < blue


def test_close_timestamps_stay_distinct():
    times = Column("t", "number", 1.7e9 + 59 * np.arange(20.0))
    assert len(np.unique(ColumnEncoder.fit(times, "plain").encode(times))) == 20


def test_linear_encoding_clips_only_far_beyond_training_range():
    column = Column("x", "number", np.random.default_rng(0).lognormal(size=500))
    values = np.array([0, 1, 3 * column.values.max(), 1e9])
    inputs = ColumnEncoder.fit(column, "linear").encode(Column("x", "number", values))[0]
    slopes = np.diff(inputs) / np.diff(values)
    np.testing.assert_allclose(slopes[1], slopes[0], rtol=1e-5)
    assert 0 < slopes[2] < 1e-5 * slopes[0]


def test_category_output_masks_missing_and_unseen_levels():
    column = Column("c", "category", np.array([2, np.nan, 0, 1]), ("a", "b", "c"))
    output = encode_output(column, slice(3))
    assert output.link == "softmax"
    np.testing.assert_array_equal(output.values.T, [[0, 1], [np.nan] * 2, [1, 0], [np.nan] * 2])
