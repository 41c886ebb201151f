"""The position in the guided tour. It is saved, so that a later launch can resume."""

import contextlib
from functools import partial
from pathlib import Path

from featlab._base import paths
from featlab.experiments.presets import load_preset
from featlab.tui.state.messages import PanelRequested, StateChanged
from featlab.tui.state.preset_loading import load_with_settings
from featlab.tui.state.tour_steps import STEPS, TourStep
from featlab.tui.threads import run_in_thread
lazy from featlab.tui.state.explorer import ExplorerState


class Tour:
    def __init__(self, state: ExplorerState) -> None:
        self._state = state
        self.is_active = False
        self.index = 0
        self._is_loading = False
        with contextlib.suppress(OSError, ValueError):  # Absent or corrupt.
            self.index = int(_get_progress_path().read_text()) % len(STEPS)

    @property
    def step(self) -> TourStep:
        return STEPS[self.index]

    @property
    def is_last_step(self) -> bool:
        return self.is_active and self.index == len(STEPS) - 1

    def format_caption(self) -> str:
        """Fills in the step's numbers from the results on screen."""
        if self._is_loading:
            return ""
        if self._state.experiment.preset.name != self.step.preset:
            return "Another experiment is open. Press g to go on with the tour, or Esc to leave it."
        return self.step.format_caption(self._state)

    def advance(self, step: int) -> None:
        """Moves `step` steps. If the tour is not active, resumes it where it was left."""
        if self.is_last_step and step > 0:
            self._set_index(0)
            self.leave()
        elif self.is_active or step > 0:
            self._set_index(max(self.index + step * self.is_active, 0))
            self.is_active = self._is_loading = True
            self._state.tasks.start(partial(self._open_step, self.step))

    def leave(self) -> None:
        self.is_active = False
        self._state.bus.publish(StateChanged())

    def _set_index(self, index: int) -> None:
        self.index = index
        with contextlib.suppress(OSError):  # The position then lasts until the explorer closes.
            _get_progress_path().write_text(str(index))

    async def _open_step(self, step: TourStep) -> None:
        state, preset = self._state, load_preset(step.preset)
        experiment = await run_in_thread(
            lambda: load_with_settings(preset, state.launch_settings).with_settings(step.settings)
        )
        if step is not self.step:
            return
        is_open = state.experiment.plan == experiment.plan and state.experiment.preset == preset
        if not (is_open and (state.training.is_busy or state.results.current)):
            await state.open_experiment(experiment)
        if step is self.step and self.is_active:
            self._is_loading = False
            state.results.set_baseline("STD")
            state.selection.select_values(step.point)
            state.selection.select_arm("STD+OUT")
            state.selection.select_trial(0)
            state.inspector.select_epoch(None)
            state.bus.publish(PanelRequested(step.panel, step.prefers_full_screen, step.setting))


def _get_progress_path() -> Path:
    return paths.get_home_directory() / "tour-step.txt"
