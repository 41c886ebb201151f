"""Inverted dropout on the inputs (Srivastava et al. 2014).

The mask is a hash of the update's index, the row and the column. So it does not depend on how
training is split into calls, and each layout of the inputs computes it without a transpose.
"""

import jax.numpy as jnp
import numpy as np
from jax import Array

from featlab.engine.objective import Batch


def drop_inputs(batch: Batch, rate: Array, key: Array, update_index: Array) -> Batch:
    """Zeroes each input value with probability `rate`, except the bias in column 0."""
    rows, columns = (jnp.arange(size, dtype=jnp.uint32) for size in batch.inputs.shape)
    row_keys = _mix_bits(_mix_bits(key + update_index.astype(jnp.uint32)) + rows)

    def compute_scales(row_keys: Array, columns: Array) -> Array:
        uniform = (_mix_bits(row_keys + columns) >> 8).astype(jnp.float32) / (1 << 24)
        return jnp.where(columns == 0, 1, (uniform >= rate) * (1 / (1 - rate)))

    return batch._replace(
        inputs=batch.inputs * compute_scales(row_keys[:, None], columns),
        transposed_inputs=batch.transposed_inputs * compute_scales(row_keys, columns[:, None]),
    )


def _mix_bits(bits: Array) -> Array:
    """MurmurHash3's 32-bit finaliser."""
    bits = (bits ^ (bits >> 16)) * np.uint32(0x85EBCA6B)
    bits = (bits ^ (bits >> 13)) * np.uint32(0xC2B2AE35)
    return bits ^ (bits >> 16)
