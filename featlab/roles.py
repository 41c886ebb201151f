"""The roles that a feature can have in a net."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from featlab._base.errors import InputError, suggest_name

Role = Literal["input", "output", "both", "drop", "shuffled"]
ROLES: tuple[Role, ...] = get_args(Role)
INPUT_ROLES: tuple[Role, ...] = ("input", "both")
OUTPUT_ROLES: tuple[Role, ...] = ("output", "both", "shuffled")
TRAIN_ONLY_ROLES: tuple[Role, ...] = ("output", "drop", "shuffled")


@dataclass(frozen=True)
class Feature:
    name: str
    is_extra: bool
    """Extra features are those under study. The others have one role in every standard arm."""
    allowed_roles: tuple[Role, ...] = ROLES

    def get_default_role(self, extra_role: Role) -> Role:
        """Returns the nearest allowed role in an arm that gives extra features `extra_role`."""
        role = extra_role if self.is_extra else "input"
        if role in self.allowed_roles:
            return role
        return "output" if role == "both" else "drop"


def resolve_roles(
    arm: str, overrides: Mapping[str, Role], features: Sequence[Feature], extra_role: Role = "drop"
) -> dict[str, Role]:
    """Returns every feature's role. `arm` names the source of `overrides` in error messages."""
    by_name = {feature.name: feature for feature in features}
    for name, role in overrides.items():
        if name not in by_name:
            raise InputError(
                f"arms: {arm} names no feature {name!r}. {suggest_name(name, by_name)}"
            )
        if role not in (allowed := by_name[name].allowed_roles):
            reason = "" if "input" in allowed else " It is known only in training."
            raise InputError(
                f"arms: {name!r} cannot have the role {role} in {arm}.{reason} "
                f"Its roles: {', '.join(allowed)}."
            )
    return {
        name: overrides.get(name, feature.get_default_role(extra_role))
        for name, feature in by_name.items()
    }


def replace_roles(roles: Mapping[str, Role], **replacements: Role) -> dict[str, Role]:
    """`replace_roles(roles, both="input")` turns every `both` into an input."""
    return {name: replacements.get(role, role) for name, role in roles.items()}


def get_blend_roles(roles: Mapping[str, Role]) -> list[dict[str, Role]]:
    """Returns the roles of each net of a blend: `both` as an input, then as an output.

    With no feature in the role `both`, there is one net.
    """
    if "both" not in roles.values():
        return [dict(roles)]
    return [replace_roles(roles, both="input"), replace_roles(roles, both="output")]
