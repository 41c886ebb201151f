"""Recognises a model's training rows in another table, without storing them.

A digest identifies the whole table, and its distributions identify a rounded copy. A sketch
estimates the overlap of any other table: each distinct row is hashed to an index and a sign, and
only the majority sign at each index is stored. A training row agrees with it about 69% of the time
and any other row 50%, so it takes many rows to show an overlap, and one row proves nothing.
"""

import hashlib
from collections.abc import Mapping

import numpy as np

from featlab.ensemble.drift import matches_profiles
from featlab.ensemble.manifest import Diagnostics, RowSketch
from featlab.ensemble.metrics import ScoredRows
from featlab.ensemble.predictor import Ensemble
from featlab.tables.table import Column

_ROWS_PER_BIT = 4
# Numbers are rounded to this fraction of a standard deviation, so that a table that was saved with
# fewer digits still matches. Models store hashes, so it never changes.
_RESOLUTION = 1 / 16
_HASH_MULTIPLIER = np.uint64(0xBF58476D1CE4E5B9)
_MIN_Z_SCORE = 3.3
_MIN_OVERLAP = 0.1
_MAX_MEAN_CHANGE = 0.05
"""In standard errors."""


def matches_training_table(
    diagnostics: Diagnostics, columns: Mapping[str, Column], scored: ScoredRows
) -> bool:
    """The rows must be as many as in training."""
    if compute_row_digest(columns, scored.targets) == diagnostics.row_digest:
        return True
    # The target's mean, or the frequency of the last class.
    last_class = len(diagnostics.constant) - 1
    values = scored.targets == last_class if last_class else scored.targets
    change = abs(np.average(values, weights=scored.weights) - diagnostics.constant[-1])
    has_same_mean = change < _MAX_MEAN_CHANGE * values.std() / len(values) ** 0.5
    return bool(has_same_mean) and matches_profiles(diagnostics.profiles, columns)


def compute_row_digest(columns: Mapping[str, Column], targets: np.ndarray) -> str:
    """Returns a hash of the cells that ignores the rows' order, and precision past float32."""
    keys = [targets]
    for column in columns.values():
        values = column.values
        if column.kind in ("category", "text"):
            present = np.unique(values[~np.isnan(values)]).astype(np.intp)
            values = column.get_level_codes(sorted(column.levels[index] for index in present))
        keys.append(values)
    cells = np.array(keys) + 0.0  # Zeros and NaNs each have more than one bit pattern.
    with np.errstate(over="ignore"):
        cells = np.where(np.isnan(cells), np.inf, cells).astype("<f4")
    return hashlib.sha256(cells[:, np.lexsort(cells)].tobytes()).hexdigest()[:32]


def build_row_sketch(
    ensemble: Ensemble, columns: Mapping[str, Column], targets: np.ndarray
) -> RowSketch:
    hashes, counts = _count_row_hashes(ensemble, columns, targets)
    bit_count = 8 * -(-len(hashes) // (8 * _ROWS_PER_BIT))
    indices, signs = _split_hashes(hashes, bit_count)
    bits = np.packbits(np.bincount(indices, signs, bit_count) > 0).tobytes().hex()
    agreements = _compute_agreements(bits, hashes) * counts / len(targets)
    # A new row equals a training row as often as a training row equals another (Good-Turing).
    return RowSketch(bits=bits, agreement=agreements.sum(), chance=agreements[counts > 1].sum())


def estimate_overlap(
    sketch: RowSketch, ensemble: Ensemble, columns: Mapping[str, Column], targets: np.ndarray
) -> float:
    """Returns the fraction of the rows that are training rows, or 0 if it is not significant."""
    hashes, counts = _count_row_hashes(ensemble, columns, targets)
    excess = _compute_agreements(sketch.bits, hashes) @ counts / len(targets) - sketch.chance
    standard_error = np.linalg.norm(counts) / len(targets)
    full_excess = sketch.agreement - sketch.chance
    is_significant = excess > _MIN_Z_SCORE * standard_error and full_excess > standard_error
    overlap = min(float(excess / full_excess), 1.0) if is_significant else 0.0
    return overlap if overlap >= _MIN_OVERLAP else 0.0


def _count_row_hashes(
    ensemble: Ensemble, columns: Mapping[str, Column], targets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the distinct 64-bit hashes of the rounded rows, and the row count of each."""
    keys = [(targets - ensemble.target.center) / ensemble.target.scale]
    for encoder in ensemble.encoders[min(ensemble.encoders)]:
        column = columns[encoder.name]
        if encoder.kind == "category":
            keys.append(column.get_level_codes(encoder.levels))
        else:
            keys.append((column.values - encoder.center) / encoder.scale)
    hashes = np.ones(len(targets), np.uint64)
    for key in keys:
        hashes ^= np.where(np.isnan(key), np.inf, np.rint(key / _RESOLUTION) + 0.0).view(np.uint64)
        for _ in range(2):
            hashes = (hashes ^ (hashes >> np.uint64(32))) * _HASH_MULTIPLIER
    return np.unique(hashes, return_counts=True)


def _split_hashes(hashes: np.ndarray, bit_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns an index below `bit_count` and a sign for each hash."""
    integers = hashes.view(np.int64)
    return (integers >> 16 & 0xFFFFFFFFFF) % bit_count, np.where(integers < 0, -1, 1)


def _compute_agreements(bits: str, hashes: np.ndarray) -> np.ndarray:
    """Returns 1 for each hash whose sign is the stored one, and -1 for the others."""
    is_positive = np.unpackbits(np.frombuffer(bytes.fromhex(bits), np.uint8))
    indices, signs = _split_hashes(hashes, len(is_positive))
    return np.where(is_positive[indices], signs, -signs)
