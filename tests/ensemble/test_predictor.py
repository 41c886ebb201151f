"""The fast paths of prediction equal a plain sum over the members."""

from dataclasses import replace

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from featlab.datasets.encoders import ColumnEncoder, TargetEncoder, encode_block, get_input_width
from featlab.ensemble.members import BLOCK_ROW_COUNT, NetMember, TreeMember, Trees
from featlab.ensemble.predictor import Ensemble, limit_blas_threads
from featlab.ensemble.pruning import prune_ensemble
from featlab.tables.table import Column
from featlab.training.forward import Weights, compute_raw_outputs

ROW_COUNT = BLOCK_ROW_COUNT + 700
RNG = np.random.default_rng(0)
COLUMNS = {name: Column(name, "number", RNG.normal(size=ROW_COUNT)) for name in "abc"}
COLUMNS["a"].values[::7] = np.nan
COLUMNS["d"] = Column(
    "d", "category", RNG.integers(50, size=ROW_COUNT) * 1.0, (*map(str, range(50)),)
)
COLUMNS["d"].values[::11] = np.nan
ENCODERS = [ColumnEncoder.fit(column.take(slice(100)), "bins") for column in COLUMNS.values()]
INPUTS = encode_block(ENCODERS, list(COLUMNS.values()), ROW_COUNT)
WIDTH = get_input_width(ENCODERS)
IS_USED = (RNG.random(WIDTH) < 0.6) | (np.arange(WIDTH) == 0)


def create_ensemble(input_scales=IS_USED, classes=()):
    rng, output_count = np.random.default_rng(1), len(classes) or 1

    def draw(*shape):
        return (rng.normal(size=shape) / shape[0] ** 0.5).astype(np.float32)

    def create_net(depth):
        first = draw(WIDTH, 32 if depth else output_count) * np.float32(input_scales)[:, None]
        output = draw(32, output_count).T if depth else first.T
        hidden = (first, draw(32, 32))[:depth]
        return Weights(hidden, (draw(1, 32),) * (depth - 1), output, draw(output_count, 1))

    layouts = [(0, "relu"), (1, "relu"), (1, "relu"), (1, "squareplus"), (2, "relu")]
    members = [
        NetMember(0.2, "bins", activation, [create_net(depth), create_net(depth)])
        for depth, activation in layouts
    ]
    return Ensemble(TargetEncoder("y", classes), {"bins": ENCODERS}, members)


def create_trees(depth):
    """Each node's children are later nodes or itself, so the paths differ in length."""
    rng, nodes = np.random.default_rng(depth), np.arange(300)
    children = np.minimum(nodes[:, None] + rng.integers(1, 40, (300, 2)), 299)
    children = np.where(rng.random((300, 1)) < 0.1, nodes[:, None], children)
    thresholds, values = rng.normal(0, 0.3, (2, 300)).astype(np.float32)
    features = rng.integers(WIDTH // 2, size=300)
    return Trees(nodes[:5], features, thresholds, children, values[:, None], depth)


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-6), ("float64", 1e-12)])
def test_prediction_equals_the_sum_of_nets(precision, tolerance):
    ensemble = replace(create_ensemble(), precision=precision)
    expected = sum(
        member.weight / 2 * compute_raw_outputs(net, INPUTS.astype(float), member.activation)[0]
        for member in ensemble.members
        for net in member.nets
    )
    np.testing.assert_allclose(ensemble.predict(COLUMNS, ROW_COUNT), expected, 0, tolerance)


@pytest.mark.parametrize("depth", [4, 5, 10])
def test_trees_equal_a_plain_traversal(depth):
    trees = create_trees(depth)
    nodes = np.tile(trees.roots, (ROW_COUNT, 1))
    for _ in range(depth):
        is_above = np.take_along_axis(INPUTS, trees.features[nodes], 1) > trees.thresholds[nodes]
        nodes = trees.children[nodes, is_above * 1]
    ensemble = replace(create_ensemble(), members=[TreeMember(1.0, "bins", trees)])
    expected = trees.values[nodes, 0].sum(axis=1, dtype=float)
    np.testing.assert_allclose(ensemble.predict(COLUMNS, ROW_COUNT), expected, 0, 1e-12)


@pytest.mark.parametrize("classes", [(), tuple("abc"), tuple("abcdefghijklm")])
def test_row_does_not_depend_on_its_neighbours(classes, row_tolerance):
    ensemble = create_ensemble(classes=classes)
    expected = ensemble.predict(COLUMNS, ROW_COUNT)
    for row_count in (1, 2, 9, 241, 1000, ROW_COUNT):
        rows = np.random.default_rng(row_count).permutation(ROW_COUNT)[:row_count]
        columns = {name: column.take(rows) for name, column in COLUMNS.items()}
        actual = ensemble.predict(columns, row_count)
        np.testing.assert_allclose(actual, expected[rows], row_tolerance, row_tolerance)


def test_overlapping_limits_restore_blas_threads():
    def get_thread_counts():
        return [each["num_threads"] for each in threadpool_info() if "numpy" in each["filepath"]]

    with threadpool_limits(2):
        expected, first, second = get_thread_counts(), limit_blas_threads(), limit_blas_threads()
        first.__enter__()
        with second:
            first.__exit__(None, None, None)
            assert set(get_thread_counts()) <= {1}
        assert get_thread_counts() == expected


@pytest.mark.parametrize(("error", "is_used"), [(1, IS_USED), (1e-5, np.ones(WIDTH, bool))])
def test_pruning_keeps_small_weights_that_matter(error, is_used):
    pruned = prune_ensemble(create_ensemble(np.where(IS_USED, 1, 1e-4)), COLUMNS, error)
    assert pruned.members[1].find_used_inputs().tolist() == np.flatnonzero(is_used).tolist()


@pytest.mark.parametrize("index", [1, 4], ids=["one_layer", "two_layers"])
def test_pruning_drops_dead_units(index):
    ensemble = create_ensemble()
    scales = np.float32([1e-6] * 12 + [1] * 20)
    member = ensemble.members[index].map_input_weights(lambda weights: weights * scales)
    ensemble = replace(ensemble, members=[member])
    pruned = prune_ensemble(ensemble, COLUMNS, 1e-3)
    assert max(net.hidden[0].shape[1] for net in pruned.members[0].nets) == 20
    np.testing.assert_allclose(pruned.predict(COLUMNS, 99), ensemble.predict(COLUMNS, 99), 0, 1e-4)


@pytest.mark.parametrize(("error", "member_count"), [(1, 4), (0.01, 5)])
def test_pruning_drops_a_negligible_member(error, member_count):
    ensemble = create_ensemble()
    members = [*ensemble.members[:-1], ensemble.members[-1]._replace(weight=0.002)]
    pruned = prune_ensemble(replace(ensemble, members=members), COLUMNS, error)
    assert len(pruned.members) == member_count
    assert sum(member.weight for member in pruned.members) == pytest.approx(0.802)
