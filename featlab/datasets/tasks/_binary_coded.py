"""What the paper's three regression tasks share."""

import numpy as np

from featlab.datasets.bit_codes import BINARY_BIT_COUNT, encode_binary
from featlab.datasets.task import ROW_SETTINGS, Samples, Scaling, SyntheticSettings, Task
from featlab.datasets.trial import Link


class BinaryCodedTask(Task):
    """A target in (0, 1) of two uniform variables, which the net sees as binary numbers."""

    limit: float
    """A and B are uniform on [-limit, limit]."""

    latent_names = ("A", "B")
    encoding = "binary"
    inputs_per_latent = BINARY_BIT_COUNT
    setting_names = ROW_SETTINGS | {"input_coding", "output_unit", "squeeze"}

    def get_latent_ranges(self, settings: SyntheticSettings) -> list[tuple[float, float]]:
        return [(-self.limit, self.limit)] * 2

    def draw_samples(
        self, settings: SyntheticSettings, rng: np.random.Generator, row_count: int
    ) -> Samples:
        unit_values, noise = rng.uniform(-1, 1, (2, 2, row_count))
        latents = unit_values * self.limit
        return Samples(latents, self.compute_true_function(settings, latents), noise)

    def encode_inputs(self, settings: SyntheticSettings, latents: np.ndarray) -> np.ndarray:
        return encode_binary(latents.T, -self.limit, self.limit)

    def get_link(self, settings: SyntheticSettings) -> Link:
        return settings.output_unit

    def fit_target_scaling(self, settings: SyntheticSettings, train: Samples) -> Scaling:
        return get_squeeze(settings)


class NoisyCopyTask(BinaryCodedTask):
    """Has one noisy extra feature for each of A and B."""

    extra_names = ("EF(A)", "EF(B)")
    quality_setting = "noise"
    setting_names = BinaryCodedTask.setting_names | {"noise", "standardise"}


def get_squeeze(settings: SyntheticSettings) -> Scaling:
    return Scaling(settings.squeeze, 1 - 2 * settings.squeeze)


def add_noise(values: np.ndarray, settings: SyntheticSettings, samples: Samples) -> np.ndarray:
    return values if samples.noise is None else values + settings.noise * samples.noise
