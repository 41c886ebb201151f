"""The selected arm, point and trial, which every panel follows."""

from collections.abc import Mapping, Sequence

from featlab.experiments.config import ExperimentConfig
from featlab.experiments.plan import OUTPUT_ARM, Plan
from featlab.experiments.point import Point, Value, format_point
from featlab.tui.state.messages import StateChanged
lazy from featlab.tui.state.explorer import ExplorerState

_INITIAL_VALUES: Mapping[str, Value] = {"labelled_fraction": 0}
"""A sweep of labels opens at its scarce end, where the arms differ most."""


class Selection:
    def __init__(self, state: ExplorerState) -> None:
        self._state = state
        self.is_highlighting = False
        """Whether plots fade every arm but the selected one."""
        self._arm = OUTPUT_ARM
        self._trial = 0
        self._values = dict(_INITIAL_VALUES)
        """By setting, so that a stale result keeps its point while another setting is swept."""

    @property
    def arm(self) -> str:
        arms = self._state.config.arms
        return self._arm if self._arm in arms else list(arms)[-1]

    @property
    def trial(self) -> int:
        return min(self._trial, self.point_config.trials - 1)

    @property
    def point_config(self) -> ExperimentConfig:
        """The settings at the selected point."""
        return self._state.config.at_point(self.get_point())

    def get_point(self, plan: Plan | None = None) -> Point:
        """Returns the point of `plan`, by default the current one, nearest to the selection.

        Until a value of a setting is selected, its default is preferred.
        """
        plan, config = plan or self._state.experiment.plan, self._state.config
        unselected = (key for key, _ in plan.sweeps if key not in self._values)
        self._values |= {key: config.get_default(key) for key in unselected}
        return plan.get_nearest_point(self._values)

    def format_point(self, plan: Plan | None = None) -> str:
        """Returns a suffix such as " at ρ = 0.5", or "" if nothing is swept."""
        return f" at {format_point(point)}" if (point := self.get_point(plan)) else ""

    def get_visible_arms(self, arms: Sequence[str], count: int) -> Sequence[str]:
        """Returns the first window of `count` consecutive arms that includes the selected arm."""
        index = arms.index(self.arm) if self.arm in arms else 0
        return arms[max(index - count + 1, 0) :][:count]

    def is_faded(self, arm: str) -> bool:
        return self.is_highlighting and arm != self.arm

    def select_arm(self, arm: str) -> None:
        self._arm = arm
        self._publish_change()

    def select_trial(self, trial: int) -> None:
        self._trial = trial % self.point_config.trials
        self._publish_change()

    def select_values(self, values: Mapping[str, Value]) -> None:
        """Selects a point by the values of its swept settings."""
        self._values |= values
        self._publish_change()

    def move_point(self, step: int, sweep_index: int = 0) -> None:
        """Moves along one of the swept settings, if there is one at `sweep_index`."""
        for key, values in self._state.config.sweeps[sweep_index : sweep_index + 1]:
            index = min(max(values.index(self.get_point()[key]) + step, 0), len(values) - 1)
            self.select_values({key: values[index]})

    def toggle_highlight(self) -> None:
        self.is_highlighting = not self.is_highlighting
        self._publish_change()

    def clear(self) -> None:
        self._trial, self._values = 0, dict(_INITIAL_VALUES)

    def _publish_change(self) -> None:
        self._state.bus.publish(StateChanged())
