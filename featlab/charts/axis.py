"""Maps values to positions along an axis, and chooses its ticks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

type Tick = tuple[float, str]

_MIN_LOG_ARGUMENT = 1e-12


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    log_offset: float | None = None
    """None for a linear scale. Otherwise the scale is log(value + log_offset)."""
    tick_values: tuple[float, ...] = ()
    """Fixed ticks. If empty, round numbers are chosen."""
    title: str = ""
    tick_labels: tuple[str, ...] = ()
    """One label for each of `tick_values`. If empty, the values are formatted."""

    @classmethod
    def from_values(
        cls, *arrays: ArrayLike, is_log: bool = False, margin: float = 0.05, title: str = ""
    ) -> Axis:
        """Spans every finite value (on a log scale, every positive one), plus a margin."""
        values = np.concatenate([np.empty(0), *map(np.ravel, arrays)]).astype(float)
        values = values[np.isfinite(values) & ((values > 0) | (not is_log))]
        values = np.log(values) if is_log else values
        low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 1.0)
        is_constant = high - low <= 1e-9 * abs(high)
        padding = (abs(high) * 0.05 or 1.0) if is_constant else (high - low) * margin
        if is_log:
            return cls(math.exp(low - padding), math.exp(high + padding), 0.0, title=title)
        return cls(low - padding, high + padding, title=title)

    @classmethod
    def from_ticks(cls, values: Sequence[float], title: str = "") -> Axis:
        """Has a tick at each value, and a log scale if the values crowd the low end."""
        low, high = min(values), max(values)
        if len(values) > 2 and low >= 0 and np.median(values) - low < 0.3 * (high - low):
            offset = 0.0 if low else sorted(values)[1]
            padding = ((high + offset) / (low + offset)) ** 0.04
            limits = ((low + offset) / padding - offset, (high + offset) * padding - offset)
            return cls(*limits, offset, tuple(values), title)
        linear = cls.from_values(values, margin=0.04)
        return cls(linear.low, linear.high, None, tuple(values), title)

    @classmethod
    def from_categories(cls, labels: Sequence[str], title: str = "") -> Axis:
        """Category `i` is at the value `i`."""
        return cls(-0.5, len(labels) - 0.5, None, tuple(range(len(labels))), title, tuple(labels))

    def normalise(self, values: ArrayLike) -> np.ndarray:
        """Maps `low` to 0 and `high` to 1."""
        low, high = self._apply_scale([self.low, self.high])
        return (self._apply_scale(values) - low) / ((high - low) or 1.0)

    def denormalise(self, position: float) -> float:
        low, high = self._apply_scale([self.low, self.high]).tolist()
        scaled = low + position * (high - low)
        return scaled if self.log_offset is None else math.exp(scaled) - self.log_offset

    def get_cell_index(self, value: float, cell_count: int) -> int:
        return int(np.clip(np.nan_to_num(self.normalise(value)) * cell_count, 0, cell_count - 1))

    def format_value(self, value: float) -> str:
        labels = dict(zip(self.tick_values, self.tick_labels, strict=False))
        return labels.get(value, f"{value:g}")

    def get_ticks(self, max_count: int) -> list[Tick]:
        if self.tick_values:
            visible = [value for value in self.tick_values if self.low <= value <= self.high]
            return [(value, self.format_value(value)) for value in visible]
        if self.log_offset is not None and self.high > 4 * (self.low + self.log_offset) > 0:
            return self._get_log_ticks(max_count, self.low + self.log_offset)
        min_step = (self.high - self.low) / max(max_count, 1) or 1.0
        power = 10.0 ** math.floor(math.log10(min_step))
        step = next(size * power for size in (1, 2, 5, 10) if size * power >= min_step * 0.999)
        indices = range(math.ceil(self.low / step - 1e-9), math.floor(self.high / step + 1e-9) + 1)
        if len(indices) < 2 and max_count < 12:
            return self.get_ticks(max_count + 1)
        decimals = max(-math.floor(math.log10(step) + 1e-9), 0)
        format_spec = f".{decimals}f" if decimals < 7 and step < 1e6 else ".4g"
        return [(index * step, format(index * step, format_spec)) for index in indices]

    def _get_log_ticks(self, max_count: int, low: float) -> list[Tick]:
        powers = range(math.floor(math.log10(low)), math.ceil(math.log10(self.high)) + 1)
        for mantissas in ((1, 2, 5), (1, 3), (1,)):
            candidates = [mantissa * 10.0**power for power in powers for mantissa in mantissas]
            values = [value for value in candidates if low <= value <= self.high]
            if len(values) <= max(max_count, 3):
                break
        stride = len(values) // max(max_count + 1, 4) + 1
        return [(value, f"{value:g}") for value in values[::stride]]

    def _apply_scale(self, values: ArrayLike) -> np.ndarray:
        array = np.asarray(values, float)
        if self.log_offset is None:
            return array
        return np.log(np.maximum(array + self.log_offset, _MIN_LOG_ARGUMENT))
