"""An arm's nets at one epoch: their function, hidden units and decoding of the latents."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from featlab.datasets.base import FunctionGrid, LatentValues
from featlab.datasets.trial import CLASS_LINKS, TrialData
from featlab.training.forward import Weights, apply_link, compute_last_layer, compute_raw_outputs
from featlab.training.masks import ConnectionMasks, build_masks
from featlab.training.result import Predictions
from featlab.training.spec import FitSpec

_SPARE_COMPONENT_COUNT = 2
"""The decoder reads this many principal components more than there are latent variables."""
_MAX_PROBE_ROWS = 1000


class MemberNet(NamedTuple):
    """One of an arm's nets at one epoch. A blend has two."""

    spec: FitSpec
    data: TrialData
    grid_inputs: np.ndarray
    """Its inputs at the points of the function grid. Empty if there is no grid."""
    weights: Weights
    blend_weight: float

    @property
    def masks(self) -> ConnectionMasks:
        return build_masks(self.data, self.spec.roles, self.spec.training)

    def compute_hidden(self, inputs: np.ndarray) -> np.ndarray:
        """Returns the last hidden layer's responses, (rows, units)."""
        training = self.spec.training
        responses = compute_last_layer(self.weights, inputs, training.activation)
        return responses[:, : training.hidden if training.layers else 0]

    def compute_outputs(self, inputs: np.ndarray) -> np.ndarray:
        """Returns every raw output, (outputs, rows)."""
        return compute_raw_outputs(self.weights, inputs, self.spec.training.activation)


@dataclass(frozen=True, eq=False)
class Frame:
    """An arm's nets at one epoch. Each view of them is computed on first use."""

    epoch: int
    nets: tuple[MemberNet, ...]
    latents: dict[str, LatentValues]
    grid: FunctionGrid | None

    @cached_property
    def test_predictions(self) -> Predictions:
        data = self.nets[0].data
        raw = self._blend_outputs([net.data.test.inputs for net in self.nets])
        return Predictions(raw, data.test.target, data.link, data.scale)

    @cached_property
    def test_error(self) -> float:
        return self.test_predictions.compute_error()

    @cached_property
    def function(self) -> np.ndarray:
        """The predicted target, or the probability of class 1, at each point of `grid`."""
        assert self.grid is not None
        data = self.nets[0].data
        outputs = apply_link(self._blend_outputs([net.grid_inputs for net in self.nets]), data.link)
        values = outputs[1] if data.link in CLASS_LINKS else self.to_target_units(outputs[0])
        return values.reshape(self.grid.values.shape)

    @cached_property
    def decoding(self) -> dict[str, float]:
        """The result of `compute_decoding_r2` for each latent variable."""
        rows = slice(_MAX_PROBE_ROWS)
        halt = np.hstack([net.compute_hidden(net.data.halt.inputs[rows]) for net in self.nets])
        test = np.hstack([net.compute_hidden(net.data.test.inputs[rows]) for net in self.nets])
        if not (self.latents and halt.size and np.isfinite(halt).all()):
            return {}
        halt, test = project_components(halt, test, len(self.latents) + _SPARE_COMPONENT_COUNT)
        return {
            name: compute_decoding_r2(halt, values.halt[rows], test, values.test[rows])
            for name, values in self.latents.items()
        }

    @property
    def mean_decoding(self) -> float:
        scores = [score for score in self.decoding.values() if not np.isnan(score)]
        return float(np.mean(scores)) if scores else float("nan")

    @cached_property
    def extra_output_correlations(self) -> dict[str, float]:
        """For each extra output with known test values, its correlation with them."""
        correlations = {}
        for net in self.nets:
            outputs = net.compute_outputs(net.data.test.inputs[:_MAX_PROBE_ROWS])
            for name, output_slice in net.masks.extra_outputs.items():
                if name in self.latents:
                    actual = self.latents[name].test[:_MAX_PROBE_ROWS]
                    pairs = np.array([outputs[output_slice.start], actual])[:, ~np.isnan(actual)]
                    if pairs.shape[1] > 2 and pairs.std(axis=1).all():
                        correlations[name] = float(np.corrcoef(pairs)[0, 1])
        return correlations

    def compute_unit_maps(self) -> np.ndarray:
        """Returns each hidden unit's response on `grid` minus its mean, (units, *grid shape)."""
        assert self.grid is not None
        responses = np.hstack([net.compute_hidden(net.grid_inputs) for net in self.nets])
        return (responses - responses.mean(axis=0)).T.reshape(-1, *self.grid.values.shape)

    @cached_property
    def unit_ranges(self) -> np.ndarray:
        """Each hidden unit's largest absolute deviation from its mean on `grid`."""
        maps = self.compute_unit_maps()
        return np.abs(maps).max(axis=tuple(range(1, maps.ndim)))

    def to_target_units(self, values: np.ndarray) -> np.ndarray:
        data = self.nets[0].data
        return data.target_offset + data.scale * values

    def _blend_outputs(self, inputs: Sequence[np.ndarray]) -> np.ndarray:
        output_count = len(self.nets[0].data.test.target)
        outputs = [
            net.blend_weight * net.compute_outputs(net_inputs)[:output_count]
            for net, net_inputs in zip(self.nets, inputs, strict=True)
        ]
        return np.sum(outputs, axis=0)


def project_components(
    hidden: np.ndarray, test_hidden: np.ndarray, component_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Projects both (rows, units) arrays on the leading principal components of `hidden`.

    A readout of all units would not separate the arms: even a random wide layer preserves its
    input. The leading components show what the layer has come to emphasise.
    """
    centre = hidden.mean(axis=0)
    centred = (hidden - centre).astype(float)
    is_wide = centred.shape[1] > len(centred)  # Decompose the smaller of the two Gram matrices.
    gram = centred @ centred.T if is_wide else centred.T @ centred
    eigenvectors = np.linalg.eigh(gram).eigenvectors[:, -component_count:]
    components = centred.T @ eigenvectors if is_wide else eigenvectors
    return centred @ components, (test_hidden - centre) @ components


def compute_decoding_r2(
    features: np.ndarray, values: np.ndarray, test_features: np.ndarray, test_values: np.ndarray
) -> float:
    """Returns the test R² of a linear regression of `values` on `features`, skipping NaN."""
    is_known, is_test_known = ~np.isnan(values), ~np.isnan(test_values)
    design, test_design = (np.c_[np.ones(len(x)), x] for x in (features, test_features))
    test_values = test_values[is_test_known]
    if is_known.sum() < 2 or len(test_values) < 2 or not test_values.var():
        return float("nan")
    coefficients = np.linalg.lstsq(design[is_known], values[is_known])[0]
    residuals = test_design[is_test_known] @ coefficients - test_values
    return float(1 - np.mean(residuals**2) / test_values.var())
