"""Adapts a table's training settings to a net that has more or fewer rows than they assume."""

from featlab.training.config import TrainingConfig

_EPOCH_SETTINGS = ("epochs", "check_every", "patience")
_MIN_SCALED_EPOCHS = {"epochs": 60, "check_every": 1, "patience": 3}


def scale_epochs(training: TrainingConfig, tuned_row_count: int, row_count: int) -> TrainingConfig:
    """With fewer rows, training keeps its length in updates. With more, it grows sublinearly."""
    if not training.batch_size:
        return training
    tuned_updates, updates = (-(-n // training.batch_size) for n in (tuned_row_count, row_count))
    ratio, values = tuned_updates / updates, {x: getattr(training, x) for x in _EPOCH_SETTINGS}
    if ratio >= 1:
        return training.model_copy(update={x: round(ratio) * values[x] for x in values})
    minima = {key: min(value, _MIN_SCALED_EPOCHS[key]) for key, value in values.items()}
    scaled = {key: max(round(ratio**0.6 * values[key]), minima[key]) for key in values}
    return training.model_copy(update=scaled)


def scale_penalties(training: TrainingConfig, row_ratio: float) -> TrainingConfig:
    """For `row_ratio` times as many labels, by the rule that a table's defaults follow."""
    penalties = {
        "weight_decay": training.weight_decay / row_ratio,
        "input_penalty": training.input_penalty / row_ratio**0.5,
    }
    return training.model_copy(update=penalties)
