"""A dataset that draws fresh rows of a synthetic task for each trial."""

import json
import threading
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from cachetools import LRUCache, cached

from featlab.datasets.base import Dataset, FunctionGrid, LatentValues
from featlab.datasets.settings import DataSettings
from featlab.datasets.task import Samples, SyntheticSettings, Task
from featlab.datasets.trial import (
    DataSize,
    ExtraOutput,
    Subset,
    TrialData,
    count_labelled_rows,
    create_rng,
)
from featlab.roles import Feature

GRID_SIZE = 48


class _EncodedSamples(NamedTuple):
    samples: Samples
    regular_inputs: np.ndarray


@dataclass(frozen=True, eq=False)
class SyntheticSource:
    task: Task
    settings: SyntheticSettings

    @cached_property
    def identity(self) -> dict[str, Any]:
        return {"task": self.task.get_identity(self.settings), **self.settings.model_dump()}

    @property
    def size(self) -> DataSize:
        input_count = self.task.inputs_per_latent * len(self.task.latent_names)
        return DataSize(self.settings.train_rows, self.settings.halt_rows, input_count)

    @cached_property
    def samples_key(self) -> str:
        """Equal for sources that differ only in their extra features."""
        return json.dumps(self.restrict_to(()).identity)

    def restrict_to(self, features: Collection[str]) -> SyntheticSource:
        return SyntheticSource(*self.task.restrict_to(self.settings, features))

    def load_trial(self, seed: int, trial: int, arrays: None = None) -> TrialData:
        task, settings = self.task, self.settings
        subsets = _draw_subsets(self, seed, trial)
        raw_extras = [task.compute_extra_features(settings, samples) for samples, _ in subsets]
        extras = [task.scale_extra_features(settings, raw, raw_extras[0]) for raw in raw_extras]
        link, extra_link = task.get_link(settings), task.get_extra_link(settings)
        scaling = task.fit_target_scaling(settings, self._keep_labelled(subsets[0].samples))

        def encode_target(target: np.ndarray) -> np.ndarray:
            if link == "softmax":
                return (target == np.arange(len(task.classes))[:, None]).astype(np.float32)
            return scaling.apply(target[None]).astype(np.float32)

        train, halt, test = (
            Subset(self._assemble_inputs(regular_inputs, values), encode_target(samples.target))
            for (samples, regular_inputs), values in zip(subsets, extras, strict=True)
        )
        for subset in (train, halt):
            labelled_count = count_labelled_rows(len(subset.inputs), settings.labelled_fraction)
            subset.target[:, labelled_count:] = np.nan
        widths = dict.fromkeys(task.latent_names, task.inputs_per_latent)
        widths |= dict.fromkeys(task.extra_names, 1)
        edges = np.cumsum([1, *widths.values()]).tolist()
        return TrialData(
            train,
            halt,
            test,
            link=link,
            scale=1 / scaling.factor,
            target_offset=-scaling.offset / scaling.factor,
            input_slices={name: slice(*edges[i : i + 2]) for i, name in enumerate(widths)},
            outputs={
                name: ExtraOutput(extras[0][index, None], extra_link, extras[1][index, None])
                for index, name in enumerate(task.extra_names)
            },
            extra_link=extra_link,
            extra_output_capacity=len(task.extra_names),
        )

    def draw_samples(self, seed: int, trial: int) -> list[Samples]:
        """Returns the training, halt and test rows of a trial, before encoding."""
        return [samples for samples, _ in _draw_subsets(self, seed, trial)]

    def get_function_grid(self, seed: int, trial: int) -> FunctionGrid:
        """Variables after the second are held at the middle of their range."""
        task, settings = self.task, self.settings
        ranges = task.get_latent_ranges(settings)
        if len(ranges) == 1:
            axes = [np.linspace(*ranges[0], GRID_SIZE)]
        else:
            centres = (np.arange(GRID_SIZE) + 0.5) / GRID_SIZE
            axes = [low + (high - low) * centres for low, high in ranges[:2]]
        midpoints = [[(low + high) / 2] for low, high in ranges[2:]]
        latents = np.array(np.meshgrid(*axes, *midpoints)).reshape(len(ranges), -1)
        values = task.compute_true_function(settings, latents)
        train = self.draw_samples(seed, trial)[0]
        extras = task.scale_extra_features(
            settings,
            task.compute_extra_features(settings, Samples(latents, values, None)),
            task.compute_extra_features(settings, train),
        )
        labelled = self._keep_labelled(train)
        return FunctionGrid(
            task.latent_names[:2],
            tuple(ranges[:2]),
            values.reshape((GRID_SIZE,) * len(axes)),
            self._assemble_inputs(task.encode_inputs(settings, latents), extras),
            labelled.latents[:2],
            labelled.target,
        )

    def _keep_labelled(self, samples: Samples) -> Samples:
        count = count_labelled_rows(len(samples.target), self.settings.labelled_fraction)
        return Samples(samples.latents[:, :count], samples.target[:count], None)

    def _assemble_inputs(self, regular_inputs: np.ndarray, extras: np.ndarray) -> np.ndarray:
        """Returns (rows, inputs): a 1 for the bias, the regular inputs, the extra features."""
        row_count, width = regular_inputs.shape
        inputs = np.ones((row_count, 1 + width + len(extras)), np.float32)
        is_signed = self.settings.input_coding == "-1/+1"
        inputs[:, 1 : 1 + width] = 2 * regular_inputs - 1 if is_signed else regular_inputs
        inputs[:, 1 + width :] = extras.T
        return inputs


