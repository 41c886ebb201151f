"""The members of an ensemble. Each maps encoded inputs to raw outputs with NumPy alone."""

from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from featlab.datasets.encoders import NumericEncoding
from featlab.training.forward import Weights, flatten_weights, squareplus, unflatten_weights

_PROBABILITY_SMOOTHING = 0.01
# BLAS rounds a row according to the product's shape, and OpenBLAS uses another kernel for the first
# and last 8 rows. So rows are multiplied in overlapping tiles of one size, whose margins are
# discarded, and a row's output does not depend on its index or on the other rows.
_TILE_ROW_COUNT, _TILE_MARGIN = 240, 8
BLOCK_ROW_COUNT = 32 * _TILE_ROW_COUNT
# Rows times trees in one pass, so that the node indices stay within the CPU cache.
_BLOCK_NODE_COUNT = 1 << 15
# Down to this depth, comparing a row at every node is faster than following its path.
_DENSE_DEPTH = 4

type EncodedInputs = dict[NumericEncoding, np.ndarray]
"""A (rows, inputs) array for each encoding."""

Precision = Literal["float32", "float64"]

type Member = NetMember | TreeMember


class LogLink(NamedTuple):
    """Maps a net's output x to exp(min(x, max_output)) - shift."""

    shift: float
    max_output: float


class NetMember(NamedTuple):
    """The mean of some nets. A linear model is a net with no hidden layer."""

    weight: float
    encoding: NumericEncoding
    activation: str
    nets: list[Weights]
    log_link: LogLink | None = None

    def compute_output(
        self, inputs: EncodedInputs, indices: np.ndarray | None = None
    ) -> np.ndarray:
        """Returns (outputs, rows), not yet scaled by `weight`. The nets take the inputs at
        `indices`, by default the first ones."""
        # One wide product for all the nets is faster than a narrow one for each.
        matrices = [*map(_get_first_matrix, self.nets)]
        matrix, edges = np.hstack(matrices), np.cumsum([each.shape[1] for each in matrices])[:-1]
        features = inputs[self.encoding].T
        indices = np.arange(len(matrix)) if indices is None else indices
        raw = np.zeros((len(self.nets[0].output), features.shape[1]))
        for start in range(0, features.shape[1], BLOCK_ROW_COUNT):
            block = raw[:, start : start + BLOCK_ROW_COUNT]
            tiles = _gather_tiles(
                features[:, start : start + BLOCK_ROW_COUNT], indices, matrix.dtype
            )
            for net, sums in zip(self.nets, np.split(matrix.T @ tiles, edges, 1), strict=True):
                block += _propagate_tiles(net, sums, self.activation)[:, : block.shape[1]]
        raw /= len(self.nets)
        if self.log_link:
            return np.exp(np.minimum(raw, self.log_link.max_output)) - self.log_link.shift
        return raw

    def split_nets(self) -> Sequence[Member]:
        return [self._replace(weight=self.weight / len(self.nets), nets=[net]) for net in self.nets]

    def trim_padding(self, width: int) -> NetMember:
        """Removes the weights of padded inputs, so that a saved model does not depend on them."""
        return self.select_inputs(slice(width))

    def astype(self, dtype: Precision) -> NetMember:
        nets = [
            unflatten_weights(flatten_weights(net).astype(dtype), net.shapes) for net in self.nets
        ]
        return self._replace(nets=nets)

    def select_inputs(self, indices: np.ndarray | slice) -> NetMember:
        return self.map_input_weights(lambda weights: weights[indices])

    def find_used_inputs(self) -> np.ndarray:
        return np.flatnonzero(np.hstack([*map(_get_first_matrix, self.nets)]).any(axis=1))

    def map_input_weights(self, function: Callable[[np.ndarray], np.ndarray]) -> NetMember:
        """Applies `function` to each net's first matrix, (inputs, units)."""
        nets = [
            net._replace(hidden=(function(net.hidden[0]), *net.hidden[1:]))
            if net.hidden
            else net._replace(output=function(net.output.T).T)
            for net in self.nets
        ]
        return self._replace(nets=nets)


