"""Searches for each column's role: selects the inputs, then the extra outputs."""

import contextlib
import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from featlab._base.errors import InputError
from featlab.datasets.tabular import TabularDataset
from featlab.datasets.trial import create_rng
from featlab.ensemble.cross_validation import CrossValidator, JobStopped, Steps
from featlab.execution.executors import Executor
from featlab.execution.progress import EtaEstimator, Progress
from featlab.execution.scheduler import JobControl
from featlab.role_search.advice import Advice, ColumnAdvice, RolesScore, Scores, TrainOnlyValue
from featlab.role_search.association import ASSOCIATION_ALPHA, compute_relatedness
from featlab.role_search.evaluation import RoleEvaluator, assign_role
from featlab.role_search.inputs import select_inputs
from featlab.role_search.output_candidates import find_output_candidates
from featlab.role_search.outputs import OutputSelection
from featlab.role_search.train_only import (
    compute_changes_if_measured,
    compute_fit_losses,
    create_trainer,
    shuffle_columns,
)
from featlab.roles import INPUT_ROLES

MIN_ROWS = 30
MAX_ROWS = 20_000
"""A larger table is searched on a sample of this size."""

_PHASE_SHARES = {
    "choosing nets": 0.25,
    "choosing inputs": 0.25,
    "trying outputs": 0.4,
    "valuing train-only columns": 0.1,
}
_TYPICAL_PHASE_NET_COUNT = 45


