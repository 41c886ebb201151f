"""The arrays of one trial, as every dataset hands them to the engine."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from featlab.roles import Role

Link = Literal["linear", "sigmoid", "logistic", "softmax"]
"""An output unit with its loss: squared error for the first two, cross-entropy for the rest."""

CLASS_LINKS = ("logistic", "softmax")
_MIN_LABELLED_ROWS = 2


class Subset(NamedTuple):
    inputs: np.ndarray
    """(rows, inputs); the first input is 1, for the hidden units' bias."""
    target: np.ndarray
    """(outputs, rows), NaN for an unlabelled row. Classes may have soft labels."""
    weights: np.ndarray | None = None
    """(rows,): each row's relative weight in every loss and metric. None for equal weights."""


class ExtraOutput(NamedTuple):
    values: np.ndarray
    """(outputs, training rows), NaN where missing. Test rows never have these."""
    link: Link
    halt_values: np.ndarray | None = None
    """(outputs, halt rows), encoded like `values`, for early stopping of teachers and feature
    predictors."""


@dataclass(frozen=True)
class TrialData:
    train: Subset
    halt: Subset
    test: Subset
    link: Link
    scale: float
    """Turns an error of the net's output into the task's own units."""
    input_slices: Mapping[str, slice]
    outputs: Mapping[str, ExtraOutput]
    extra_link: Link
    """`softmax` allows a mix of linear outputs and categories."""
    extra_output_capacity: int
    """Extra output units in every net, used or not, so that a change of role keeps its shape."""
    initial_output_bias: np.ndarray | float = 0.0
    """The main output's initial bias."""
    target_offset: float = 0.0
    """The task's target is `target_offset + scale * output`."""
    train_groups: np.ndarray | None = None
    """(training rows,): rows with an equal id stay in one fold. None if rows are independent."""


class DataSize(NamedTuple):
    """An estimate that is the same for every trial. It sizes the batches of nets."""

    train_rows: int
    halt_rows: int
    inputs: int

    @property
    def cell_count(self) -> int:
        return (self.train_rows + self.halt_rows) * self.inputs


class TrialSource(Protocol):
    @property
    def identity(self) -> dict[str, Any]:
        """Everything that decides the rows, as JSON values."""

    @property
    def size(self) -> DataSize: ...

    def restrict_to(self, roles: Mapping[str, Role]) -> TrialSource:
        """Returns this source with the settings that cannot affect a net with `roles` reset."""

    def load_trial(self, seed: int, trial: int, arrays: Any) -> TrialData: ...


def count_labelled_rows(row_count: int, labelled_fraction: float) -> int:
    return min(max(round(labelled_fraction * row_count), _MIN_LABELLED_ROWS), row_count)


def sigmoid(x: np.ndarray) -> np.ndarray:
    values = np.negative(x)  # The rest is in place, since a wide layer outgrows the CPU cache.
    with np.errstate(over="ignore"):
        np.exp(values, out=values)
    values += 1
    return np.divide(1, values, out=values)


def create_rng(seed: int, trial: int, *purpose: int) -> np.random.Generator:
    """Returns a generator that depends only on `seed`, `trial` and the stream ids in `purpose`."""
    return np.random.default_rng([seed, trial, *purpose])


def round_up(size: int, min_step: int = 1, steps: int = 8) -> int:
    """Rounds to one of `steps` sizes per doubling, so that nearby sizes share compiled code."""
    step = max(min_step, (1 << max(size - 1, 1).bit_length()) // (2 * steps))
    return -(-size // step) * step
