"""Fits tree ensembles with scikit-learn, and exports them as arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
lazy from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor
lazy from sklearn.tree import ExtraTreeRegressor

from featlab.datasets.trial import CLASS_LINKS, Link, Subset
from featlab.ensemble.members import TreeMember, Trees

_EXTRA_TREE_COUNT = 20
_BOOSTED_TREE_COUNT = 32
_MIN_BOOSTING_ROUNDS = 8
_MAX_UNSAMPLED_ROWS = 1000


def fit_extra_trees(train: Subset, seed: int, link: Link) -> TreeMember:
    """Fits inputs in the plain encoding. Class targets may be probabilities.

    On a small table, ExtraTreesRegressor would spend over a third of its time between the trees.
    """
    inputs, targets, weights = train
    rng, trees = np.random.RandomState(seed), []
    sample_size = round(len(inputs) * _get_sample_fraction(len(inputs)))
    for _ in range(_EXTRA_TREE_COUNT):
        rows = rng.permutation(len(inputs))[:sample_size]
        tree = ExtraTreeRegressor(
            max_depth=10, min_samples_leaf=2, max_features=0.8, random_state=rng
        ).fit(
            inputs[rows].astype(np.float32),
            targets.T[rows],
            None if weights is None else weights[rows],
            check_input=False,
        )
        trees.append(tree.tree_)
    values = [tree.value[:, :, 0] / len(trees) for tree in trees]
    return TreeMember(1.0, "plain", _export_trees(trees, values), link in CLASS_LINKS)


def fit_boosted_trees(train: Subset, seed: int, link: Link) -> TreeMember:
    """Fits inputs in the plain encoding. Class labels must be hard, and include every class."""
    inputs, targets, weights = train
    is_class = link in CLASS_LINKS
    booster = (GradientBoostingClassifier if is_class else GradientBoostingRegressor)(
        n_estimators=max(_BOOSTED_TREE_COUNT // len(targets), _MIN_BOOSTING_ROUNDS),
        learning_rate=0.18,
        max_depth=4,
        min_samples_leaf=4,
        max_features=0.5,
        subsample=_get_sample_fraction(len(inputs)),
        random_state=seed,
    ).fit(inputs, targets.argmax(axis=0) if link == "softmax" else targets[0], weights)
    # Each round has one tree for each output.
    trees = [each.tree_ for each in booster.estimators_.ravel()]
    steps = booster.learning_rate * np.eye(len(targets))
    values = [tree.value[:, 0] * steps[index % len(targets)] for index, tree in enumerate(trees)]
    # The initial prediction is not public, so it is recovered from one row.
    raw = (booster.decision_function if is_class else booster.predict)(inputs[:1]).ravel()
    values[0] += raw - _export_trees(trees, values).sum_leaf_values(inputs[:1]).ravel()
    return TreeMember(1.0, "plain", _export_trees(trees, values))


def _get_sample_fraction(row_count: int) -> float:
    """Each tree's rows grow with the square root of the table, as a net's updates do."""
    return min((_MAX_UNSAMPLED_ROWS / row_count) ** 0.5, 1.0)


def _export_trees(trees: Sequence[Any], values: Sequence[np.ndarray]) -> Trees:
    sizes = [tree.node_count for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    children = np.hstack([[tree.children_left, tree.children_right] for tree in trees]).T
    children = np.where(
        children < 0, np.arange(len(children))[:, None], children + np.repeat(roots, sizes)[:, None]
    )
    # Rounding down keeps every comparison with a float32 input unchanged.
    exact = np.concatenate([tree.threshold for tree in trees])
    rounded = exact.astype(np.float32)
    return Trees(
        roots.astype(np.int32),
        np.concatenate([tree.feature for tree in trees]).clip(0).astype(np.int32),
        np.where(rounded > exact, np.nextafter(rounded, np.float32(-np.inf)), rounded),
        children.astype(np.int32),
        np.concatenate(values).astype(np.float32),
        max(tree.max_depth for tree in trees),
    )
