"""What a run reports. It is stored with the run, so results open without the data or the engine."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from featlab._base.warnings import DataWarning
from featlab.datasets.validation.scheme import ValidationScheme
from featlab.experiments.point import NO_POINT, Point, Sweep, Value, list_points

STORE_FORMAT = 2
BASELINE_ARM, INPUT_ARM, OUTPUT_ARM = "STD", "STD+IN", "STD+OUT"
"""The paper's three arms."""
LINEAR, CONSTANT, BOOSTING = "linear model", "constant", "gradient boosting"
BEST_USE, MEASURED = "best use", "measured"
"""The names of a table's reference models."""


class ConvergenceProbe(NamedTuple):
    """The first trials of a condition, trained again with more patience."""

    key: str
    trial_count: int
    patience: int


@dataclass(frozen=True)
class Condition:
    """One row of the results: an arm at a point."""

    arm: str
    point: Point
    """Holds only the swept settings that the arm depends on."""
    trial_count: int
    key: str
    control_key: str | None = None
    """The same arm with its extra outputs shuffled, which it must also beat."""
    probe: ConvergenceProbe | None = None
    is_reference: bool = False
    quality: float | None = None
    """With no sweep: the noise or rho of the extra features, if the arm uses them."""


@dataclass(frozen=True)
class Plan:
    title: str
    classes: tuple[str, ...]
    sweeps: tuple[Sweep, ...]
    conditions: tuple[Condition, ...]
    overlap: float = 0.0
    """Test rows over training rows when trials share one table; 0 when each draws its own."""
    cluster_count: int | None = None
    """The independent groups of rows that the trials resample. It limits degrees of freedom."""
    fingerprint: str | None = None
    reported: Mapping[str, str] = field(default_factory=dict)
    warnings: tuple[DataWarning, ...] = ()
    validation: ValidationScheme | None = None
    """None for a synthetic task, and for a run of format 1."""
    changes: str = ""
    """The settings that differ from the preset's, in words."""
    store_format: int = STORE_FORMAT
    """The format in which the run was stored."""

    @cached_property
    def points(self) -> tuple[Point, ...]:
        return list_points(self.sweeps)

    @property
    def is_grid(self) -> bool:
        return len(self.sweeps) == 2

    @cached_property
    def trial_counts(self) -> dict[str, int]:
        """The number of trials that each store key needs."""
        counts: dict[str, int] = {}
        for condition in self.conditions:
            needs = [(key, condition.trial_count) for key in (condition.key, condition.control_key)]
            if probe := condition.probe:
                needs.append((probe.key, probe.trial_count))
            counts |= {key: max(counts.get(key, 0), count) for key, count in needs if key}
        return counts

    @cached_property
    def deferred_keys(self) -> frozenset[str]:
        """The keys that no running comparison needs, which can train last."""
        probes = {each.probe.key for each in self.conditions if each.probe}
        boosting = {x.key for x in self.conditions if x.is_reference and x.arm == BOOSTING}
        return frozenset(probes - {each.key for each in self.conditions} | boosting)

    def map_keys(self, rename: Callable[[str], str]) -> Plan:
        """Returns this plan with every store key renamed."""
        conditions = tuple(
            replace(
                each,
                key=rename(each.key),
                control_key=each.control_key and rename(each.control_key),
                probe=each.probe and each.probe._replace(key=rename(each.probe.key)),
            )
            for each in self.conditions
        )
        return replace(self, conditions=conditions)

    def get_condition(self, arm: str, point: Point = NO_POINT) -> Condition:
        """A swept setting that `point` omits takes its first value. Raises KeyError."""
        by_point = self._conditions_by_arm[arm]
        defaults = next(iter(by_point))
        return by_point[frozendict({key: point.get(key, defaults[key]) for key in defaults})]

    def list_conditions(self, point: Point) -> list[Condition]:
        """Returns the condition of each arm and each reference at `point`."""
        return [self.get_condition(arm, point) for arm in self._conditions_by_arm]

    def list_matching_points(self, partial: Point) -> tuple[Point, ...]:
        """Returns the points that agree with `partial` in every setting that it holds."""
        return list_points(
            [Sweep(key, (partial[key],) if key in partial else each) for key, each in self.sweeps]
        )

    def get_nearest_point(self, preferred: Mapping[str, Value]) -> Point:
        """A setting that `preferred` omits, or names no swept value of, takes its first value."""

        def find_nearest(sweep: Sweep) -> Value:
            value = preferred.get(sweep.key, sweep.values[0])
            if sweep.is_numeric and not isinstance(value, str):
                return min(sweep.values, key=lambda each: abs(float(each) - value))
            return value if value in sweep.values else sweep.values[0]

        return frozendict({sweep.key: find_nearest(sweep) for sweep in self.sweeps})

    @cached_property
    def _conditions_by_arm(self) -> dict[str, dict[Point, Condition]]:
        index: dict[str, dict[Point, Condition]] = {}
        for condition in self.conditions:
            index.setdefault(condition.arm, {})[condition.point] = condition
        return index
