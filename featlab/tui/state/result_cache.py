"""Caches the costly views of a result, so that the training thread can compute them first.

With hundreds of trials, computing them on each redraw would delay key presses.
"""

import threading
from collections.abc import Callable
from typing import Any

from cachetools import LRUCache, cached

from featlab.experiments.curves import compute_learning_curves
from featlab.experiments.point import Point
from featlab.experiments.result import ExperimentResult
from featlab.experiments.series import compute_grid
from featlab.training.result import HALT

_MAX_ENTRIES = 32


@cached(LRUCache(_MAX_ENTRIES), lambda result, *args: (id(result), *args), threading.Lock())
def _compute_entry(result: ExperimentResult, function: Callable[..., Any], *args: object) -> tuple:
    """The entry references `result`, so that no other object can reuse its id."""
    return result, function(result, *args)


def compute_cached[*Args, T](
    function: Callable[[ExperimentResult, *Args], T], result: ExperimentResult, *args: *Args
) -> T:
    return _compute_entry(result, function, *args)[1]


def precompute_views(result: ExperimentResult, point: Point) -> None:
    compute_cached(ExperimentResult.sentence, result)
    if result.plan.is_grid and len(result.arms) > 1:
        compute_cached(compute_grid, result, "winner", None, None)
    for arm in result.arms:
        compute_cached(compute_learning_curves, result, arm, point, HALT)
