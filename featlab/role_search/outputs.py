"""Chooses the extra outputs, among the train-only columns and the weakest inputs."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from featlab._base.text import format_count
from featlab.ensemble.cross_validation import Steps
from featlab.role_search.advice import ColumnAdvice
from featlab.role_search.evaluation import RoleEvaluator, assign_role
from featlab.role_search.losses import ALPHA, ErrorChange, ValidationSample
from featlab.role_search.output_candidates import OutputCandidates
from featlab.roles import Role
from featlab.stats import adjust_p_values

type Names = tuple[str, ...]


class RemovalTest(NamedTuple):
    """The losses of two models that differ in the use of some columns."""

    names: Names
    losses_with: np.ndarray
    losses_without: np.ndarray

    def compute_change(self, sample: ValidationSample) -> ErrorChange:
        return sample.compare(self.losses_without, self.losses_with)

    def is_harmless(self, sample: ValidationSample) -> bool:
        return self.compute_change(sample).non_inferiority_p_value < ALPHA


@dataclass(eq=False)
class OutputSelection:
    """Call `run`, then read the decisions. Each is a function of the validation sample, so that
    it can be repeated on resamples."""

    evaluator: RoleEvaluator
    input_roles: Mapping[str, Role]
    """The chosen inputs."""
    candidates: OutputCandidates
    _trials: dict[Names, RemovalTest] = field(default_factory=dict, init=False)
    """Each tried set of extra outputs, against none."""
    _refuted: set[Names] = field(default_factory=set, init=False)
    _removals: dict[str, RemovalTest] = field(default_factory=dict, init=False)
    """For a train-only column, the test for dropping it. For an input that helps as an output,
    the test for making it an output alone."""

    def run(self) -> Steps[None]:
        yield from self._try_outputs()
        yield from self._confirm_gains()
        yield from self._test_removals()

    def decide_roles(self, sample: ValidationSample) -> dict[str, Role]:
        """Returns the role of every column that is in use."""
        credited = self._find_credited(sample)
        harmless = {
            name for name, test in self._removals.items() if test.is_harmless(sample)
        } - set(self.candidates.protected)
        roles = self._add_outputs([names[0] for names in credited if len(names) == 1])
        roles |= {name: "output" for name in harmless if roles.get(name) == "both"}
        return roles | assign_role(
            [name for name in self.candidates.train_only if name not in harmless], "output"
        )

    def compute_nested_losses(self, losses: np.ndarray) -> Steps[np.ndarray]:
        """Replaces `losses`, which are those of the decided roles, in each fold without whose rows
        an input would not have become an output."""
        roles, train_only = self.decide_roles(self.evaluator.sample), self.candidates.train_only
        unmoved = self._add_outputs([name for name in train_only if name in roles])
        moved = [name for name, role in roles.items() if role != unmoved.get(name)]
        (unmoved_losses,) = yield from self._compute_losses([unmoved])
        nested_losses = losses.copy()
        for rows, others in self.evaluator.sample.iter_without_each_fold():
            if not {(name,) for name in moved} <= self._find_credited(others):
                nested_losses[rows] = unmoved_losses[rows]
        return nested_losses

    def update_advice(self, columns: Mapping[str, ColumnAdvice]) -> list[ColumnAdvice]:
        """Returns new advice for the train-only columns and for the other tried columns."""
        sample = self.evaluator.sample
        roles, credited = self.decide_roles(sample), self._find_credited(sample)
        resamples = [self.decide_roles(each) for each in sample.iter_bootstrap()]
        updated = []
        for name in (*self.candidates.train_only, *self.candidates.inputs):
            role, column = roles.get(name, "drop"), columns[name]
            stability = float(np.mean([each.get(name, "drop") == role for each in resamples]))
            if name in self.candidates.inputs and role == column.role:
                reason = f"{column.reason}; no clear gain as an output"
                stability *= column.stability or 0.0
                updated.append(column._replace(reason=reason, stability=stability))
                continue
            is_conclusive = role == "drop" or (name,) in credited
            trial = self._trials.get((name,))
            updated.append(
                ColumnAdvice(
                    name,
                    role,
                    self._explain_role(name, role, credited),
                    "conclusive" if is_conclusive else "inconclusive",
                    trial and trial.compute_change(sample),
                    stability,
                )
            )
        return updated

    def _try_outputs(self) -> Steps[None]:
        sets = self.candidates.list_sets()
        role_sets = [self._add_outputs(names) for names in ((), *sets)]
        baseline, *losses = yield from self._compute_losses(role_sets)
        self._trials = {
            names: RemovalTest(names, each, baseline)
            for names, each in zip(sets, losses, strict=True)
        }

    def _confirm_gains(self) -> Steps[None]:
        """Retrains each credited set on new folds from new initial weights. It must beat both no
        outputs and the same outputs shuffled, since any added net can improve a stack."""
        repeat = self.evaluator.derive(seed=self.evaluator.validator.seed + 1)
        for names in self._find_credited(self.evaluator.sample):
            roles = self._add_outputs(names)
            losses, *controls = yield from repeat.compute_losses(
                [
                    repeat.build_stack(roles),
                    repeat.build_stack(roles, shuffled=names),
                    repeat.build_stack(self.input_roles),
                ]
            )
            # The direction of the gain is known by now, so the test is one-sided.
            p_values = [repeat.sample.compare(each, losses).increase_p_value for each in controls]
            if max(p_values) / 2 >= ALPHA:
                self._refuted.add(names)

    def _test_removals(self) -> Steps[None]:
        candidates, credited = self.candidates, self._find_credited(self.evaluator.sample)
        helpful = [name for name in candidates.train_only if (name,) in credited]
        self._removals = {name: self._trials[name,] for name in helpful}
        kept = helpful
        for names in (candidates.related, candidates.unrelated):
            added = [name for name in names if name not in helpful]
            yield from self._test_removal(
                added, self._add_outputs([*kept, *added]), self._add_outputs(kept)
            )
            kept = [*kept, *added]
        moved = [name for name in self.input_roles if (name,) in credited]
        if len(moved) < len(self.input_roles):
            both = self._add_outputs(moved)
            yield from self._test_removal(moved, both, both | assign_role(moved, "output"))

    def _test_removal(
        self, names: Sequence[str], roles_with: dict[str, Role], roles_without: dict[str, Role]
    ) -> Steps[None]:
        if names:
            losses = yield from self._compute_losses([roles_with, roles_without])
            self._removals |= dict.fromkeys(names, RemovalTest(tuple(names), *losses))

    def _compute_losses(self, role_sets: Sequence[dict[str, Role]]) -> Steps[list[np.ndarray]]:
        stacks = [self.evaluator.build_stack(roles) for roles in role_sets]
        return (yield from self.evaluator.compute_losses(stacks))

    def _find_credited(self, sample: ValidationSample) -> set[Names]:
        p_values = adjust_p_values(
            [trial.compute_change(sample).increase_p_value for trial in self._trials.values()]
        )
        significant = {
            names for names, p_value in zip(self._trials, p_values, strict=True) if p_value < ALPHA
        }
        return significant - self._refuted

    def _add_outputs(self, names: Collection[str]) -> dict[str, Role]:
        """Lists the outputs in one order, so that equal sets of roles give equal nets."""
        roles = dict(self.input_roles)
        return roles | {name: "both" if name in roles else "output" for name in sorted(names)}

    def _explain_role(self, name: str, role: Role, credited: set[Names]) -> str:
        if role == "both":
            return "nets that predict it improve on nets that only read it"
        if (name,) in credited:
            if name in self.input_roles:
                return "it helps as an output, and leaving it out as an input does not hurt"
            return "predicting it beats no extra output and a shuffled one"
        if name in self.candidates.protected:
            return "a fit also uses it to label the unlabelled rows"
        removal = self._removals[name]
        if role == "drop":
            others = len(removal.names) - 1
            suffix = f" with {format_count(others, 'other')}" if others else ""
            change = removal.compute_change(self.evaluator.sample)
            return f"leaving it out of training{suffix} does not hurt ({change})"
        for names in credited:
            if name in names:
                return f"helps with {format_count(len(names) - 1, 'other')}, not clearly alone"
        return "not shown to be useless as an output"
