"""Derives command-line options from the fields of `ReadOptions` and `TableSpec`.

A command receives them through a `**` parameter named `read_options` or `table_options`.
"""

import inspect
from collections.abc import Callable, Mapping
from typing import Annotated, Any, get_origin

from typer import Option
lazy from pydantic.fields import FieldInfo

from featlab._base.errors import InputError
lazy from featlab.datasets.table_spec import TableSpec, parse_table_spec
lazy from featlab.tables.options import ReadOptions


def hide_table_options(command: Callable[..., Any]) -> None:
    """For the list of commands, which needs no options and so need not import pydantic."""
    _replace_keyword_parameter(command, {})


def add_table_options(command: Callable[..., Any]) -> None:
    parameter_names = command.__code__.co_varnames
    if "table_options" in parameter_names:
        names = [name for name in TableSpec.model_fields if name not in ReadOptions.model_fields]
        fields = {name: TableSpec.model_fields[name] for name in names if name != "path"}
        _replace_keyword_parameter(command, fields | ReadOptions.model_fields)
    elif "read_options" in parameter_names:
        _replace_keyword_parameter(command, ReadOptions.model_fields)


def collect_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the options that were given, as values of their fields."""
    values = {name: value for name, value in options.items() if value not in (None, [], ())}
    if "kinds" in values:
        if invalid := [pair for pair in values["kinds"] if "=" not in pair]:
            raise InputError(f"--kind takes COLUMN=KIND, such as zip=category, not {invalid[0]!r}.")
        values["kinds"] = dict(pair.rsplit("=", 1) for pair in values["kinds"])
    return values


def create_table_spec(path: str, options: Mapping[str, Any]) -> TableSpec:
    if options["target"] is None:
        raise InputError("Name the column to predict with --target. featlab inspect lists them.")
    return parse_table_spec({**collect_options(options), "path": path})


def _replace_keyword_parameter(
    command: Callable[..., Any], fields: Mapping[str, FieldInfo]
) -> None:
    keyword_only = inspect.Parameter.KEYWORD_ONLY
    vars(command).pop("__signature__", None)
    parameters = [
        parameter.replace(kind=keyword_only)
        for parameter in inspect.signature(command).parameters.values()
        if parameter.kind != inspect.Parameter.VAR_KEYWORD
    ]
    parameters[1:1] = [  # After the first argument, for the order of the help.
        inspect.Parameter(
            name, keyword_only, default=None, annotation=_annotate_option(name, field)
        )
        for name, field in fields.items()
    ]
    vars(command)["__signature__"] = inspect.Signature(parameters)


def _annotate_option(name: str, field: FieldInfo) -> Any:
    declared: Any = field.json_schema_extra
    flag, description = declared["flag"] or f"--{name.replace('_', '-')}", field.description
    annotation: Any = field.annotation
    if get_origin(annotation) in (tuple, dict):
        annotation, description = list[str], f"{description} Repeatable."
    elif annotation == bool | None:
        flag += f"/--no-{name}"
    return Annotated[annotation | None, Option(flag, metavar=declared["metavar"], help=description)]
