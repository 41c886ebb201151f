"""Decides which inputs to drop, and which are shown to be useful."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from featlab._base.text import format_count, join_words
from featlab.ensemble.cross_validation import Steps
from featlab.role_search.advice import ColumnAdvice
from featlab.role_search.evaluation import RoleEvaluator, assign_role
from featlab.role_search.groups import ColumnGroup, InputGroups
from featlab.role_search.losses import ALPHA, MARGIN, ErrorChange, ValidationSample
from featlab.role_search.reductions import Measurement, measure_reductions
from featlab.stats import adjust_p_values

_MIN_AGREEMENT = 0.75
"""The fraction of resamples, and of folds, that must drop a group."""
_MAX_NAMED_COLUMNS = 3
_PROTECTION_ALPHA = 0.15
# Each row trains the nets that predict the other folds, so a chance relation between a useless
# column and the target counts twice in its permutation importance.
_IMPORTANCE_VARIANCE_FACTOR = 2.0
# Cross-validation is repeated on new folds while a small table leaves the decision in doubt.
_MAX_REPETITIONS = 3
_MAX_REPEATED_ROWS = 2000
_BORDERLINE_RATES = (0.25, 0.95)


@dataclass(frozen=True, eq=False)
class InputSelection:
    evaluators: list[RoleEvaluator]
    """One for each repetition of the cross-validation."""
    groups: InputGroups
    is_droppable: np.ndarray
    measurement: Measurement

    @property
    def sample(self) -> ValidationSample:
        return self.evaluators[0].sample

    @property
    def all_input_losses(self) -> np.ndarray:
        return self.measurement.reduced_losses[-1]

    @property
    def kept_names(self) -> list[str]:
        return self.groups.get_names(~self._is_dropped)

    @property
    def is_settled(self) -> bool:
        """Whether the fraction of resamples that drop any input is far from `_MIN_AGREEMENT`."""
        rate = np.mean(self._resampled_drop_rates.any(axis=1))
        return not _BORDERLINE_RATES[0] < rate < _BORDERLINE_RATES[1]

    @cached_property
    def nested_losses(self) -> np.ndarray:
        """Scores each fold with the reduction that the other folds' rows choose."""
        losses = self.all_input_losses.copy()
        if self._is_dropped.any():
            for rows, others in self.sample.iter_without_each_fold():
                losses[rows] = self.measurement.reduced_losses[self._choose_reduction(others), rows]
        return losses

    def compute_selected_losses(self) -> Steps[np.ndarray]:
        """Scores the kept inputs on the rows that chose them, which is optimistic."""
        losses, roles = [], assign_role(self.kept_names, "input")
        for evaluator in self.evaluators:
            losses += yield from evaluator.compute_losses([evaluator.build_stack(roles)])
        return np.mean(losses, axis=0)

    def build_advice(self) -> list[ColumnAdvice]:
        drop_rates = self._resampled_drop_rates.mean(axis=0)
        p_values = adjust_p_values([each.increase_p_value for each in self._importances])
        columns = []
        for index, group in enumerate(self.groups.names):
            is_dropped, is_credited = self._is_dropped[index], p_values[index] < ALPHA
            reason = self._explain_role(index, is_credited)
            columns += [
                ColumnAdvice(
                    name,
                    "drop" if is_dropped else "input",
                    reason + _describe_correlated(name, group),
                    "conclusive" if is_dropped or is_credited else "inconclusive",
                    self._importances[index],
                    float(drop_rates[index] if is_dropped else 1 - drop_rates[index]),
                )
                for name in group
            ]
        return columns

    def _find_harmless(self, sample: ValidationSample) -> list[int]:
        """Returns the reductions that are non-inferior to all inputs, after Holm's correction, and
        beat a constant: a model that learned nothing cannot show that a column is useless."""
        *reduced, full = self.measurement.reduced_losses
        constant = self.measurement.constant_losses
        p_values = [sample.compare(losses, full).non_inferiority_p_value for losses in reduced]
        return [
            index
            for index, p_value in enumerate(adjust_p_values(p_values))
            if p_value < ALPHA and sample.compare(reduced[index], constant).verdict == "better"
        ]

    def _resample_choices(self, sample: ValidationSample) -> list[int]:
        """Returns each resample's smallest harmless reduction that is about as good as its best."""
        choices, losses = [], self.measurement.reduced_losses
        for resample in sample.iter_bootstrap():
            harmless = self._find_harmless(resample) or [len(losses) - 1]
            errors = np.array([resample.compute_error(losses[index]) for index in harmless])
            choices.append(harmless[np.argmax(errors <= errors.min() * (1 + MARGIN / 4))])
        return choices

    def _choose_reduction(self, sample: ValidationSample) -> int:
        """Returns a harmless reduction that drops no more than most resamples do, if any."""
        min_index = np.quantile(self._resample_choices(sample), _MIN_AGREEMENT, method="higher")
        harmless = (index for index in self._find_harmless(sample) if index >= min_index)
        return next(harmless, len(self.measurement.reduced_losses) - 1)

    @cached_property
    def _reduction(self) -> int:
        return self._choose_reduction(self.sample)

    @cached_property
    def _is_associated(self) -> np.ndarray:
        return self.groups.find_associated(self.evaluators[0].validator.arrays)

    @cached_property
    def _importances(self) -> list[ErrorChange]:
        baseline, *permuted = self.measurement.permuted_losses
        return [
            self.sample.compare(each, baseline, _IMPORTANCE_VARIANCE_FACTOR) for each in permuted
        ]

    @cached_property
    def _drop_rates(self) -> np.ndarray:
        """(reductions, groups). A group stays if there is any evidence for it, and so does the
        most important one, so that the advice can always be fitted."""
        p_values = np.array([each.increase_p_value for each in self._importances])
        is_protected = ~self.is_droppable | (p_values < _PROTECTION_ALPHA)
        is_protected[np.argmax([each.value for each in self._importances])] = True
        return self.measurement.drop_rates * ~is_protected

    @cached_property
    def _is_dropped(self) -> np.ndarray:
        return self._drop_rates[self._reduction] >= _MIN_AGREEMENT

    @cached_property
    def _resampled_drop_rates(self) -> np.ndarray:
        """(resamples, groups): each resample of the validation rows, with each fold's ranking."""
        return self._drop_rates[self._resample_choices(self.sample)]

    def _explain_role(self, index: int, is_credited: bool) -> str:
        if self._is_dropped[index]:
            losses = self.measurement.reduced_losses[self._reduction]
            change = self.sample.compare(losses, self.all_input_losses)
            return f"leaving out the weakest inputs does not hurt ({change})"
        if is_credited:
            return "permuting it raises the error"
        if self._is_associated[index]:
            return "associated with the target"
        if not self.is_droppable[index]:
            return "related to a column that may be useful"
        return "not shown to be useless"


