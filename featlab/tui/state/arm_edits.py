"""Computes the `arms` setting after an arm is added or its roles are changed."""

from collections.abc import Mapping
from itertools import chain, count, filterfalse
from typing import Any, NamedTuple

from featlab.experiments.arm import Arm
from featlab.experiments.arms import STANDARD_ARMS, get_arm
from featlab.experiments.experiment import Experiment
from featlab.roles import Role


class ArmEdit(NamedTuple):
    settings: dict[str, Any]
    """The new values of `arms` and `arm_settings`."""
    name: str
    """The arm that was added or changed."""


def is_method(name: str) -> bool:
    """Whether the arm is defined by how it trains, and not by its roles alone."""
    return type(get_arm(name)) is not Arm


def build_arm_edit(
    experiment: Experiment,
    roles: Mapping[str, Role],
    source: str | None = None,
    *,
    replaces_source: bool = False,
    base_name: str = "custom",
) -> ArmEdit:
    """Adds an arm with `roles` and the training settings of the arm `source`.

    It gets a standard name only if it has exactly that arm's roles. A method keeps its name.
    """
    arms, features = experiment.config.arms, experiment.features
    replaced = source if replaces_source else None
    standard = [x for x, arm in STANDARD_ARMS.items() if arm.resolve_roles(features) == roles]
    candidates = chain(
        [replaced] if replaced and is_method(replaced) else filterfalse(is_method, standard),
        [replaced] if replaced and replaced not in STANDARD_ARMS else [],
        [base_name],
        (f"{base_name} {number}" for number in count(2)),
    )
    name = next(x for x in candidates if x == replaced or x not in arms)
    defaults = get_arm(name).resolve_roles(features)
    overrides = {feature: role for feature, role in roles.items() if role != defaults[feature]}
    renamed = {name if arm == replaced else arm: each for arm, each in arms.items()}
    arm_settings = {name: experiment.config.arm_settings.get(source or "", {})}
    return ArmEdit({"arms": renamed | {name: overrides}, "arm_settings": arm_settings}, name)
