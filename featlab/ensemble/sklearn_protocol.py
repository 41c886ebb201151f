"""The attributes by which scikit-learn recognises a fitted estimator, for `Model`.

scikit-learn is imported only when it asks for them, so that loading a model stays quick.
"""

from typing import Any, NoReturn, Self

import numpy as np
lazy from sklearn import utils

from featlab._base.errors import InputError
from featlab.ensemble.manifest import Manifest
from featlab.ensemble.predictor import Ensemble


class FittedEstimatorMixin:
    manifest: Manifest
    ensemble: Ensemble

    @property
    def classes_(self) -> np.ndarray:
        target = self.ensemble.target
        if not target.classes:
            raise AttributeError("This model predicts a number, so it has no classes_.")
        return self.manifest.table_schema.get_column(target.name).restore_labels(target.classes)

    @property
    def n_features_in_(self) -> int:
        return len(self.manifest.feature_names)

    @property
    def feature_names_in_(self) -> np.ndarray:
        if not self.manifest.has_feature_names:
            raise AttributeError("This model was fitted on an array, so it has no feature names.")
        return np.array(self.manifest.feature_names, dtype=object)

    @property
    def feature_importances_(self) -> np.ndarray:
        importances = self.manifest.get_diagnostics("feature importances").importances
        return np.array([importances.get(name, 0.0) for name in self.manifest.feature_names])

    def fit(self, X: Any, y: Any = None, **parameters: Any) -> NoReturn:
        """Raise InputError: ignoring the call would let cross-validation score training rows."""
        raise InputError(
            "A Model cannot be fitted again. Use FeatlabRegressor or FeatlabClassifier for a new "
            "fit, or wrap the model in sklearn.frozen.FrozenEstimator to keep it as it is."
        )

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return an empty dict: a fitted model has no parameters to set."""
        return {}

    def __sklearn_clone__(self) -> Self:
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> utils.Tags:
        is_classifier = bool(self.ensemble.target.classes)
        return utils.Tags(
            estimator_type="classifier" if is_classifier else "regressor",
            target_tags=utils.TargetTags(required=True),
            classifier_tags=utils.ClassifierTags() if is_classifier else None,
            regressor_tags=None if is_classifier else utils.RegressorTags(),
            input_tags=utils.InputTags(allow_nan=True),
        )
