"""Chooses which columns are worth training as extra outputs."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from featlab.datasets.arrays import TableArrays
from featlab.role_search.advice import ColumnAdvice
from featlab.role_search.association import ASSOCIATION_ALPHA, compute_relatedness

_MAX_SINGLE_TRIALS = 12
"""Of the train-only columns, and of the columns named in `extra`."""
_MAX_UNASKED_INPUTS = 4
"""Of the kept inputs, and of the dropped ones."""


class OutputCandidates(NamedTuple):
    related: tuple[str, ...]
    """The train-only columns that are associated with an input or the target, strongest first."""
    unrelated: tuple[str, ...]
    inputs: tuple[str, ...]
    """Columns that are available at prediction time, whether kept as inputs or dropped."""
    protected: tuple[str, ...]
    """Train-only columns that stay whatever the trials show."""

    @property
    def train_only(self) -> tuple[str, ...]:
        return self.related + self.unrelated

    def list_sets(self) -> list[tuple[str, ...]]:
        """Returns the sets to try: single columns, and the related train-only columns together."""
        singles = (*self.train_only[:_MAX_SINGLE_TRIALS], *self.inputs)
        joint = [self.related] if len(self.related) > 1 else []
        return [*((name,) for name in singles), *joint]


def find_output_candidates(
    arrays: TableArrays,
    input_advice: Mapping[str, ColumnAdvice],
    train_only: Sequence[str],
    asked: Sequence[str],
    protected: Sequence[str],
) -> OutputCandidates:
    """An input is tried if it is in `asked`, or if it is weak and the kept inputs predict it."""
    kept = [arrays.columns[name] for name, each in input_advice.items() if each.role == "input"]
    p_values = compute_relatedness(
        [arrays.columns[name] for name in train_only], [*kept, arrays.target]
    )
    ranked = sorted(train_only, key=p_values.__getitem__)
    related = tuple(name for name in ranked if p_values[name] < ASSOCIATION_ALPHA)

    weakest = sorted(input_advice.values(), key=lambda each: each.effect_value)[:-1]
    weakest = [each for each in weakest if each.name not in asked]
    p_values = compute_relatedness([arrays.columns[each.name] for each in weakest], kept)
    weakest = [each for each in weakest if p_values[each.name] < ASSOCIATION_ALPHA]
    other_inputs = [
        name
        for role in ("input", "drop")
        for name in [each.name for each in weakest if each.role == role][:_MAX_UNASKED_INPUTS]
    ]
    asked_inputs = [name for name in asked if name in input_advice][:_MAX_SINGLE_TRIALS]
    unrelated = tuple(ranked[len(related) :])
    return OutputCandidates(related, unrelated, (*asked_inputs, *other_inputs), tuple(protected))