def select_inputs(evaluator: RoleEvaluator, required: Collection[str]) -> Steps[InputSelection]:
    """The inputs in `required` stay, with the columns that are correlated with them."""
    validator = evaluator.validator
    columns = [validator.arrays.columns[name] for name in validator.inputs]
    groups = InputGroups.from_columns(columns, required)
    is_droppable = groups.find_droppable(validator.arrays)
    evaluators, measurements = [evaluator], []
    while True:
        measurements.append((yield from measure_reductions(evaluators[-1], groups)))
        means = (np.mean(values, axis=0) for values in zip(*measurements, strict=True))
        selection = InputSelection(evaluators, groups, is_droppable, Measurement(*means))
        is_large = validator.arrays.row_count > _MAX_REPEATED_ROWS
        if is_large or len(evaluators) == _MAX_REPETITIONS or selection.is_settled:
            return selection
        evaluators = [*evaluators, evaluator.derive(seed=validator.seed + len(evaluators))]


def _describe_correlated(name: str, group: ColumnGroup) -> str:
    others = [other for other in group if other != name]
    if not others:
        return ""
    if len(others) > _MAX_NAMED_COLUMNS:
        return f"; tested with {format_count(len(others), 'correlated column')}"
    return f"; tested with the correlated {join_words(others)}"
