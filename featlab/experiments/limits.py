"""Refuses an experiment that is too large, before anything is planned or trained."""

from featlab._base.errors import InputError
from featlab.datasets.base import Dataset
from featlab.datasets.trial import DataSize
from featlab.experiments.config import ExperimentConfig
from featlab.training.config import TrainingConfig

MAX_FITS = 1_000_000
MAX_CHECKS = 50_000
MAX_NET_BYTES = 4e9
MAX_CURVE_BYTES = 8e9
# The optimiser's state, the best checkpoint, gradients, and copies in transit.
_WEIGHT_COPIES = 16


def check_limits(config: ExperimentConfig, dataset: Dataset) -> None:
    """Counts every arm at every point, whether or not it depends on the swept settings."""
    fit_count = curve_bytes = 0
    for point_config in map(config.at_point, config.points):
        size = dataset.get_peak_size(point_config)
        for arm in config.arms:
            training = point_config.get_arm_settings(arm)
            if training.check_count > MAX_CHECKS:
                raise InputError(f"epochs / check_every must be at most {MAX_CHECKS:,}.")
            _check_net_memory(training, size, config.is_applicable("halt_rows"))
            fit_count += point_config.trials
            # A curve has four float32 values at each halt check.
            curve_bytes += point_config.trials * (1000 + 16 * training.check_count)
    check_fit_count(fit_count)
    _check_memory("The curves", curve_bytes, MAX_CURVE_BYTES, "trials or epochs / check_every")


def check_fit_count(fit_count: int) -> None:
    if fit_count > MAX_FITS:
        raise InputError(
            f"trials x arms x points must be at most {MAX_FITS:,} nets, not {fit_count:,}."
        )


def _check_net_memory(training: TrainingConfig, size: DataSize, can_set_rows: bool) -> None:
    """`size.halt_rows` is the largest number of rows that are scored at once."""
    is_full_batch = training.uses_line_search or not training.batch_size
    batch_rows = size.train_rows if is_full_batch else min(training.batch_size, size.train_rows)
    hidden, layers = training.hidden, training.layers
    weight_count = layers and hidden * (size.inputs + hidden * (layers - 1))
    activation_count = hidden * layers * (4 * batch_rows + size.halt_rows)
    byte_count = 4 * (activation_count + _WEIGHT_COPIES * weight_count)
    row_settings = "train_rows, halt_rows or test_rows" if can_set_rows else "batch_size"
    _check_memory("One net", byte_count, MAX_NET_BYTES, f"hidden, layers or {row_settings}")


def _check_memory(subject: str, byte_count: float, limit: float, settings: str) -> None:
    if byte_count > limit:
        raise InputError(
            f"{subject} would need about {byte_count / 1e9:,.1f} GB of memory, and the limit is "
            f"{limit / 1e9:.0f} GB. Lower {settings}."
        )
