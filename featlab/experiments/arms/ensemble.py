"""STD+ENSEMBLE: STD+BOTH's blend of two nets, without the extra features."""

from collections.abc import Mapping

from featlab.experiments.arm import Arm, FitContext, FitGroup
from featlab.roles import Role
from featlab.training.blend import blend_results


class EnsembleArm(Arm):
    """The first net is STD's own. The second differs only in its initial weights."""

    def plan_fits(self, context: FitContext, roles: Mapping[str, Role]) -> FitGroup:
        self.refuse_role_both(roles)
        specs = tuple(context.create_spec(roles, replicate=index) for index in range(2))
        return FitGroup(specs, blend_results)

    def plan_control(self, context: FitContext, roles: Mapping[str, Role]) -> None:
        """This arm is itself a control."""


ARMS = (
    EnsembleArm(
        "STD+ENSEMBLE",
        description="A control: two STD nets, blended as in STD+BOTH.",
        order=7,
        is_control=True,
    ),
)
