"""A leak, its warning, and the error that stops a run for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from shlex import quote
from typing import NamedTuple

from featlab._base.errors import InputError
from featlab._base.text import join_words
from featlab._base.warnings import DataWarning

_MAX_LISTED_LEAKS = 10
_MAX_LISTED_PREDICTORS = 3


class Relation(NamedTuple):
    """How inputs determine the target, and in how many of the rows that have their values."""

    template: str
    """A clause with the fields {inputs} and {target}."""
    match_count: int
    row_count: int


@dataclass(frozen=True)
class Leak:
    """`columns` together determine the target. `message` quotes no cell."""

    columns: tuple[str, ...]
    message: str

    @classmethod
    def from_relation(cls, relation: Relation, columns: Sequence[str], target: str) -> Leak:
        clause = relation.template.format(
            inputs=join_words(map(repr, columns)), target=f"the target {target!r}"
        )
        if relation.match_count < relation.row_count:
            clause += f" in {relation.match_count:,} of {relation.row_count:,} rows"
        return cls(tuple(columns), f"Target leakage: {clause}.")


class LeakageReport(NamedTuple):
    leaks: tuple[Leak, ...] = ()
    strong_predictors: tuple[tuple[str, float], ...] = ()
    """Each input that is no leak but explains most of the target alone, with that fraction."""

    def to_warnings(self) -> tuple[DataWarning, ...]:
        warnings = [DataWarning("target_leakage", x.message, x.columns[0]) for x in self.leaks]
        if self.strong_predictors:
            ranking = sorted(self.strong_predictors, key=lambda each: -each[1])
            names = [f"{name!r} (R² {r2:.2f})" for name, r2 in ranking[:_MAX_LISTED_PREDICTORS]]
            if len(ranking) > len(names):
                names.append(f"{len(ranking) - len(names):,} more")
            message = (
                f"Strong single-column predictor{'s' * (len(names) > 1)} of the target: "
                f"{join_words(names)}. If unknown at prediction time, pass --train-only."
            )
            warnings.append(DataWarning("strong_predictor", message, ranking[0][0]))
        return tuple(warnings)


class LeakageError(InputError):
    """Inputs determine the target, so any score would be meaningless. `leaks` lists them."""

    def __init__(self, leaks: Sequence[Leak]) -> None:
        super().__init__(tuple(leaks))
        self.leaks = tuple(leaks)

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for leak in self.leaks for name in leak.columns))

    def __str__(self) -> str:
        lines = [leak.message for leak in self.leaks[:_MAX_LISTED_LEAKS]]
        if len(self.leaks) > _MAX_LISTED_LEAKS:
            lines.append(f"There are {len(self.leaks):,} leaks in all.")
        remedies = {
            "--train-only": "If unknown at prediction time",
            "--drop": "To exclude",
            "--allow-leakage": "If really known at prediction time",
        }
        for flag, condition in remedies.items():
            options = " ".join(f"{flag} {quote(name)}" for name in self.columns)
            lines.append(f"{condition}: {options}")
        return "\n".join(lines)
