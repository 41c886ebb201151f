"""The JSON columns of the run store. Plans of format 1 stay as they were written.

These models are the format: a field's alias, or else its name, is the stored key, and unknown keys
are errors. When renaming a field of a class that they mirror, keep its key as an alias.
"""

import json
from typing import Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from featlab._base.warnings import DataWarning
from featlab.datasets.validation.scheme import ValidationScheme
from featlab.experiments.plan import Condition, ConvergenceProbe, Plan
from featlab.experiments.point import NO_POINT, Sweep
from featlab.training.result import FitResult

type _Value = bool | int | float | str


class _StoredModel(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True, serialize_by_alias=True)

    @classmethod
    def from_attributes(cls, source: object) -> Self:
        return cls.model_validate(source, from_attributes=True, by_alias=False, by_name=True)


class _Format1Condition(_StoredModel):
    arm: str
    at: int | float | None
    trials: int
    key: str
    control: str | None
    is_reference: bool


class _Format1Plan(_StoredModel):
    title: str
    classes: tuple[str, ...]
    swept: str | None
    points: tuple[int | float | None, ...]
    cells: tuple[_Format1Condition, ...]
    overlap: float
    fingerprint: str | None
    reported: dict[str, str]
    give_aways: tuple[str, ...]


class _StoredProbe(_StoredModel):
    key: str
    trial_count: int = Field(alias="trials")
    patience: int


class _StoredCondition(_StoredModel):
    arm: str
    point: dict[str, _Value]
    trial_count: int = Field(alias="trials")
    key: str
    control_key: str | None = Field(alias="control")
    probe: _StoredProbe | None
    is_reference: bool
    quality: float | None


class _StoredWarning(_StoredModel):
    """It omits `detail`, which may quote cells of the table."""

    code: str
    message: str
    column: str | None
    count: int | None


class _StoredPlan(_StoredModel):
    format: Literal[2]
    title: str
    changes: str
    classes: tuple[str, ...]
    sweeps: dict[str, tuple[_Value, ...]]
    conditions: tuple[_StoredCondition, ...]
    overlap: float
    cluster_count: int | None = Field(alias="clusters")
    fingerprint: str | None
    reported: dict[str, str]
    warnings: tuple[_StoredWarning, ...]
    validation: ValidationScheme | None


class _StoredScores(_StoredModel):
    stop_reason: Literal["converged", "cut_short", "diverged"] = Field(alias="ending")
    best_epoch: int
    score: float | None = None
    halt_score: float | None = None
    accuracy: float | None = None
    auc: float | None = None
    brier: float | None = None
    confusion: list[list[int]] | None = None
    calibration: list[list[float]] | None = None
    input_share: float | None = None


def dump_plan(plan: Plan) -> str:
    fields = vars(plan) | {"format": 2, "sweeps": dict(plan.sweeps)}
    stored = {name: fields[name] for name in _StoredPlan.model_fields}
    return _StoredPlan.from_attributes(stored).model_dump_json()


def load_plan(text: str) -> Plan:
    content = json.loads(text)
    if "format" not in content:
        return _load_format_1_plan(_Format1Plan.model_validate(content))
    stored = _StoredPlan.model_validate(content)
    fields: dict[str, Any] = dict(stored) | {
        "sweeps": tuple(Sweep(*each) for each in stored.sweeps.items()),
        "conditions": tuple(map(_load_condition, stored.conditions)),
        "warnings": tuple(DataWarning(**dict(each)) for each in stored.warnings),
    }
    return Plan(store_format=fields.pop("format"), **fields)


def _load_condition(stored: _StoredCondition) -> Condition:
    probe = stored.probe and ConvergenceProbe(**dict(stored.probe))
    fields: dict[str, Any] = dict(stored) | {"point": frozendict(stored.point), "probe": probe}
    return Condition(**fields)


def _load_format_1_plan(stored: _Format1Plan) -> Plan:
    """There `at` is the swept value or, with no sweep, the fixed noise or rho."""
    swept = stored.swept
    conditions = tuple(
        Condition(
            arm=cell.arm,
            point=frozendict({swept: cell.at}) if swept and cell.at is not None else NO_POINT,
            trial_count=cell.trials,
            key=cell.key,
            control_key=cell.control,
            is_reference=cell.is_reference,
            quality=None if swept else cell.at,
        )
        for cell in stored.cells
    )
    values = tuple(value for value in stored.points if value is not None)
    return Plan(
        title=stored.title,
        classes=stored.classes,
        sweeps=(Sweep(swept, values),) if swept else (),
        conditions=conditions,
        overlap=stored.overlap,
        fingerprint=stored.fingerprint,
        reported=stored.reported,
        warnings=tuple(DataWarning("target_leakage", message) for message in stored.give_aways),
        store_format=1,
    )


def dump_fit_result(result: FitResult) -> tuple[str, bytes]:
    """Returns the `scores` and `curve` columns of the `trials` table."""
    scores = _StoredScores.from_attributes(result)
    return scores.model_dump_json(exclude_none=True), result.curve.astype("<f4").tobytes()


def load_fit_result(scores: str, curve: bytes) -> FitResult:
    stored = _StoredScores.model_validate_json(scores)
    return FitResult(curve=np.frombuffer(curve, "<f4").reshape(-1, 4), **dict(stored))
