"""Trains the selected trial again in the background, for panels that show its weights."""

import asyncio
import time
from collections.abc import Hashable

from cachetools import LRUCache

from featlab.execution.executors import Executor
from featlab.execution.scheduler import JobControl
from featlab.experiments.inspection import TrainingHistory, iter_training_history
from featlab.tui.state.messages import (
    ExperimentOpened,
    InspectionUpdated,
    StateChanged,
    StateMessage,
)
from featlab.tui.threads import run_in_thread
lazy from featlab.tui.state.explorer import ExplorerState

_MAX_CACHED_HISTORIES = 32
_UPDATE_INTERVAL_SECONDS = 0.3


class Inspector:
    def __init__(self, state: ExplorerState, executor: Executor) -> None:
        self._state, self._executor = state, executor
        self.epoch: int | None = None
        """The epoch on screen. None shows each arm's best epoch, or its newest while it trains."""
        self._histories: LRUCache = LRUCache(_MAX_CACHED_HISTORIES)
        self._controls: dict[Hashable, JobControl] = {}
        self._keys: tuple[object, dict[str, Hashable]] = (None, {})
        state.bus.subscribe(self._stop_unselected)

    def get_history(self, arm: str) -> TrainingHistory:
        """Returns the selected trial's history so far, and starts its training if necessary."""
        key = self._get_keys()[arm]
        if key not in self._histories and key not in self._controls:
            control = self._controls[key] = JobControl()
            self._start_training(key, arm, control)
        return self._histories.get(key, TrainingHistory())

    def select_epoch(self, epoch: int | None) -> None:
        self.epoch = epoch
        self._state.bus.publish(InspectionUpdated())

    def stop(self) -> None:
        for control in list(self._controls.values()):
            control.stop()

    def _get_keys(self) -> dict[str, Hashable]:
        """Returns each arm's cache key for the current selection."""
        experiment, selection = self._state.experiment, self._state.selection
        point, trial = selection.get_point(), selection.trial
        if self._keys[0] != (identity := (experiment, point, trial)):
            keys = {x: (experiment.plan_fits(x, point).key, trial) for x in experiment.roles}
            self._keys = (identity, dict[str, Hashable](keys))
        return self._keys[1]

    def _stop_unselected(self, message: StateMessage) -> None:
        if self._controls and isinstance(message, StateChanged | ExperimentOpened):
            for key in self._controls.keys() - self._get_keys().values():
                self._controls.pop(key).stop()
                self._histories.pop(key, None)

    def _start_training(self, key: Hashable, arm: str, control: JobControl) -> None:
        state, loop = self._state, asyncio.get_running_loop()
        point, trial = state.selection.get_point(), state.selection.trial
        histories = iter_training_history(
            state.experiment, arm, point, trial, self._executor, control
        )

        def store_history(history: TrainingHistory, is_final: bool) -> None:
            if self._controls.get(key) is control:
                self._histories[key] = history
                if is_final:
                    del self._controls[key]
                state.bus.publish(InspectionUpdated())

        def train_trial() -> None:
            next_time = 0.0
            for history in histories:
                is_final = history.has_diverged or history.best_frame is not None
                if is_final or time.monotonic() > next_time:
                    for frame in (*history.frames, *filter(None, [history.best_frame])):
                        if control.is_stopped:
                            return
                        _ = frame.decoding  # Computed here, off the event loop.
                    loop.call_soon_threadsafe(store_history, history, is_final)
                    next_time = time.monotonic() + _UPDATE_INTERVAL_SECONDS

        state.tasks.start(lambda: run_in_thread(train_trial))
