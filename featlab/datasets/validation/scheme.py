"""The validation scheme that runs and models store, and the question asked when two fit."""

from collections.abc import Sequence
from shlex import quote
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict

from featlab._base.errors import InputError

_LABELS = {
    "random": "random folds",
    "grouped": "grouped by {group}",
    "forward": "forward in time by {time}",
    "panel": "forward in time by {time}, for the same {group} groups",
    "grouped_forward": "forward in time by {time}, for new {group} groups",
}


class ValidationScheme(BaseModel):
    """Which rows count as new. The field names are stored keys, and no field quotes a cell."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    kind: Literal["random", "grouped", "forward", "panel", "grouped_forward"]
    group: str | None = None
    time: tuple[str, ...] = ()
    """One composite key, with its most significant column first. Empty for the row order."""
    reason: str
    is_inferred: bool

    @property
    def label(self) -> str:
        time = ", ".join(map(repr, self.time)) or "row order"
        return _LABELS[self.kind].format(group=repr(self.group), time=time)

    @property
    def separates_groups(self) -> bool:
        return self.kind in ("grouped", "grouped_forward")

    @property
    def is_forward(self) -> bool:
        return self.kind not in ("random", "grouped")

    @property
    def options(self) -> dict[str, Any]:
        """The table options that select this scheme."""
        split = "random" if self.kind == "random" else "auto"
        return {"group": self.group, "time": self.time, "split": split}

    @property
    def flags(self) -> str:
        """`options` as command-line arguments."""
        flags = [] if self.group is None else [f"--group {quote(self.group)}"]
        flags += [f"--time {quote(name)}" for name in self.time]
        return " ".join(flags) or f"--split {self.options['split']}"

    def describe(self) -> str:
        can_override = self.is_inferred and self.kind != "random"
        override = " --split random overrides this." if can_override else ""
        return f"Validation: {self.label}, because {self.reason}.{override}"


class ValidationChoice(NamedTuple):
    label: str
    """The rows that the model will predict."""
    scheme: ValidationScheme

    @property
    def options(self) -> dict[str, Any]:
        return self.scheme.options

    @property
    def flags(self) -> str:
        return self.scheme.flags


class AmbiguousValidationError(InputError):
    """Several schemes fit the table and would give different scores. The first is the strictest."""

    def __init__(self, question: str, choices: Sequence[ValidationChoice]) -> None:
        super().__init__(question, tuple(choices))
        self.question, self.choices = question, tuple(choices)

    def __str__(self) -> str:
        return "\n".join([self.question, *(f"{c.label}: {c.flags}" for c in self.choices)])