@cached(LRUCache(8), key=lambda source, *ids: (source.samples_key, *ids), lock=threading.Lock())
def _draw_subsets(source: SyntheticSource, seed: int, trial: int) -> list[_EncodedSamples]:
    """Each subset has its own random stream, so resizing one leaves the others unchanged."""
    task, settings = source.task, source.settings
    row_counts = (settings.train_rows, settings.halt_rows, settings.test_rows)
    subsets = [
        task.draw_samples(settings, create_rng(seed, trial, 0, index), row_count)
        for index, row_count in enumerate(row_counts)
    ]
    return [_EncodedSamples(each, task.encode_inputs(settings, each.latents)) for each in subsets]


class SyntheticDataset(Dataset):
    def __init__(self, task: Task) -> None:
        self.task = task
        self.quality_setting = task.quality_setting
        self.features = (
            *(Feature(name, False, ("input", "drop")) for name in task.latent_names),
            *(Feature(name, True) for name in task.extra_names),
        )

    @property
    def target_name(self) -> str:
        return self.task.target_name

    @property
    def classes(self) -> tuple[str, ...]:
        return self.task.classes

    @property
    def default_settings(self) -> Mapping[str, Any]:
        return self.task.default_settings

    def create_source(self, settings: DataSettings) -> SyntheticSource:
        """Settings that the task ignores keep their defaults, so they change no stored key."""
        task = settings.get_task()
        values = {name: getattr(settings, name) for name in task.setting_names}
        return SyntheticSource(task, SyntheticSettings(**values))

    def count_training_rows(self, settings: DataSettings) -> tuple[int, int]:
        labelled_count = count_labelled_rows(settings.train_rows, settings.labelled_fraction)
        return labelled_count, settings.train_rows - labelled_count

    def check_settings(self, settings: DataSettings) -> None:
        source = self.create_source(settings)
        source.task.check_settings(source.settings)

    def get_latents(self, settings: DataSettings, seed: int, trial: int) -> dict[str, LatentValues]:
        _, halt, test = self.create_source(settings).draw_samples(seed, trial)
        values = map(LatentValues, halt.latents, test.latents, strict=True)
        return dict(zip(self.task.latent_names, values, strict=True))

    def get_peak_size(self, settings: DataSettings) -> DataSize:
        size = self.create_source(settings).size
        return size._replace(halt_rows=max(settings.halt_rows, settings.test_rows))

    def get_function_grid(self, settings: DataSettings, seed: int, trial: int) -> FunctionGrid:
        return self.create_source(settings).get_function_grid(seed, trial)

    def with_settings(self, settings: DataSettings) -> Dataset:
        return SyntheticDataset(settings.get_task())
