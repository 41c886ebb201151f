"""Fits a model: cross-validates the candidates, stacks them, and refits them on all rows."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from threadpoolctl import threadpool_limits

from featlab._base.errors import InputError, RunError
from featlab.datasets.tabular import TabularDataset
from featlab.ensemble.assembly import Fold, build_model
from featlab.ensemble.cross_validation import CrossValidator, JobStopped, rescale_progress
from featlab.ensemble.fit_candidates import (
    FittedCandidate,
    combine_fold_members,
    fit_supervised_candidates,
    refit_candidates,
)
from featlab.ensemble.members import Member
from featlab.ensemble.model import Model
from featlab.ensemble.predictor import Ensemble, limit_blas_threads
from featlab.ensemble.scoring import compute_score
from featlab.ensemble.semi_supervised import SemiSupervisedTrainer
from featlab.execution.executors import Executor
from featlab.execution.progress import EtaEstimator, Progress
from featlab.execution.scheduler import JobControl
from featlab.roles import INPUT_ROLES, OUTPUT_ROLES, Role, replace_roles, resolve_roles
from featlab.training.stacking import (
    cross_validate_stacking,
    estimate_design_effect,
    fit_fold_weights,
    fit_stacking_weights,
)

_MIN_REPRESENTATIVE_FRACTION = 0.5


class EnsembleFitJob:
    """A feature that `roles` does not name is an input, or an extra output if it is train-only.

    `optimism` is the fraction by which choosing `roles` on these rows lowered the cross-validated
    error. The reported error is corrected for it.
    """

    def __init__(
        self,
        dataset: TabularDataset,
        roles: Mapping[str, Role] | None = None,
        seed: int = 0,
        control: JobControl | None = None,
        effort: float = 1.0,
        optimism: float = 0.0,
    ) -> None:
        if seed < 0:
            raise InputError(f"seed must be a whole number, at least 0, not {seed}.")
        if not 0 < effort <= 100:
            raise InputError(f"effort must be above 0 and at most 100, not {effort!r}.")
        self.roles = _complete_roles(dataset, roles or {})
        self.dataset, self.control = dataset, control or JobControl()
        inputs = tuple(name for name, role in self.roles.items() if role in INPUT_ROLES)
        self._validator = CrossValidator(dataset.arrays, inputs, seed, effort)
        self._optimism = optimism
        self._model: Model | None = None

    def iter_progress(self, executor: Executor) -> Iterator[Progress]:
        eta_estimator = EtaEstimator()
        yield Progress("compiling", 0.0)
        with contextlib.suppress(JobStopped), limit_blas_threads():
            for fraction in self._fit(executor):
                if self.control.is_stopped:
                    break
                yield eta_estimator.get_progress("fitting", fraction)
        yield Progress("done" if self._model else "stopped", 1.0)

    def get_result(self) -> Model:
        if self._model is None:
            raise RunError("The fit was stopped before it had a model.")
        return self._model

    def _fit(self, executor: Executor) -> Iterator[float]:
        validator, control = self._validator, self.control
        semi_supervised = SemiSupervisedTrainer(validator, self.roles, executor, control)
        steps = fit_supervised_candidates(validator, self.roles, executor, control)
        has_teacher = semi_supervised.is_applicable
        candidates = yield from rescale_progress(steps, 0.0, 0.3 if has_teacher else 0.9)
        prior_weights = np.zeros(len(candidates))
        # SciPy has its own BLAS, which may have been loaded since the job set its limit.
        with threadpool_limits(1, "blas"):
            if has_teacher:
                steps = semi_supervised.fit_candidates()
                candidates += yield from rescale_progress(steps, 0.3, 0.9)
                prior_weights = semi_supervised.get_prior_weights(candidates)
            weights, fold_weights = _fit_weights(validator, candidates, prior_weights)
        refit = refit_candidates(validator, candidates, weights, executor, control)
        members = yield from rescale_progress(refit, 0.9, 1.0)
        self._model = self._build_model(candidates, members, weights, fold_weights)

    def _build_model(
        self,
        candidates: list[FittedCandidate],
        members: list[Member],
        weights: np.ndarray,
        fold_weights: list[np.ndarray],
    ) -> Model:
        validator, predictions = self._validator, [each.out_of_fold for each in candidates]
        fold_sizes = [len(rows) for rows in validator.validation_rows]
        folds = [
            Fold(rows, self._build_ensemble(combine_fold_members(candidates, each, index)))
            for index, (rows, each) in enumerate(
                zip(validator.validation_rows, fold_weights, strict=True)
            )
        ]
        score = compute_score(
            cross_validate_stacking(predictions, fold_weights, fold_sizes),
            validator.target_encoder,
            validator.arrays.splitter.cluster_ids[np.concatenate(validator.validation_rows)],
            self._optimism,
        )
        weight_by_method: dict[str, float] = defaultdict(float)
        for weight, each in zip(weights, candidates, strict=True):
            weight_by_method[each.method] += float(weight / weights.sum())
        has_outputs = any(role in OUTPUT_ROLES for role in self.roles.values())
        return build_model(
            self.dataset,
            self.roles,
            self._build_ensemble(members),
            folds,
            score,
            seed=validator.seed,
            output_share=weight_by_method.get("extra_outputs", 0.0),
            weight_by_method=weight_by_method,
            unlabelled_row_count=validator.unlabelled_count if has_outputs else 0,
            optimism=self._optimism,
        )

    def _build_ensemble(self, members: Sequence[Member]) -> Ensemble:
        validator, encode = self._validator, self._validator.arrays.encode_with_unlabelled_rows
        encodings = sorted({member.encoding for member in members})
        encoders = {each: encode(validator.inputs, each).encoders for each in encodings}
        return Ensemble(validator.target_encoder, encoders, members)


def _fit_weights(
    validator: CrossValidator, candidates: list[FittedCandidate], prior_weights: np.ndarray
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Returns the stacking weights of the model, and those of each fold."""
    predictions, splitter = [each.out_of_fold for each in candidates], validator.arrays.splitter
    rows = np.concatenate(validator.validation_rows)
    is_used, design_effect = np.ones(len(rows), bool), 1.0
    if splitter.times is not None:
        # Forecast errors persist, so thousands of rows may amount to a few dozen observations.
        is_used = _find_representative_rows(validator)
        design_effect = estimate_design_effect(predictions, splitter.cluster_ids[rows], is_used)
    fold_sizes = [len(each) for each in validator.validation_rows]
    return (
        fit_stacking_weights(predictions, is_used, prior_weights, design_effect),
        fit_fold_weights(predictions, fold_sizes, prior_weights, is_used, design_effect),
    )


