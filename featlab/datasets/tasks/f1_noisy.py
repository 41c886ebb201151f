"""The task of the paper's Figure 2a."""

import numpy as np

from featlab.datasets.task import Samples, SyntheticSettings
from featlab.datasets.tasks._binary_coded import NoisyCopyTask, add_noise
from featlab.datasets.trial import sigmoid


class NoisyF1(NoisyCopyTask):
    name = "f1-noisy"
    title = "F1 = σ(A+B), with noisy copies of A and B"
    target_name = "F1"
    limit = 5.0

    def compute_true_function(self, settings: SyntheticSettings, latents: np.ndarray) -> np.ndarray:
        return sigmoid(latents[0] + latents[1])

    def compute_extra_features(self, settings: SyntheticSettings, samples: Samples) -> np.ndarray:
        return add_noise(samples.latents, settings, samples)


TASK = NoisyF1()
