"""Nets of one shape on the device, one in each lane of the compiled step. A CPU has one lane."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np

from featlab.engine.compilation import call_compiled
from featlab.engine.early_stopping import RUNNING, STOPPED, StoppingState
from featlab.engine.objective import StaticConfig
from featlab.engine.packing import PackedFit
from featlab.engine.step import (
    Selection,
    StepSchedule,
    TrainInputs,
    TrainState,
    initialize_optimiser,
    train_checked,
    train_unchecked,
)
from featlab.training.devices import Device
from featlab.training.spec import TaskKey


class StackedInputs(NamedTuple):
    fits: dict[TaskKey, PackedFit]
    """In lane order. Any further lanes are padding."""
    arrays: TrainInputs
    """On a GPU, with a leading axis of lanes."""
    lane_count: int


def stack_inputs(fits: dict[TaskKey, PackedFit], lane_count: int, device: Device) -> StackedInputs:
    """Padding repeats the first net."""
    inputs = [fit.inputs for fit in fits.values()]
    if device == "cpu":
        return StackedInputs(fits, inputs[0], lane_count)
    padding = inputs[:1] * (lane_count - len(inputs))
    arrays = jax.tree.map(lambda *parts: np.array(parts), *inputs, *padding)
    return StackedInputs(fits, jax.device_put(arrays), lane_count)


class LaneGroup:
    """Keeps its nets' rows and state on the device from one call to the next."""

    def __init__(
        self,
        config: StaticConfig,
        inputs: StackedInputs,
        keys: Sequence[TaskKey],
        state: Sequence[np.ndarray],
    ) -> None:
        """`state` has a row for each of `keys`. It is the initial weights, or from `get_state`."""
        self.inputs, self._config = inputs, config
        lane_by_key = {key: lane for lane, key in enumerate(inputs.fits)}
        self._lanes = np.array([lane_by_key[key] for key in keys])
        rows = np.full(inputs.lane_count, -1)
        rows[self._lanes] = range(len(keys))
        weights, *others = (array[rows] for array in state)
        if others:
            stopping, best_weights, *leaves = others
        else:
            stopping = np.array([StoppingState()] * len(rows), np.float32)
            arguments = (config, inputs.arrays.hyperparameters, weights)
            leaves = call_compiled(config.device, initialize_optimiser, *arguments)
            best_weights = weights
        stopping[rows < 0] = STOPPED
        self._state = TrainState(weights, leaves)
        self._selection = Selection(stopping, best_weights)

    def train(self, schedule: StepSchedule) -> np.ndarray:
        """Returns (nets, checks, 3) losses, which are undefined after a net's last check."""
        config, arrays = self._config, self.inputs.arrays
        check_count = schedule.end_check - schedule.first_check
        if arrays.halt is not None:
            self._state, self._selection, losses = call_compiled(
                config.device, train_checked, config, arrays, self._state, self._selection, schedule
            )
            return np.asarray(losses)[:check_count, self._lanes].swapaxes(0, 1)
        # A net with no halt rows trains to the epoch limit, and keeps its last weights.
        self._state = call_compiled(
            config.device, train_unchecked, config, arrays, self._state, schedule
        )
        check = int(schedule.end_check) - 1
        status = STOPPED if check * int(schedule.check_every) >= schedule.epochs else RUNNING
        stopping = [StoppingState(status, check, check)] * self.inputs.lane_count
        self._selection = Selection(np.array(stopping, np.float32), self._state.weights)
        return np.full((len(self._lanes), check_count, 3), np.nan, np.float32)

    def get_stopping_states(self) -> list[StoppingState]:
        return list(map(StoppingState._make, self._download(self._selection.stopping).tolist()))

    def get_weights(self) -> np.ndarray:
        return self._download(self._state.weights)

    def get_best_weights(self) -> np.ndarray:
        return self._download(self._selection.best_weights)

    def get_state(self) -> list[np.ndarray]:
        arrays = (self._state.weights, *self._selection, *self._state.optimiser_leaves)
        return list(map(self._download, arrays))

    def _download(self, array: jax.Array) -> np.ndarray:
        return np.asarray(array)[self._lanes]