class Trees(NamedTuple):
    """The nodes of several binary trees, concatenated. A leaf is its own child."""

    roots: np.ndarray
    features: np.ndarray
    thresholds: np.ndarray
    children: np.ndarray
    """(nodes, 2): the child for inputs up to the threshold, then the one for those above it."""
    values: np.ndarray
    """(nodes, outputs)"""
    depth: int

    def sum_leaf_values(self, inputs: np.ndarray) -> np.ndarray:
        """Returns (outputs, rows)."""
        sums = np.zeros((len(inputs), self.values.shape[1]))
        for start in range(0, len(inputs), BLOCK_ROW_COUNT):
            rows = slice(start, start + BLOCK_ROW_COUNT)
            block = np.ascontiguousarray(inputs[rows].T, np.float32)
            tree_count = max(_BLOCK_NODE_COUNT // block.shape[1], 1)
            for leaves in self._iter_leaves(block, tree_count):
                sums[rows] += self.values.take(leaves, axis=0, mode="wrap").sum(0, np.float64)
        return sums.T

    def _iter_leaves(self, block: np.ndarray, tree_count: int) -> Iterator[np.ndarray]:
        """`block` is (inputs, rows). Yields node indices, (`tree_count`, rows), for all trees."""
        row_indices = np.arange(block.shape[1])
        # Node i has entries 2i and 2i + 1 in these, so adding a comparison selects its child.
        children = 2 * self.children.ravel().astype(np.intp)
        offsets = self.features.repeat(2).astype(np.intp) * len(row_indices)
        thresholds = self.thresholds.repeat(2)
        for start in range(0, len(self.roots), tree_count):
            nodes = 2 * self._descend_top_levels(block, self.roots[start : start + tree_count])
            for _ in range(self.depth - _DENSE_DEPTH):
                cells = block.take(offsets.take(nodes, mode="wrap") + row_indices, mode="wrap")
                nodes += cells > thresholds.take(nodes, mode="wrap")
                nodes = children.take(nodes, mode="wrap")
            yield nodes >> 1

    def _descend_top_levels(self, block: np.ndarray, roots: np.ndarray) -> np.ndarray:
        """Returns the node that each row reaches at _DENSE_DEPTH, (trees, rows)."""
        levels = [roots.astype(np.intp)]
        for _ in range(_DENSE_DEPTH):
            levels.append(self.children[levels[-1]].ravel().astype(np.intp))
        # For each node of a level, the index of the descendant that a row would reach from it.
        indices = np.zeros((len(levels[-1]), 1), np.uint8)
        for height, nodes in enumerate(reversed(levels[:-1])):
            is_above = (block[self.features[nodes]] > self.thresholds[nodes, None]).view(np.uint8)
            left, right = indices[::2], indices[1::2]
            indices = left + is_above * (right + (1 << height) - left) if height else is_above
        return levels[-1].take(indices + (np.arange(len(roots)) << _DENSE_DEPTH)[:, None])


class TreeMember(NamedTuple):
    weight: float
    encoding: NumericEncoding
    trees: Trees
    sums_probabilities: bool = False
    """Whether the leaves sum to class probabilities, which are then converted to logits."""

    @property
    def nets(self) -> list[Weights]:
        return []

    def compute_output(
        self, inputs: EncodedInputs, indices: np.ndarray | slice = slice(None)
    ) -> np.ndarray:
        """Returns (outputs, rows), not yet scaled by `weight`."""
        sums = self.trees.sum_leaf_values(inputs[self.encoding].T[indices].T)
        if not self.sums_probabilities:
            return sums
        logs = np.log(sums + _PROBABILITY_SMOOTHING)
        if len(sums) == 1:
            return logs - np.log(1 + _PROBABILITY_SMOOTHING - sums)
        return logs - logs.mean(axis=0)

    def split_nets(self) -> Sequence[Member]:
        return [self]

    def trim_padding(self, width: int) -> TreeMember:
        return self

    def astype(self, dtype: Precision) -> TreeMember:
        return self

    def select_inputs(self, indices: np.ndarray) -> TreeMember:
        """`indices` is sorted, and includes all of `find_used_inputs`."""
        features = np.searchsorted(indices, self.trees.features)
        return self._replace(trees=self.trees._replace(features=features))

    def find_used_inputs(self) -> np.ndarray:
        return np.unique(self.trees.features)


def create_linear_member(
    encoding: NumericEncoding, coefficients: np.ndarray, intercepts: np.ndarray
) -> NetMember:
    """`coefficients` is (outputs, inputs), without the leading bias input."""
    output = np.pad(coefficients, ((0, 0), (1, 0))).astype(np.float32)
    net = Weights((), (), output, np.reshape(intercepts, (-1, 1)).astype(np.float32))
    return NetMember(1.0, encoding, "relu", [net])


def scale_members(members: Sequence[Member], factor: float) -> list[Member]:
    return [member._replace(weight=float(factor * member.weight)) for member in members]


def sum_outputs(members: Sequence[Member], inputs: EncodedInputs) -> np.ndarray:
    return np.sum([member.weight * member.compute_output(inputs) for member in members], axis=0)


def _get_first_matrix(net: Weights) -> np.ndarray:
    return net.hidden[0] if net.hidden else net.output.T


def _gather_tiles(features: np.ndarray, indices: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Converts `features[indices]`, (inputs, rows), to (tiles, inputs, rows with margins).

    The result is a view of one flat array, so the first and last tiles run on into another input's
    values. Those fall in a margin or past the last row, and are discarded.
    """
    tile_size = _TILE_ROW_COUNT + 2 * _TILE_MARGIN
    tile_count = -(-features.shape[1] // _TILE_ROW_COUNT)
    if features.shape[1] < tile_size:  # BLAS needs a stride of at least that.
        features, short = np.zeros((len(features), tile_size), features.dtype), features
        features[:, : short.shape[1]] = short
    row_count = features.shape[1]
    flat = np.empty(_TILE_MARGIN + len(indices) * row_count + tile_size, features.dtype)
    flat[:_TILE_MARGIN], flat[-tile_size:] = 0, 0
    features.take(indices, 0, flat[_TILE_MARGIN:-tile_size].reshape(-1, row_count), mode="wrap")
    flat = flat.astype(dtype, copy=False)
    strides = [step * flat.itemsize for step in (_TILE_ROW_COUNT, row_count, 1)]
    return as_strided(flat, (tile_count, len(indices), tile_size), strides)


def _propagate_tiles(net: Weights, sums: np.ndarray, activation: str) -> np.ndarray:
    """Takes the first layer's `sums`. Returns (outputs, rows), with the last tile's padding."""
    for depth, matrix in enumerate([*net.hidden[1:], net.output.T] if net.hidden else []):
        # `clip` is vectorised for scalar bounds, and `maximum` is not.
        values = sums.clip(0, np.inf, out=sums) if activation == "relu" else squareplus(sums)
        sums = matrix.T @ values
        if depth < len(net.hidden_bias):
            sums += net.hidden_bias[depth].T
    outputs = sums[..., _TILE_MARGIN:-_TILE_MARGIN]
    return outputs.swapaxes(0, 1).reshape(len(net.output), -1) + net.output_bias