class RoleSearchJob:
    """Iterate `iter_progress` in one thread. `get_result` returns the best answer so far, and may
    be called from any thread."""

    def __init__(
        self, dataset: TabularDataset, seed: int = 0, control: JobControl | None = None
    ) -> None:
        arrays = dataset.arrays
        if arrays.row_count < MIN_ROWS:
            count = arrays.row_count
            raise InputError(f"Advice needs at least {MIN_ROWS} rows with a target, not {count}.")
        if seed < 0:
            raise InputError(f"seed must be a whole number, at least 0, not {seed}.")
        if arrays.row_count > MAX_ROWS:
            rows = create_rng(seed, 0, 4).choice(arrays.row_count, MAX_ROWS, replace=False)
            arrays = arrays.take(np.sort(rows))
        self.dataset, self.control = dataset, control or JobControl()
        self._validator = CrossValidator(arrays, dataset.input_names, seed)
        self._train_only = dataset.train_only_names
        self._columns: dict[str, ColumnAdvice] = {}
        self._advice = Advice(dataset, [])
        self._publish(_list_initial_advice(dataset))

    def iter_progress(self, executor: Executor) -> Iterator[Progress]:
        evaluator = RoleEvaluator(self._validator, executor, self.control)
        phases = (
            evaluator.select_members(),
            self._choose_inputs(evaluator),
            self._choose_outputs(evaluator),
            self._value_train_only_columns(evaluator),
        )
        eta_estimator, finished_share = EtaEstimator(), 0.0
        yield Progress("compiling", 0.0)
        with contextlib.suppress(JobStopped):
            for (phase, share), steps in zip(_PHASE_SHARES.items(), phases, strict=True):
                # The length of a phase depends on its results, so progress only nears its share.
                for step_count, _ in enumerate(steps, 1):
                    fraction = 1 - math.exp(-step_count / _TYPICAL_PHASE_NET_COUNT)
                    yield eta_estimator.get_progress(phase, finished_share + share * fraction)
                finished_share += share
            self._advice = replace(self._advice, is_complete=True)
        yield Progress("done" if self._advice.is_complete else "stopped", 1.0)

    def get_result(self) -> Advice:
        return self._advice

    def _choose_inputs(self, evaluator: RoleEvaluator) -> Steps[None]:
        self._protected = self._find_teaching_columns(evaluator)
        columns = self._validator.arrays.all_columns
        p_values = compute_relatedness(
            [columns[name] for name in self.dataset.input_names],
            [columns[name] for name in self._protected],
        )
        required = {name for name, p_value in p_values.items() if p_value < ASSOCIATION_ALPHA}
        self._inputs = yield from select_inputs(evaluator, required)
        self._selected_losses = yield from self._inputs.compute_selected_losses()
        self._publish(self._inputs.build_advice())
        self._publish_scores(*np.zeros((2, len(self._selected_losses))))

    def _find_teaching_columns(self, evaluator: RoleEvaluator) -> tuple[str, ...]:
        """Returns the train-only columns if a fit would label the unlabelled rows from them. The
        selection trains no teacher, so it cannot show them, or their predictors, to be useless."""
        roles = assign_role(self.dataset.input_names, "input")
        roles |= assign_role(self._train_only, "output")
        return self._train_only if create_trainer(evaluator, roles).is_applicable else ()

    def _choose_outputs(self, evaluator: RoleEvaluator) -> Steps[None]:
        candidates = find_output_candidates(
            self._validator.arrays,
            {name: self._columns[name] for name in self.dataset.input_names},
            self._train_only,
            self.dataset.spec.extra,
            self._protected,
        )
        input_roles = assign_role(self._inputs.kept_names, "input")
        selection = OutputSelection(evaluator, input_roles, candidates)
        yield from selection.run()
        self._roles = selection.decide_roles(evaluator.sample)
        stack = evaluator.build_stack(self._roles)
        losses, baseline = yield from evaluator.compute_losses(
            [stack, evaluator.build_stack(input_roles)]
        )
        selection_bias = (yield from selection.compute_nested_losses(losses)) - losses
        trainer = create_trainer(evaluator, self._roles)
        self._has_teacher = bool(self._protected) and trainer.is_applicable
        self._losses = yield from compute_fit_losses(evaluator, self._roles, self._has_teacher)
        self._publish(selection.update_advice(self._columns))
        self._publish_scores(self._losses - baseline, self._losses + selection_bias - baseline)
        if fits := [fit for fit in evaluator.get_fits(stack) if fit.spec.candidate.extra_weight]:
            best = min(fits, key=lambda fit: fit.out_of_fold.compute_error())
            self._advice = replace(self._advice, extra_weight=best.spec.candidate.extra_weight)

    def _value_train_only_columns(self, evaluator: RoleEvaluator) -> Steps[None]:
        names, roles, sample = self._train_only, self._roles, evaluator.sample
        if not names or not (scores := self._advice.scores):
            return
        other_roles = {name: roles[name] for name in roles if name not in names}
        baseline = yield from compute_fit_losses(evaluator, other_roles, has_teacher=False)
        best_use, fails_control = sample.compare(self._losses, baseline), False
        # More nets, or self-training, may explain a gain. A credited column has beaten its control.
        columns = (self._columns[name] for name in names if name in roles)
        if best_use.verdict == "better" and all(each.verdict != "conclusive" for each in columns):
            control = shuffle_columns(evaluator, names)
            control_losses = yield from compute_fit_losses(control, roles, self._has_teacher)
            fails_control = sample.compare(self._losses, control_losses).verdict != "better"
        inputs = [name for name, each in self._columns.items() if each.role in INPUT_ROLES]
        *changes, measured = yield from compute_changes_if_measured(evaluator, inputs, names)
        self._publish(
            self._columns[name]._replace(change_if_measured=change)
            for name, change in zip(names, changes, strict=True)
        )
        error = scores.advised_error / (1 + best_use.value or 1)
        value = TrainOnlyValue(error, best_use, measured, fails_control)
        self._advice = replace(self._advice, train_only_value=value)

    def _publish(self, columns: Iterable[ColumnAdvice]) -> None:
        asked = {*self.dataset.spec.extra, *self._train_only}
        self._columns |= {each.name: each._replace(is_asked=each.name in asked) for each in columns}
        ordered = sorted(self._columns.values(), key=ColumnAdvice.get_sort_key)
        self._advice = replace(self._advice, columns=ordered)

    def _publish_scores(self, output_changes: np.ndarray, nested_changes: np.ndarray) -> None:
        """The arguments are each row's change in loss from the extra outputs: as selected on all
        rows, and as selected without the row's fold."""
        inputs, sample = self._inputs, self._inputs.sample
        nested_losses = inputs.nested_losses + nested_changes

        def compare_with(losses: np.ndarray) -> RolesScore:
            return RolesScore(sample.compute_error(losses), sample.compare(nested_losses, losses))

        scores = Scores(
            len(nested_losses),
            sample.compute_error(nested_losses),
            no_outputs=compare_with(inputs.nested_losses),
            all_inputs=compare_with(inputs.all_input_losses),
            constant=compare_with(inputs.measurement.constant_losses),
        )
        optimism = sample.compare(nested_losses, self._selected_losses + output_changes).value
        self._advice = replace(self._advice, scores=scores, optimism=max(0.0, round(optimism, 4)))


def _list_initial_advice(dataset: TabularDataset) -> list[ColumnAdvice]:
    """Returns the roles of a default fit, in the table's order."""
    columns = {
        feature.name: ColumnAdvice(
            feature.name,
            "input" if feature.name in dataset.input_names else "output",
            "the search stopped before testing it",
            "undecided",
        )
        for feature in dataset.features
    }
    columns |= {
        name: ColumnAdvice(name, "drop", reason, "excluded")
        for name, reason in dataset.excluded.items()
    }
    return [columns[name] for name in dataset.table.columns if name in columns]
