"""The numerical part of a model: encoders and weighted members. It needs NumPy alone."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cache, cached_property, reduce

import numpy as np
lazy from loky import cpu_count
lazy from threadpoolctl import ThreadpoolController

from featlab.datasets.encoders import (
    ColumnEncoder,
    NumericEncoding,
    TargetEncoder,
    encode_block,
    get_input_slices,
    get_input_width,
)
from featlab.ensemble.members import BLOCK_ROW_COUNT, EncodedInputs, Member, Precision
from featlab.tables.options import ColumnKind
from featlab.tables.table import Column
from featlab.training.forward import apply_link

_MAX_THREADS = 8
_blas_lock, _blas_limit, _blas_user_count = threading.Lock(), ExitStack(), 0


@dataclass(frozen=True, eq=False)
class Ensemble:
    """A weighted sum of the members' raw outputs, decoded by the target encoder."""

    target: TargetEncoder
    encoders: Mapping[NumericEncoding, Sequence[ColumnEncoder]]
    members: Sequence[Member]
    precision: Precision = "float32"
    """Of the nets' matrix products."""

    def __post_init__(self) -> None:
        members = [
            member.trim_padding(get_input_width(self.encoders[member.encoding]))
            for member in self.members
        ]
        object.__setattr__(self, "members", members)

    @cached_property
    def input_kinds(self) -> dict[str, ColumnKind]:
        return {encoder.name: encoder.kind for encoder in next(iter(self.encoders.values()))}

    @cached_property
    def input_slices(self) -> dict[NumericEncoding, dict[str, slice]]:
        """Where each column's inputs lie in each array that `encode` returns."""
        return {encoding: get_input_slices(each) for encoding, each in self.encoders.items()}

    def predict(self, columns: Mapping[str, Column], row_count: int) -> np.ndarray:
        """Returns values in the target's units, (rows,), or probabilities, (rows, classes)."""
        ensemble = self.without_unused_inputs if row_count > BLOCK_ROW_COUNT else self
        return ensemble.map_blocks(ensemble.predict_encoded, columns, row_count)

    def map_blocks(
        self,
        function: Callable[[EncodedInputs], np.ndarray],
        columns: Mapping[str, Column],
        row_count: int,
    ) -> np.ndarray:
        """Applies `function` to blocks of encoded rows, on every core, and joins the results."""

        def apply_function(start: int) -> np.ndarray:
            return function(self.encode(columns, slice(start, start + BLOCK_ROW_COUNT)))

        if row_count <= BLOCK_ROW_COUNT:
            return apply_function(0)
        with ThreadPoolExecutor(min(cpu_count(), _MAX_THREADS)) as executor:
            starts = range(0, row_count, BLOCK_ROW_COUNT)
            return np.concatenate(list(executor.map(apply_function, starts)))

    def encode(self, columns: Mapping[str, Column], rows: np.ndarray | slice) -> EncodedInputs:
        """Zeros in a column's slice stand for its training mean."""
        block = [columns[name].take(rows) for name in self.input_kinds]
        return {
            encoding: encode_block(encoders, block, len(block[0].values))
            for encoding, encoders in self.encoders.items()
        }

    def predict_encoded(self, inputs: EncodedInputs) -> np.ndarray:
        return self._decode(self.compute_raw_outputs(inputs))

    def compute_raw_outputs(self, inputs: EncodedInputs) -> np.ndarray:
        """Returns (outputs, rows), before the target's link and scale."""
        with limit_blas_threads():
            outputs = [
                member.weight * member.compute_output(inputs, indices)
                for member, indices in self._compact_members
            ]
        return reduce(np.add, outputs)

    def predict_each_net(self, inputs: EncodedInputs) -> tuple[np.ndarray, np.ndarray]:
        """Returns the predictions of each net or tree ensemble, stacked on a new first axis, and
        the fraction of the stacking weight that each has."""
        total_weight = sum(member.weight for member in self.members)
        with limit_blas_threads():
            predictions = [
                self._decode(total_weight * member.compute_output(inputs, indices))
                for member, indices in self._split_members
            ]
        weights = np.array([member.weight for member, _ in self._split_members])
        return np.array(predictions), weights / total_weight

    @cached_property
    def _compact_members(self) -> list[tuple[Member, np.ndarray]]:
        return [*map(self._compact_member, self.members)]

    @cached_property
    def _split_members(self) -> list[tuple[Member, np.ndarray]]:
        return [self._compact_member(net) for each in self.members for net in each.split_nets()]

    def _compact_member(self, member: Member) -> tuple[Member, np.ndarray]:
        """Returns `member` without its unused inputs, and the indices of those that it keeps."""
        indices = member.find_used_inputs()
        return member.select_inputs(indices).astype(self.precision), indices

    @cached_property
    def without_unused_inputs(self) -> Ensemble:
        """An equivalent ensemble that does not encode the levels and bins that no member uses."""
        encoders, indices = {}, {}
        for encoding, slices in self.input_slices.items():
            is_used = np.zeros(get_input_width(self.encoders[encoding]), bool)
            for member in self.members:
                is_used[member.find_used_inputs() if member.encoding == encoding else []] = True
            pairs = [e.select_inputs(is_used[slices[e.name]]) for e in self.encoders[encoding]]
            encoders[encoding], masks = zip(*pairs, strict=True)
            indices[encoding] = np.flatnonzero(np.concatenate([[True], *masks]))
        members = [member.select_inputs(indices[member.encoding]) for member in self.members]
        return replace(self, encoders=encoders, members=members)

    def _decode(self, raw: np.ndarray) -> np.ndarray:
        values = apply_link(raw, self.target.link)
        if self.target.classes:
            return values.T
        predictions = self.target.center + self.target.scale * values[0]
        return np.maximum(predictions, self.target.lower_bound)


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """BLAS threads gain little on these small products, spin when the cores are busy, and change
    the rounding. The limit is global, so it lasts until the last thread that uses it exits."""
    global _blas_user_count
    with _blas_lock:
        if not _blas_user_count:
            _blas_limit.enter_context(_get_threadpool_controller().limit(limits=1, user_api="blas"))
        _blas_user_count += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_user_count -= 1
            if not _blas_user_count:
                _blas_limit.close()


@cache
def _get_threadpool_controller() -> ThreadpoolController:
    return ThreadpoolController()
