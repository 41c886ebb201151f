"""A task whose variables, target and extra features are formulas."""

import hashlib
import zlib
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from featlab._base.errors import InputError
from featlab.datasets.bit_codes import BINARY_BIT_COUNT, GRAY_BIT_COUNT, encode_binary, encode_gray
from featlab.datasets.formula.expression import Expression, PythonExpression, parse_expression
from featlab.datasets.formula.functions import CONSTANTS, RandomDraws
from featlab.datasets.formula.spec import SETTING_NAMES, FormulaSpec, describe_expression
from featlab.datasets.task import ROW_SETTINGS, Samples, Scaling, SyntheticSettings, Task

_PILOT_ROW_COUNT = 4000
_MONTE_CARLO_DRAWS = 100
_MAX_MAGNITUDE = 1e150
"""Beyond this a variance overflows."""
_INPUTS_PER_VARIABLE = {"raw": 1, "binary": BINARY_BIT_COUNT, "gray": GRAY_BIT_COUNT}
_DEFAULT_SETTINGS = {
    "standardise": True,
    "hidden": 32,
    "activation": "tanh",
    "init_scaling": "fan-in",
    "init_range": 1.0,
    "optimiser": "adam",
    "learning_rate": 0.02,
    "epochs": 10_000,
    "check_every": 20,
    "patience": 1000,
    "tolerance": 0.005,
}


class _VariableSummary(NamedTuple):
    """Of a pilot sample that no trial uses. Each array has one value for each variable."""

    low: np.ndarray
    high: np.ndarray
    scaling: Scaling


