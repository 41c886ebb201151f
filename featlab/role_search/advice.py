"""The result of a role search."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from featlab._base.report import Report, TextTable, format_number
from featlab._base.text import format_count
from featlab.datasets.tabular import TabularDataset
from featlab.ensemble.roles_file import AdvisedRoles, get_carried_options
from featlab.experiments.column_value import VALUE_LABELS
from featlab.role_search.losses import ALPHA, ErrorChange
from featlab.roles import Role
from featlab.training.result import get_metric

type Verdict = Literal["conclusive", "inconclusive", "undecided", "excluded"]


class ColumnAdvice(NamedTuple):
    name: str
    role: Role
    reason: str
    verdict: Verdict
    effect: ErrorChange | None = None
    """The change in error without the column: permuted if an input, left out if an output."""
    stability: float | None = None
    """The fraction of bootstrap resamples that give the column the same role."""
    change_if_measured: ErrorChange | None = None
    """For a train-only column, the change in error if it were an input. Not deployable."""
    is_asked: bool = False
    """Whether the column was named in `extra` or `train_only`."""

    @property
    def effect_value(self) -> float:
        return self.effect.value if self.effect else 0.0

    @property
    def cells(self) -> dict[str, str]:
        """The column's row of the text table, by heading."""
        return {
            "column": self.name,
            "role": self.role,
            "verdict": self.verdict,
            "effect": str(self.effect or ""),
            "stability": "" if self.stability is None else f"{self.stability:.0%}",
            "if measured": str(self.change_if_measured or ""),
            "reason": self.reason,
        }

    def get_sort_key(self) -> tuple[bool, bool, float, float]:
        """Asked columns first and excluded ones last; by value if measured, then by effect."""
        change = self.change_if_measured.value if self.change_if_measured else 0.0
        return not self.is_asked, self.verdict == "excluded", change, -self.effect_value

    def to_record(self) -> dict[str, Any]:
        """Returns flat values, for JSON and CSV."""
        record = {key: getattr(self, key) for key in ("name", "role", "reason", "verdict")}
        record |= _flatten_change("effect", self.effect, 1) | {"stability": self.stability}
        if self.change_if_measured:
            record |= _flatten_change("value_if_measured", self.change_if_measured, -1)
        return record


class RolesScore(NamedTuple):
    error: float
    advised_change: ErrorChange
    """From this error to that of the advised roles."""


class Scores(NamedTuple):
    """Errors by nested cross-validation, which the selection of roles does not bias."""

    row_count: int
    advised_error: float
    no_outputs: RolesScore
    all_inputs: RolesScore
    constant: RolesScore


class TrainOnlyValue(NamedTuple):
    """What the train-only columns are worth together."""

    error: float
    """Without them. The changes are from this error."""
    best_use: ErrorChange
    measured: ErrorChange
    """With all of them as inputs. Not deployable."""
    fails_control: bool = False
    """Whether `best_use` is a significant gain, but not over the same use of shuffled columns."""

    def describe(self) -> str:
        text = f"With the train-only columns' best use, {_describe_change(self.best_use)}"
        if self.fails_control:
            text += ", but not significantly lower than with them shuffled, so they get no credit"
        text = text if self.best_use.value else "The train-only columns do not help in training"
        return f"{text}. If they were measured, {_describe_change(self.measured, 'would be')}"

    def to_dict(self) -> dict[str, dict[str, Any]]:
        figures: dict[str, dict[str, Any]] = {"without": {"mean": self.error, "deployable": True}}
        for key, change in {"best_use": self.best_use, "measured": self.measured}.items():
            caveat = "control" if key == "best_use" and self.fails_control else None
            figures[key] = {
                "mean": self.error * (1 + change.value),
                "deployable": key != "measured",
                "change": change.value,
                "change_interval": change.interval,
                "verdict": "unclear" if caveat else change.verdict,
                "caveat": caveat,
            }
        return figures


