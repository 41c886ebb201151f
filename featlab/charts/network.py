"""Renders a layered network diagram, with the inputs at the bottom."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from rich.text import Text

from featlab.charts.cell_buffer import CellBuffer
from featlab.charts.raster import Stroke, rasterise_strokes
from featlab.charts.text import centre_text
from featlab.charts.theme import ChartTheme

type NodeIndex = tuple[int, int]
"""The index of a layer, and of a node in that layer."""


class Node(NamedTuple):
    label: str
    style: str


class Edge(NamedTuple):
    start: NodeIndex
    end: NodeIndex
    style: str


def render_network(
    layers: Sequence[Sequence[Node]],
    edges: Sequence[Edge],
    width: int,
    height: int,
    theme: ChartTheme,
) -> list[Text]:
    """Later edges are drawn over earlier ones. Only the first and last layers fit labels."""
    buffer = CellBuffer(width, height)
    layer_rows = np.linspace(height - 2, 1, len(layers)).round().astype(int).tolist()

    def get_cell(node_index: NodeIndex) -> tuple[int, int]:
        layer, index = node_index
        return int((index + 0.5) * width / len(layers[layer])), layer_rows[layer]

    strokes = []
    for edge in edges:
        x, y = (np.array([get_cell(edge.start), get_cell(edge.end)]) + 0.5).T
        strokes.append(Stroke(x / width, 1 - y / height, edge.style))
    for column, row, character, style in rasterise_strokes(strokes, width, height, theme.glyphs):
        if row not in layer_rows:
            buffer.set_cell(column, row, character, style)
    for layer, nodes in enumerate(layers):
        for index, node in enumerate(nodes):
            column, row = get_cell((layer, index))
            buffer.set_cell(column, row, "○", node.style)
            if node.label:
                label_width = max(width // len(nodes) - 1, 1)
                label = centre_text(node.label, label_width).plain
                label_row = row - 1 if layer else row + 1
                buffer.write_text(column - (label_width - 1) // 2, label_row, label, node.style)
    return buffer.to_lines()
