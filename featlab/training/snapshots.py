"""A net's weights at chosen epochs, for playing its training back."""

from functools import cache
from typing import NamedTuple

import numpy as np

from featlab.training.forward import Weights


class Snapshot(NamedTuple):
    epoch: int
    weights: Weights
    """With the extra outputs as well as the main one."""


@cache
def get_snapshot_checks(check_count: int, snapshot_count: int) -> tuple[int, ...]:
    """Returns at most `snapshot_count` check indices in geometric progression, from 0."""
    checks = np.geomspace(1, check_count, snapshot_count).round().astype(int) - 1
    return tuple(np.unique(checks).tolist())
