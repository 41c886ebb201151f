"""The settings that decide how a net is built and trained."""

from typing import Literal

from pydantic import Field
lazy import numpy as np

from featlab._base.settings import StrictSettings

_LINE_SEARCH_OPTIMISERS = ("cg",)
DESCENT_SETTINGS = ("learning_rate", "momentum", "anneal", "batch_size", "input_dropout")
"""The settings that have no effect on an optimiser with a line search."""


class TrainingConfig(StrictSettings):
    hidden: int = Field(16, ge=1, le=4096, description="Units in each hidden layer.")
    layers: int = Field(1, ge=0, le=3, description="Hidden layers. 0 gives a linear model.")
    activation: Literal["sigmoid", "tanh", "relu", "squareplus"] = Field(
        "sigmoid", description="The hidden units' activation. squareplus is a smooth relu."
    )
    init_range: float = Field(
        0.1, gt=0, le=100, description="Weights start uniform between minus and plus this."
    )
    init_scaling: Literal["fixed", "fan-in"] = Field(
        "fixed", description="fan-in divides init_range by the root of a unit's input count."
    )
    optimiser: Literal["momentum", "adam", "cg"] = Field(
        "momentum", description="Descent with momentum, Adam, or conjugate gradient."
    )
    learning_rate: float = Field(0.1, gt=0, le=1e30, description="The step size of each update.")
    momentum: float = Field(
        0.9, ge=0, lt=1, description="The fraction of the last update that carries over."
    )
    anneal: bool = Field(False, description="Lower the rate linearly to 0 at the epoch limit.")
    weight_decay: float = Field(0.0, ge=0, le=1e6, description="An L2 penalty on the weights.")
    input_penalty: float = Field(
        0.0, ge=0, le=1e6, description="A group lasso penalty that removes weak inputs."
    )
    input_dropout: float = Field(
        0.0, ge=0, lt=1, description="The probability that an update zeroes each input value."
    )
    extra_weight: float = Field(
        1.0, ge=0, le=1e6, description="The weight of each extra output's loss; the main one has 1."
    )
    batch_size: int = Field(
        0, ge=0, le=1_000_000, description="Rows in each update. 0 uses all: one update an epoch."
    )
    epochs: int = Field(2000, ge=1, le=1_000_000, description="The most passes over the rows.")
    check_every: int = Field(10, ge=1, le=1_000_000, description="Epochs between halt checks.")
    patience: int = Field(
        200,
        ge=0,
        le=1_000_000,
        description="Stop after this many epochs with no gain on the halt rows. 0 never stops.",
    )
    tolerance: float = Field(
        0.001, ge=0, lt=1, description="The relative fall in halt loss that counts as a gain."
    )

    @property
    def uses_line_search(self) -> bool:
        """A line search needs the same loss at every step, and uses no learning rate."""
        return self.optimiser in _LINE_SEARCH_OPTIMISERS

    @property
    def check_count(self) -> int:
        """Halt checks up to the epoch limit, including the one before training."""
        return -(-self.epochs // self.check_every) + 1

    @property
    def patience_checks(self) -> int:
        """Checks without a gain after which a net stops. Unreachable if `patience` is 0."""
        return -(-self.patience // self.check_every) or self.check_count

    def get_check_epochs(self, checks: np.ndarray) -> np.ndarray:
        return np.minimum(checks * self.check_every, self.epochs)
