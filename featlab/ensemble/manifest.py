"""What a model stores besides its ensemble."""

from pydantic import Field

from featlab._base.errors import InputError
from featlab.datasets.encoders import NumericEncoding
from featlab.datasets.validation.scheme import ValidationScheme
from featlab.roles import Role
from featlab.tables.schema import Schema, StoredRecord


class MissingDiagnosticsError(InputError, AttributeError):
    """It is an AttributeError so that `hasattr(model, "feature_importances_")` is False."""


class StoredScore(StoredRecord):
    """The RMSE or cross-entropy of out-of-fold predictions, and of a constant prediction."""

    row_count: int
    error: float
    constant_error: float
    accuracy: float | None
    standard_error: float | None = None


class StoredWarning(StoredRecord):
    """A DataWarning without its detail, which may quote cells."""

    code: str
    message: str
    column: str | None = None
    count: int | None = None


class MetricEstimate(StoredRecord):
    name: str
    value: float
    interval: tuple[float, float] | None
    """The 95% confidence interval. One cluster of rows, or one row of a class, gives none."""


class IntervalModel(StoredRecord):
    """The noise model and the conformity scores behind prediction intervals."""

    encoding: NumericEncoding
    input_indices: tuple[int, ...]
    knots: tuple[float, ...]
    coefficients: tuple[float, ...]
    """Of the log noise: an intercept, ramps of the prediction between `knots`, the encoded inputs
    at `input_indices`, and their absolute values."""
    log_noise_range: tuple[float, float]
    scores: tuple[float, ...]
    """Absolute out-of-fold residuals over their scales, sorted and equally weighted."""


class InputProfile(StoredRecord):
    """The training distribution of one input."""

    levels: tuple[str, ...]
    edges: tuple[float, ...]
    shares: tuple[float, ...]
    """Of missing values, then of each bin between `edges`, or of other levels and `levels`."""
    effective_size: float


class RowSketch(StoredRecord):
    """A lossy summary of the training rows' hashes, which `training_rows.py` explains."""

    bits: str = Field(pattern="^([0-9a-f]{2})+$")
    agreement: float
    """The mean agreement of the training rows with `bits`, from -1 to 1."""
    chance: float
    """The mean agreement expected of new rows, some of which equal a training row."""


class Diagnostics(StoredRecord):
    """What is measured at fit time for evaluation, intervals and explanations."""

    metrics: tuple[MetricEstimate, ...]
    """Of the out-of-fold predictions."""
    constant: tuple[float, ...]
    """The training mean of the target, or the class frequencies."""
    importances: dict[str, float]
    intervals: IntervalModel | None
    """A classifier has none."""
    profiles: dict[str, InputProfile]
    row_digest: str
    """Identifies the training table by the inputs and the target of its labelled rows."""
    row_sketch: RowSketch | None = None
    """Since format 3."""


class Manifest(StoredRecord):
    """The fields with defaults are those that a model converted from format 1 lacks."""

    table_schema: Schema
    """The inputs, the target and any weight column."""
    feature_names: tuple[str, ...]
    """The columns of an array, in order: those of an estimator's X, or else the inputs."""
    has_feature_names: bool = True
    """False if the model was fitted on an array."""
    roles: dict[str, Role]
    copied_columns: tuple[str, ...]
    """The id, group and time columns, which are copied into a file of predictions."""
    group_column: str | None = None
    weight_column: str | None = None
    row_count: int
    unlabelled_row_count: int = 0
    """Rows without a target that were used in training."""
    validation: ValidationScheme | None = None
    score: StoredScore
    optimism: float = 0.0
    """`score` is multiplied by 1 + optimism, to correct for the selection of columns."""
    output_share: float
    """The fraction of the stacking weight on nets that were trained with extra outputs."""
    weight_by_method: dict[str, float] = {}  # noqa: RUF012
    """The fraction of the stacking weight by training method, such as "distilled"."""
    warnings: tuple[StoredWarning, ...]
    diagnostics: Diagnostics | None = None
    version: str | None = None
    """The featlab release that fitted the model."""
    seed: int | None = None
    fingerprint: str | None = None
    """A hash of the training rows, which is the same as in a run on them."""

    def get_diagnostics(self, purpose: str) -> Diagnostics:
        if self.diagnostics is None:
            raise MissingDiagnosticsError(
                f"This model was saved in format 1, which stores no {purpose}. Fit it again."
            )
        return self.diagnostics
