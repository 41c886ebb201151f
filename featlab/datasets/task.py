"""The interface of a synthetic task, and the settings that tasks read."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from featlab._base.settings import StrictSettings
from featlab.datasets.trial import Link


class SyntheticSettings(StrictSettings):
    noise: float = Field(1.0, ge=0, le=1e6, description="The noise level of the extra features.")
    rho: float = Field(
        0.5, ge=-1, le=1, description="The correlation of the extra feature with X in each class."
    )
    train_rows: int = Field(50, ge=2, le=100_000, description="Rows that the nets learn from.")
    labelled_fraction: float = Field(
        1.0, gt=0, le=1, description="The share of training and halt rows that keep their target."
    )
    halt_rows: int = Field(1000, ge=1, le=100_000, description="Rows that decide when to stop.")
    test_rows: int = Field(1000, ge=1, le=100_000, description="Rows that give the final score.")
    output_unit: Literal["sigmoid", "linear"] = Field(
        "sigmoid", description="The output unit for F1, F2 and F3."
    )
    squeeze: float = Field(
        0.0, ge=0, le=0.45, description="Rescale F1, F2 and F3 to [squeeze, 1 - squeeze] to train."
    )
    standardise: bool = Field(
        False, description="Give noisy extra features mean 0 and variance 1 on the training rows."
    )
    input_coding: Literal["0/1", "-1/+1"] = Field("0/1", description="The two values of a bit.")
    gray_span: float = Field(
        3.5, gt=0, le=1000, description="The Gray code covers X from 0.5 minus this to 0.5 plus it."
    )


Encoding = Literal["raw", "binary", "gray"]
ROW_SETTINGS = frozenset({"train_rows", "labelled_fraction", "halt_rows", "test_rows"})


class Samples(NamedTuple):
    """Rows of a task before encoding."""

    latents: np.ndarray
    """(variables, rows). A net sees these only through the task's encoding."""
    target: np.ndarray
    noise: Any
    """The randomness of the extra features, which every noise level shares. None for no noise."""


class Scaling(NamedTuple):
    """A net trains on `offset + factor * value`."""

    offset: Any = 0.0
    factor: Any = 1.0

    @classmethod
    def fit_standardiser(cls, values: np.ndarray) -> Scaling:
        std = values.std(axis=-1, keepdims=True)
        factor = 1 / np.where(np.ptp(values, axis=-1, keepdims=True) > 0, std, 1)
        return cls(-values.mean(axis=-1, keepdims=True) * factor, factor)

    def apply(self, values: np.ndarray) -> np.ndarray:
        return self.offset + self.factor * values


class Task(ABC):
    """A generator of rows. Each module of `featlab.datasets.tasks` defines one, as `TASK`."""

    name: str
    """The value of the setting `task`."""
    title: str
    target_name: str
    latent_names: tuple[str, ...]
    """The regular inputs."""
    extra_names: tuple[str, ...]
    encoding: Encoding = "raw"
    inputs_per_latent: int = 1
    classes: tuple[str, ...] = ()
    quality_setting: str | None = None
    """The setting that makes the extra features better or worse."""
    setting_names: frozenset[str] = ROW_SETTINGS
    """The fields of `SyntheticSettings` that the task reads."""
    default_settings: Mapping[str, Any] = frozendict()
    """Training settings that suit this task better than the global defaults."""

    @abstractmethod
    def get_latent_ranges(self, settings: SyntheticSettings) -> list[tuple[float, float]]:
        """Returns the interval of each latent variable that plots show."""

    @abstractmethod
    def draw_samples(
        self, settings: SyntheticSettings, rng: np.random.Generator, row_count: int
    ) -> Samples: ...

    @abstractmethod
    def compute_true_function(self, settings: SyntheticSettings, latents: np.ndarray) -> np.ndarray:
        """Returns the target without noise, or the probability of class 1."""

    @abstractmethod
    def compute_extra_features(self, settings: SyntheticSettings, samples: Samples) -> np.ndarray:
        """Returns an array of shape (features, rows)."""

    def encode_inputs(self, settings: SyntheticSettings, latents: np.ndarray) -> np.ndarray:
        """Returns the regular inputs, (rows, inputs). Bits are 0 and 1."""
        return latents.T

    def get_identity(self, settings: SyntheticSettings) -> Any:
        """Returns what distinguishes this task in the key of a stored trial, as a JSON value."""
        return self.name

    def check_settings(self, settings: SyntheticSettings) -> None:  # noqa: B027
        """Raises InputError, before any training, if the task cannot draw rows."""

    def get_link(self, settings: SyntheticSettings) -> Link:
        if self.classes:
            return "logistic" if len(self.classes) == 2 else "softmax"
        return "linear"

    def get_extra_link(self, settings: SyntheticSettings) -> Link:
        return "linear"

    def fit_target_scaling(self, settings: SyntheticSettings, train: Samples) -> Scaling:
        return Scaling()

    def scale_extra_features(
        self, settings: SyntheticSettings, values: np.ndarray, train_values: np.ndarray
    ) -> np.ndarray:
        if not settings.standardise:
            return values
        mean, std = train_values.mean(1, keepdims=True), train_values.std(1, keepdims=True)
        return (values - mean) / np.where(std > 0, std + 1e-12, 1)

    def restrict_to(
        self, settings: SyntheticSettings, features: Collection[str]
    ) -> tuple[Task, SyntheticSettings]:
        """Resets whatever affects neither the target nor `features`, so equal fits share a key."""
        uses_extras = any(name in features for name in self.extra_names)
        used = self.quality_setting if uses_extras else None
        unused = {name: 0.0 for name in ("noise", "rho") if name != used}
        return self, settings.model_copy(update=unused)
