"""Reduces an arm's nets to a small diagram, from the masks and weights that they train with."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from featlab._base.text import format_count
from featlab.charts.network import NodeIndex
from featlab.datasets.base import Dataset
from featlab.experiments.net_frame import MemberNet

_DRAWN_UNIT_COUNT = 4
_DEEP_DRAWN_UNIT_COUNT = 2
"""With more, the edges between two hidden layers would fill every cell."""
_MAX_UNGROUPED_FEATURES = 2

type _UnitWeights = dict[int, float]
"""For each drawn unit that a feature is connected to, the magnitude of that connection."""


class DiagramNode(NamedTuple):
    """A feature, a group of features with the same connections, or a hidden unit."""

    label: str = ""
    is_extra: bool = False


class WiringDiagram(NamedTuple):
    layers: list[list[DiagramNode]]
    edges: dict[tuple[NodeIndex, NodeIndex], float]
    """The magnitude of each connection."""
    input_magnitudes: dict[str, float]
    """The root mean square of each input feature's weights, over all units."""
    output_magnitudes: dict[str, float]
    caption: str


def build_diagram(dataset: Dataset, nets: Sequence[MemberNet]) -> WiringDiagram:
    """Draws the nets of a blend side by side, sharing the inputs and the main output."""
    training, target = nets[0].spec.training, dataset.target_name
    unit_count = _DRAWN_UNIT_COUNT if training.layers < 2 else _DEEP_DRAWN_UNIT_COUNT
    units_per_net = min(training.hidden, max(unit_count // len(nets), 1))
    units = np.linspace(0, training.hidden - 1, units_per_net).round().astype(int).tolist()
    inputs: dict[str, _UnitWeights] = defaultdict(dict)
    outputs: dict[str, _UnitWeights] = defaultdict(dict)
    magnitudes: tuple[dict[str, float], dict[str, float]] = ({}, {})
    edges: dict[tuple[NodeIndex, NodeIndex], float] = {}

    for net_index, net in enumerate(reversed(nets)):  # The order of a split net's halves.
        masks, extra_slices = net.masks
        nodes = {net_index * units_per_net + index: unit for index, unit in enumerate(units)}
        output_slices = {target: slice(len(net.data.test.target)), **extra_slices}
        if training.layers:
            layer_ends = [
                (inputs, net.data.input_slices, net.weights.hidden[0], masks.hidden[0]),
                (outputs, output_slices, net.weights.output, masks.output),
            ]
        else:
            nodes, main = {0: 0}, output_slices[target]
            matrices = net.weights.output[main].T, masks.output[main].T
            layer_ends = [(inputs, net.data.input_slices, *matrices)]
        for (ends, slices, weights, mask), totals in zip(layer_ends, magnitudes, strict=False):
            for name, rows in slices.items():
                if mask[rows].any():
                    totals[name] = _compute_rms(weights[rows][mask[rows]])
                    connected = {node: x for node, x in nodes.items() if mask[rows, x].any()}
                    ends[name] |= {k: _compute_rms(weights[rows, x]) for k, x in connected.items()}
        for depth in range(1, training.layers):
            edges |= {
                ((depth, start), (depth + 1, end)): abs(net.weights.hidden[depth][lower, upper])
                for start, lower in nodes.items()
                for end, upper in nodes.items()
                if masks.hidden[depth][lower, upper]
            }

    extra_names = {feature.name for feature in dataset.features if feature.is_extra}
    bottom = _group_features(inputs, extra_names)
    top = [(DiagramNode(target), outputs.pop(target, {})), *_group_features(outputs, extra_names)]
    for index, (_, unit_weights) in enumerate(bottom):
        edges |= {((0, index), (1, node)): x for node, x in unit_weights.items()}
    for index, (_, unit_weights) in enumerate(top):
        depth = training.layers
        edges |= {((depth, node), (depth + 1, index)): x for node, x in unit_weights.items()}
    hidden = [[DiagramNode()] * units_per_net * len(nets)] * training.layers
    caption = f"{len(nets)} × " * (len(nets) > 1) + format_count(training.hidden, "unit")
    caption += ", shuffled" * ("shuffled" in nets[-1].spec.roles.values())
    layers = [[node for node, _ in bottom], *hidden, [node for node, _ in top]]
    return WiringDiagram(layers, edges, *magnitudes, caption if hidden else "no hidden layer")


def _group_features(
    weights: dict[str, _UnitWeights], extra_names: set[str]
) -> list[tuple[DiagramNode, _UnitWeights]]:
    """Merges features with the same connections into one node, if there are many."""
    groups: dict[object, list[str]] = defaultdict(list)
    for name, unit_weights in weights.items():
        groups[name in extra_names, frozenset(unit_weights)].append(name)
    nodes = []
    for group in groups.values():
        for names in [group] if len(group) > _MAX_UNGROUPED_FEATURES else [[x] for x in group]:
            label = names[0] if len(names) == 1 else f"{len(names)} cols"
            merged = {
                x: _compute_rms([weights[name][x] for name in names]) for x in weights[names[0]]
            }
            nodes.append((DiagramNode(label, names[0] in extra_names), merged))
    return nodes


def _compute_rms(values: np.ndarray | Sequence[float]) -> float:
    return float(np.sqrt(np.mean(np.square(values))))
