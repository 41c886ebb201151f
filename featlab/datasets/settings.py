"""The settings that choose an experiment's data."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, InstanceOf, PlainSerializer

from featlab._base.errors import InputError
from featlab.datasets.formula.spec import FormulaSpec, parse_formula
from featlab.datasets.table_spec import TableSpec
from featlab.datasets.task import SyntheticSettings, Task
from featlab.datasets.tasks import TASKS
lazy from featlab.datasets.formula.task import FormulaTask

SECTION_TASKS = ("formula", "table")
"""The tasks that a section of the same name describes."""
TASK_NAMES = (*TASKS, *SECTION_TASKS)
# A table is used as it is, unless these settings degrade or subsample it.
_TABLE_DEFAULTS = {"noise": 0.0, "train_rows": 0, "labelled_fraction": 1.0}


def get_task_defaults(task: str) -> Mapping[str, Any]:
    """Returns the defaults of the settings whose meaning depends on the kind of data."""
    if task == "table":
        return _TABLE_DEFAULTS
    return {key: SyntheticSettings.model_fields[key].default for key in _TABLE_DEFAULTS}


class DataSettings(SyntheticSettings):
    task: Literal[TASK_NAMES] = Field(  # type: ignore[valid-type]
        "gray", description="One of the paper's tasks, or your own formula or table."
    )
    table: TableSpec | None = Field(None, strict=False, description="The table and its columns.")
    formula: Annotated[
        InstanceOf[FormulaSpec] | None,
        BeforeValidator(lambda section: section and parse_formula(section)),
        PlainSerializer(lambda spec: spec and spec.to_dict()),
    ] = Field(None, description="The variables, target and extra features of a formula task.")

    @property
    def parameter_values(self) -> Mapping[str, float]:
        """A formula's own parameters, which are set and swept by name like settings."""
        return self.formula.parameters if self.formula else {}

    def with_parameters(self, values: Mapping[str, Any]) -> Self:
        if not (self.formula and values):
            return self
        return self.model_copy(update={"formula": self.formula.with_parameters(values)})

    def get_task(self) -> Task:
        return FormulaTask(self.formula) if self.formula else TASKS[self.task]

    def is_applicable(self, key: str) -> bool:
        """Whether the setting or parameter `key` has any effect on this data."""
        if key in SECTION_TASKS:
            return self.task == key
        if self.formula and key in self.parameter_values:
            return key in self.formula.used_names
        if key not in SyntheticSettings.model_fields:
            return True
        return key in (_TABLE_DEFAULTS if self.task == "table" else self.get_task().setting_names)

    def check_consistency(self) -> None:
        for key in SECTION_TASKS:
            if (self.task == key) != (getattr(self, key) is not None):
                raise InputError(f'{key}: a [{key}] section and task = "{key}" go together.')
        if self.train_rows < 2 and self.train_rows != get_task_defaults(self.task)["train_rows"]:
            raise InputError(f"train_rows must be at least 2, not {self.train_rows}.")
        if shadowed := [name for name in self.parameter_values if name in type(self).model_fields]:
            raise InputError(f"formula.parameters: {shadowed[0]!r} is the name of a setting.")
