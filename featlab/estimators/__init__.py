"""scikit-learn estimators. They fit the same model as `featlab.fit`."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin

from featlab.api.estimator_data import ColumnKey
from featlab.estimators.base import BaseFeatlabEstimator, ColumnKeys
from featlab.execution.executors import DeviceOption
from featlab.roles import Role

__all__ = ["FeatlabClassifier", "FeatlabRegressor"]


class FeatlabRegressor(RegressorMixin, BaseFeatlabEstimator):
    """A stacked ensemble of small nets that can learn from columns known only in training.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> from featlab import FeatlabRegressor
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = FeatlabRegressor(train_only="s5", effort=0.2, random_state=0)
    >>> model.fit(X[["bmi", "age", "s5"]], y).roles_
    {'bmi': 'input', 'age': 'input', 's5': 'output'}
    >>> model.predict_interval(X[["bmi", "age"]]).shape
    (442, 2)
    """

    _task = "regression"
    score = BaseFeatlabEstimator.score

    def predict(self, X: Any) -> np.ndarray:
        """Predict a value for each row of `X`, which may lack the train-only columns.

        A data frame or dict is matched by column name, and an array by position.

        Returns
        -------
        ndarray of shape (rows,)
        """
        X = self._validate_inputs(X)
        return self.model_.predict(X)

    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """Predict conformal intervals that hold a fraction `coverage` of new rows' targets.

        Returns
        -------
        ndarray of shape (rows, 2)
            The lower and upper bounds.
        """
        X = self._validate_inputs(X)
        return self.model_.predict_interval(X, coverage)


class FeatlabClassifier(ClassifierMixin, BaseFeatlabEstimator):
    """A stacked ensemble of small nets that can learn from columns known only in training.

    Parameters
    ----------
    {parameters}
    class_weight : dict or "balanced", optional
        A weight for each class, which multiplies `sample_weight`.

    Attributes
    ----------
    classes_ : ndarray
        The labels, sorted.
    {attributes}

    Examples
    --------
    >>> from featlab import FeatlabClassifier
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = FeatlabClassifier(effort=0.2, random_state=0).fit(X[["bmi", "age"]], y > 150)
    >>> model.predict([{"bmi": -0.08, "age": 0}, {"bmi": 0.1, "age": 0}]).tolist()
    [False, True]
    """

    _task = "classification"
    score = BaseFeatlabEstimator.score

    def __init__(
        self,
        train_only: ColumnKeys = None,
        roles: Mapping[Any, Role] | str | os.PathLike[str] | None = None,
        *,
        input: ColumnKeys = None,
        drop: ColumnKeys = None,
        group: ColumnKey | None = None,
        time: ColumnKeys = None,
        split: Literal["auto", "random"] = "auto",
        missing: Sequence[str | float] | None = None,
        kinds: Mapping[ColumnKey, str] | None = None,
        decimal: Literal[".", ","] | None = None,
        dates: Literal["day-first", "month-first"] | None = None,
        effort: float = 1.0,
        n_jobs: int | None = None,
        device: DeviceOption = "auto",
        random_state: int | np.random.RandomState | None = None,
        class_weight: Mapping[Any, float] | Literal["balanced"] | None = None,
    ) -> None:
        super().__init__(
            train_only, roles, input=input, drop=drop, group=group, time=time, split=split,
            missing=missing, kinds=kinds, decimal=decimal, dates=dates, effort=effort,
            n_jobs=n_jobs, device=device, random_state=random_state,
        )  # fmt: skip
        self.class_weight = class_weight

    def predict(self, X: Any) -> np.ndarray:
        """Predict a label for each row of `X`, which may lack the train-only columns.

        A data frame or dict is matched by column name, and an array by position.

        Returns
        -------
        ndarray of shape (rows,)
        """
        indices = self.predict_proba(X).argmax(axis=1)
        return self.classes_[indices]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict the probability of each of `classes_`.

        Returns
        -------
        ndarray of shape (rows, classes)
        """
        X = self._validate_inputs(X)
        return self.model_.predict_proba(X)

    def predict_spread(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """Return the spread of the ensemble's probabilities. See `Model.predict_spread`."""
        X = self._validate_inputs(X)
        return self.model_.predict_spread(X, coverage)
