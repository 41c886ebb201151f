"""A run's trials and learning curves as long-format tables.

An arm that does not depend on a swept setting is repeated at each of its values, so that every
point has every arm and a pivot pairs the trials.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from featlab._base.text import escape_formula
from featlab.experiments.report import CLASS_METRICS
from featlab.experiments.result import ExperimentResult
from featlab.training.result import EPOCH, EXTRA, HALT, TRAIN, FitResult

_CURVE_COLUMNS = {"epoch": EPOCH, "halt_error": HALT, "train_error": TRAIN, "extra_error": EXTRA}


def build_trials_frame(result: ExperimentResult) -> pd.DataFrame:
    metrics = ["score", "halt_score", *(CLASS_METRICS if result.plan.classes else ())]
    fields = [*metrics, "best_epoch", "stop_reason"]
    rows = [[*keys, *(getattr(fit, name) for name in fields)] for keys, fit in _iter_fits(result)]
    frame = pd.DataFrame(rows, columns=[*_list_key_names(result), *fields])
    return frame.astype(dict.fromkeys(metrics, float))


def build_curves_frame(result: ExperimentResult) -> pd.DataFrame:
    """Has one row for each halt check of each net."""
    fits = list(_iter_fits(result))
    frame = pd.DataFrame([keys for keys, _ in fits], columns=_list_key_names(result))
    frame = frame.loc[frame.index.repeat([len(fit.curve) for _, fit in fits])]
    values = np.concatenate([np.empty((0, 4), np.float32), *(fit.curve for _, fit in fits)])
    columns = {name: values[:, index] for name, index in _CURVE_COLUMNS.items()}
    return frame.reset_index(drop=True).assign(**columns).astype({"epoch": int})


FRAME_BUILDERS = {"trials": build_trials_frame, "curves": build_curves_frame}


def format_frame_csv(result: ExperimentResult, kind: str) -> str:
    frame = FRAME_BUILDERS[kind](result)
    frame["arm"] = frame["arm"].map({arm: escape_formula(arm) for arm in frame["arm"].unique()})
    return frame.to_csv(index=False, lineterminator="\n")


def _list_key_names(result: ExperimentResult) -> list[str]:
    return ["arm", *(sweep.key for sweep in result.plan.sweeps), "trial"]


def _iter_fits(result: ExperimentResult) -> Iterator[tuple[list[Any], FitResult]]:
    for point in result.plan.points:
        for condition in result.plan.list_conditions(point):
            for trial, fit in enumerate(result.get_row(condition.arm, point).fit_results):
                yield [condition.arm, *point.values(), trial], fit
