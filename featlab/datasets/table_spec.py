"""The description of a user's table, for commands, files, the explorer and the estimators."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import field_validator

from featlab.tables.options import ReadOptions, declare_option, parse_options


def _declare_columns(description: str) -> Any:
    return declare_option(description, (), metavar="COLUMN")


class TableSpec(ReadOptions):
    """A table, how to read it, and the use of each column."""

    path: str | None = declare_option("The file. A DataFrame has none.")
    target: str = declare_option("The column to predict.", ..., metavar="COLUMN")
    extra: tuple[str, ...] = _declare_columns("A column to try in every role that it may have.")
    train_only: tuple[str, ...] = _declare_columns("A column that is unknown when predicting.")
    input: tuple[str, ...] = _declare_columns(
        "Use only these inputs. Naming only excluded columns adds them to the others instead."
    )
    drop: tuple[str, ...] = _declare_columns("A column to leave out.")
    task: Literal["regression", "classification"] | None = declare_option(
        "The kind of prediction. By default the target's values decide."
    )
    group: str | None = declare_option(
        "Keep rows that share this column's value on one side of every split.", metavar="COLUMN"
    )
    time: tuple[str, ...] = _declare_columns(
        "Train on earlier rows and test on later ones. Several columns form one key, as day, hour."
    )
    split: Literal["auto", "random"] = declare_option(
        "auto follows a repeating id or a time series in the table; random does not.", "auto"
    )
    weight: str | None = declare_option(
        "Weight each row by this column, in training and in scores.", metavar="COLUMN"
    )
    allow_leakage: tuple[str, ...] = _declare_columns(
        "An input that determines the target and really is known at prediction time."
    )

    @field_validator("time", mode="before")
    @classmethod
    def _wrap_single_time(cls, value: Any) -> Any:
        return () if value is None else (value,) if isinstance(value, str) else value

    @property
    def read_options(self) -> ReadOptions:
        return ReadOptions(**{name: getattr(self, name) for name in ReadOptions.model_fields})


def parse_table_spec(values: Mapping[str, Any]) -> TableSpec:
    return parse_options(TableSpec, values)
