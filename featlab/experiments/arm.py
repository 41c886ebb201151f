"""An arm is one method under comparison: it plans its fits and combines their results."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field

from featlab._base.errors import InputError
from featlab.datasets.base import Dataset
from featlab.datasets.trial import TrialSource
from featlab.experiments.scaling import scale_epochs, scale_penalties
from featlab.roles import Feature, Role, get_blend_roles, replace_roles, resolve_roles
from featlab.training.blend import blend_results
from featlab.training.config import TrainingConfig
from featlab.training.result import FitResult
from featlab.training.spec import FitSpec
from featlab.training.teachers import has_enough_unlabelled_rows


class ArmSettings(TrainingConfig):
    """The settings that `arm_settings` can override for one arm."""

    extra_weights: dict[str, Annotated[float, Field(ge=0, le=1e6)]] = Field(
        {}, description="Loss weights by feature, each in place of extra_weight."
    )
    both_method: Literal["blend", "split"] = Field(
        "blend",
        description="For the role both: blend two nets on the halt rows, or split one net in two.",
    )
    predictor_folds: int = Field(
        5, ge=2, le=20, description="STD+PREDICTED: the folds of its out-of-fold predictions."
    )
    predictor_rate: float = Field(
        0.01, gt=0, le=1e30, description="STD+PREDICTED: Adam's rate for its feature predictors."
    )
    teacher_weight: float = Field(
        0.5, ge=0, le=1, description="STD+DISTILLED: the teacher's share of the student's target."
    )
    temperature: float = Field(
        1.0, ge=0.01, le=100, description="STD+DISTILLED: above 1, softens the teacher's classes."
    )


class FitGroup(NamedTuple):
    """The fits behind one score of one trial, apart from their dependencies."""

    specs: tuple[FitSpec, ...]
    combine: Callable[..., FitResult] | None = None
    """Takes one result for each spec, with its artifacts. None for a single fit."""

    @property
    def key(self) -> str:
        """The key of the combined result in the store."""
        return "+".join(spec.key for spec in self.specs)

    @property
    def all_specs(self) -> list[FitSpec]:
        """Every net that a trial trains, including the dependencies."""
        return [*(spec, *spec.dependencies) for spec in self.specs]

    @property
    def cost(self) -> float:
        """The approximate number of multiplications for one trial."""
        return sum(spec.cost for spec in self.all_specs)

    def combine_results(self, results: Sequence[FitResult]) -> FitResult:
        return self.combine(*results) if self.combine else replace(results[0], artifacts=None)


@dataclass(frozen=True)
class FitContext:
    """The data and settings of one arm at one point of an experiment."""

    dataset: Dataset
    source: TrialSource
    training: TrainingConfig
    """Every net derives from this, so that a convergence probe can replace it."""
    seed: int
    settings: ArmSettings
    extra_names: tuple[str, ...]
    """The features under study that can be extra outputs."""
    arm_names: tuple[str, ...]
    for_arm: Callable[[str], FitContext]
    """Returns the context of another arm at this point."""
    row_counts: tuple[int, int]
    """A trial's labelled and unlabelled training rows."""
    tuned_row_count: int | None = None
    """On a table, the training rows for which the settings count epochs."""
    is_shuffled: bool = False
    """Whether the fits are a control, which reads the dropped features with their rows shuffled."""

    @property
    def has_unlabelled_rows(self) -> bool:
        """Whether there are enough for the methods that depend on them."""
        return has_enough_unlabelled_rows(*self.row_counts)

    @property
    def unlabelled_fraction(self) -> float:
        return self.row_counts[1] / sum(self.row_counts)

    def list_dropped_extras(self, roles: Mapping[str, Role]) -> tuple[str, ...]:
        return tuple(name for name in self.extra_names if roles[name] == "drop")

    def for_all_rows(self) -> FitContext:
        """Returns the context of a net that has a target in the unlabelled rows too."""
        if self.tuned_row_count is None:
            return self
        ratio = 1 / (1 - self.unlabelled_fraction)
        return replace(self, training=scale_penalties(self.training, ratio))

    def create_spec(self, roles: Mapping[str, Role], **options: Any) -> FitSpec:
        """`options` are keywords of `FitSpec.create`."""
        options["extra_weights"] = self.settings.extra_weights
        spec = FitSpec.create(self.source, roles, self.training, self.seed, **options)
        if self.tuned_row_count is None:
            return spec
        training = scale_epochs(spec.training, self.tuned_row_count, spec.source.size.train_rows)
        return replace(spec, training=training)

    def plan_blend(self, roles_by_net: Sequence[Mapping[str, Role]]) -> FitGroup:
        specs = tuple(map(self.create_spec, roles_by_net))
        return FitGroup(specs, blend_results if len(specs) > 1 else None)


@dataclass(frozen=True)
class Arm:
    """Trains a net with the given roles. A subclass overrides `plan_fits` for another method."""

    name: str
    extra_role: Role = "drop"
    """The role of the extra features, unless the experiment gives one another."""
    description: str = ""
    order: int = 0
    """Fixes the arm's position in lists, and so its colour and marker."""
    is_control: bool = False
    """A control is never recommended or saved as a model."""
    own_settings: tuple[str, ...] = ()
    """The fields of `ArmSettings` that affect no other standard arm."""
    uses_dropped_features: bool = False
    """Whether the method learns from the extra features that its scored net does not see."""

    def resolve_roles(
        self, features: Sequence[Feature], overrides: Mapping[str, Role] | None = None
    ) -> dict[str, Role]:
        return resolve_roles(self.name, overrides or {}, features, self.extra_role)

    def plan_fits(self, context: FitContext, roles: Mapping[str, Role]) -> FitGroup:
        if context.settings.both_method == "blend":
            return context.plan_blend(get_blend_roles(roles))
        training = context.training
        if "both" in roles.values() and (training.layers == 0 or training.hidden < 2):
            raise InputError("both_method split needs a hidden layer of at least 2 units.")
        return FitGroup((context.create_spec(roles),))

    def plan_control(self, context: FitContext, roles: Mapping[str, Role]) -> FitGroup | None:
        """Returns the same fits with no information in the extra features, or None.

        An extra output can help as mere noise, a blend as a mere average of two nets, and a teacher
        by smoothing the targets.
        """
        if self.uses_dropped_features and context.list_dropped_extras(roles):
            return self.plan_fits(replace(context, is_shuffled=True), roles)
        if not {"output", "both"} & set(roles.values()):
            return None
        roles_by_net = [replace_roles(roles, output="shuffled", both="shuffled")]
        if "both" in roles.values() and context.settings.both_method == "blend":
            roles_by_net.insert(0, replace_roles(roles, output="shuffled", both="drop"))
        return context.plan_blend(roles_by_net)

    def refuse_role_both(self, roles: Mapping[str, Role]) -> None:
        if "both" in roles.values():
            raise InputError(f"arms: no feature can have the role both in {self.name}.")
