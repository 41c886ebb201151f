"""An experiment as a command, as Python and as an experiment file, each of which repeats it."""

import contextlib
import json
import shlex
from typing import Any

import tomli_w

from featlab._base.errors import InputError
from featlab.datasets.formula.spec import parse_formula
from featlab.datasets.table_spec import TableSpec
from featlab.experiments.arms import STANDARD_ARMS
from featlab.experiments.config import ExperimentConfig
from featlab.experiments.presets import (
    FORMAT,
    Preset,
    build_config,
    create_table_preset,
    get_table_spec,
    load_preset,
)
from featlab.experiments.settings import DATA_KEYS

_OPTION_NAMES = {"kinds": "kind"}
_FALLBACK_PRESET = "fig4"
_LEADING_KEYS = (*DATA_KEYS, "labelled_fraction")
# What format 1 of experiment files has, apart from grids and sweeps of named values.
_FORMAT_1_SETTINGS = {
    *("task", "table", "arms", "noise", "rho", "hidden", "trials", "seed", "layers", "activation"),
    *("init_range", "init_scaling", "optimiser", "learning_rate", "momentum", "anneal"),
    *("weight_decay", "input_penalty", "extra_weight", "batch_size", "epochs", "check_every"),
    *("patience", "tolerance", "train_rows", "halt_rows", "test_rows", "output_unit", "squeeze"),
    *("standardise", "input_coding", "gray_span", "both_method"),
}
_FORMAT_1_TABLE_KEYS = {
    *("path", "target", "task", "group", "time", "extra", "train_only", "input", "drop"),
    *("missing", "sheet", "encoding", "separator", "decimal", "dates", "header", "kinds"),
}
_FORMAT_1_ARMS = {"STD", "STD+IN", "STD+OUT", "STD+BOTH", "STD+SHUFFLED"}


def diff_settings(base: ExperimentConfig, config: ExperimentConfig) -> dict[str, Any]:
    """Returns the changes that turn `base` into `config`."""
    old, new = base.to_settings(), config.to_settings()
    # Compared as JSON, because the order of arms matters and equal dicts may differ in it.
    changes = {key: new[key] for key in new if json.dumps(old.get(key)) != json.dumps(new[key])}
    if base.sweeps != config.sweeps:
        # One list alone would end a grid's other sweep, and no value would leave a sweep running.
        known = (*new, *config.parameter_values)
        changes |= {key: config.get_value(key) for key, _ in base.sweeps if key in known}
        changes |= {key: list(values) for key, values in config.sweeps}
    if "arm_settings" in changes:
        changes["arm_settings"] = {arm: {} for arm in base.arm_settings} | config.arm_settings
    return {key: value for key, value in changes.items() if config.is_applicable(key)}


def format_command(preset: Preset, config: ExperimentConfig) -> str:
    start, changes = _find_start_and_changes(preset, config)
    words = ["run", start] if isinstance(start, str) else ["compare", *get_table_arguments(start)]
    for key, value in changes.items():
        words += ["--set", f"{key}={_format_inline_toml(value)}"]
    return shlex.join(["featlab", *words])


def format_python(preset: Preset, config: ExperimentConfig) -> str:
    start, changes = _find_start_and_changes(preset, config)
    if isinstance(start, str):
        function, source = "run", start
    else:
        options = start.model_dump(mode="json", exclude_defaults=True)
        function, source, changes = "compare", options.pop("path", None), options | changes
    arguments = ", ".join([repr(source), *(f"{key}={value!r}" for key, value in changes.items())])
    return f"import featlab\n\nresult = featlab.{function}({arguments})\nprint(result)\n"


def format_toml(config: ExperimentConfig, title: str) -> str:
    """Spells out every setting that applies, so that later defaults cannot change the experiment.

    It has the earliest format that can hold the experiment, without the settings of later ones.
    """
    _check_exportable(config)
    settings, file_format = _get_applicable_settings(config), FORMAT
    if settings.get("labelled_fraction", 1) == 1 and "STD+SELF" not in config.arms:
        settings.pop("labelled_fraction", None)
        file_format = 2
        if (old_settings := _convert_to_format_1(config, settings)) is not None:
            settings, file_format = old_settings, 1
    return tomli_w.dumps({"format": file_format, "title": title, **settings})


def _convert_to_format_1(
    config: ExperimentConfig, settings: dict[str, Any]
) -> dict[str, Any] | None:
    """Returns None if that format lacks something that the experiment uses."""
    table = settings.get("table", {})
    names = _FORMAT_1_SETTINGS - ({"noise", "train_rows"} if table else set())
    is_supported = (
        all(settings[key] == config.get_default(key) for key in settings.keys() - names)
        and len(config.sweeps) < 2
        and all(sweep.is_numeric for sweep in config.sweeps)
        and config.activation != "tanh"
        and config.arms.keys() & STANDARD_ARMS.keys() <= _FORMAT_1_ARMS
        and table.keys() <= _FORMAT_1_TABLE_KEYS
        and not isinstance(table.get("time"), list)
    )
    return {key: settings[key] for key in settings if key in names} if is_supported else None


def get_table_arguments(spec: TableSpec) -> list[str]:
    """Returns the table's path and options as the arguments of a command."""
    words = [spec.path or "TABLE"]
    for key, value in spec.model_dump(exclude_defaults=True, exclude={"path"}).items():
        name = _OPTION_NAMES.get(key, key.replace("_", "-"))
        if isinstance(value, bool):
            words.append(f"--{name}" if value else f"--no-{name}")
            continue
        if isinstance(value, dict):
            value = [f"{column}={kind}" for column, kind in value.items()]
        for item in value if isinstance(value, list | tuple) else [value]:
            words += [f"--{name}", str(item)]
    return words


def _get_applicable_settings(config: ExperimentConfig) -> dict[str, Any]:
    return {key: value for key, value in config.to_settings().items() if config.is_applicable(key)}


def _check_exportable(config: ExperimentConfig) -> None:
    """Raises InputError for a formula that holds a Python function."""
    if config.formula:
        parse_formula(config.formula.to_dict())


def _find_start_and_changes(
    preset: Preset, config: ExperimentConfig
) -> tuple[str | TableSpec, dict[str, Any]]:
    """Starts from the experiment's own preset if changes to it can give `config`."""
    _check_exportable(config)
    with contextlib.suppress(InputError):  # A file may be valid only together with its changes.
        if preset.name and get_table_spec(preset) == config.table:
            changes = _diff_from_preset(preset, config)
            rebuilt, _ = build_config(preset, changes)
            if _get_applicable_settings(rebuilt) == _get_applicable_settings(config):
                return preset.name, changes
    if config.table is None:
        return _FALLBACK_PRESET, _diff_from_preset(load_preset(_FALLBACK_PRESET), config)
    return config.table, _diff_from_preset(create_table_preset(config.table), config)


def _diff_from_preset(preset: Preset, config: ExperimentConfig) -> dict[str, Any]:
    """Selects the data first, because the defaults of the other settings depend on it."""
    changes = diff_settings(build_config(preset)[0], config)
    data_changes = {key: changes[key] for key in _LEADING_KEYS if key in changes}
    if not data_changes:
        return changes
    return data_changes | diff_settings(build_config(preset, data_changes)[0], config)


def _format_inline_toml(value: Any) -> str:
    """tomli_w cannot write a value on one line. JSON's scalars are valid TOML."""
    if isinstance(value, dict):
        pairs = ("=".join(map(_format_inline_toml, pair)) for pair in value.items())
        return "{" + ",".join(pairs) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_format_inline_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
