"""Groups tasks into requests, and holds each task back until its dependencies have finished."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Sequence

import numpy as np

from featlab.training.devices import Device, get_max_gpu_lane_count
from featlab.training.forward import Weights
from featlab.training.result import FitResult
from featlab.training.spec import FitSpec, FitTask, TaskKey

# The multiplications of one CPU request, which take about 0.1 s.
_MAX_REQUEST_COST = 4e9
# A worker holds the rows of all nets of a request, whose size grows with the cost of a check.
_MAX_REQUEST_CHECK_COST = 2e8
_MAX_REQUEST_SIZE = 32


def add_dependencies(tasks: Iterable[FitTask]) -> list[FitTask]:
    """Returns the distinct tasks and all that they depend on, each after its dependencies."""
    distinct: dict[TaskKey, FitTask] = {}

    def add_task(task: FitTask) -> None:
        if (earlier := distinct.get(task.key)) is None:
            for spec in task.spec.dependencies:
                add_task(FitTask(spec, task.trial, keep_artifacts=True))
            distinct[task.key] = task
        else:
            distinct[task.key] = earlier._replace(
                keep_artifacts=earlier.keep_artifacts or task.keep_artifacts,
                snapshot_count=max(earlier.snapshot_count, task.snapshot_count),
            )

    for task in tasks:
        add_task(task)
    return list(distinct.values())


class TaskQueue:
    """Starts tasks in about the order given."""

    def __init__(self, tasks: Sequence[FitTask], slot_count: int, device: Device) -> None:
        self._tasks, self._slot_count, self._device = add_dependencies(tasks), slot_count, device
        self._unstarted_count, self._batch_count = len(self._tasks), 0
        self._ready: dict[tuple, deque[int]] = {}
        self._started_keys = {task.spec.batch_key for task in self._tasks if task.spec.estimator}
        self._blocked_counts: Counter[tuple] = Counter()
        self._dependents: dict[TaskKey, list[int]] = defaultdict(list)
        # For each blocked task, the weights of its finished dependencies by their spec's key.
        self._weights: dict[int, dict[str, Weights]] = {}
        for index, task in enumerate(self._tasks):
            ready = self._ready.setdefault(task.spec.batch_key, deque())
            if not task.spec.dependencies:
                ready.append(index)
                continue
            self._weights[index] = {}
            self._blocked_counts[task.spec.batch_key] += 1
            for spec in task.spec.dependencies:
                self._dependents[spec.key, task.trial].append(index)

    def __bool__(self) -> bool:
        return self._unstarted_count > 0

    def pop_batch(self, allow_partial: bool) -> tuple[FitTask, ...]:
        """Returns tasks that can train together, or none if all are blocked.

        Tasks that would leave lanes empty wait for their blocked peers, unless `allow_partial`.
        """
        keys = [key for key, ready in self._ready.items() if ready]
        if not (keys := [*filter(self._fills_lanes, keys)] or (keys if allow_partial else [])):
            return ()
        # One batch of each shape leads, so that workers compile different shapes concurrently.
        key = min(keys, key=lambda key: (key in self._started_keys, self._ready[key][0]))
        self._started_keys.add(key)
        ready = self._ready[key]
        size = min(self._choose_batch_size(self._tasks[ready[0]].spec), len(ready))
        self._unstarted_count -= size
        self._batch_count += 1
        return tuple(self._take_task(ready.popleft()) for _ in range(size))

    def mark_finished(self, task: FitTask, result: FitResult) -> list[tuple[FitTask, FitResult]]:
        """Unblocks the task's dependents. If it diverged, returns them as diverged too."""
        diverged = []
        for index in self._dependents.pop(task.key, ()):
            if (weights := self._weights.get(index)) is None:
                continue  # Another of its dependencies has diverged.
            dependent = self._tasks[index]
            if result.artifacts is None:
                del self._weights[index]
                self._unstarted_count -= 1
                failure = FitResult("diverged", 0, np.array([[0, *[np.nan] * 3]], np.float32))
                diverged += [(dependent, failure), *self.mark_finished(dependent, failure)]
            else:
                weights[task.spec.key] = result.artifacts.weights
                if len(weights) < len(dependent.spec.dependencies):
                    continue
                self._ready[dependent.spec.batch_key].append(index)
            self._blocked_counts[dependent.spec.batch_key] -= 1
        return diverged

    def _take_task(self, index: int) -> FitTask:
        task = self._tasks[index]
        if (weights := self._weights.pop(index, None)) is None:
            return task
        ordered = tuple(weights[spec.key] for spec in task.spec.dependencies)
        return task._replace(dependency_weights=ordered)

    def _fills_lanes(self, key: tuple) -> bool:
        spec = self._tasks[self._ready[key][0]].spec
        lane_count = get_max_gpu_lane_count(spec) if self._device == "gpu" else 1
        return len(self._ready[key]) >= lane_count or not self._blocked_counts[key]

    def _choose_batch_size(self, spec: FitSpec) -> int:
        """On CPUs the first batches are small, for early results; then large, which saves round
        trips; then small again, so that the workers finish together."""
        if self._device == "gpu":
            return get_max_gpu_lane_count(spec)
        size = min(
            _MAX_REQUEST_SIZE,
            _MAX_REQUEST_COST / spec.cost,
            _MAX_REQUEST_CHECK_COST / spec.check_cost,
            2 * self._batch_count,
            self._unstarted_count / (2 * self._slot_count),
        )
        return max(int(size), 1)
