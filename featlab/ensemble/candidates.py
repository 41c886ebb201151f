"""The hyperparameters of the nets that may join an ensemble. One list serves every table."""

from collections.abc import Sequence
from functools import partial
from typing import Literal, NamedTuple

from featlab.datasets.arrays import TableArrays
from featlab.datasets.encoders import NumericEncoding
from featlab.training.config import TrainingConfig

_REFERENCE_ROW_COUNT = 300
MIN_LARGE_TABLE_ROWS = 10_000
_MAX_BINNED_INPUTS = 2048
_MAX_BINNED_CELLS = 30_000_000


class Candidate(NamedTuple):
    encoding: NumericEncoding
    layers: int
    weight_decay: float
    """Divided by the row count, so that it acts as a prior that more rows outweigh."""
    input_penalty: float
    """A group lasso on the inputs, divided by the square root of the row count."""
    activation: Literal["relu", "squareplus"] = "relu"
    hidden: int = 32
    learning_rate: float = 0.02
    update_count: float = 500
    """For 300 rows. It grows with the square root of the row count."""
    extra_weight: float = 0.0
    """The loss weight of all extra outputs together."""
    has_log_link: bool = False
    """Whether the net is trained on the logarithm of the target."""
    refined_activation: Literal["relu", "squareplus"] = "squareplus"

    def build_training_config(
        self, row_count: int, extra_output_count: int, effort: float, unlabelled_count: int = 0
    ) -> TrainingConfig:
        """`row_count` rows have a target, and `unlabelled_count` more have extra outputs only."""
        total_count = row_count + unlabelled_count
        batch_size = 64 if total_count < MIN_LARGE_TABLE_ROWS else 256
        batch_count = -(-int(0.8 * total_count) // batch_size)
        growth = (max(total_count, 100) / _REFERENCE_ROW_COUNT) ** 0.5
        # The engine averages each output's loss over its own rows.
        extra_weight = self.extra_weight * (total_count / row_count)
        return TrainingConfig(
            hidden=self.hidden,
            layers=self.layers,
            activation=self.activation,
            init_scaling="fan-in",
            init_range=1.0,
            optimiser="adam",
            learning_rate=self.learning_rate,
            anneal=True,
            weight_decay=self.weight_decay / row_count,
            input_penalty=self.input_penalty / row_count**0.5,
            extra_weight=extra_weight / max(extra_output_count, 1),
            batch_size=batch_size,
            epochs=max(int(effort * self.update_count * growth / batch_count), 2),
            check_every=max(1000 // batch_count, 1),
            patience=0,
        )


_create_linear_model = partial(Candidate, hidden=1, learning_rate=0.03, update_count=300)
_create_short_net = partial(Candidate, learning_rate=0.032, update_count=250)
_create_short_linear_model = partial(Candidate, hidden=1, learning_rate=0.048, update_count=150)

# All three lists were chosen on the tables in docs/models.md. This one keeps to three
# architectures, because compiling one takes longer than training them all.
_REGRESSION_CANDIDATES = (
    _create_short_net("bins", 2, 1, 0.15, "squareplus"),
    _create_short_net("plain", 2, 1, 0.15, refined_activation="relu"),
    Candidate("bins", 2, 0.03, 0.004, "squareplus"),
    _create_short_net("plain", 2, 0.3, 0.04, refined_activation="relu"),
    _create_short_linear_model("bins", 0, 30, 0.03),
    _create_short_linear_model("bins", 0, 3, 0.6),
)
# Classes get no ridge regression, and lose accuracy with the shorter list.
_CLASSIFICATION_CANDIDATES = (
    Candidate("bins", 2, 1, 0.15),
    Candidate("plain", 2, 1, 0.15),
    Candidate("plain", 1, 8, 0.1),
    Candidate("bins", 1, 3, 0.02),
    _create_linear_model("plain", 0, 1, 0.2),
    _create_linear_model("bins", 0, 30, 0.03),
    Candidate("bins", 2, 0.03, 0.004),
    Candidate("plain", 2, 0.3, 0.04),
    _create_linear_model("bins", 0, 3, 0.6),
)
# With many rows the penalties matter less, and a larger net more.
_LARGE_TABLE_CANDIDATES = (
    Candidate("bins", 2, 0.3, 0.04, hidden=64, learning_rate=0.01),
    Candidate("plain", 2, 0.1, 0.01, hidden=64, learning_rate=0.01),
    Candidate("bins", 1, 3, 0.2),
    Candidate("plain", 1, 3, 0.2),
    _create_linear_model("plain", 0, 1, 0.05),
)


def get_supported_encodings(arrays: TableArrays, inputs: Sequence[str]) -> list[NumericEncoding]:
    """Omits the piecewise-linear encoding where it would take too much time or memory."""
    width = arrays.estimate_input_width(inputs, "bins")
    cell_count = width * (arrays.row_count + arrays.unlabelled_count)
    is_too_large = width > _MAX_BINNED_INPUTS or cell_count > _MAX_BINNED_CELLS
    return ["plain"] if is_too_large else ["plain", "bins"]


def get_initial_candidates(
    arrays: TableArrays, inputs: Sequence[str], row_count: int | None = None
) -> list[Candidate]:
    """Returns the first round, from strongly penalised linear models to two-layer nets.

    `row_count` is the number of training rows, by default the labelled ones.
    """
    candidates: Sequence[Candidate] = _LARGE_TABLE_CANDIDATES
    if (row_count or arrays.row_count) < MIN_LARGE_TABLE_ROWS:
        candidates = _CLASSIFICATION_CANDIDATES if arrays.target.levels else _REGRESSION_CANDIDATES
    if "bins" in get_supported_encodings(arrays, inputs):
        return list(candidates)
    return list(dict.fromkeys(each._replace(encoding="plain") for each in candidates))


def get_column_predictor(
    arrays: TableArrays, inputs: Sequence[str], output_count: int
) -> Candidate:
    """Returns the net that predicts train-only columns. Its loss is summed over the outputs, so
    its penalties grow with their number."""
    encoding, growth = get_supported_encodings(arrays, inputs)[-1], output_count**0.5
    return Candidate(encoding, 1, 2 * growth, 0.06 * growth)


def get_refined_candidates(best: Candidate, include_log_link: bool) -> list[Candidate]:
    """Returns variants of `best` with more updates."""
    best = best._replace(activation=best.refined_activation)
    refined = best._replace(
        weight_decay=best.weight_decay / 3, update_count=2.5 * best.update_count
    )
    with_log_link = best._replace(has_log_link=True, update_count=1.5 * best.update_count)
    return [refined, with_log_link] if include_log_link else [refined]
