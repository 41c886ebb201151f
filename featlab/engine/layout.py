"""Arranges rows in padded, aligned arrays."""

import math
from typing import NamedTuple

import numpy as np

from featlab.datasets.trial import round_up

TILE_SIZE = 8
"""XLA's inline products take over twice as long unless their dimensions are multiples of this."""
_MIN_ALIGNED_SIZE = 1 << 15


class BatchLayout(NamedTuple):
    """Splits rows into batches of almost equal size, padded with zeros to a rounded shape."""

    batch_count: int
    padded_batch_count: int
    padded_row_count: int

    @classmethod
    def create(
        cls, row_count: int, batch_count: int, min_batch_count: int, round_coarsely: bool
    ) -> BatchLayout:
        """`round_coarsely` lets tables of similar sizes share compiled code."""
        max_rows = -(-row_count // batch_count)
        min_step, step_count = (
            (64, 4) if round_coarsely else (TILE_SIZE, 8 if max_rows < 512 else 32)
        )
        padded_rows = round_up(max_rows, min_step, step_count)
        if padded_rows % 1024 == 0:  # Inputs 4 KB apart would evict each other from the cache.
            padded_rows += 16
        return cls(batch_count, round_up(max(batch_count, min_batch_count), 1, 1), padded_rows)

    def split_rows(self, values: np.ndarray, column_count: int) -> np.ndarray:
        """Maps (rows, columns) to (batches, rows, `column_count`)."""
        batches = _allocate(self.padded_batch_count, self.padded_row_count, column_count)
        self._fill_batches(batches, values)
        return batches

    def split_columns(self, values: np.ndarray, column_count: int = 0) -> np.ndarray:
        """Maps (columns, rows) to (batches, columns, rows), padded to `column_count` columns."""
        column_count = max(column_count, len(values))
        batches = _allocate(self.padded_batch_count, column_count, self.padded_row_count)
        self._fill_batches(batches.swapaxes(1, 2), values.T)
        return batches

    def _fill_batches(self, batches: np.ndarray, rows: np.ndarray) -> None:
        count, width = self.batch_count, rows.shape[1]
        size, remainder = divmod(len(rows), count)
        batches[:count, :size, :width] = rows[: count * size].reshape(count, size, width)
        if remainder:
            batches[:remainder, size, :width] = rows[count * size :]


def _allocate(*shape: int) -> np.ndarray:
    """Returns zeros. A large array is aligned to 64 bytes, so that JAX does not copy it."""
    if (size := math.prod(shape)) < _MIN_ALIGNED_SIZE:
        return np.zeros(shape, np.float32)
    buffer = np.zeros(size + 16, np.float32)
    start = -buffer.ctypes.data % 64 // 4
    return buffer[start : start + size].reshape(shape)
