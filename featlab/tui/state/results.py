"""The results on screen, which may be older than the current settings."""

from dataclasses import replace
from itertools import filterfalse
from typing import NamedTuple

from featlab.experiments.result import ExperimentResult
from featlab.experiments.store import StoredRun
from featlab.tui.state.arm_edits import is_method
from featlab.tui.state.messages import StateChanged
lazy from featlab.role_search.advice import Advice
lazy from featlab.tui.state.explorer import ExplorerState
lazy from featlab.tui.state.what_if import WhatIf


class PinnedRun(NamedTuple):
    run: StoredRun
    result: ExperimentResult

    @property
    def label(self) -> str:
        return f"#{self.run.id} {self.run.plan.title}"


class Results:
    def __init__(self, state: ExplorerState) -> None:
        self._state = state
        self.latest: ExperimentResult | None = None
        """The newest snapshot. It may have learning curves and no score yet."""
        self.scored: ExperimentResult | None = None
        """The newest snapshot with a finished trial."""
        self.pinned: PinnedRun | None = None
        self.chosen_baseline: str | None = None
        self.what_if: WhatIf | None = None
        """The newest fitted model, on any table, with its what-if row."""
        self.advice: Advice | None = None
        """The newest answer of a role search, on any table."""

    @property
    def current(self) -> ExperimentResult | None:
        """`scored`, if it belongs to the current settings."""
        return None if self.is_stale(self.scored) else self.scored

    @property
    def baseline(self) -> str:
        arms = self._state.config.arms
        return next(arm for arm in (self.chosen_baseline, "STD", *arms) if arm in arms)

    @property
    def advised_arm(self) -> str | None:
        """The arm that has the roles of `advice`, if that is about the current table."""
        experiment = self._state.experiment
        if self.advice is None or self.advice.dataset is not experiment.dataset:
            return None
        advised = self.advice.roles.items()
        arms = (arm for arm, roles in experiment.roles.items() if roles.items() <= advised)
        return next(filterfalse(is_method, arms), None)

    @property
    def comparable_pinned(self) -> PinnedRun | None:
        """The pinned run, if it predicts the same target from the same task or table."""
        if self.pinned is None:
            return None
        run, experiment = self.pinned.run, self._state.experiment

        def get_identity(settings: dict) -> list[object]:
            table = settings.get("table", {})
            return [*map(settings.get, ("task", "formula")), *map(table.get, ("path", "target"))]

        is_same_task = get_identity(run.settings) == get_identity(experiment.config.to_settings())
        return self.pinned if is_same_task and run.plan.classes == experiment.plan.classes else None

    def is_stale(self, result: ExperimentResult | None) -> bool:
        return result is not None and result.plan != self._state.experiment.plan

    def update(self, result: ExperimentResult) -> None:
        if result.chosen_baseline != self.chosen_baseline:
            result = replace(result, chosen_baseline=self.chosen_baseline)
        self.latest = result
        if result.trial_count:
            self.scored = result

    def set_baseline(self, arm: str) -> None:
        self.chosen_baseline = arm
        self.scored = self.scored and replace(self.scored, chosen_baseline=arm)
        self.latest = self.latest and replace(self.latest, chosen_baseline=arm)
        self._state.bus.publish(StateChanged())

    def set_pinned(self, pinned: PinnedRun | None) -> None:
        self.pinned = pinned
        self._state.bus.publish(StateChanged())

    def clear(self) -> None:
        self.latest = self.scored = self.chosen_baseline = None
