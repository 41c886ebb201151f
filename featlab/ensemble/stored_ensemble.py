"""The stored form of an Ensemble.

A field added here needs a default that gives the arithmetic of format 1.
"""

import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field

from featlab.datasets.encoders import ColumnEncoder, NumericEncoding, TargetEncoder, get_input_width
from featlab.ensemble.members import LogLink, Member, NetMember, Precision, TreeMember, Trees
from featlab.ensemble.predictor import Ensemble
from featlab.tables.schema import StoredRecord
from featlab.training.forward import Weights, flatten_weights, unflatten_weights

type Shape = tuple[int, int]


class StoredTargetEncoder(StoredRecord):
    name: str
    classes: tuple[str, ...]
    center: float
    scale: float
    is_nonnegative: bool = False


class StoredColumnEncoder(StoredRecord):
    name: str
    kind: Literal["number", "category", "date"]
    means: tuple[float, ...]
    has_missing_indicator: bool
    levels: tuple[str, ...]
    center: float
    scale: float
    knots: tuple[float, ...]
    periods: tuple[float, ...]
    clip_threshold: float = 4.0


class StoredNet(StoredRecord):
    """The shape of each array, in the order in which `weights.f32` holds them."""

    hidden: tuple[Shape, ...]
    hidden_bias: tuple[Shape, ...]
    output: Shape
    output_bias: Shape


class StoredLogLink(StoredRecord):
    shift: float
    max_output: float


class StoredNetMember(StoredRecord):
    weight: float
    encoding: NumericEncoding
    activation: Literal["relu", "squareplus"]
    nets: tuple[StoredNet, ...]
    log_link: StoredLogLink | None = None


class StoredTreeMember(StoredRecord):
    """`weights.f32` holds the thresholds and values; `trees.i32` the roots, features, children."""

    weight: float
    encoding: NumericEncoding
    sums_probabilities: bool
    tree_count: int = Field(ge=1)
    node_count: int = Field(ge=1)
    output_count: int = Field(ge=1)
    depth: int = Field(ge=0, le=64)


class StoredEnsemble(StoredRecord):
    target: StoredTargetEncoder
    encoders: dict[NumericEncoding, tuple[StoredColumnEncoder, ...]]
    members: tuple[StoredNetMember | StoredTreeMember, ...]
    precision: Precision = "float64"

    @classmethod
    def from_ensemble(cls, ensemble: Ensemble) -> Self:
        keys = StoredColumnEncoder.model_fields
        encoders = {
            encoding: [{key: getattr(encoder, key) for key in keys} for encoder in column_encoders]
            for encoding, column_encoders in ensemble.encoders.items()
        }
        members = [_describe_member(member) for member in ensemble.members]
        content = {"target": asdict(ensemble.target), "encoders": encoders, "members": members}
        return cls.model_validate(content | {"precision": ensemble.precision})

    def to_ensemble(self, arrays: Mapping[str, np.ndarray]) -> Ensemble:
        """Raises ValueError if `arrays` does not match the members' shapes."""
        encoders = {
            encoding: [ColumnEncoder(**dict(encoder)) for encoder in column_encoders]
            for encoding, column_encoders in self.encoders.items()
        }
        reader = _ArrayReader(arrays)
        members = [
            _read_net_member(member, reader)
            if isinstance(member, StoredNetMember)
            else _read_tree_member(member, reader, get_input_width(encoders[member.encoding]))
            for member in self.members
        ]
        if any(map(len, reader.remaining.values())):
            raise ValueError("the arrays are longer than the members' shapes")
        return Ensemble(TargetEncoder(**dict(self.target)), encoders, members, self.precision)


def collect_arrays(ensemble: Ensemble) -> dict[str, np.ndarray]:
    """Returns flat arrays by entry name. The suffix, .f32, .f64 or .i32, sets the stored dtype."""
    floats: list[np.ndarray] = []
    integers: list[np.ndarray] = []
    for member in ensemble.members:
        if isinstance(member, NetMember):
            floats += map(flatten_weights, member.nets)
        else:
            floats += [member.trees.thresholds, member.trees.values.ravel()]
            integers += [member.trees.roots, member.trees.features, member.trees.children.ravel()]
    arrays = {"weights.f32": floats, "trees.i32": integers}
    return {name: np.concatenate(parts) for name, parts in arrays.items() if parts}


class _ArrayReader:
    """Reads consecutive parts of flat arrays."""

    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.remaining = dict(arrays)

    def read_array(self, name: str, *shape: int) -> np.ndarray:
        part, self.remaining[name] = np.split(self.remaining[name], [math.prod(shape)])
        return part.reshape(shape)

    def read_net(self, shapes: StoredNet) -> Weights:
        net = unflatten_weights(self.remaining["weights.f32"], Weights(**dict(shapes)))
        self.read_array("weights.f32", len(flatten_weights(net)))
        return net


def _describe_member(member: Member) -> dict[str, Any]:
    record = member._asdict()
    if isinstance(member, NetMember):
        nets = [net.shapes._asdict() for net in member.nets]
        return record | {"nets": nets, "log_link": member.log_link and member.log_link._asdict()}
    trees = record.pop("trees")
    return record | {
        "tree_count": len(trees.roots),
        "node_count": len(trees.values),
        "output_count": trees.values.shape[1],
        "depth": trees.depth,
    }


def _read_net_member(stored: StoredNetMember, reader: _ArrayReader) -> NetMember:
    log_link = LogLink(**dict(stored.log_link)) if stored.log_link else None
    nets = [*map(reader.read_net, stored.nets)]
    return NetMember(stored.weight, stored.encoding, stored.activation, nets, log_link)


def _read_tree_member(stored: StoredTreeMember, reader: _ArrayReader, width: int) -> TreeMember:
    node_count = stored.node_count
    trees = Trees(
        roots=reader.read_array("trees.i32", stored.tree_count),
        features=reader.read_array("trees.i32", node_count),
        children=reader.read_array("trees.i32", node_count, 2),
        thresholds=reader.read_array("weights.f32", node_count),
        values=reader.read_array("weights.f32", node_count, stored.output_count),
        depth=stored.depth,
    )
    bounds = ((trees.roots, node_count), (trees.children, node_count), (trees.features, width))
    if any(indices.min() < 0 or indices.max() >= bound for indices, bound in bounds):
        raise ValueError("a tree has an index that is out of range")
    if not np.isfinite(trees.values).all():
        raise ValueError("a tree has a value that is not finite")
    return TreeMember(stored.weight, stored.encoding, trees, stored.sums_probabilities)
