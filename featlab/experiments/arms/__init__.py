"""The standard arms. Every public module here lists one or more, as `ARMS`."""

from operator import attrgetter

from featlab._base.discovery import collect_attribute
from featlab.experiments.arm import Arm

_ARMS: list[Arm] = [*arms for arms in collect_attribute(__name__, "ARMS")]
STANDARD_ARMS = {arm.name: arm for arm in sorted(_ARMS, key=attrgetter("order"))}


def get_arm(name: str) -> Arm:
    """An arm of the user's own starts from the roles of STD."""
    return STANDARD_ARMS.get(name) or Arm(name)
