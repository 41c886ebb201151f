"""Experiment files: the presets that ship with featlab, and users' own."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from featlab._base.errors import InputError, suggest_name
from featlab._base.files import read_toml
from featlab.datasets.base import Dataset
from featlab.datasets.formula.spec import parse_formula
from featlab.datasets.synthetic import SyntheticDataset
from featlab.datasets.table_spec import TableSpec, parse_table_spec
from featlab.datasets.tabular import BUILT_IN_TABLE, load_tabular_dataset
from featlab.datasets.task import SyntheticSettings
from featlab.experiments.catalogue import get_preset_path, list_presets
from featlab.experiments.config import ExperimentConfig, lift_parameter_lists
from featlab.experiments.settings import DATA_KEYS
from featlab.tables.table import Table
from featlab.training.teachers import has_enough_unlabelled_rows

FORMAT = 3
VIEWS = ("curves", "sweep", "wiring", "data")


@dataclass(frozen=True)
class Preset:
    name: str
    """What to pass to `featlab run`: a preset's name or a file's path."""
    settings: dict[str, Any]
    title: str = ""
    about: str = ""
    view: str = "curves"
    """The panel that the explorer shows first."""
    from_paper: frozenset[str] = frozenset()
    """The settings whose values the paper gives. The rest are featlab's choice."""
    reported: dict[str, str] = field(default_factory=dict)
    """The paper's own figure for each arm."""


def load_preset(name: str | Path) -> Preset:
    """A shipped preset by its name, or an experiment file by its path."""
    path = get_preset_path(name)
    if path.suffix.lower() != ".toml":
        if path.is_file():
            raise InputError(f"{name} is not a .toml file. For a table, use featlab compare.")
        raise InputError(
            f"There is no preset {str(name)!r}. {suggest_name(str(name), list_presets())}"
        )
    content = read_toml(path, FORMAT)

    def pop_key(key: str, default: Any) -> Any:
        if not isinstance(value := content.pop(key, default), type(default)):
            raise InputError(f"{path}: {key} must be {'a section' if default == {} else 'text'}.")
        return value

    title, about = pop_key("title", path.stem), pop_key("about", "")
    view = pop_key("view", "curves")
    paper, ours, reported = pop_key("paper", {}), pop_key("ours", {}), pop_key("reported", {})
    if view not in VIEWS:
        raise InputError(f"{path}: view must be one of {', '.join(VIEWS)}, not {view!r}.")
    if repeated := [key for key, count in Counter([*content, *paper, *ours]).items() if count > 1]:
        raise InputError(f"{path} sets {repeated[0]} twice.")
    settings = {**content, **paper, **ours}
    if not settings:
        raise InputError(
            f"{path} holds no settings. For a file to start from: featlab presets fig4"
        )
    match settings.get("table"):
        case {"path": str(table_path)} if table_path != BUILT_IN_TABLE:
            settings["table"]["path"] = str(path.parent / Path(table_path).expanduser())
    reported_text = {arm: str(figure) for arm, figure in reported.items()}
    # A stored run and a copied command must find the file again from any directory.
    locator = str(name if name in list_presets() else path.absolute())
    return Preset(locator, settings, title, about.strip(), view, frozenset(paper), reported_text)


def create_table_preset(spec: TableSpec) -> Preset:
    """What `featlab compare` starts from. It has no name, since no file holds it."""
    source = "a DataFrame" if spec.path is None else Path(spec.path).name.removeprefix("sklearn:")
    return Preset("", {"table": spec}, title=f"{spec.target} in {source}")


def build_config(
    preset: Preset, changes: Mapping[str, Any] | None = None, table: Table | None = None
) -> tuple[ExperimentConfig, Dataset]:
    """Applies `changes` to the preset, and loads its data.

    Settings that neither gives take the dataset's defaults, such as those for a table's size.
    `table` holds the rows of a `[table]` section that came from Python and has no path.
    """
    data = _select_data(preset, changes or {})
    dataset = (
        load_tabular_dataset(data.table, table) if data.table else SyntheticDataset(data.get_task())
    )
    config = resolve_config(preset, changes or {}, dataset)
    return config, dataset.with_settings(config)


def resolve_config(
    preset: Preset, changes: Mapping[str, Any], dataset: Dataset | None = None
) -> ExperimentConfig:
    """Applies the defaults of `dataset`, the preset and `changes`, in that order."""
    config = _select_data(preset, changes)
    preset_layer, change_layer = (
        {key: value for key, value in lift_parameter_lists(layer).items() if key not in DATA_KEYS}
        for layer in (preset.settings, changes)
    )
    if any(key in changes for key in DATA_KEYS):
        # The preset's settings and parameters for its own data need not apply to other data.
        unused = {key for key in SyntheticSettings.model_fields if not config.is_applicable(key)}
        if formula := lift_parameter_lists(preset.settings).get("formula"):
            unused |= parse_formula(formula).parameters.keys() - config.parameter_values.keys()
        preset_layer = {key: value for key, value in preset_layer.items() if key not in unused}
    for layer in (dataset.default_settings if dataset else {}, preset_layer, change_layer):
        config = config.with_settings(layer)
    for key in change_layer:
        if key in SyntheticSettings.model_fields and not config.is_applicable(key):
            raise InputError(f"{key} has no effect on the task {config.task}.")
    if dataset and config.table and "arms" not in preset_layer | change_layer:
        return _add_semi_supervised_arms(config, dataset)
    return config


def _add_semi_supervised_arms(config: ExperimentConfig, dataset: Dataset) -> ExperimentConfig:
    """These arms repay their time only where many rows are unlabelled."""
    counts = (dataset.count_training_rows(config.at_point(point)) for point in config.points)
    if len(config.arms) > 1 and any(has_enough_unlabelled_rows(*each) for each in counts):
        return config.with_settings({"arms": [*config.arms, "STD+PREDICTED", "STD+DISTILLED"]})
    return config


def _select_data(preset: Preset, changes: Mapping[str, Any]) -> ExperimentConfig:
    """Returns the default config for the task, table or formula."""
    spec = get_table_spec(preset, changes)
    settings: dict[str, Any] = {"task": "table", "table": spec} if spec else {}
    for layer in map(lift_parameter_lists, (preset.settings, changes)):
        if "formula" in layer:
            formula = parse_formula(layer["formula"], base=settings.get("formula"))
            settings |= {"task": "formula", "formula": formula}
        elif layer.get("task", "formula") != "formula":
            settings.pop("formula", None)
        settings |= {"task": layer["task"]} if "task" in layer else {}
    return ExperimentConfig().with_settings(settings)


def get_table_spec(preset: Preset, changes: Mapping[str, Any] | None = None) -> TableSpec | None:
    """The preset's table with any changes to it. This reads nothing."""
    parts = [layer["table"] for layer in (preset.settings, changes or {}) if "table" in layer]
    values: dict[str, Any] = {}
    for part in parts:
        if not isinstance(part, dict | TableSpec):
            raise InputError("table must be a section with at least a path and a target.")
        values |= dict(part)
    if not parts:
        return None
    if isinstance(path := values.get("path"), str | Path) and path != BUILT_IN_TABLE:
        # A stored run must find its table again from any directory.
        values["path"] = str(Path(path).expanduser().absolute())
    return parse_table_spec(values)
