"""The base class of every group of experiment settings."""

from pydantic import BaseModel, ConfigDict


class StrictSettings(BaseModel):
    """Frozen and strict, so that `trials = true` and `noise = nan` are errors."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", strict=True, allow_inf_nan=False, defer_build=True
    )
