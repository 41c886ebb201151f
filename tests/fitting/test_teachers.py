import numpy as np
import pytest

from featlab.training.teachers import FeatureBlocks, compute_log_bayes_factor, compute_soft_labels

LABELLED_ROWS, UNLABELLED_ROWS = np.split(np.arange(500), [30])


@pytest.fixture(scope="module")
def table():
    """The target depends on more inputs than there are labels. The column measures it badly."""
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(500, 40))
    target = inputs.sum(axis=1) / 40**0.5
    column = target + rng.normal(0, 1.5, 500)
    return {"plain": FeatureBlocks(inputs, column[:, None])}, target + rng.normal(0, 0.2, 500)


def label_rows(blocks, target, rows):
    return compute_soft_labels(blocks, LABELLED_ROWS, target[None, :30], None, "linear", rows)[0]


def test_unlabelled_rows_denoise_column(table):
    blocks, target = table
    errors = label_rows(blocks, target, UNLABELLED_ROWS) - target[30:]
    assert np.sqrt(np.mean(errors**2)) < 0.5  # The best function of the column alone has 0.86.


def test_denoised_column_counts_as_evidence(table):
    blocks, target = table
    with_unlabelled, without_unlabelled = (
        compute_log_bayes_factor(blocks, LABELLED_ROWS, target[None, :30], None, rows)
        for rows in (UNLABELLED_ROWS, UNLABELLED_ROWS[:0])
    )
    assert with_unlabelled > max(without_unlabelled, 0) + 3


def test_labelling_training_rows_changes_no_label(table):
    expected = label_rows(*table, UNLABELLED_ROWS)
    np.testing.assert_allclose(label_rows(*table, np.arange(500))[30:], expected, atol=1e-6)
