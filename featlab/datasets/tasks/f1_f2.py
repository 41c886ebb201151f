"""The task of the paper's Table 1."""

import numpy as np

from featlab.datasets.task import Samples, SyntheticSettings
from featlab.datasets.tasks._binary_coded import BinaryCodedTask, get_squeeze
from featlab.datasets.trial import Link, sigmoid


class F1WithF2(BinaryCodedTask):
    name = "f1-f2"
    title = "F1 = σ(A+B), with the extra feature F2 = σ(A−B)"
    target_name = "F1"
    extra_names = ("F2",)
    limit = 5.0

    def compute_true_function(self, settings: SyntheticSettings, latents: np.ndarray) -> np.ndarray:
        return sigmoid(latents[0] + latents[1])

    def compute_extra_features(self, settings: SyntheticSettings, samples: Samples) -> np.ndarray:
        return sigmoid(samples.latents[0] - samples.latents[1])[None]

    def get_extra_link(self, settings: SyntheticSettings) -> Link:
        return settings.output_unit

    def scale_extra_features(
        self, settings: SyntheticSettings, values: np.ndarray, train_values: np.ndarray
    ) -> np.ndarray:
        return get_squeeze(settings).apply(values)


TASK = F1WithF2()
