"""Encodes a table's columns as a net's inputs, extra outputs and target."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Literal

import numpy as np

from featlab.datasets.trial import ExtraOutput, Link, round_up
from featlab.tables.table import Column

NumericEncoding = Literal["plain", "bins", "linear"]
"""`plain` standardises a number and soft-clips it. `bins` adds a piecewise-linear encoding between
quantiles. `linear` clips only far beyond the training range, which keeps linear relations exact."""

_BIN_COUNT = 12
_MAX_DISTINCT_KNOTS = 32
"""A number with at most this many distinct values gets a knot at each."""
_MAX_OUTPUT_LEVELS = 32
_MAX_LEVEL_CELLS = 50_000_000
"""Rows times levels of one category. Beyond it, the rarest levels are treated as unseen."""
_PERIODS_IN_DAYS = (365.2425, 7.0, 1.0)
_CLIP_THRESHOLD = 4.0
_BLOCK_ROW_COUNT = 1 << 15


@dataclass(frozen=True)
class ColumnEncoder:
    """Encodes one column as inputs. Each input has mean zero on the training rows, so zeros stand
    for a missing value or an unseen level."""

    name: str
    kind: Literal["number", "category", "date"]
    means: tuple[float, ...] = ()
    has_missing_indicator: bool = False
    levels: tuple[str, ...] = ()
    center: float = 0.0
    scale: float = 1.0
    knots: tuple[float, ...] = ()
    periods: tuple[float, ...] = ()
    """In days. Each adds the sine and cosine of a date's phase."""
    clip_threshold: float = _CLIP_THRESHOLD
    """Standardised values beyond it are soft-clipped."""
    selection: tuple[int, ...] | None = None
    """The indices of the levels or bins that are encoded, by default all. It is never stored."""

    @classmethod
    def fit(cls, column: Column, encoding: NumericEncoding) -> ColumnEncoder:
        values = column.values[~np.isnan(column.values)]
        parameters: dict = {"has_missing_indicator": 0 < len(values) < len(column.values)}
        if column.kind in ("category", "text"):
            max_count = max(_MAX_OUTPUT_LEVELS, _MAX_LEVEL_CELLS // len(column.values))
            parameters |= {"kind": "category", "levels": _get_frequent_levels(column, max_count)}
        else:
            parameters |= {"kind": column.kind, **_fit_numeric_parameters(values, encoding)}
            if column.kind == "date" and len(values):
                parameters["periods"] = tuple(
                    period for period in _PERIODS_IN_DAYS if _spans_period(values, period)
                )
        encoder = cls(column.name, **parameters)
        is_known, inputs = encoder._encode_uncentered(column)
        means = np.zeros(len(inputs))
        if is_known.any():
            means = inputs[:, is_known].mean(axis=1, dtype=np.float64)
        return replace(encoder, means=tuple(means.tolist()))

    @property
    def width(self) -> int:
        return len(self.means) + self.has_missing_indicator

    def select_inputs(self, is_used: np.ndarray) -> tuple[ColumnEncoder, np.ndarray]:
        """Returns an encoder without the unused levels or bins, and a mask of its inputs."""
        start, count = (1, len(self.knots[1:])) if self.knots else (0, len(self.levels))
        is_kept = np.ones(self.width, bool)
        if count <= 2:
            return self, is_kept
        is_kept[start : start + count] = is_used[start : start + count]
        selection = tuple(np.flatnonzero(is_used[start : start + count]).tolist())
        return replace(
            self, means=tuple(compress(self.means, is_kept)), selection=selection
        ), is_kept

    def encode(self, column: Column, out: np.ndarray | None = None) -> np.ndarray:
        """Returns (inputs, rows) in float32, in `out` if it is given."""
        out = np.empty((self.width, len(column.values)), np.float32) if out is None else out
        is_known, inputs = self._encode_uncentered(column, out[: len(self.means)])
        inputs -= np.array(self.means, np.float32)[:, None]
        if not is_known.all():
            inputs[:, ~is_known] = 0
        if self.has_missing_indicator:
            out[-1] = np.isnan(column.values)
        return out

    def _encode_uncentered(
        self, column: Column, out: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Returns the mask of rows with a known value, and the inputs."""
        selection = slice(None) if self.selection is None else list(self.selection)
        if self.kind == "category":
            codes = column.get_level_codes(self.levels)
            # Any two levels lie 2 apart, like the two values of a balanced, standardised flag.
            indices, size = ([1], 2) if len(self.levels) == 2 else (range(len(self.levels)), 2**0.5)
            one_hot = codes == np.array(indices, float)[selection, None]
            return codes >= 0, np.multiply(one_hot, np.float32(size), out=out)
        values = column.values  # In float64 until centered: float32 would merge close timestamps.
        knots = np.array(self.knots)[:, None]
        starts, widths = knots[:-1][selection], (knots[1:] - knots[:-1])[selection]
        bin_count, period_count = len(starts), len(self.periods)
        if out is None:
            out = np.empty((1 + bin_count + 2 * period_count, len(values)), np.float32)
        bins = out[1 : 1 + bin_count]
        with np.errstate(over="ignore"):
            np.divide(values - starts, widths, out=bins, casting="same_kind")
        bins.clip(0, 1, out=bins)
        out[0] = _soft_clip((values - self.center) / self.scale, self.clip_threshold)
        for index, period in enumerate(self.periods, 1 + bin_count):
            phases = 2 * np.pi * (values % period) / period
            out[index], out[index + period_count] = np.sin(phases), np.cos(phases)
        return ~np.isnan(values), out


def encode_block(
    encoders: Sequence[ColumnEncoder], columns: Sequence[Column], row_count: int
) -> np.ndarray:
    """Returns (rows, inputs) in column-major order: a 1 for the bias, then each column's inputs."""
    inputs = np.empty((get_input_width(encoders), row_count), np.float32)
    inputs[0], start = 1, 1
    for encoder, column in zip(encoders, columns, strict=True):
        encoder.encode(column, inputs[start : (start := start + encoder.width)])
    return inputs.T


def encode_columns(
    encoders: Sequence[ColumnEncoder], columns: Sequence[Column], row_count: int
) -> np.ndarray:
    """Like `encode_block`, but in row-major order and padded with zero inputs, for training."""
    width = get_input_width(encoders)
    inputs = np.zeros((row_count, round_up(width, 32, 2)), np.float32)
    # A block at a time keeps the transposition within the CPU cache.
    for start in range(0, row_count, _BLOCK_ROW_COUNT):
        rows = slice(start, start + _BLOCK_ROW_COUNT)
        block = [column.take(rows) for column in columns]
        inputs[rows, :width] = encode_block(encoders, block, len(inputs[rows]))
    return inputs


def get_input_width(encoders: Sequence[ColumnEncoder]) -> int:
    """Returns the number of inputs, with the bias and without padding."""
    return 1 + sum(encoder.width for encoder in encoders)


def get_input_slices(encoders: Sequence[ColumnEncoder]) -> dict[str, slice]:
    edges = np.cumsum([1, *(encoder.width for encoder in encoders)]).tolist()
    return {each.name: slice(*edges[index : index + 2]) for index, each in enumerate(encoders)}


def encode_output(column: Column, fit_rows: slice = slice(None)) -> ExtraOutput:
    """Returns one-hot targets for a category's frequent levels, or one standardised number.

    The levels or the scale are those of `fit_rows`.
    """
    sample = column.take(fit_rows)
    if column.kind not in ("category", "text"):
        parameters = _fit_numeric_parameters(sample.values[~np.isnan(sample.values)], "plain")
        scores = (column.values[None] - parameters["center"]) / parameters["scale"]
        return ExtraOutput(_soft_clip(scores, _CLIP_THRESHOLD), "linear")
    levels = _get_frequent_levels(sample, _MAX_OUTPUT_LEVELS)
    codes = column.get_level_codes(levels)
    return ExtraOutput(
        np.where(codes >= 0, codes == np.arange(len(levels) or 1)[:, None], np.nan), "softmax"
    )


@dataclass(frozen=True)
class TargetEncoder:
    """One-hot encodes a class, or standardises a number."""

    name: str
    classes: tuple[str, ...] = ()
    center: float = 0.0
    scale: float = 1.0
    is_nonnegative: bool = False
    """Whether predictions are clipped at zero."""

    @classmethod
    def fit(cls, target: Column) -> TargetEncoder:
        if target.kind == "category":
            return cls(target.name, target.levels)
        center, scale = float(target.values.mean()), float(target.values.std()) or 1.0
        return cls(target.name, (), center, scale, bool(target.values.min() >= 0))

    @property
    def link(self) -> Link:
        if not self.classes:
            return "linear"
        return "logistic" if len(self.classes) == 2 else "softmax"

    @property
    def lower_bound(self) -> float:
        return 0.0 if self.is_nonnegative else -np.inf

    def encode(self, values: np.ndarray) -> np.ndarray:
        """Returns (outputs, rows), with NaN for a missing value."""
        if self.link == "softmax":
            one_hot = values == np.arange(len(self.classes))[:, None]
            return np.where(np.isnan(values), np.float32(np.nan), one_hot)
        return ((values[None] - self.center) / self.scale).astype(np.float32)

    def clip_outputs(self, raw: np.ndarray) -> np.ndarray:
        """Applies `lower_bound` to raw outputs."""
        return np.maximum(raw, (self.lower_bound - self.center) / self.scale)

    def compute_initial_bias(
        self, encoded: np.ndarray, weights: np.ndarray | None = None
    ) -> np.ndarray | float:
        """Returns the raw output of the best constant prediction for the labelled rows."""
        if not self.classes and weights is None:
            return 0.0
        row_weights = ~np.isnan(encoded[0]) * (1 if weights is None else weights / weights.mean())
        sums = np.nansum(encoded * row_weights, axis=1, keepdims=True)
        if not self.classes:
            return sums / row_weights.sum()
        frequencies = (sums + 0.5) / (row_weights.sum() + 1)
        return np.log(frequencies / (1 - frequencies) if self.link == "logistic" else frequencies)


def _fit_numeric_parameters(values: np.ndarray, encoding: NumericEncoding) -> dict:
    if not len(values) or (low := values.min()) == (high := values.max()):
        # Nothing can be learned about a constant column, so any later value is scaled to zero.
        return {"center": 0.0, "scale": float(np.finfo(float).max)}
    if ((values == low) | (values == high)).all():
        # Scaled by its standard deviation, a rare flag would dominate the other inputs.
        return {"center": float(low + high) / 2, "scale": float(high - low) / 2}
    # Winsorised, so that one outlier does not compress all other values.
    bulk = np.clip(values, *np.quantile(values, [0.005, 0.995], method="nearest"))
    bulk = bulk if bulk.std() > 0 else values
    center, scale = float(bulk.mean()), float(bulk.std())
    if encoding == "linear":
        # The heavier the tail, the further a new value may exceed the training range.
        max_score = float(max(high - center, center - low)) / scale
        threshold = float(np.clip(max_score**2, _CLIP_THRESHOLD, 1e12))
        return {"center": center, "scale": scale, "clip_threshold": threshold}
    knots = np.unique(values) if encoding == "bins" else np.empty(0)
    if len(knots) > _MAX_DISTINCT_KNOTS:
        knots = np.unique(np.quantile(values, np.linspace(0, 1, _BIN_COUNT + 1), method="nearest"))
    return {"center": center, "scale": scale, "knots": tuple(knots.tolist())}


def _soft_clip(scores: np.ndarray, threshold: float) -> np.ndarray:
    """Compresses the excess over ±`threshold` logarithmically, which preserves the order."""
    is_beyond = np.abs(scores) > threshold
    if is_beyond.any():
        scores, beyond = scores.copy(), scores[is_beyond]
        scores[is_beyond] = np.copysign(threshold + np.log1p(np.abs(beyond) - threshold), beyond)
    return scores


def _get_frequent_levels(column: Column, max_count: int) -> tuple[str, ...]:
    counts = np.bincount(column.values[~np.isnan(column.values)].astype(np.intp))
    frequent = np.argsort(-counts, kind="stable")[: min(max_count, np.count_nonzero(counts))]
    return tuple(column.levels[index] for index in sorted(frequent))


def _spans_period(days: np.ndarray, period: float) -> bool:
    return bool(np.ptp(days) > period and np.ptp(days % period) > 0)
