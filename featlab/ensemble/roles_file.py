"""Roles with the conditions under which they were chosen, in memory and in the roles file."""

import math
import os
from collections.abc import Mapping
from copy import copy
from pathlib import Path
from typing import Any, NamedTuple, Self

import tomli_w

from featlab._base.errors import InputError, suggest_name
from featlab._base.files import read_toml
from featlab._base.text import format_value
from featlab.datasets.table_spec import TableSpec, parse_table_spec
from featlab.roles import Role

FORMAT = 2
# The stored schema, besides `format`, `optimism` and `roles`. Each key sets a TableSpec field.
OPTION_KEYS = (
    *("target", "task", "train_only", "group", "time", "split", "allow_leakage", "weight"),
    *("sheet", "encoding", "separator", "quote", "decimal", "header", "dates"),
    *("missing", "kinds"),
)
_COMBINED_KEYS = ("train_only", "allow_leakage", "missing")
_STORED_ROLES = ("input", "output", "both", "drop")

type RolesArgument = Mapping[str, Role] | str | os.PathLike[str] | None


class AdvisedRoles(dict[str, Role]):
    """A dict from column to role, which also carries the conditions of the role search.

    Attributes
    ----------
    options : dict
        The search's table options, such as `group` and `train_only`. A fit applies them.
    optimism : float
        The fraction by which selecting these columns lowered their cross-validated error. A fit
        multiplies the error that it reports by ``1 + optimism``.

    Examples
    --------
    >>> roles = AdvisedRoles({"age": "input", "dose": "drop"}, {"group": "site"})
    >>> (roles | {"dose": "input"}).options
    {'group': 'site'}
    """

    def __init__(
        self,
        roles: Mapping[str, Role],
        options: Mapping[str, Any] = frozendict(),
        optimism: float = 0.0,
    ) -> None:
        super().__init__(roles)
        self.options, self.optimism = dict(options), optimism

    def copy(self) -> Self:
        return copy(self)

    def __or__(self, changes: Mapping[str, Role]) -> Self:  # type: ignore[override]
        roles = self.copy()
        roles.update(changes)
        return roles

    def to_toml(self) -> str:
        optimism = {"optimism": self.optimism} if self.optimism else {}
        return tomli_w.dumps({"format": FORMAT, **self.options, **optimism, "roles": dict(self)})


class ResolvedRoles(NamedTuple):
    spec: TableSpec
    roles: dict[str, Role]
    optimism: float


def get_carried_options(spec: TableSpec) -> dict[str, Any]:
    """Returns the options that a fit must share with the search, so that it reads the table in
    the same way, keeps the validation scheme and uses no train-only column as an input."""
    return spec.model_dump(mode="json", include=set(OPTION_KEYS), exclude_defaults=True)


def resolve_roles_argument(
    roles: RolesArgument, spec: TableSpec, *, check_target: bool = True
) -> ResolvedRoles:
    """Applies a roles file, an advice's roles or a plain mapping to `spec`.

    `check_target` is False for an estimator, whose `y` has no name.
    """
    source = "`roles`"
    if isinstance(roles, str | os.PathLike):
        source = os.fspath(roles)
        roles = read_roles_file(source)
    elif not isinstance(roles, Mapping | None):
        raise InputError(
            f"roles must be a mapping from column to role, or a path, not {type(roles).__name__}."
        )
    advised = roles if isinstance(roles, AdvisedRoles) else AdvisedRoles(roles or {})
    stored = parse_table_spec({"target": spec.target, **advised.options})
    if check_target and stored.target != spec.target:
        raise InputError(f"{source} holds roles for {stored.target!r}, not for {spec.target!r}.")
    spec = _apply_roles(_merge_options(spec, stored), advised)
    return ResolvedRoles(spec, dict(advised), advised.optimism)


def read_roles_file(path: str) -> AdvisedRoles:
    content = read_toml(Path(path).expanduser(), FORMAT)
    roles, optimism = content.pop("roles", None), content.pop("optimism", 0.0)
    if not isinstance(roles, dict):
        raise InputError(f'{path} needs a [roles] section, with lines such as age = "input".')
    if unknown := [key for key in content if key not in OPTION_KEYS]:
        suggestion = suggest_name(unknown[0], (*OPTION_KEYS, "optimism"))
        raise InputError(f"{path} has no key {unknown[0]!r}. {suggestion}")
    if type(optimism) not in (int, float) or not 0 <= optimism < math.inf:
        raise InputError(
            f"{path}: optimism must be a number, at least 0, not {format_value(optimism)}."
        )
    return AdvisedRoles(roles, content, optimism)


def _apply_roles(spec: TableSpec, roles: Mapping[str, Role]) -> TableSpec:
    """Returns a spec that includes every column with a role, even one excluded by default."""
    for name, role in roles.items():
        if role not in _STORED_ROLES:
            raise InputError(
                f"The role of {name!r} must be one of {', '.join(_STORED_ROLES)}, not {role!r}."
            )
    included = [name for name, role in roles.items() if role != "drop"]
    dropped = [
        name
        for name in roles
        if name not in included and name not in (*spec.train_only, *spec.input, *spec.extra)
    ]
    extra, drop = (
        tuple(dict.fromkeys(names)) for names in ([*spec.extra, *included], [*spec.drop, *dropped])
    )
    return spec.model_copy(update={"extra": extra, "drop": drop})


def _merge_options(spec: TableSpec, stored: TableSpec) -> TableSpec:
    """An option set in `spec` overrides the stored one. Column lists and `kinds` are combined."""
    overrides = spec.model_dump(exclude_defaults=True)
    merged = {key: getattr(stored, key) for key in OPTION_KEYS if key not in overrides}
    if spec.split == "random":
        merged |= {"group": spec.group, "time": spec.time}
    if spec.time:
        merged["split"] = spec.split
    for key in _COMBINED_KEYS:
        merged[key] = tuple(dict.fromkeys(getattr(spec, key) + getattr(stored, key)))
    merged["kinds"] = stored.kinds | spec.kinds
    return spec.model_copy(update=merged)
