"""The task of the paper's Figures 3 and 4."""

import numpy as np

from featlab.datasets.bit_codes import GRAY_BIT_COUNT, encode_gray
from featlab.datasets.task import ROW_SETTINGS, Samples, SyntheticSettings, Task
from featlab.datasets.trial import sigmoid

BAYES_CROSS_ENTROPY = 0.5817
"""The lowest expected cross-entropy for classes N(0, 1) and N(1, 1)."""


class GrayCodedClasses(Task):
    name = "gray"
    title = "The class of a Gray-coded X, with a feature correlated with X"
    target_name = "class"
    latent_names = ("X",)
    extra_names = ("EF",)
    encoding = "gray"
    inputs_per_latent = GRAY_BIT_COUNT
    classes = ("0", "1")
    quality_setting = "rho"
    setting_names = ROW_SETTINGS | {"input_coding", "gray_span", "rho", "standardise"}

    def get_latent_ranges(self, settings: SyntheticSettings) -> list[tuple[float, float]]:
        return [(-3.0, 4.0)]

    def draw_samples(
        self, settings: SyntheticSettings, rng: np.random.Generator, row_count: int
    ) -> Samples:
        labels = (rng.random(row_count) < 0.5).astype(float)
        deviations, noise = rng.standard_normal((2, 1, row_count))
        return Samples(labels + deviations, labels, noise)

    def compute_true_function(self, settings: SyntheticSettings, latents: np.ndarray) -> np.ndarray:
        return sigmoid(latents[0] - 0.5)

    def compute_extra_features(self, settings: SyntheticSettings, samples: Samples) -> np.ndarray:
        mean = settings.rho * (samples.latents - 0.5) + 0.5
        if samples.noise is None:
            return mean
        return mean + np.sqrt(1 - settings.rho**2) * samples.noise

    def encode_inputs(self, settings: SyntheticSettings, latents: np.ndarray) -> np.ndarray:
        return encode_gray(7.5 + 7.5 * (latents[0] - 0.5) / settings.gray_span)


TASK = GrayCodedClasses()
