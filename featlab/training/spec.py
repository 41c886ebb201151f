"""Everything that determines a net's result."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from featlab._base.source_hash import compute_source_hash
from featlab.datasets.trial import TrialData, TrialSource
from featlab.roles import OUTPUT_ROLES, Role
from featlab.training.config import TrainingConfig
from featlab.training.forward import Weights, compute_raw_outputs
from featlab.training.masks import ConnectionMasks, initialize_weights
from featlab.training.result import FitResult

type TaskKey = tuple[str, int]


class DataTransform(Protocol):
    """Changes a trial's data before training. Its `repr` must state all of its parameters."""

    @property
    def features(self) -> tuple[str, ...]:
        """The features that it reads, directly or through the spec's dependencies."""

    def apply(self, data: TrialData, task: FitTask) -> TrialData:
        """Runs in a worker, and leaves `data` unchanged."""


@dataclass(frozen=True, eq=False)
class FitSpec:
    source: TrialSource
    roles: dict[str, Role] = field(repr=False)
    training: TrainingConfig
    seed: int
    extra_weights: dict[str, float] = field(default_factory=dict)
    """Loss weights that replace `training.extra_weight` for the named extra outputs."""
    replicate: int = 0
    """Selects another draw of the initial weights, for the same rows."""
    transform: DataTransform | None = None
    dependencies: tuple[FitSpec, ...] = field(default=(), repr=False)
    """Nets of the same trial whose predictions `transform` uses. They are trained first."""
    estimator: Callable[[TrialData], FitResult] | None = None
    """A model that a worker fits in place of a net. Its `repr` must state its parameters."""

    @classmethod
    def create(
        cls,
        source: TrialSource,
        roles: Mapping[str, Role],
        training: TrainingConfig,
        seed: int,
        *,
        extra_weights: Mapping[str, float] | None = None,
        replicate: int = 0,
        transform: DataTransform | None = None,
        dependencies: tuple[FitSpec, ...] = (),
    ) -> FitSpec:
        """Resets the settings that cannot affect this net, so that equal nets have one key."""
        used: dict[str, Role] = {name: role for name, role in roles.items() if role != "drop"}
        outputs = [name for name, role in used.items() if role in OUTPUT_ROLES]
        if not outputs:
            training = training.model_copy(update={"extra_weight": 0.0})
        if training.uses_line_search:
            training = training.model_copy(update={"input_dropout": 0.0})
        weights = {name: value for name, value in (extra_weights or {}).items() if name in outputs}
        # A transform reads features from `TrialData.outputs`, which holds no test row.
        read: dict[str, Role] = dict.fromkeys(transform.features if transform else (), "output")
        source = source.restrict_to(used | read)
        return cls(source, used, training, seed, weights, replicate, transform, dependencies)

    @cached_property
    def key(self) -> str:
        parts = [
            *(compute_source_hash(), self.data_key, self.roles, self.training.model_dump()),
            *(self.extra_weights, self.replicate, repr(self.transform), repr(self.estimator)),
            [dependency.key for dependency in self.dependencies],
        ]
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]

    @cached_property
    def data_key(self) -> str:
        """Equal for specs whose sources give the same rows."""
        return json.dumps([self.source.identity, self.seed], sort_keys=True)

    @cached_property
    def batch_key(self) -> tuple:
        """Specs with an equal key nearly always share compiled code, and can share a request."""
        training = self.training
        return (
            *(training.hidden, training.layers, training.activation, training.optimiser),
            *(training.epochs, training.check_every, training.batch_size),
            training.weight_decay > 0 or training.input_penalty > 0,
            training.input_dropout > 0,
            self.source.size,
            type(self.transform),
            repr(self.estimator),
        )

    @cached_property
    def check_cost(self) -> float:
        """The approximate number of multiplications from one halt check to the next."""
        training, size = self.training, self.source.size
        width = training.hidden if training.layers else 2
        row_cost = width * (size.inputs + 24 + width * max(training.layers - 1, 0))
        pass_count = 3 * training.check_every * (4 if training.uses_line_search else 1)
        return row_cost * (pass_count * size.train_rows + size.halt_rows)

    @cached_property
    def expected_epochs(self) -> int:
        """A net usually stops after a few times its patience, well short of the epoch limit."""
        return min(self.training.epochs, 3 * self.training.patience or self.training.epochs)

    @cached_property
    def cost(self) -> float:
        """The approximate number of multiplications to train this net, without its dependencies."""
        return self.check_cost * self.expected_epochs / self.training.check_every


class FitTask(NamedTuple):
    """One trial of a spec."""

    spec: FitSpec
    trial: int
    keep_artifacts: bool = False
    """Whether to return the weights and predictions as well as the scores."""
    snapshot_count: int = 0
    """The maximum number of snapshots to record, apart from those of the best and last check."""
    dependency_weights: tuple[Weights, ...] = ()
    """The trained weights of `spec.dependencies`. The scheduler fills them in."""

    @property
    def key(self) -> TaskKey:
        return self.spec.key, self.trial

    def transform_data(self, data: TrialData) -> TrialData:
        """Maps the source's data to the data that this net trains on."""
        return self.spec.transform.apply(data, self) if self.spec.transform else data

    def predict_dependency(self, index: int, inputs: np.ndarray) -> np.ndarray:
        """Returns the raw main outputs of `spec.dependencies[index]`, as (outputs, rows)."""
        activation = self.spec.dependencies[index].training.activation
        return compute_raw_outputs(self.dependency_weights[index], inputs, activation)

    def initialize_weights(self, data: TrialData, connections: ConnectionMasks) -> Weights:
        spec = self.spec
        return initialize_weights(
            data, connections, spec.training, spec.seed, self.trial, spec.replicate
        )