class FormulaTask(Task):
    name = "formula"
    target_name = "target"
    default_settings = _DEFAULT_SETTINGS

    def __init__(self, spec: FormulaSpec) -> None:
        self.spec, self.encoding = spec, spec.encoding
        self.latent_names, self.extra_names = tuple(spec.variables), tuple(spec.extra)
        self.inputs_per_latent = _INPUTS_PER_VARIABLE[spec.encoding]
        self.classes = tuple(map(str, range(spec.class_count)))
        used_names = spec.used_names
        self.setting_names = ROW_SETTINGS | {"standardise"} | used_names.intersection(SETTING_NAMES)
        if spec.encoding != "raw":
            self.setting_names |= {"input_coding"}
        extra_names = {*expression.names for expression in spec.extra.values()}
        self.quality_setting = next((name for name in SETTING_NAMES if name in extra_names), None)
        extras = [f"{name} = {expression.text}" for name, expression in spec.extra.items()]
        self.title = "; ".join([f"target = {spec.target.text}", *extras])
        self._summaries: dict[tuple[float, float], _VariableSummary] = {}

    def get_identity(self, settings: SyntheticSettings) -> Any:
        """A Python function is identified by its values on the pilot sample."""
        identity: list[Any] = [self.spec.to_dict(), self.latent_names, self.extra_names]
        if any(isinstance(each, PythonExpression) for _, each in self.spec.iter_expressions()):
            samples = self._draw_pilot_samples(settings)
            extras = self.compute_extra_features(settings, samples)
            values = np.vstack([samples.latents, samples.target, extras])
            identity.append(hashlib.sha256(values.tobytes()).hexdigest())
        return identity

    def check_settings(self, settings: SyntheticSettings) -> None:
        self.compute_extra_features(settings, self._draw_pilot_samples(settings))

    def get_latent_ranges(self, settings: SyntheticSettings) -> list[tuple[float, float]]:
        summary = self._summarise_variables(settings)
        return list(zip(summary.low.tolist(), summary.high.tolist(), strict=True))

    def draw_samples(
        self, settings: SyntheticSettings, rng: np.random.Generator, row_count: int
    ) -> Samples:
        seed, values = int(rng.integers(2**63)), self._get_constants(settings)
        for name, expression in self.spec.variables.items():
            values[name] = _evaluate(f"variables.{name}", expression, values, seed, row_count)
        latents = np.array([values[name] for name in self.latent_names])
        return Samples(latents, self._compute_target(values, seed, row_count), seed)

    def compute_true_function(self, settings: SyntheticSettings, latents: np.ndarray) -> np.ndarray:
        values = self._get_constants(settings) | dict(zip(self.latent_names, latents, strict=True))
        seeds = range(_MONTE_CARLO_DRAWS if self.spec.target.is_random else 1)
        # Unchecked, because a plotted range may reach outside the target's domain.
        evaluate = partial(_evaluate_unchecked, "target", self.spec.target, values)
        targets = np.array([evaluate(seed, latents.shape[1]) for seed in seeds])
        return (targets == 1 if self.classes else targets).mean(axis=0)

    def compute_extra_features(self, settings: SyntheticSettings, samples: Samples) -> np.ndarray:
        values = self._get_constants(settings) | {"target": samples.target}
        values |= dict(zip(self.latent_names, samples.latents, strict=True))
        evaluate, row_count = _evaluate, len(samples.target)
        if samples.noise is None:
            evaluate, values["noise"] = _evaluate_unchecked, 0.0
        extras = [
            evaluate(f"extra.{name}", expression, values, samples.noise, row_count)
            for name, expression in self.spec.extra.items()
        ]
        return np.array(extras).reshape(len(extras), row_count)

    def encode_inputs(self, settings: SyntheticSettings, latents: np.ndarray) -> np.ndarray:
        low, high, scaling = self._summarise_variables(settings)
        if self.encoding == "binary":
            return encode_binary(latents.T, low, high)
        if self.encoding == "gray":
            positions = 15 * (latents.T - low) / (high - low)
            return encode_gray(positions.ravel()).reshape(len(positions), -1)
        return scaling.apply(latents).T

    def fit_target_scaling(self, settings: SyntheticSettings, train: Samples) -> Scaling:
        if self.classes:
            return Scaling()
        return Scaling(*(value.item() for value in Scaling.fit_standardiser(train.target)))

    def restrict_to(
        self, settings: SyntheticSettings, features: Collection[str]
    ) -> tuple[Task, SyntheticSettings]:
        zero = parse_expression(0)
        extra = {name: each if name in features else zero for name, each in self.spec.extra.items()}
        spec = replace(self.spec, extra=extra)
        used = spec.used_names
        parameters = {name: value for name, value in spec.parameters.items() if name in used}
        unused = {name: 0.0 for name in SETTING_NAMES if name not in used}
        return FormulaTask(replace(spec, parameters=parameters)), settings.model_copy(update=unused)

    def _get_constants(self, settings: SyntheticSettings) -> dict[str, Any]:
        return {**CONSTANTS, **self.spec.parameters, "noise": settings.noise, "rho": settings.rho}

    def _compute_target(self, values: Mapping[str, Any], seed: int, row_count: int) -> np.ndarray:
        target = _evaluate("target", self.spec.target, values, seed, row_count)
        if self.classes and len(invalid := np.setdiff1d(target, np.arange(len(self.classes)))):
            raise InputError(
                f"{describe_expression('target', self.spec.target.text)} gives {invalid[0]:g}, "
                f"and a class must be a whole number from 0 to {len(self.classes) - 1}."
            )
        return target

    def _draw_pilot_samples(self, settings: SyntheticSettings) -> Samples:
        return self.draw_samples(settings, np.random.default_rng(0), _PILOT_ROW_COUNT)

    def _summarise_variables(self, settings: SyntheticSettings) -> _VariableSummary:
        key = (settings.noise, settings.rho)
        if key not in self._summaries:
            latents = self._draw_pilot_samples(settings).latents
            low, high = latents.min(axis=1), latents.max(axis=1)
            # Rounding outwards recovers the exact bounds of a uniform variable.
            steps_per_unit = 10 / 10 ** np.floor(np.log10(np.where(high > low, high - low, 1)))
            low, high = np.floor(low * steps_per_unit), np.ceil(high * steps_per_unit)
            self._summaries[key] = _VariableSummary(
                low / steps_per_unit,
                np.maximum(high, low + 1) / steps_per_unit,
                Scaling.fit_standardiser(latents),
            )
        return self._summaries[key]


def _evaluate(
    key: str, expression: Expression, values: Mapping[str, Any], seed: int | None, row_count: int
) -> np.ndarray:
    result = _evaluate_unchecked(key, expression, values, seed, row_count)
    if (is_invalid := ~(np.abs(result) < _MAX_MAGNITUDE)).any():
        row = is_invalid.argmax()
        where = ", ".join(
            f"{name} = {np.broadcast_to(values[name], row_count)[row]:.4g}"
            for name in sorted(expression.names)
        )
        raise InputError(
            f"{describe_expression(key, expression.text)} gives {result[row]:g}"
            f"{where and f' where {where}'}. Its values must be finite, and below 1e150."
        )
    return result


def _evaluate_unchecked(
    key: str, expression: Expression, values: Mapping[str, Any], seed: int | None, row_count: int
) -> np.ndarray:
    """Each expression has its own random stream, so editing one leaves the others' draws."""
    is_random = expression.is_random and seed is not None
    rng = np.random.default_rng([seed or 0, zlib.crc32(key.encode())]) if is_random else None
    with np.errstate(all="ignore"):
        result = expression.evaluate(values, RandomDraws(rng, row_count))
    try:
        return np.broadcast_to(np.asarray(result, float), row_count)
    except TypeError, ValueError:
        raise InputError(
            f"{describe_expression(key, expression.text)} must return one number for each row."
        ) from None
