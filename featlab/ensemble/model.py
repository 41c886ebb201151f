"""A fitted model. Loading one and predicting import neither JAX nor Textual."""

import io
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
lazy import pandas as pd
lazy from sklearn.metrics import accuracy_score, r2_score

from featlab._base.errors import InputError
from featlab._base.files import write_file
from featlab._base.report import Report
from featlab._base.warnings import DataWarning, emit_warnings
from featlab.ensemble.inputs import read_inputs
from featlab.ensemble.manifest import Manifest
from featlab.ensemble.predict import PredictionTable, predict_bounds
from featlab.ensemble.predictor import Ensemble
from featlab.ensemble.sklearn_protocol import FittedEstimatorMixin
from featlab.tables.formats import ColumnKind
from featlab.tables.options import parse_read_options
from featlab.tables.table import Table
from featlab.training.result import get_metric
lazy from featlab.ensemble import reports, serialization
lazy from featlab.ensemble.evaluation import Evaluation, evaluate_model
lazy from featlab.ensemble.explanation import Explanation, explain_rows
lazy from featlab.ensemble.labelled_rows import read_labelled_rows


@dataclass(frozen=True, eq=False, repr=False)
class Model(FittedEstimatorMixin):
    """A fitted ensemble, from `featlab.fit` or `featlab.load_model`.

    It works wherever a fitted scikit-learn estimator does. Its methods take `X` as a path, any
    data frame, a dict or a list of dicts, all matched by column name, or as an array with the
    columns of `feature_names_in_`. `X` is read as the training table was, and `options` are
    reading options for it, such as `sheet` or `decimal`.

    Attributes
    ----------
    required_columns : dict
        The kind of each column that a prediction needs.
    classes_ : ndarray
        A classifier's labels in the target's dtype, in the order of `predict_proba`.
    classes : tuple of str
        The same labels as text. Empty for a regression.
    feature_names_in_ : ndarray of str
        The inputs, or the columns of `X` if an estimator fitted the model.
    feature_importances_ : ndarray
        For each of those, the increase in the out-of-fold error when its values are permuted.
    warnings : tuple of DataWarning
        What was changed or doubted in the training table.
    summary : str
        The target and the cross-validated score, in a sentence.

    Examples
    --------
    >>> import featlab
    >>> model = featlab.fit("sklearn:diabetes", "progression", input=["bmi", "age"])
    >>> patients = [{"bmi": 21, "age": 40}, {"bmi": 35, "age": 60}]
    >>> (model.predict(patients) > 150).tolist()
    [False, True]
    >>> model.predict_interval(patients, coverage=0.9).shape
    (2, 2)
    """

    manifest: Manifest
    ensemble: Ensemble
    out_of_fold: PredictionTable | None = None
    """Holds training rows, so it is never saved."""

    @property
    def classes(self) -> tuple[str, ...]:
        return self.ensemble.target.classes

    @property
    def required_columns(self) -> dict[str, ColumnKind]:
        return dict(self.ensemble.input_kinds)

    @property
    def metric_name(self) -> str:
        return get_metric(self.classes).key

    @property
    def warnings(self) -> tuple[DataWarning, ...]:
        return tuple(DataWarning(**dict(warning)) for warning in self.manifest.warnings)

    @property
    def summary(self) -> str:
        return reports.summarise_model(self)

    def predict(self, X: Any, **options: Any) -> np.ndarray:
        """Predict a value, or a label from `classes_`, for each row of `X`.

        Returns
        -------
        ndarray of shape (rows,)
        """
        table = self._read(X, options)
        values = self.ensemble.predict(table.columns, table.row_count)
        return self.classes_[values.argmax(axis=1)] if self.classes else values

    def predict_proba(self, X: Any, **options: Any) -> np.ndarray:
        """Predict the probability of each of `classes_`.

        Returns
        -------
        ndarray of shape (rows, classes)
        """
        self._check_is_classifier()
        table = self._read(X, options)
        return self.ensemble.predict(table.columns, table.row_count)

    def predict_interval(self, X: Any, coverage: float = 0.9, **options: Any) -> np.ndarray:
        """Predict conformal intervals that hold a fraction `coverage` of new rows' targets.

        Returns
        -------
        ndarray of shape (rows, 2)
            The lower and upper bounds.
        """
        if self.classes:
            raise InputError(
                "This model predicts a class, so it has no intervals. Use predict_spread."
            )
        return predict_bounds(self, self._read(X, options), coverage)

    def predict_spread(self, X: Any, coverage: float = 0.9, **options: Any) -> np.ndarray:
        """Return the range that holds a fraction `coverage` of the ensemble's own probabilities.

        It shows how far the members disagree. It is not a confidence interval.

        Returns
        -------
        ndarray of shape (rows, classes, 2)
        """
        self._check_is_classifier()
        return predict_bounds(self, self._read(X, options), coverage)

    def explain(self, X: Any, label: Any = None, **options: Any) -> Explanation:
        """Split each row's prediction into a baseline and a contribution from each input.

        Parameters
        ----------
        label : optional
            The class whose probability to explain. By default the second of two classes, or else
            each row's predicted class.

        Returns
        -------
        Explanation
        """
        return explain_rows(self, self._read(X, options), label=label)

    def evaluate(
        self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None, **options: Any
    ) -> Evaluation:
        """Score the model on labelled rows, with confidence intervals, and check them for drift.

        Parameters
        ----------
        y, sample_weight, groups : array-like of shape (rows,), optional
            By default, the columns of `X` that had these roles in training.

        Returns
        -------
        Evaluation
        """
        evaluation = evaluate_model(self, X, parse_read_options(options), y, sample_weight, groups)
        emit_warnings(evaluation.warnings)
        return evaluation

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return the R² or the accuracy on the rows that have a target, as scikit-learn does."""
        labelled = read_labelled_rows(self, X, parse_read_options({}), y, sample_weight)
        emit_warnings(labelled.warnings)
        targets, predictions, weights, _ = labelled.scored
        if self.classes:
            return accuracy_score(targets, predictions.argmax(axis=1), sample_weight=weights)
        return r2_score(targets, predictions, sample_weight=weights)

    def get_out_of_fold_predictions(self) -> pd.DataFrame:
        """Return each scored training row's prediction by nets that were not fitted on it."""
        if self.out_of_fold is None:
            raise InputError("A saved model holds no training rows. Fit it again to get these.")
        frame = self.out_of_fold.to_frame()
        for name in ("prediction", "actual") if self.classes else ():
            frame[name] = self.classes_[pd.Index(self.classes).get_indexer(frame[name])]
        return frame

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the file that `featlab predict` and `featlab.load_model` open."""
        content = serialization.serialize_model(self)
        write_file(Path(path).expanduser(), content, overwrite=overwrite)

    def report(self) -> Report:
        """Return what `featlab fit` prints: the scores, roles and importances."""
        return reports.build_fit_report(self)

    def __repr__(self) -> str:
        return self.summary

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles through the versioned file format, so that no internal class path is stored."""
        return serialization.load_model, (io.BytesIO(serialization.serialize_model(self)),)

    def _read(self, X: Any, options: dict[str, Any]) -> Table:
        table = read_inputs(self, X, parse_read_options(options))
        emit_warnings(table.warnings)
        return table

    def _check_is_classifier(self) -> None:
        if not self.classes:
            raise InputError("This model predicts a number, so it has no probabilities.")
