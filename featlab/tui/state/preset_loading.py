"""Carries settings over to another preset, and finds the preset of a task."""

from collections.abc import Mapping
from typing import Any

from featlab._base.errors import InputError
from featlab.experiments.catalogue import list_presets
from featlab.experiments.config import ExperimentConfig
from featlab.experiments.experiment import Experiment, load_experiment
from featlab.experiments.presets import Preset, build_config, load_preset, resolve_config

_SOURCE_SETTINGS = ("task", "table", "formula", "arms", "arm_settings", "extra_weights")
"""These name the data or its features, so they do not carry over."""


def select_portable_settings(
    preset: Preset, settings: Mapping[str, Any], data_changes: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """Returns those of `settings` that have an effect in `preset`. No table is read."""
    config = resolve_config(preset, data_changes or {})
    names = set(config.setting_names).difference(_SOURCE_SETTINGS)
    return {key: x for key, x in settings.items() if key in names and config.is_applicable(key)}


def load_with_settings(preset: Preset, settings: Mapping[str, Any]) -> Experiment:
    return load_experiment(preset, select_portable_settings(preset, settings))


def build_preset_config(experiment: Experiment) -> ExperimentConfig:
    """Returns the settings of the experiment's preset, without any change."""
    try:
        return build_config(experiment.preset)[0]
    except InputError:  # A file may be valid only together with the changes.
        return experiment.config


def find_task_preset(task: str) -> Preset:
    """Returns the first preset for `task`, which has its description and tuned settings."""
    presets = (x for x in map(load_preset, list_presets()) if x.settings.get("task") == task)
    return next(presets, None) or Preset("", {"task": task}, title=task)
