"""The paper's two encodings of a number as bits."""

import numpy as np

BINARY_BIT_COUNT = 10
GRAY_BIT_COUNT = 4

_BIN_COUNT = 2**BINARY_BIT_COUNT
_SHIFTS = np.arange(BINARY_BIT_COUNT)[::-1]
_BINARY_CODES = ((np.arange(_BIN_COUNT)[:, None] >> _SHIFTS) & 1).astype(np.float32)
_GRAY_CODES = _BINARY_CODES[np.arange(16) ^ (np.arange(16) >> 1), -GRAY_BIT_COUNT:]


def encode_binary(
    values: np.ndarray, low: np.ndarray | float, high: np.ndarray | float
) -> np.ndarray:
    """Maps (rows, variables) to the bits of each value's bin among 1,024 from `low` to `high`."""
    bins = ((values - low) * (_BIN_COUNT / (high - low))).astype(np.intp)
    return _BINARY_CODES.take(bins, axis=0, mode="clip").reshape(len(bins), -1)


def encode_gray(positions: np.ndarray) -> np.ndarray:
    """Maps positions in [0, 15] to four values, interpolating between neighbouring Gray codes."""
    positions = np.clip(positions, 0, 15).astype(np.float32)
    floors = np.minimum(positions.astype(np.intp), 14)
    lower, upper = _GRAY_CODES.take(floors, axis=0), _GRAY_CODES.take(floors + 1, axis=0)
    return lower + (positions - floors.astype(np.float32))[:, None] * (upper - lower)