def _find_representative_rows(validator: CrossValidator) -> np.ndarray:
    """Returns a mask of the out-of-fold rows on which the stacking weights are fitted.

    In forward validation, a level that is new in a fold defeats every candidate, although the refit
    will have learned it. Such rows would only add noise, unless they are the rule.
    """
    arrays, masks = validator.arrays, []
    names = [name for name in validator.inputs if arrays.columns[name].levels]
    for train, validation in validator.supervision.folds[:-1]:
        mask = np.ones(len(validation), bool)
        for name in names:
            codes = np.nan_to_num(arrays.columns[name].values, nan=-1)
            mask &= np.isin(codes[validation], codes[train])
        masks.append(mask)
    is_known = np.concatenate(masks)
    return is_known | (is_known.mean() < _MIN_REPRESENTATIVE_FRACTION)


def _complete_roles(dataset: TabularDataset, roles: Mapping[str, Role]) -> dict[str, Role]:
    defaults: dict[str, Role] = {
        feature.name: "input" if feature.name in dataset.input_names else "output"
        for feature in dataset.features
    }
    overrides = {name: role for name, role in roles.items() if name in defaults or role != "drop"}
    resolved = resolve_roles("the roles", defaults | overrides, dataset.features)
    return replace_roles(resolved, shuffled="drop")
