"""Builds a Model from a fitted ensemble and the dataset that it was fitted on."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple
lazy from importlib.metadata import version

import numpy as np

from featlab._base.warnings import DataWarning
from featlab.datasets.tabular import TabularDataset
from featlab.ensemble.conformal import CalibrationRows, compute_spread, fit_interval_model
from featlab.ensemble.drift import build_profile
from featlab.ensemble.importance import compute_importances
from featlab.ensemble.manifest import Diagnostics, IntervalModel, Manifest, StoredScore
from featlab.ensemble.metrics import ScoredRows, estimate_metrics
from featlab.ensemble.model import Model
from featlab.ensemble.predict import PredictionTable, tabulate_predictions
from featlab.ensemble.predictor import Ensemble, limit_blas_threads
from featlab.ensemble.pruning import prune_ensemble
from featlab.ensemble.reports import describe_warnings
from featlab.ensemble.training_rows import build_row_sketch, compute_row_digest
from featlab.roles import Role

_MAX_CALIBRATION_ROWS = 10_000


class Fold(NamedTuple):
    """Validation rows, as indices into `dataset.arrays`, and an ensemble not fitted on them."""

    rows: np.ndarray
    ensemble: Ensemble


class CrossValidatedScore(NamedTuple):
    """The RMSE or cross-entropy of out-of-fold predictions, and of a constant prediction."""

    row_count: int
    error: float
    constant_error: float
    accuracy: float | None
    standard_error: float | None = None


def build_model(
    dataset: TabularDataset,
    roles: Mapping[str, Role],
    ensemble: Ensemble,
    folds: Sequence[Fold],
    score: CrossValidatedScore,
    *,
    seed: int,
    output_share: float,
    weight_by_method: Mapping[str, float] | None = None,
    unlabelled_row_count: int = 0,
    optimism: float = 0.0,
    warnings: Iterable[DataWarning] = (),
) -> Model:
    """`output_share` is the fraction of the stacking weight on nets with extra outputs.

    `warnings` are those found in training, besides the dataset's own.
    """
    spec, table, validation = dataset.spec, dataset.table, dataset.validation
    inputs = tuple(ensemble.input_kinds)
    training_table = table.take(dataset.table_rows)
    if unlabelled_row_count:
        training_table = (
            table.take(table.columns[spec.weight].values != 0) if spec.weight else table
        )
    train_only = [*spec.train_only, *(name for name, role in roles.items() if role == "output")]
    ids = [name for name, each in table.columns.items() if each.is_id or name == validation.group]
    rows = np.concatenate([fold.rows for fold in folds])
    with limit_blas_threads():
        ensemble = prune_ensemble(ensemble, dataset.arrays.columns, score.error)
        predictions = np.concatenate([_predict_fold(dataset, fold) for fold in folds])
        diagnostics = _compute_diagnostics(dataset, ensemble, folds, predictions, seed)
    manifest = Manifest.model_validate(
        {
            "table_schema": training_table.schema.select(
                [*inputs, spec.target, *filter(None, [spec.weight])],
                omissible=dict.fromkeys([spec.target, *train_only]),
            ),
            "feature_names": inputs,
            "roles": roles,
            "copied_columns": [
                name for name in dict.fromkeys([*ids, *validation.time]) if name != spec.target
            ],
            "group_column": validation.group,
            "weight_column": spec.weight,
            "row_count": dataset.arrays.row_count,
            "unlabelled_row_count": unlabelled_row_count,
            "validation": validation,
            "score": StoredScore(**score._asdict()),
            "optimism": optimism,
            "output_share": output_share,
            "weight_by_method": weight_by_method or {},
            "warnings": describe_warnings([*dataset.get_warnings(inputs), *warnings]),
            "diagnostics": diagnostics,
            "version": version("featlab"),
            "seed": seed,
            "fingerprint": dataset.fingerprint,
        }
    )
    model = Model(manifest, ensemble)
    return replace(model, out_of_fold=_tabulate_out_of_fold(model, dataset, rows, predictions))


def _predict_fold(dataset: TabularDataset, fold: Fold) -> np.ndarray:
    names = fold.ensemble.input_kinds
    columns = {name: dataset.arrays.columns[name].take(fold.rows) for name in names}
    return fold.ensemble.predict(columns, len(fold.rows))


def _compute_diagnostics(
    dataset: TabularDataset,
    ensemble: Ensemble,
    folds: Sequence[Fold],
    predictions: np.ndarray,
    seed: int,
) -> Diagnostics:
    arrays, class_count = dataset.arrays, len(ensemble.target.classes)
    columns = {name: arrays.columns[name] for name in ensemble.input_kinds}
    targets, cluster_ids = arrays.target.values, arrays.splitter.cluster_ids
    weights = np.ones(arrays.row_count) if arrays.weights is None else arrays.weights
    rows = np.concatenate([fold.rows for fold in folds])
    scored = ScoredRows(targets[rows], predictions, weights[rows], cluster_ids[rows])
    if class_count:
        constant = (np.bincount(targets.astype(int), weights, class_count) / weights.sum()).tolist()
    else:
        constant = [float(np.average(targets, weights=weights))]
    return Diagnostics(
        metrics=estimate_metrics(scored),
        constant=constant,
        importances=compute_importances(folds, columns, targets, weights, seed),
        intervals=None if class_count else _calibrate_intervals(dataset, ensemble, folds, scored),
        profiles={
            name: build_profile(column, cluster_ids)
            for name, column in columns.items()
            if name not in (*dataset.validation.time, dataset.validation.group)
        },
        row_digest=compute_row_digest(columns, targets),
        row_sketch=build_row_sketch(ensemble, columns, targets),
    )


def _calibrate_intervals(
    dataset: TabularDataset, ensemble: Ensemble, folds: Sequence[Fold], scored: ScoredRows
) -> IntervalModel:
    columns, rows = dataset.arrays.columns, np.concatenate([fold.rows for fold in folds])
    fold_indices = np.repeat(np.arange(len(folds)), [len(fold.rows) for fold in folds])
    sample = np.sort(np.random.default_rng(0).permutation(len(rows))[:_MAX_CALIBRATION_ROWS])
    rows, fold_indices, scored = rows[sample], fold_indices[sample], scored.take(sample)
    spreads = [
        compute_spread(fold.ensemble, fold.ensemble.encode(columns, rows[fold_indices == index]))
        for index, fold in enumerate(folds)
    ]
    calibration_rows = CalibrationRows(
        ensemble.encode(columns, rows),
        scored.predictions,
        np.concatenate(spreads),
        scored.targets,
        scored.weights,
        fold_indices,
    )
    return fit_interval_model(ensemble, calibration_rows)


def _tabulate_out_of_fold(
    model: Model, dataset: TabularDataset, rows: np.ndarray, predictions: np.ndarray
) -> PredictionTable:
    order = np.argsort(rows)
    table_rows, target = dataset.table_rows[rows[order]], dataset.arrays.target.take(rows[order])
    result = tabulate_predictions(model, predictions[order])
    result.add_column("actual", target.to_strings() if model.classes else target.values)
    result.add_column("row", table_rows + 1)
    for name in model.manifest.copied_columns:
        result.add_column(name, dataset.table.columns[name].take(table_rows).to_strings())
    return result
