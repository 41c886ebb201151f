"""Removes the members, units and inputs that cost prediction time and barely change the outputs."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from featlab.ensemble.members import Member, NetMember, scale_members
from featlab.ensemble.predictor import Ensemble
from featlab.tables.table import Column
from featlab.training.forward import Weights, flatten_weights

_THRESHOLDS = (0.016, 0.008, 0.004, 0.002, 0.001, 0.0005)
# As fractions of the ensemble's.
_MAX_DROPPED_WEIGHT, _MIN_DROPPED_COST = 0.1, 0.2
_MULTIPLICATIONS_PER_TREE_LEVEL = 150
# With a few hundred rows, dropping minor members raises the test error by about 0.1%.
_MIN_ROWS_TO_DROP = 5000
_UNIT_THRESHOLD_RATIO = 0.1
_SAMPLE_SIZE = 500
# The root-mean-square change allowed, in units of the cross-validated RMSE, or of a logit.
# Independent changes of these sizes raise the error by 0.045% and 0.02%.
_MEMBER_TOLERANCE, _INPUT_TOLERANCE = 0.03, 0.02


def prune_ensemble(ensemble: Ensemble, columns: Mapping[str, Column], error: float) -> Ensemble:
    """Keeps training rows' outputs within the tolerance. `error` is the cross-validated score."""
    row_count = len(next(iter(columns.values())).values)
    rows = np.random.default_rng(0).permutation(row_count)[:_SAMPLE_SIZE]
    inputs = ensemble.encode(columns, rows)
    unit = 1 if ensemble.target.classes else error / ensemble.target.scale

    def is_within(pruned: Ensemble, tolerance: float) -> bool:
        change = np.mean(np.square(pruned.compute_raw_outputs(inputs) - expected))
        return bool(change <= (tolerance * unit) ** 2)

    if row_count >= _MIN_ROWS_TO_DROP:
        expected = ensemble.compute_raw_outputs(inputs)
        ensemble = _drop_members(ensemble, lambda pruned: is_within(pruned, _MEMBER_TOLERANCE))
    expected = ensemble.compute_raw_outputs(inputs)
    for threshold in _THRESHOLDS:
        members = [
            _prune_member(member, threshold) if isinstance(member, NetMember) else member
            for member in ensemble.members
        ]
        if is_within(pruned := replace(ensemble, members=members), _INPUT_TOLERANCE):
            return pruned
    return ensemble


def _drop_members(ensemble: Ensemble, is_acceptable: Callable[[Ensemble], bool]) -> Ensemble:
    """Moves the weight of each minor but costly member to the others, if that is acceptable."""
    members = list(ensemble.members)
    total_weight = sum(member.weight for member in members)
    total_cost = sum(map(_estimate_cost, members))
    for member in sorted(members, key=lambda member: member.weight):
        is_costly = _estimate_cost(member) >= _MIN_DROPPED_COST * total_cost
        if not is_costly or member.weight > _MAX_DROPPED_WEIGHT * total_weight:
            continue
        others = [other for other in members if other is not member]
        scaled = scale_members(others, total_weight / sum(other.weight for other in others))
        encoders = {key: ensemble.encoders[key] for key in sorted({m.encoding for m in others})}
        if is_acceptable(pruned := replace(ensemble, encoders=encoders, members=scaled)):
            ensemble, members = pruned, others
    return ensemble


def _estimate_cost(member: Member) -> int:
    """Returns the time to predict a row, in multiplications."""
    if isinstance(member, NetMember):
        return sum(flatten_weights(net).size for net in member.nets)
    return len(member.trees.roots) * member.trees.depth * _MULTIPLICATIONS_PER_TREE_LEVEL


def _prune_member(member: NetMember, threshold: float) -> NetMember:
    """Zeroes each input whose weights, times the stacking weight, are all below `threshold`.
    Gradient steps on the group lasso leave such weights near zero, and never at it."""

    def prune_weights(weights: np.ndarray) -> np.ndarray:
        is_kept = member.weight * np.abs(weights).max(axis=1, keepdims=True) >= threshold
        is_kept[0] = True  # The bias.
        return weights * is_kept

    if member.encoding == "linear":  # Its inputs are unbounded, so a small weight may still matter.
        return member
    if member.activation == "relu" and member.nets[0].hidden:
        min_strength = _UNIT_THRESHOLD_RATIO * threshold
        member = member._replace(nets=[_drop_units(net, min_strength) for net in member.nets])
    return member.map_input_weights(prune_weights)


def _drop_units(net: Weights, min_strength: float) -> Weights:
    """Drops first-layer units that weight decay has shrunk. A unit's strength is the product of the
    norms of its incoming and outgoing weights."""
    first, following, *others = *net.hidden, net.output.T
    strengths = np.linalg.norm(first, axis=0) * np.linalg.norm(following, axis=1)
    is_kept = strengths >= min(min_strength, strengths.max())
    matrices: list[np.ndarray] = [first[:, is_kept], following[is_kept], *others]
    return net._replace(hidden=tuple(matrices[:-1]), output=matrices[-1].T)
