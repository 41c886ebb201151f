"""Serves one request: initialises its nets, trains them, and scores those that stop."""

import secrets
import time
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace
from itertools import batched
from typing import Any

import numpy as np

from featlab.engine import input_cache
from featlab.engine.early_stopping import RUNNING
from featlab.engine.lanes import LaneGroup, StackedInputs, stack_inputs
from featlab.engine.packing import PackedFit
from featlab.engine.runtime import use_engine_settings
from featlab.engine.scoring import convert_to_curve, score_fit
from featlab.engine.step import MAX_CALL_CHECKS, StepSchedule
from featlab.training.devices import get_gpu_lane_count
from featlab.training.requests import TrainRequest, TrainResponse
from featlab.training.result import FitResult
from featlab.training.snapshots import Snapshot, get_snapshot_checks
from featlab.training.spec import FitTask

# The multiplications in one compiled call: about 25 ms on a core, and 200 ms on a GPU.
_MAX_CALL_COST = {"cpu": 1.2e9, "gpu": 4e11}

type _Batch = list[tuple[FitTask, PackedFit]]


def train_chunk(request: TrainRequest, arrays: Any) -> TrainResponse:
    """A CPU trains one net after another, and a GPU all nets of one shape side by side."""
    if request.tasks[0].spec.estimator:
        return TrainResponse([(task, _fit_estimator(task, arrays)) for task in request.tasks], [])
    deadline, response = time.monotonic() + request.seconds, TrainResponse([], [])
    uploaded = input_cache.pop_device_inputs(request.batch_id)
    with use_engine_settings(request.device):
        # All nets are packed, then trained, then scored, so that each phase's code stays cached.
        batches, trainers = _pack_batches(request, arrays, uploaded), list[BatchTrainer]()
        while batches and (not trainers or time.monotonic() < deadline):
            trainers.append(BatchTrainer(request, batches.pop(0), uploaded))
            trainers[-1].train_until(deadline)
        for trainer in trainers:
            trainer.add_results(response)
    if unstarted := [*batch for batch in batches]:
        for task, packed in unstarted:
            input_cache.put_packed_fit(task, packed)
        # They take longer than the scheduler estimated, so two workers may share them.
        tasks = [task for task, _ in unstarted]
        halves = batched(tasks, -(-len(tasks) // 2), strict=False)
        response.unfinished.extend(replace(request, tasks=half) for half in halves)
    return response


def _fit_estimator(task: FitTask, arrays: Any) -> FitResult:
    assert task.spec.estimator
    return task.spec.estimator(task.spec.source.load_trial(task.spec.seed, task.trial, arrays))


def _pack_batches(
    request: TrainRequest, arrays: Any, uploaded: StackedInputs | None
) -> list[_Batch]:
    """Only a first request can hold several batches: each continues in a request of its own."""
    batches: dict[Hashable, _Batch] = defaultdict(list)
    for task in request.tasks:
        packed = uploaded and uploaded.fits.get(task.key)
        packed = packed or input_cache.pop_packed_fit(task, arrays, request.device)
        key = (packed.shape_key, task.spec.batch_key) if request.device == "gpu" else task.key
        batches[key].append((task, packed))
    return list(batches.values())


class BatchTrainer:
    """Trains nets of one shape that have all reached the same check."""

    def __init__(self, request: TrainRequest, batch: _Batch, inputs: StackedInputs | None) -> None:
        tasks, fits = [task for task, _ in batch], [fit for _, fit in batch]
        self.request, self.tasks, self.fits, self.spec = request, tasks, fits, tasks[0].spec
        self.next_check = len(request.curves[0]) if request.curves else 0
        self.first_check, self.losses = self.next_check, list[np.ndarray]()
        self.snapshots = [list(each) for each in request.snapshots or [()] * len(tasks)]
        keys, lane_count = [task.key for task in tasks], self._get_lane_count(len(tasks))
        if not inputs or inputs.lane_count != lane_count:
            inputs = stack_inputs(dict(zip(keys, fits, strict=True)), lane_count, request.device)
        weights = map(PackedFit.create_initial_weights, fits, tasks, strict=True)
        state = request.state or [np.array(list(weights))]
        self.group = LaneGroup(fits[0].architecture.config, inputs, keys, state)

    def train_until(self, deadline: float) -> None:
        """Also returns when the nets that are still running fit in fewer lanes."""
        while True:
            schedule = self._plan_next_call()
            self.losses.append(self.group.train(schedule))
            self.stopping_states = self.group.get_stopping_states()
            self._add_snapshots()
            self.next_check = int(schedule.end_check)
            running_count = sum(state.status == RUNNING for state in self.stopping_states)
            if (
                not running_count
                or self._get_lane_count(running_count) < self.group.inputs.lane_count
                or time.monotonic() > deadline
            ):
                return

    def add_results(self, response: TrainResponse) -> None:
        """Adds the stopped nets' results, and a request that continues the others."""
        losses, best_weights = np.concatenate(self.losses, axis=1), self.group.get_best_weights()
        running: dict[int, np.ndarray] = {}
        for index, (task, state) in enumerate(zip(self.tasks, self.stopping_states, strict=True)):
            fit, check_count = self.fits[index], int(state.last_check) + 1 - self.first_check
            curve = convert_to_curve(losses[index, :check_count], self.first_check, task, fit)
            if self.request.curves:
                curve = np.concatenate([self.request.curves[index], curve])
            if state.status == RUNNING:
                running[index] = curve
                continue
            result = score_fit(task, fit, state, best_weights[index], curve, self.snapshots[index])
            response.finished.append((task, result))
        if running:
            batch_id = secrets.randbits(64)
            if self.request.device == "gpu":
                input_cache.put_device_inputs(batch_id, self.group.inputs)
            else:
                input_cache.put_packed_fit(self.tasks[0], self.fits[0])
            continuation = replace(
                self.request,
                tasks=tuple(self.tasks[index] for index in running),
                state=tuple(array[list(running)] for array in self.group.get_state()),
                curves=tuple(running.values()),
                snapshots=tuple(tuple(self.snapshots[index]) for index in running),
                batch_id=batch_id,
            )
            response.unfinished.append(continuation)

    def _get_lane_count(self, net_count: int) -> int:
        return get_gpu_lane_count(self.spec, net_count) if self.request.device == "gpu" else 1

    def _plan_next_call(self) -> StepSchedule:
        """A call's length changes no result. It ends at any check that needs a snapshot."""
        training, max_cost = self.spec.training, _MAX_CALL_COST[self.request.device]
        check_cost = self.group.inputs.lane_count * self.spec.check_cost
        check_count = min(int(max_cost / check_cost), MAX_CALL_CHECKS)
        # Check 0 trains nothing, so it is no reason to end a call.
        end_checks = [max(self.next_check, 1) + max(check_count - 1, 1), training.check_count]
        for count in {task.snapshot_count for task in self.tasks}:
            checks = get_snapshot_checks(training.check_count, count)
            end_checks += [check + 1 for check in checks if check >= self.next_check]
        values = (self.next_check, min(end_checks), training.epochs, training.check_every)
        counts = (self.fits[0].batch_count, self.fits[0].halt_block_count)
        return StepSchedule(*np.array((*values, *counts), np.int32))

    def _add_snapshots(self) -> None:
        training = self.spec.training
        for index, (task, state) in enumerate(zip(self.tasks, self.stopping_states, strict=True)):
            if not task.snapshot_count or (check := int(state.last_check)) < self.next_check:
                continue
            checks = get_snapshot_checks(training.check_count, task.snapshot_count)
            if check in checks or state.status != RUNNING:
                weights = self.fits[index].unpack_weights(self.group.get_weights()[index])
                epoch = int(training.get_check_epochs(np.array(check)))
                self.snapshots[index].append(Snapshot(epoch, weights))
