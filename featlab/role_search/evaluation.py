"""Cross-validates sets of roles, with a small version of the ensemble that a fit builds."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from featlab._base.errors import RunError
from featlab.ensemble.candidates import Candidate, get_initial_candidates
from featlab.ensemble.cross_validation import (
    CandidateSpec,
    CrossValidatedFit,
    CrossValidator,
    JobStopped,
    Steps,
    get_multitask_specs,
)
from featlab.execution.executors import Executor
from featlab.execution.scheduler import JobControl
from featlab.role_search.losses import ValidationSample
from featlab.roles import Role, replace_roles
from featlab.training.result import Predictions
from featlab.training.stacking import (
    cross_validate_stacking,
    fit_fold_weights,
    fit_stacking_weights,
)

_MEMBER_COUNT = 3

type Stack = list[CandidateSpec]


@dataclass(eq=False)
class RoleEvaluator:
    """Trains each candidate once for each set of roles, however many stacks include it."""

    validator: CrossValidator
    executor: Executor
    control: JobControl
    members: Sequence[Candidate] = ()
    """The candidates of every stack. The first is the best net with a hidden layer."""
    _fits: dict[tuple, CrossValidatedFit | None] = field(default_factory=dict, init=False)

    @cached_property
    def row_order(self) -> np.ndarray:
        """Sorts values from fold order into the table's order, which is the same for every seed."""
        return np.argsort(np.concatenate(self.validator.validation_rows))

    @cached_property
    def sample(self) -> ValidationSample:
        arrays, folds = self.validator.arrays, self.validator.validation_rows
        rows = np.sort(np.concatenate(folds))
        return ValidationSample(
            np.unique(arrays.splitter.cluster_ids[rows], return_inverse=True)[1],
            np.repeat(np.arange(len(folds)), [len(fold) for fold in folds])[self.row_order],
            exponent=1.0 if self.validator.target_encoder.classes else 0.5,
            row_weights=arrays.get_weights(rows),
        )

    def select_members(self) -> Steps[None]:
        """Keeps the best net, and the others with the highest stacking weights on all inputs."""
        roles: dict[str, Role] = dict.fromkeys(self.validator.inputs, "input")
        candidates = get_initial_candidates(self.validator.arrays, self.validator.inputs)
        stack = [CandidateSpec(candidate, roles) for candidate in candidates]
        yield from self.fit_specs(stack)
        fits = self.get_fits(stack)
        best = min(
            fits, key=lambda fit: (not fit.spec.candidate.layers, fit.out_of_fold.compute_error())
        )
        weights = fit_stacking_weights([fit.out_of_fold for fit in fits])
        ranked = [best, *(fits[index] for index in np.argsort(-weights, kind="stable"))]
        self.members = list(dict.fromkeys(fit.spec.candidate for fit in ranked))[:_MEMBER_COUNT]

    def derive(self, **changes: object) -> RoleEvaluator:
        """Returns an evaluator with the same members, and `changes` to the validator's fields."""
        return replace(self, validator=replace(self.validator, **changes))  # type: ignore[arg-type]

    def build_stack(
        self,
        roles: Mapping[str, Role],
        *,
        fold_drops: tuple[frozenset[str], ...] = (),
        shuffled: Collection[str] = (),
    ) -> Stack:
        """Lists the members with no extra outputs, then the nets with them, as a fit does.

        The extra outputs in `shuffled` are permuted, which gives a control with as many nets.
        """
        input_roles = replace_roles(roles, both="input", output="drop")
        stack = [CandidateSpec(member, input_roles, fold_drops) for member in self.members]
        for spec in get_multitask_specs(self.members[0], roles):
            outputs = [name for name in shuffled if spec.roles[name] == "output"]
            stack.append(spec._replace(roles={**spec.roles, **assign_role(outputs, "shuffled")}))
        return stack

    def compute_losses(self, stacks: Sequence[Stack]) -> Steps[list[np.ndarray]]:
        """Returns each stack's loss on every validation row. Neither the nets nor the stacking
        weights that predict a row were fitted on it."""
        yield from self.fit_specs([spec for stack in stacks for spec in stack])
        predictions = ([fit.out_of_fold for fit in self.get_fits(stack)] for stack in stacks)
        return [self.compute_stack_losses(each) for each in predictions]

    def check_stop(self) -> Steps[None]:
        """Lets the caller stop a long computation that trains no net."""
        yield 0.0
        if self.control.is_stopped:
            raise JobStopped

    def get_fits(self, stack: Stack) -> list[CrossValidatedFit]:
        """Returns the trained specs of `stack`, without those that diverged."""
        if fits := [fit for spec in stack if (fit := self._fits[_get_cache_key(spec)])]:
            return fits
        raise RunError("Every net diverged on this table.")

    def fit_specs(self, specs: Sequence[CandidateSpec]) -> Steps[None]:
        new = {key: spec for spec in specs if (key := _get_cache_key(spec)) not in self._fits}
        fits = yield from self.validator.fit(list(new.values()), self.executor, self.control)
        self._fits |= dict.fromkeys(new) | {_get_cache_key(fit.spec): fit for fit in fits}

    def compute_stack_losses(
        self, predictions: Sequence[Predictions], prior_weights: np.ndarray | float = 0.0
    ) -> np.ndarray:
        fold_sizes = [len(rows) for rows in self.validator.validation_rows]
        weights = fit_fold_weights(predictions, fold_sizes, prior_weights)
        stacked = cross_validate_stacking(predictions, weights, fold_sizes)
        clipped = self.validator.target_encoder.clip_outputs(stacked.raw)
        return stacked._replace(raw=clipped).compute_losses()[self.row_order]


def assign_role(names: Collection[str], role: Role) -> dict[str, Role]:
    return dict.fromkeys(names, role)


def _get_cache_key(spec: CandidateSpec) -> tuple:
    """Equal for specs that give every fold the same nets."""
    used = frozenset(item for item in spec.roles.items() if item[1] != "drop")
    by_fold = [
        frozenset(item for item in used if item[0] not in dropped) for dropped in spec.fold_drops
    ]
    return spec.candidate, *(by_fold if len(set(by_fold)) > 1 else by_fold[:1] or [used])
