"""The `[formula]` section of an experiment, validated."""

import keyword
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, get_args

from featlab._base.errors import InputError, suggest_name
from featlab._base.text import format_value, truncate_text
from featlab.datasets.formula.expression import Expression, parse_expression
from featlab.datasets.formula.functions import CONSTANTS
from featlab.datasets.task import Encoding

MAX_NAMES = 32
"""For each of `variables`, `extra` and `parameters`."""
MAX_CLASSES = 100
SETTING_NAMES = ("noise", "rho")
"""The settings that a formula may use."""

_KEYS = ("variables", "extra", "target", "encoding", "classes", "parameters")
_RESERVED_NAMES = (*SETTING_NAMES, "target", "rng")
_RESULT_COLUMNS = ("arm", "trial", "epoch", "score")


@dataclass(frozen=True, eq=False)
class FormulaSpec:
    variables: Mapping[str, Expression]
    """The regular inputs. Each may use those before it."""
    target: Expression
    extra: Mapping[str, Expression] = field(default_factory=dict)
    encoding: Encoding = "raw"
    classes: int | None = None
    """The number of classes. By default two if `target` is a condition, or else regression."""
    parameters: Mapping[str, float] = field(default_factory=dict)

    @property
    def class_count(self) -> int:
        return self.classes or 2 * self.target.is_boolean

    @property
    def used_names(self) -> set[str]:
        return {*expression.names for _, expression in self.iter_expressions()}

    def iter_expressions(self) -> Iterator[tuple[str, Expression]]:
        """Yields each expression with its key, in the order of evaluation."""
        yield from ((f"variables.{name}", each) for name, each in self.variables.items())
        yield "target", self.target
        yield from ((f"extra.{name}", each) for name, each in self.extra.items())

    def with_parameters(self, values: Mapping[str, Any]) -> FormulaSpec:
        parsed = {name: _parse_parameter(name, value) for name, value in values.items()}
        return replace(self, parameters={**self.parameters, **parsed})

    def to_dict(self) -> dict[str, Any]:
        """Returns the section as JSON or TOML values. A Python function becomes its name."""
        values = {
            "variables": {name: each.text for name, each in self.variables.items()},
            "extra": {name: each.text for name, each in self.extra.items()},
            "target": self.target.text,
            "encoding": self.encoding,
            "classes": self.classes,
            "parameters": dict(self.parameters),
        }
        return {key: value for key, value in values.items() if value}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FormulaSpec) and self.to_dict() == other.to_dict()

    __hash__ = None  # type: ignore[assignment]


def parse_formula(section: Any, base: FormulaSpec | None = None) -> FormulaSpec:
    """A section without both `variables` and `target` is a change to `base`."""
    if isinstance(section, FormulaSpec):
        return section
    if not isinstance(section, Mapping):
        raise InputError("formula must be a section with at least variables and a target.")
    if unknown := [str(key) for key in section if key not in _KEYS]:
        raise InputError(
            f"formula: there is no key {unknown[0]!r}. {suggest_name(unknown[0], _KEYS)}"
        )
    is_whole = base is None or {"variables", "target"} <= section.keys()
    values = {} if is_whole else dict(vars(base))
    for key, value in section.items():
        is_merged = isinstance(value, Mapping) and isinstance(values.get(key), Mapping)
        values[key] = {**values[key], **value} if is_merged else value
    if not values.get("variables") or "target" not in values:
        raise InputError(
            'formula needs variables and a target, such as variables = { A = "uniform(-2, 2)" } '
            'and target = "sin(A)".'
        )
    variables, extra = _parse_table(values, "variables"), _parse_table(values, "extra")
    parameters = _get_table(values, "parameters")
    if taken := [name for name in parameters if name in _RESULT_COLUMNS]:
        raise InputError(
            f"formula.parameters: {taken[0]!r} is the name of a column of the results."
        )
    spec = FormulaSpec(
        variables,
        _parse_named("target", values["target"]),
        extra,
        values.get("encoding", "raw"),
        values.get("classes"),
        {name: _parse_parameter(name, value) for name, value in parameters.items()},
    )
    _check_options(spec)
    _check_names(spec)
    return spec


def describe_expression(key: str, text: object) -> str:
    return f"formula.{key} ({truncate_text(str(text), 60)!r})"


def _get_table(values: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    if not isinstance(table := values.get(key, {}), Mapping):
        raise InputError(f"formula.{key} must be a table of names, such as {{ A = ... }}.")
    if len(table) > MAX_NAMES:
        raise InputError(f"formula.{key} has {len(table):,} names, and the limit is {MAX_NAMES}.")
    for name in table:
        is_identifier = isinstance(name, str) and name.isidentifier() and len(name) <= 40
        if not is_identifier or keyword.iskeyword(name):
            raise InputError(
                f"formula.{key}: {format_value(name)} is not a name of letters, digits and _."
            )
        if name in _RESERVED_NAMES:
            raise InputError(f"formula.{key}: the name {name!r} is reserved.")
    return table


def _parse_table(values: Mapping[str, Any], key: str) -> dict[str, Expression]:
    table = _get_table(values, key)
    return {name: _parse_named(f"{key}.{name}", source) for name, source in table.items()}


def _parse_named(key: str, source: Any) -> Expression:
    try:
        return parse_expression(source)
    except InputError as error:
        raise InputError(f"{describe_expression(key, source)} {error}") from None


def _parse_parameter(name: str, value: Any) -> float:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not is_number or not abs(value) < 1e300:
        raise InputError(
            f"The parameter {name} must be a finite number, not {format_value(value)}."
        )
    return float(value)


def _check_options(spec: FormulaSpec) -> None:
    if spec.encoding not in get_args(Encoding):
        raise InputError(
            f"formula.encoding must be one of {', '.join(get_args(Encoding))}, "
            f"not {format_value(spec.encoding)}."
        )
    if spec.classes is not None and spec.classes not in range(2, MAX_CLASSES + 1):
        raise InputError(
            f"formula.classes must be a whole number from 2 to {MAX_CLASSES}, "
            f"not {format_value(spec.classes)}."
        )


def _check_names(spec: FormulaSpec) -> None:
    declared = [*spec.parameters, *spec.variables, *spec.extra]
    if repeated := [name for name in declared if declared.count(name) > 1]:
        raise InputError(f"formula defines {repeated[0]!r} twice.")
    known = [*spec.parameters, *SETTING_NAMES, *CONSTANTS]
    for key, expression in spec.iter_expressions():
        if unknown := sorted(expression.names.difference(known)):
            raise InputError(
                f"{describe_expression(key, expression.text)} uses {unknown[0]!r}, which is not "
                f"defined before it. {suggest_name(unknown[0], known)}"
            )
        if not key.startswith("extra."):
            known.insert(0, key.removeprefix("variables."))
