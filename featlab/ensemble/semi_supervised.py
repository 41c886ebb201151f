"""The candidates that learn from unlabelled rows: distilled students, and predicted columns.

In each fold they use the labels of that fold's training rows only, and only the unlabelled rows
that share no group with its validation rows and precede them in time.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from featlab.datasets.encoders import NumericEncoding, get_input_width
from featlab.datasets.splitters import FOLD_COUNT, Fold
from featlab.datasets.trial import create_rng
from featlab.ensemble.candidates import get_column_predictor, get_supported_encodings
from featlab.ensemble.cross_validation import CandidateSpec, CrossValidator, Steps, rescale_progress
from featlab.ensemble.fit_candidates import (
    FittedCandidate,
    combine_fold_members,
    fit_supervised_candidates,
    refit_candidates,
)
from featlab.ensemble.folds import Supervision
from featlab.ensemble.members import Member, NetMember, create_linear_member
from featlab.execution.executors import Executor
from featlab.execution.scheduler import JobControl
from featlab.roles import Role
from featlab.training.stacking import fit_stacking_weights
from featlab.training.teachers import (
    MAX_TEACHER_ROWS,
    MAX_TEACHER_WIDTH,
    MIN_UNLABELLED_ROWS,
    PRIOR_WEIGHTS,
    FeatureBlocks,
    compute_log_bayes_factor,
    compute_soft_labels,
    fit_block_ridge,
    fit_calibration,
    has_enough_unlabelled_rows,
)

MIN_LOG_BAYES_FACTOR = 0.0


@dataclass(frozen=True, eq=False)
class SemiSupervisedTrainer:
    validator: CrossValidator
    roles: Mapping[str, Role]
    executor: Executor
    control: JobControl

    @cached_property
    def train_only(self) -> tuple[str, ...]:
        return tuple(name for name, role in self.roles.items() if role == "output")

    @property
    def is_applicable(self) -> bool:
        """Requires enough unlabelled rows to repay the time, and train-only columns that inform
        the target: without those, students would only inherit the teacher's errors."""
        arrays, names = self.validator.arrays, (*self.validator.inputs, *self.train_only)
        return (
            bool(self.train_only)
            and has_enough_unlabelled_rows(arrays.row_count, arrays.unlabelled_count)
            and arrays.estimate_input_width(names, "plain") <= MAX_TEACHER_WIDTH
            and self._compute_log_bayes_factor() >= MIN_LOG_BAYES_FACTOR
        )

    def fit_candidates(self) -> Steps[list[FittedCandidate]]:
        distilled = yield from rescale_progress(self.fit_students(), 0.0, 0.9)
        predicted = yield from rescale_progress(self.fit_predicted_columns(), 0.9, 1.0)
        return [distilled, *predicted]

    def get_prior_weights(self, candidates: Sequence[FittedCandidate]) -> np.ndarray:
        """The prior weights apply in full from two unlabelled rows for each labelled one."""
        fraction = min(self.validator.unlabelled_count / (2 * self.validator.row_count), 1)
        methods = [candidate.method for candidate in candidates]
        return fraction * np.array([PRIOR_WEIGHTS[each] / methods.count(each) for each in methods])

    def label_rows(self, fold_index: int) -> np.ndarray:
        """Returns the fold's targets, with its teacher's soft labels on its unlabelled rows."""
        validator, targets = self.validator, self.validator.targets.copy()
        train_rows, new_rows = self._get_teacher_rows(fold_index), self._unlabelled_rows[fold_index]
        if len(new_rows):
            soft_labels = compute_soft_labels(
                self._blocks,
                train_rows,
                targets[:, train_rows],
                validator.arrays.get_weights(train_rows),
                validator.target_encoder.link,
                new_rows,
            )
            targets[:, new_rows] = validator.target_encoder.clip_outputs(soft_labels)
        return targets

    def fit_students(self) -> Steps[FittedCandidate]:
        """Fits every candidate to the soft labels, and stacks them into one.

        Each fold holds out a fifth of its unlabelled rows, whose soft labels choose the students'
        weights with much less noise than the few labelled rows would.
        """
        validator, folds, targets = self.validator, [], []
        for index, (train, validation) in enumerate(validator.supervision.folds):
            rows = self._unlabelled_rows[index]
            held_count = len(rows) // FOLD_COUNT if len(validation) else 0
            train = self._create_rng(index).permutation(np.concatenate([train, rows[held_count:]]))
            folds.append(Fold(train, np.concatenate([validation, rows[:held_count]])))
            targets.append(self.label_rows(index))
            yield 0.1 * len(targets) / len(validator.supervision.folds)
        supervision = Supervision(folds, targets, validator.target_encoder.link)
        student_validator = replace(validator, custom_supervision=supervision)
        input_roles: dict[str, Role] = dict.fromkeys(validator.inputs, "input")
        steps = fit_supervised_candidates(
            student_validator, input_roles, self.executor, self.control
        )
        students = yield from rescale_progress(steps, 0.1, 0.85)

        predictions, fold_members = [each.out_of_fold for each in students], []
        rows_by_fold = student_validator.validation_rows
        fold_ids = np.repeat(np.arange(len(rows_by_fold)), [len(rows) for rows in rows_by_fold])
        is_unlabelled = np.concatenate(rows_by_fold) >= validator.arrays.row_count
        for index in range(len(rows_by_fold)):
            is_used = is_unlabelled & (fold_ids == index)
            if is_used.sum() < MIN_UNLABELLED_ROWS:  # As when the unlabelled rows are the latest.
                is_used = fold_ids != index
            weights = fit_stacking_weights(predictions, is_used)
            fold_members.append(combine_fold_members(students, weights, index))
        weights = fit_stacking_weights(predictions)
        refit = refit_candidates(student_validator, students, weights, self.executor, self.control)
        members = yield from rescale_progress(refit, 0.85, 1.0)
        out_of_fold = validator.predict_out_of_fold(fold_members)
        return FittedCandidate("distilled", fold_members, out_of_fold, members)

    def fit_predicted_columns(self) -> Steps[list[FittedCandidate]]:
        """Trains a net to predict the train-only columns, and regresses the target on the inputs
        and those predictions. The net sees unlabelled rows only, so its predictions for labelled
        rows are as accurate as they will be for new ones."""
        validator, columns = self.validator, self._blocks["plain"].train_only.T
        if min(map(len, self._unlabelled_rows)) < MIN_UNLABELLED_ROWS:
            return []
        # The refit on all unlabelled rows is trained as one more fold.
        folds = [
            Fold(rows, rows[:1]) for rows in (*self._unlabelled_rows, self._unlabelled_rows[-1])
        ]
        supervision = Supervision(folds, [columns] * len(folds), "linear")
        candidate = get_column_predictor(validator.arrays, validator.inputs, len(columns))
        spec = CandidateSpec(candidate, dict.fromkeys(validator.inputs, "input"))
        column_validator = replace(validator, custom_supervision=supervision)
        candidates = []
        for fit in (yield from column_validator.fit([spec], self.executor, self.control)):
            *fold_members, members = (
                self._regress_on_predictions(column_validator.create_member(spec, [net]), index)
                for index, net in enumerate(fit.nets)
            )
            out_of_fold = validator.predict_out_of_fold(fold_members)
            candidates.append(
                FittedCandidate("predicted_columns", fold_members, out_of_fold, members)
            )
        return candidates

    def _compute_log_bayes_factor(self) -> float:
        validator = self.validator
        rows = self._get_teacher_rows(len(validator.validation_rows))
        targets, weights = validator.targets[:, rows], validator.arrays.get_weights(rows)
        unlabelled_rows = self._unlabelled_rows[-1]
        return compute_log_bayes_factor(self._blocks, rows, targets, weights, unlabelled_rows)

    def _regress_on_predictions(self, predictor: NetMember, fold_index: int) -> list[Member]:
        """The regression is linear, so it becomes the net's output layer plus a linear member."""
        validator, rows = self.validator, self._get_teacher_rows(fold_index)
        inputs, encoding = self._blocks["plain"].inputs[rows], predictor.encoding
        predicted = predictor.compute_output({encoding: validator.get_inputs(encoding)[rows]})
        targets, weights = validator.targets[:, rows], validator.arrays.get_weights(rows)
        ridge = fit_block_ridge(FeatureBlocks(inputs, predicted.T), targets, weights)
        link = validator.target_encoder.link
        slope, intercepts = fit_calibration(ridge.leave_one_out, targets, weights, link)
        of_inputs, of_columns = np.split(slope * ridge.coefficients, [inputs.shape[1]], axis=1)
        (net,), of_columns = predictor.nets, of_columns.astype(np.float32)
        net = net._replace(output=of_columns @ net.output, output_bias=of_columns @ net.output_bias)
        linear = create_linear_member("plain", of_inputs, slope * ridge.intercepts + intercepts)
        return [predictor._replace(nets=[net]), linear]

    @property
    def _unlabelled_rows(self) -> Sequence[np.ndarray]:
        return self.validator.supervision.unlabelled_rows

    @cached_property
    def _blocks(self) -> dict[NumericEncoding, FeatureBlocks]:
        arrays, inputs = self.validator.arrays, self.validator.inputs

        def encode(names: tuple[str, ...], encoding: NumericEncoding) -> np.ndarray:
            table = arrays.encode_with_unlabelled_rows(names, encoding)
            return table.inputs[:, 1 : get_input_width(table.encoders)]

        return {
            encoding: FeatureBlocks(encode(inputs, encoding), encode(self.train_only, encoding))
            for encoding in get_supported_encodings(arrays, (*inputs, *self.train_only))
        }

    def _get_teacher_rows(self, fold_index: int) -> np.ndarray:
        rows = self.validator.supervision.folds[fold_index].train
        return self._create_rng(fold_index).permutation(rows)[:MAX_TEACHER_ROWS]

    def _create_rng(self, fold_index: int) -> np.random.Generator:
        return create_rng(self.validator.seed, fold_index, 7)
