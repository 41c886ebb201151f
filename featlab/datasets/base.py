"""The interface between a source of data and everything that trains on it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from featlab._base.warnings import DataWarning
from featlab.datasets.settings import DataSettings
from featlab.datasets.trial import DataSize, TrialSource
from featlab.roles import Feature
lazy from featlab.datasets.arrays import TableArrays


class LatentValues(NamedTuple):
    """One variable that a hidden layer may have learned to represent."""

    halt: np.ndarray
    test: np.ndarray


class FunctionGrid(NamedTuple):
    """The true function on a regular grid over the first one or two latent variables."""

    names: tuple[str, ...]
    ranges: tuple[tuple[float, float], ...]
    values: np.ndarray
    """The target, or the probability of class 1. Its last axis is the first variable."""
    inputs: np.ndarray
    """A net's inputs at each grid point, (points, inputs). Extra features are free of noise."""
    train_latents: np.ndarray
    """The grid's variables in the trial's training rows, (variables, rows)."""
    train_target: np.ndarray


class Dataset(ABC):
    """The features and the target of an experiment, and the source of each trial's rows."""

    features: tuple[Feature, ...]
    quality_setting: str | None = None
    """The setting that makes the extra features better or worse, if there is one."""

    @property
    @abstractmethod
    def target_name(self) -> str: ...

    @property
    @abstractmethod
    def classes(self) -> tuple[str, ...]:
        """The class labels. Empty for regression."""

    @property
    @abstractmethod
    def default_settings(self) -> Mapping[str, Any]:
        """Training settings that suit this data better than the global defaults."""

    @property
    def shared_arrays(self) -> TableArrays | None:
        """The table that all trials resample. None if each trial draws its own rows."""
        return None

    @abstractmethod
    def create_source(self, settings: DataSettings) -> TrialSource:
        """Returns the small, picklable object whose `load_trial` a worker calls."""

    @abstractmethod
    def count_training_rows(self, settings: DataSettings) -> tuple[int, int]:
        """Returns the approximate numbers of a trial's labelled and unlabelled training rows."""

    @abstractmethod
    def get_latents(self, settings: DataSettings, seed: int, trial: int) -> dict[str, LatentValues]:
        """Returns the variables to decode from a hidden layer, by name."""

    @property
    def train_only_names(self) -> tuple[str, ...]:
        return tuple(each.name for each in self.features if "input" not in each.allowed_roles)

    @property
    def warnings(self) -> tuple[DataWarning, ...]:
        return self.get_warnings()

    def get_warnings(self, inputs: Iterable[str] | None = None) -> tuple[DataWarning, ...]:
        """Leakage is examined among `inputs`, by default all of them."""
        return ()

    def check_leakage(self, inputs: Iterable[str] | None = None) -> None:  # noqa: B027
        """Raises LeakageError if `inputs` determine the target of a user's table."""

    @abstractmethod
    def check_settings(self, settings: DataSettings) -> None:
        """Raises InputError, before any training, if no trial can be loaded with `settings`."""

    def get_peak_size(self, settings: DataSettings) -> DataSize:
        """For memory limits: `halt_rows` is the most rows that are scored at once."""
        return self.create_source(settings).size

    def get_function_grid(
        self, settings: DataSettings, seed: int, trial: int
    ) -> FunctionGrid | None:
        """Returns None where the true function is unknown."""
        return None

    def with_settings(self, settings: DataSettings) -> Dataset:
        """Returns the dataset after a change of settings. A table is not read again."""
        return self
