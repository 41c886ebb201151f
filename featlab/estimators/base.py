"""What the regressor and the classifier share."""

import os
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, ClassVar, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_array, check_is_fitted

from featlab._base.warnings import emit_warnings
from featlab.api.estimator_data import ColumnKey, prepare_estimator_data
from featlab.api.models import create_fit_job, get_fit_warnings, get_training_warnings
from featlab.ensemble.evaluation import Evaluation
from featlab.ensemble.explanation import Explanation
from featlab.ensemble.inputs import get_column_labels, name_columns
from featlab.execution.executors import DeviceOption, create_executor
from featlab.roles import Role

type ColumnKeys = Sequence[ColumnKey] | ColumnKey | None

_PARAMETERS = """\
train_only : column or list of columns, optional
    Columns that are known only in training. Here and below, a column is a name or a position.
roles : mapping or path, optional
    A role for some or all columns: an advice's `roles`, or a roles file.
input : list of columns, optional
    Use only these inputs.
drop : list of columns, optional
    Columns to leave out.
group : column, optional
    Rows that share its value stay in one fold.
time : column or list of columns, optional
    Validate forward in time by these columns.
split : {"auto", "random"}, default "auto"
    "auto" detects groups and time series in `X`.
missing : list, optional
    Codes for a missing value in `X` and `y`: CODE, or "COLUMN=CODE".
kinds : mapping, optional
    "number", "category", "date" or "text", by column.
decimal : {".", ","}, optional
    The decimal mark of numbers that `X` holds as text.
dates : {"day-first", "month-first"}, optional
    How to read a date such as 01/02/2024.
effort : float, default 1.0
    Scales the length of training.
n_jobs : int, optional
    Worker processes; 1 trains in this process. By default, one for each core.
device : {"auto", "cpu", "gpu"}, default "auto"
    Where to train.
random_state : int or RandomState, optional
    Determines the folds and the initial weights."""

_ATTRIBUTES = """\
model_ : Model
roles_ : dict
    The role of each column in use.
held_out_error_ : float
    The cross-validated RMSE or cross-entropy.
feature_importances_ : ndarray of shape (n_features_in_,)
    The increase in that error when a column is permuted. Zero for a column that is no input.
notes_ : list of str
    The messages of the DataWarnings that `fit` raised.
n_features_in_ : int
feature_names_in_ : ndarray of str
    Defined only if `X` has column names."""


class BaseFeatlabEstimator(BaseEstimator):
    _task: ClassVar[Literal["regression", "classification"]]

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
    ) -> None:
        self.train_only = train_only
        self.roles = roles
        self.input = input
        self.drop = drop
        self.group = group
        self.time = time
        self.split = split
        self.missing = missing
        self.kinds = kinds
        self.decimal = decimal
        self.dates = dates
        self.effort = effort
        self.n_jobs = n_jobs
        self.device = device
        self.random_state = random_state

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if cls.__doc__:
            docstring = cls.__doc__.replace("{parameters}", _PARAMETERS)
            cls.__doc__ = docstring.replace("{attributes}", _ATTRIBUTES)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the model. If this fails, the estimator is unchanged.

        Parameters
        ----------
        X : data frame, dict, list of dicts or 2-D array
            The inputs, the train-only columns, and any group or time column.
        y : array-like of shape (rows,)
            A missing value marks an unlabelled row.
        sample_weight : array-like of shape (rows,), optional
            Non-negative weights. A weight of zero equals leaving the row out.
        groups : array-like of shape (rows,), optional
            Rows that share a value stay in one fold.

        Returns
        -------
        self
        """
        data = prepare_estimator_data(self._task, self.get_params(), X, y, sample_weight, groups)
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31)
        job = create_fit_job(
            data.spec,
            data.table,
            roles=data.roles,
            seed=int(seed),
            effort=self.effort,
            is_strict=False,
        )
        emit_warnings(get_fit_warnings(job))
        with create_executor(self._get_worker_count(), device=self.device, shared=True) as executor:
            for _ in job.iter_progress(executor):
                pass
        emit_warnings(get_training_warnings(job))
        model = data.attach_features(job.get_result())
        if model.classes:
            self.classes_ = model.classes_.astype(data.label_dtype)
        self.model_ = model
        return self

    @property
    def roles_(self) -> dict[str, Role]:
        return dict(self.model_.manifest.roles)

    @property
    def held_out_error_(self) -> float:
        return self.model_.manifest.score.error

    @property
    def notes_(self) -> list[str]:
        return [warning.message for warning in self.model_.warnings]

    @property
    def feature_importances_(self) -> np.ndarray:
        check_is_fitted(self)
        return self.model_.feature_importances_

    @property
    def n_features_in_(self) -> int:
        return self.model_.n_features_in_

    @property
    def feature_names_in_(self) -> np.ndarray:
        return self.model_.feature_names_in_

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the R² or the accuracy on the rows that have a target."""
        X = self._validate_inputs(X)
        return self.model_.score(X, y, sample_weight)

    def evaluate(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Evaluation:
        """Score labelled rows with confidence intervals. See `Model.evaluate`."""
        X = self._validate_inputs(X)
        return self.model_.evaluate(X, y, sample_weight, groups)

    def explain(self, X: Any, label: Any = None) -> Explanation:
        """Split each prediction into a contribution from each input. See `Model.explain`."""
        X = self._validate_inputs(X)
        return self.model_.explain(X, label)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the file that `featlab predict` and `featlab.load_model` open."""
        check_is_fitted(self)
        self.model_.save(path, overwrite=overwrite)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _validate_inputs(self, X: Any) -> Any:
        check_is_fitted(self)
        if get_column_labels(X) is not None:
            return X
        array = check_array(X, dtype=None, ensure_all_finite="allow-nan")
        return name_columns(self.model_, array, type(self).__name__)

    def _get_worker_count(self) -> int | None:
        count = int(self.n_jobs) if isinstance(self.n_jobs, np.integer) else self.n_jobs
        if count is None or (isinstance(count, int) and count < 0):
            return None
        return 0 if count == 1 else count
