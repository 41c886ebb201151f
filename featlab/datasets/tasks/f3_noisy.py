"""The task of the paper's Figure 2b."""

import numpy as np

from featlab.datasets.task import Samples, SyntheticSettings
from featlab.datasets.tasks._binary_coded import NoisyCopyTask, add_noise
from featlab.datasets.trial import sigmoid


class NoisyF3(NoisyCopyTask):
    name = "f3-noisy"
    title = "F3 = σ(12.5 (σ(A) − σ(B))), with noisy copies of σ(A) and σ(B)"
    target_name = "F3"
    limit = 12.5

    def compute_true_function(self, settings: SyntheticSettings, latents: np.ndarray) -> np.ndarray:
        return sigmoid(12.5 * (sigmoid(latents[0]) - sigmoid(latents[1])))

    def compute_extra_features(self, settings: SyntheticSettings, samples: Samples) -> np.ndarray:
        return add_noise(sigmoid(samples.latents), settings, samples)


TASK = NoisyF3()
