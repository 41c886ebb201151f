"""Spells out options and settings, each declared once as a field, as keyword arguments."""

import annotationlib
import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Any

from pydantic.fields import FieldInfo

EXECUTOR_PARAMETERS = """\
workers : int, optional
    Worker processes; 0 trains in this process. By default, workers that stay warm between calls.
cluster : str, optional
    The address of a Dask scheduler to train on instead.
device : {"auto", "cpu", "gpu"}, default "auto"
    Where to train. "auto" uses a GPU only for a job that it would finish sooner."""


def expand_keywords[Function: Callable[..., Any]](
    fields: Mapping[str, FieldInfo], exclude: Collection[str] = ()
) -> Callable[[Function], Function]:
    """Lists `fields` in the signature and docstring of a function that receives them as `**`.

    The docstring marks the position of their numpydoc entries with `{keywords}`, and that of
    `workers`, `cluster` and `device` with `{executor}`. None selects a keyword's default.
    """

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function, annotation_format=annotationlib.Format.STRING)
        *declared, _ = signature.parameters.values()
        names = [key for key in fields if key not in (*exclude, *signature.parameters)]
        added = [
            inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, default=None) for key in names
        ]
        function.__signature__ = signature.replace(parameters=[*declared, *added])  # type: ignore[attr-defined]
        entries = "\n".join(f"{key} : optional\n    {fields[key].description}" for key in names)
        docstring = (function.__doc__ or "").replace("{executor}", EXECUTOR_PARAMETERS)
        function.__doc__ = docstring.replace("{keywords}", entries)
        return function

    return decorate


def drop_unset(keywords: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in keywords.items() if value is not None}
