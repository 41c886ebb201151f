"""Scores the reference models that are not one net: boosted trees, and a stack of nets."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
lazy from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
lazy from threadpoolctl import threadpool_limits

from featlab.datasets.trial import CLASS_LINKS, Subset, TrialData
from featlab.training.result import FitResult, Predictions, compute_test_metrics
from featlab.training.stacking import fit_stacking_weights

_MAX_BOOSTING_CELLS = 4_000_000
_MIN_SAMPLED_ROWS = 5000
_MAX_TREES = 1000
_NO_CURVE = np.empty((0, 4), np.float32)


@dataclass(frozen=True)
class BoostedTrees:
    """scikit-learn's histogram gradient boosting, stopped early on the halt rows."""

    inputs: tuple[str, ...]

    def __call__(self, data: TrialData) -> FitResult:
        columns = np.r_[0, *(data.input_slices[name] for name in self.inputs)]
        inputs, labels, weights = _read_rows(data, data.train, columns)
        halt_inputs, halt_labels, halt_weights = _read_rows(data, data.halt, columns, labels)
        test_inputs, output_count = data.test.inputs[:, columns], len(data.test.target)
        raw = np.zeros(data.test.target.shape) + data.initial_output_bias
        max_rounds, is_cut_short = _MAX_TREES // output_count, False
        if np.ptp(labels) and len(halt_labels):  # Otherwise it predicts a constant.
            is_class = data.link in CLASS_LINKS
            model = (HistGradientBoostingClassifier if is_class else HistGradientBoostingRegressor)(
                max_iter=max_rounds,
                max_leaf_nodes=int(np.clip(len(labels) ** 0.5 / 3, 4, 31)),
                min_samples_leaf=int(np.clip(len(labels) // 15, 1, 20)),
                l2_regularization=1.0,
                early_stopping=True,
                n_iter_no_change=5,
                random_state=0,
            )
            with threadpool_limits(1, "openmp"):
                model.fit(
                    inputs, labels, weights,
                    X_val=halt_inputs, y_val=halt_labels, sample_weight_val=halt_weights,
                )  # fmt: skip
                if data.link == "softmax":  # A class that no training row has keeps its prior.
                    raw[model.classes_] = np.log(model.predict_proba(test_inputs).T + 1e-15)
                else:
                    raw[0] = (model.decision_function if is_class else model.predict)(test_inputs)
            is_cut_short = model.n_iter_ == max_rounds
        test = Predictions(raw, data.test.target, data.link, data.scale, data.test.weights)
        return FitResult(
            "cut_short" if is_cut_short else "converged", 0, _NO_CURVE, **compute_test_metrics(test)
        )


def _read_rows(
    data: TrialData, subset: Subset, columns: np.ndarray, known_labels: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """Returns a sample of the labelled rows, without classes that are not in `known_labels`."""
    inputs, target, weights = subset
    labels = target.argmax(axis=0) if data.link == "softmax" else target[0]
    is_used = ~np.isnan(target[0])
    if known_labels is not None and data.link in CLASS_LINKS:
        is_used &= np.isin(labels, known_labels)
    max_count = max(_MAX_BOOSTING_CELLS // len(columns), _MIN_SAMPLED_ROWS)
    rows = np.random.default_rng(0).permutation(np.flatnonzero(is_used))[:max_count]
    return inputs[np.ix_(rows, columns)], labels[rows], None if weights is None else weights[rows]


def stack_results(*results: FitResult, prior_weights: Sequence[float]) -> FitResult:
    """Averages the nets' raw outputs, with weights that are fitted on the labelled halt rows."""
    artifacts = [each.artifacts for each in results if each.artifacts]
    if len(artifacts) < len(results):
        return FitResult("diverged", 0, _NO_CURVE)
    halt = [each.halt.drop_unlabelled() for each in artifacts]
    weights = fit_stacking_weights(halt, prior_weights=np.array(prior_weights))
    raw = np.average([each.test.raw for each in artifacts], 0, weights)
    metrics = compute_test_metrics(artifacts[0].test._replace(raw=raw))
    return FitResult(results[weights.argmax()].stop_reason, 0, _NO_CURVE, **metrics)