@dataclass(frozen=True, repr=False)
class Advice:
    """A role for every column of a table, with the evidence for it.

    Attributes
    ----------
    roles : AdvisedRoles
        A dict from column to role. Pass it as `roles` to `featlab.fit` or to an estimator.
    columns : list of ColumnAdvice
        Each has `name`, `role`, `reason`, `verdict`, `effect` and `stability`. The columns named in
        `extra` or `train_only` come first, then the others by effect.
    scores : Scores or None
        Nested cross-validated errors. None if the search stopped before it had any.
    train_only_value : TrainOnlyValue or None
        The error without the train-only columns, and its change with their `best_use` and if they
        were `measured`.
    optimism : float
        The fraction by which selecting the roles lowered their cross-validated error.
    extra_weight : float or None
        The best total loss weight of the extra outputs, if there are any.
    is_complete : bool
        False if the search was stopped.

    Examples
    --------
    >>> import featlab, numpy as np, pandas as pd
    >>> values = np.random.default_rng(0).normal(size=(200, 3))
    >>> table = pd.DataFrame(values, columns=["dose", "noise", "y"]).eval("y = y + 2 * dose")
    >>> advice = featlab.advise(table, target="y")
    >>> advice.columns[0].name, advice.columns[0].verdict, advice.roles["dose"]
    ('dose', 'conclusive', 'input')
    """

    dataset: TabularDataset
    columns: list[ColumnAdvice]
    scores: Scores | None = None
    optimism: float = 0.0
    extra_weight: float | None = None
    is_complete: bool = False
    train_only_value: TrainOnlyValue | None = None

    @property
    def roles(self) -> AdvisedRoles:
        """For every column but the target, in the table's order."""
        by_name = {each.name: each.role for each in self.columns}
        roles = {name: by_name[name] for name in self.dataset.table.columns if name in by_name}
        spec, scheme = self.dataset.spec, self.dataset.validation
        spec = spec.model_copy(update={"group": scheme.group, "time": scheme.time})
        return AdvisedRoles(roles, get_carried_options(spec), self.optimism)

    @property
    def legend(self) -> str:
        """Explains the headings of `ColumnAdvice.cells`."""
        text = (
            "Effect: the change in error without the column, with a 95% interval. Stability: the "
            "share of resamples that give the same role."
        )
        if any(each.change_if_measured for each in self.columns):
            text += " If measured: the change in error with it as an input; not deployable."
        return text

    @property
    def summary(self) -> str:
        text = f"{format_count(len(self.columns), 'column')}: {self._count_outcomes()}."
        if not self.is_complete:
            text = f"Stopped early, with the best answer so far. {text}"
        if self.scores is None:
            return text
        if self.scores.constant.advised_change.verdict != "better":
            text += " No model clearly beats a constant prediction."
        change = self.scores.all_inputs.advised_change
        is_repeated = self.train_only_value and self.scores.no_outputs == self.scores.all_inputs
        if change.value and not is_repeated:
            text += f" Against all inputs, {_describe_change(change)}."
        if value := self.train_only_value:
            return f"{text} {value.describe()}{self._name_best_measurement()}."
        if (change := self.scores.no_outputs.advised_change).value:
            text += f" Against no extra outputs, {_describe_change(change)}."
        return text

    @property
    def value_cells(self) -> list[dict[str, str]]:
        """The rows of the table of `train_only_value`, by heading."""
        if not (value := self.train_only_value):
            return []
        best_use = str(value.best_use) if value.best_use.value else "none is used"
        best_use += ", inconclusive against shuffled" * value.fails_control
        changes = ("", best_use, str(value.measured))
        metric_name = get_metric(self.dataset.classes).name
        return [
            {
                "train-only columns": VALUE_LABELS[key],
                metric_name: format_number(figure["mean"], like=value.error),
                "change": change,
            }
            for (key, figure), change in zip(value.to_dict().items(), changes, strict=True)
        ]

    def to_toml(self) -> str:
        """Returns the text of a roles file."""
        return self.roles.to_toml()

    def report(self) -> Report:
        records = [each.to_record() for each in self.columns]
        metric, scores = get_metric(self.dataset.classes), self._list_scores()
        data = {
            "columns": records,
            "complete": self.is_complete,
            "metric": metric.key,
            "test_rows": self.scores.row_count if self.scores else 0,
            "scores": [
                {"roles": name, "error": error, **_flatten_change("advised_change", change, 1)}
                for name, error, change in scores
            ],
            "train_only_value": self.train_only_value and self.train_only_value.to_dict(),
            "optimism": self.optimism,
            "extra_weight": self.extra_weight,
            "summary": self.summary,
            "validation": self.dataset.validation.model_dump(mode="json"),
            "warnings": [str(warning) for warning in self.dataset.warnings],
        }
        score_rows = [
            {
                "nested cross-validation": name,
                metric.name: format_number(error),
                "advised against it": str(change or ""),
            }
            for name, error, change in scores
            if change is None or change.value
        ]
        blocks: list[str | TextTable] = [
            *(f"Warning: {warning}" for warning in self.dataset.get_leakage_warnings()),
            TextTable([each.cells for each in self.columns]),
            self.legend,
            TextTable(score_rows),
            TextTable(self.value_cells),
            self.dataset.validation.describe(),
            self.summary,
        ]
        return Report(data, records, blocks)

    def __repr__(self) -> str:
        return self.report().render("text")

    def _list_scores(self) -> list[tuple[str, float, ErrorChange | None]]:
        if self.scores is None:
            return []
        return [
            ("advised roles", self.scores.advised_error, None),
            ("advised inputs alone", *self.scores.no_outputs),
            ("all inputs", *self.scores.all_inputs),
            ("constant", *self.scores.constant),
        ]

    def _name_best_measurement(self) -> str:
        """Names the first of several train-only columns, if its gain survives Holm's correction."""
        (name, best), *others = (
            (each.name, change) for each in self.columns if (change := each.change_if_measured)
        )
        is_significant = best.decrease_p_value * (1 + len(others)) < ALPHA
        return f"; {name} alone is worth most ({best})" if others and is_significant else ""

    def _count_outcomes(self) -> str:
        labels = {"inconclusive": "kept as inconclusive", "undecided": "undecided"}
        labels["excluded"] = "excluded"
        counts = Counter(
            labels.get(each.verdict, "dropped" if each.role == "drop" else "useful")
            for each in self.columns
        )
        order = ("useful", labels["inconclusive"], "dropped", "undecided", "excluded")
        return ", ".join(f"{counts[label]} {label}" for label in order if counts[label])


def _flatten_change(key: str, change: ErrorChange | None, sign: int) -> dict[str, float | None]:
    interval = change and change.interval
    low, high = sorted(sign * bound for bound in interval) if interval else (None, None)
    return {key: change and sign * change.value, f"{key}_low": low, f"{key}_high": high}


def _describe_change(change: ErrorChange, verb: str = "is") -> str:
    if change.verdict == "unclear":
        return f"the change in error is inconclusive ({change})"
    return f"the error {verb} {'lower' if change.value < 0 else 'higher'} ({change})"
