"""Trains nets once for each fold, collects their out-of-fold predictions, and refits them."""

from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from itertools import count, islice
from typing import NamedTuple

import numpy as np

from featlab.datasets.arrays import TableArrays
from featlab.datasets.encoders import NumericEncoding, TargetEncoder
from featlab.datasets.splitters import FOLD_COUNT, Fold
from featlab.datasets.trial import DataSize, create_rng
from featlab.datasets.validation.unlabelled import MAX_UNLABELLED_ROWS
from featlab.ensemble.candidates import Candidate
from featlab.ensemble.folds import FoldArrays, FoldSource, LogTransform, Supervision
from featlab.ensemble.members import LogLink, Member, NetMember, scale_members, sum_outputs
from featlab.execution.executors import Executor
from featlab.execution.scheduler import JobControl, iter_results
from featlab.roles import OUTPUT_ROLES, Role, get_blend_roles
from featlab.training.forward import Weights, compute_raw_outputs
from featlab.training.result import FitArtifacts, Predictions
from featlab.training.spec import FitSpec, FitTask

_MAX_REFIT_NETS = 5
_REFIT_UPDATE_COUNT = 2500
"""Bounds the `update_count` of all refitted nets together."""
_EXTRA_WEIGHT = 1.5
_MAX_SMEARING_ROWS = 10_000

type Steps[T] = Generator[float, None, T]
"""Yields the fraction of the work that is done, and returns a T."""


class JobStopped(Exception):
    """The control was stopped before the nets were finished."""


class CandidateSpec(NamedTuple):
    candidate: Candidate
    roles: Mapping[str, Role]
    fold_drops: tuple[frozenset[str], ...] = ()
    """If given, fold k trains without the columns in `fold_drops[k]`."""


class CrossValidatedFit(NamedTuple):
    spec: CandidateSpec
    nets: list[Weights]
    """One for each fold."""
    out_of_fold: Predictions
    """For the folds' validation rows, concatenated in fold order."""


