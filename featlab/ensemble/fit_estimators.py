"""Cross-validates the candidates that scikit-learn fits: ridge regression and trees."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import numpy as np
lazy import sklearn

from featlab.datasets.encoders import NumericEncoding, get_input_width
from featlab.datasets.trial import CLASS_LINKS, Subset, create_rng
from featlab.ensemble.candidates import MIN_LARGE_TABLE_ROWS
from featlab.ensemble.cross_validation import CrossValidator
from featlab.ensemble.folds import Supervision
from featlab.ensemble.members import Member, NetMember, create_linear_member
from featlab.ensemble.trees import fit_boosted_trees, fit_extra_trees
from featlab.training.ridge import fit_ridge

_MAX_INPUTS = 1000
_MAX_RIDGE_ROWS = 20_000
_MAX_BOOSTED_CLASSES = 6

type FitFunction = Callable[[Subset, int], Member]


@contextmanager
def start_estimator_fits(validator: CrossValidator) -> Iterator[list[list[Future[Member]]]]:
    """Fits in a thread while the workers train nets. Yields, for each estimator, one future for
    each fold and one for the refit."""
    fold_indices = range(len(validator.supervision.folds))
    thread = ThreadPoolExecutor(1, "featlab-estimators")
    try:
        yield [
            [thread.submit(_fit_fold, validator, *each, index) for index in fold_indices]
            for each in _select_estimators(validator)
        ]
    finally:
        thread.shutdown(wait=False, cancel_futures=True)


def fit_ridge_member(train: Subset, seed: int) -> NetMember:
    """Fits inputs in the linear encoding, on a sample of at most 20,000 rows."""
    rows = np.random.default_rng(seed).permutation(len(train.inputs))[:_MAX_RIDGE_ROWS]
    weights = None if train.weights is None else train.weights[rows]
    ridge = fit_ridge(train.inputs[rows, 1:], train.target[:, rows], weights)
    return create_linear_member("linear", ridge.coefficients, ridge.intercepts)


def _select_estimators(validator: CrossValidator) -> list[tuple[FitFunction, NumericEncoding]]:
    link = validator.supervision.link
    if not 0 < validator.arrays.estimate_input_width(validator.inputs, "plain") <= _MAX_INPUTS:
        return []
    estimators: list[tuple[FitFunction, NumericEncoding]] = []
    if link not in CLASS_LINKS:
        estimators.append((fit_ridge_member, "linear"))
    if validator.row_count < MIN_LARGE_TABLE_ROWS:
        estimators.append((partial(fit_extra_trees, link=link), "plain"))
        if link not in CLASS_LINKS or _can_boost_classes(validator.supervision):
            estimators.append((partial(fit_boosted_trees, link=link), "plain"))
    return estimators


def _can_boost_classes(supervision: Supervision) -> bool:
    pairs = zip(supervision.targets, supervision.folds, strict=True)
    return all(
        len(labels) <= _MAX_BOOSTED_CLASSES and not (labels % 1).any() and np.ptp(labels, 1).all()
        for labels in (targets[:, fold.train] for targets, fold in pairs)
    )


def _fit_fold(
    validator: CrossValidator, fit: FitFunction, encoding: NumericEncoding, index: int
) -> Member:
    arrays, rows = validator.arrays, validator.supervision.folds[index].train
    encoders, _, inputs = arrays.encode_with_unlabelled_rows(validator.inputs, encoding)
    targets = validator.supervision.targets[index][:, rows]
    train = Subset(inputs[rows, : get_input_width(encoders)], targets, arrays.get_weights(rows))
    # Validating the arguments of each tree takes as long as fitting it.
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        return fit(train, int(create_rng(validator.seed, index, 6).integers(2**31)))