@dataclass(frozen=True, eq=False)
class CrossValidator:
    arrays: TableArrays
    inputs: tuple[str, ...]
    seed: int
    effort: float = 1.0
    """Scales the number of updates."""
    custom_supervision: Supervision | None = None
    """By default, nets train on the labelled rows and their targets."""

    @cached_property
    def target_encoder(self) -> TargetEncoder:
        return TargetEncoder.fit(self.arrays.target)

    @cached_property
    def targets(self) -> np.ndarray:
        """The encoded targets, (outputs, rows), with NaN for the unlabelled rows."""
        return self.arrays.encode_targets(self.target_encoder)

    @cached_property
    def supervision(self) -> Supervision:
        if self.custom_supervision:
            return self.custom_supervision
        all_rows = np.arange(self.arrays.row_count)
        folds = self.arrays.splitter.split_folds(self.seed, FOLD_COUNT)
        folds = [*folds, Fold(all_rows, all_rows[:0])]
        unlabelled_rows = []
        for index, fold in enumerate(folds):
            rows = self.arrays.select_unlabelled_rows(fold.validation)
            rows = create_rng(self.seed, index, 8).permutation(rows)
            unlabelled_rows.append(rows[: max(MAX_UNLABELLED_ROWS, len(all_rows))])
        link = self.target_encoder.link
        return Supervision(folds, [self.targets] * len(folds), link, unlabelled_rows)

    @cached_property
    def log_transform(self) -> LogTransform | None:
        return LogTransform.fit(self.target_encoder, self.targets[:, : self.arrays.row_count])

    @property
    def row_count(self) -> int:
        """The number of rows in the refit."""
        return len(self.supervision.folds[-1].train)

    @property
    def unlabelled_count(self) -> int:
        """The number of unlabelled rows that the refit may add."""
        return sum(map(len, self.supervision.unlabelled_rows[-1:]))

    @property
    def training_rows(self) -> list[np.ndarray]:
        return [fold.train for fold in self.supervision.folds[:-1]]

    @property
    def validation_rows(self) -> list[np.ndarray]:
        return [fold.validation for fold in self.supervision.folds[:-1]]

    def get_inputs(self, encoding: NumericEncoding) -> np.ndarray:
        return self.arrays.encode_with_unlabelled_rows(self.inputs, encoding).inputs

    def fit(
        self,
        specs: Sequence[CandidateSpec],
        executor: Executor,
        control: JobControl,
        span: tuple[float, float] = (0, 1),
    ) -> Steps[list[CrossValidatedFit]]:
        """Yields the progress within `span`. A spec with a diverged net is omitted."""
        folds = range(len(self.validation_rows))
        results = yield from self._train([(spec, folds) for spec in specs], executor, control, span)
        fits = []
        for spec, artifacts in zip(specs, results, strict=True):
            if len(artifacts) < len(folds):
                continue
            nets = [self._export_net(spec, artifacts[fold].weights, fold) for fold in folds]
            if spec.candidate.has_log_link:
                members = [[self.create_member(spec, [net])] for net in nets]
                out_of_fold = self.predict_out_of_fold(members)
            else:
                out_of_fold = self._add_targets([each.test.raw for each in artifacts])
            fits.append(CrossValidatedFit(spec, nets, out_of_fold))
        return fits

    def refit(
        self,
        weighted_fits: Sequence[tuple[CrossValidatedFit, float]],
        executor: Executor,
        control: JobControl,
    ) -> Steps[list[Member]]:
        """Trains on all rows, with more nets for a higher stacking weight. A member whose new
        nets all diverge holds the folds' nets instead."""
        trials, requests = count(len(self.validation_rows)), []
        for fit, weight in weighted_fits:
            candidate = fit.spec.candidate
            max_count = min(_REFIT_UPDATE_COUNT / candidate.update_count, _MAX_REFIT_NETS)
            net_count = max(round(weight * max_count), 1) if candidate.layers else 1
            requests.append((fit.spec, [*islice(trials, net_count)]))
        results = yield from self._train(requests, executor, control, (0, 1))
        members: list[Member] = []
        for (fit, weight), artifacts in zip(weighted_fits, results, strict=True):
            nets = [self._export_net(fit.spec, each.weights, -1) for each in artifacts]
            members += scale_members([self.create_member(fit.spec, nets or fit.nets)], weight)
        return members

    def create_member(self, spec: CandidateSpec, nets: list[Weights]) -> NetMember:
        candidate, log_link = spec.candidate, None
        if candidate.has_log_link and (transform := self.log_transform):
            # Predictions are capped at twice the largest target, since exp amplifies any error.
            max_output = float(np.log(2 * (np.nanmax(self.targets) + transform.shift)))
            log_link = LogLink(transform.shift, max_output)
        return NetMember(1.0, candidate.encoding, candidate.activation, nets, log_link)

    def predict_out_of_fold(self, fold_members: Sequence[Sequence[Member]]) -> Predictions:
        raws = []
        for members, rows in zip(fold_members, self.validation_rows, strict=True):
            inputs = {each.encoding: self.get_inputs(each.encoding)[rows] for each in members}
            raws.append(sum_outputs(members, inputs))
        return self._add_targets(raws)

    @cached_property
    def _fold_arrays(self) -> FoldArrays:
        return FoldArrays.create(self.arrays, self.supervision)

    def _add_targets(self, raws: Sequence[np.ndarray]) -> Predictions:
        pairs = zip(self.supervision.targets, self.validation_rows, strict=False)
        targets = np.hstack([targets[:, rows] for targets, rows in pairs])
        weights = self.arrays.get_weights(np.concatenate(self.validation_rows))
        link, scale = self.supervision.link, self.target_encoder.scale
        return Predictions(np.hstack(raws), targets, link, scale, weights)

    def _train(
        self,
        requests: Sequence[tuple[CandidateSpec, Sequence[int]]],
        executor: Executor,
        control: JobControl,
        span: tuple[float, float],
    ) -> Steps[list[list[FitArtifacts]]]:
        """Returns, for each spec, the artifacts of those of its trials that did not diverge."""
        groups = [[self._create_task(spec, trial) for trial in trials] for spec, trials in requests]
        distinct = {(task.spec.key, task.trial): task for group in groups for task in group}
        keys, tasks = list(distinct), list(distinct.values())
        artifacts: dict[tuple[str, int], FitArtifacts | None] = {}
        for index, result in iter_results(tasks, self._fold_arrays, executor, control):
            artifacts[keys[index]] = result.artifacts
            yield span[0] + (span[1] - span[0]) * len(artifacts) / len(tasks)
        if len(artifacts) < len(tasks):
            raise JobStopped
        return [
            [each for task in group if (each := artifacts[task.spec.key, task.trial])]
            for group in groups
        ]

    def _create_task(self, spec: CandidateSpec, trial: int) -> FitTask:
        candidate = spec.candidate
        dropped = spec.fold_drops[trial] if trial < len(spec.fold_drops) else ()
        roles = {name: role for name, role in spec.roles.items() if name not in dropped}
        output_count = sum(role in OUTPUT_ROLES for role in roles.values())
        unlabelled_count = self.unlabelled_count if output_count else 0
        total_count = self.row_count + unlabelled_count
        width = self.arrays.estimate_input_width(self.inputs, candidate.encoding)
        source = FoldSource(
            self._fold_arrays.fingerprint,
            self.inputs,
            DataSize(total_count - total_count // FOLD_COUNT, 0, width),
            candidate.encoding,
            self.log_transform if candidate.has_log_link else None,
            includes_unlabelled_rows=unlabelled_count > 0,
        )
        training = candidate.build_training_config(
            self.row_count, output_count, self.effort, unlabelled_count
        )
        return FitTask(FitSpec.create(source, roles, training, self.seed), trial, True)

    def _export_net(self, spec: CandidateSpec, net: Weights, fold: int) -> Weights:
        """Rescales a log-link net so that exp(output) has the mean of its training targets."""
        if not (spec.candidate.has_log_link and (transform := self.log_transform)):
            return net
        rows = self.supervision.folds[fold].train
        rows = rows[:: -(-len(rows) // _MAX_SMEARING_ROWS)]
        inputs = self.get_inputs(spec.candidate.encoding)[rows]
        logs = transform.scale * compute_raw_outputs(net, inputs, spec.candidate.activation)
        shifted = self.supervision.targets[fold][0, rows] + transform.shift
        means = np.average(
            [shifted, np.exp(logs[0], dtype=float)], 1, self.arrays.get_weights(rows)
        )
        offset = float(np.log(means[0] / means[1]))
        return net._replace(
            output=transform.scale * net.output,
            output_bias=transform.scale * net.output_bias + offset,
        )


def rescale_progress[T](steps: Steps[T], start: float, end: float) -> Steps[T]:
    with closing(steps):
        while True:
            try:
                yield start + (end - start) * next(steps)
            except StopIteration as stop:
                return stop.value


def get_multitask_specs(best: Candidate, roles: Mapping[str, Role]) -> list[CandidateSpec]:
    """Returns the nets with extra outputs. A column in the role `both` is an input of some and an
    extra output of the others."""
    return [
        CandidateSpec(best._replace(extra_weight=_EXTRA_WEIGHT), net_roles)
        for net_roles in get_blend_roles(roles)
        if "output" in net_roles.values()
    ]
