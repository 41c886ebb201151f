"""One run: reuses the trials that are stored, trains the rest, and stores them as they finish."""

import contextlib
import threading
import time
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from featlab._base.errors import RunError
from featlab.execution.executors import Executor
from featlab.execution.progress import EtaEstimator, Progress
from featlab.execution.scheduler import JobControl, iter_responses
from featlab.execution.task_queue import add_dependencies
from featlab.experiments.experiment import Experiment
from featlab.experiments.result import ExperimentResult
from featlab.experiments.store import FitResults, RunStatus, RunStore, StoredRun
from featlab.training.requests import TrainResponse
from featlab.training.result import FitResult
from featlab.training.spec import FitTask, TaskKey

_SAVE_INTERVAL_SECONDS = 0.3
GPU_KEY_SUFFIX = "@gpu"
"""Ends the store keys of GPU trials, whose scores differ slightly from a CPU's."""


class RunJob:
    """One thread iterates `iter_progress`. Any other may use `get_result` and `control`."""

    _results: FitResults
    tasks: list[FitTask]
    """The nets that remain to be trained, ordered by trial, with the deferred keys last."""

    def __init__(
        self,
        experiment: Experiment,
        store: RunStore,
        run_id: int | None = None,
        control: JobControl | None = None,
    ) -> None:
        self.experiment, self.control, self._store = experiment, control or JobControl(), store
        self.id = store.begin_run(experiment, run_id)
        self.status: RunStatus = "running"
        self._trial_counts = experiment.plan.trial_counts
        self._live_curves: dict[str, dict[int, np.ndarray]] = {}
        # Finished nets whose fit group still waits for another net.
        self._member_results: dict[TaskKey, FitResult] = {}
        self._unsaved: list[tuple[str, int, FitResult]] = []
        self._lock = threading.Lock()
        self._group_keys_by_spec: dict[str, list[str]] = defaultdict(list)
        for key, group in experiment.fit_groups.items():
            for spec in group.specs:
                self._group_keys_by_spec[spec.key].append(key)
        self._load_stored_results(key_suffix="")

    def iter_progress(self, executor: Executor) -> Iterator[Progress]:
        """Trains, and yields after each call of the engine."""
        estimator, last_save_time = EtaEstimator(), time.monotonic()
        status: RunStatus = "interrupted"
        try:
            if (device := executor.choose_device(self.tasks)) == "gpu":
                gpu_plan = self.experiment.plan.map_keys(lambda key: key + GPU_KEY_SUFFIX)
                self._store.begin_run(self.experiment, self.id, gpu_plan)
                self._load_stored_results(GPU_KEY_SUFFIX)
            groups, arrays = self.experiment.fit_groups, self.experiment.dataset.shared_arrays
            done_cost = sum(len(trials) * groups[key].cost for key, trials in self._results.items())
            total_cost = done_cost + sum(task.spec.cost for task in self.tasks)
            if self.tasks:
                yield Progress("compiling", done_cost / total_cost)
                executor = executor.get_executor(device)
            for response in iter_responses(self.tasks, arrays, executor, self.control):
                self._record_response(response)
                done_cost += sum(task.spec.cost for task, _ in response.finished)
                is_due = time.monotonic() - last_save_time > _SAVE_INTERVAL_SECONDS
                if self._unsaved and (is_due or self.control.is_paused):
                    self._save_trials("running")
                    last_save_time = time.monotonic()
                if self.control.is_paused:
                    estimator.restart()
                yield estimator.get_progress("training", min(done_cost / total_cost, 1.0))
            is_complete = all(len(self._results[k]) == n for k, n in self._trial_counts.items())
            status = "done" if is_complete else self.control.reason
        except Exception:
            status = "failed"
            raise
        finally:
            self.status = status
            with self._lock:
                self._live_curves.clear()
            # A store that has just failed must not hide its first error behind a second.
            with contextlib.suppress(RunError) if status == "failed" else contextlib.nullcontext():
                self._save_trials(status)
        yield Progress(status, 1.0 if status == "done" else done_cost / total_cost)

    def finish(self, executor: Executor) -> ExperimentResult:
        for _ in self.iter_progress(executor):
            pass
        return self.get_result()

    def get_result(self) -> ExperimentResult:
        """Returns a snapshot of the results so far."""
        with self._lock:
            results = {key: dict(trials) for key, trials in self._results.items()}
            live_curves = {key: dict(trials) for key, trials in self._live_curves.items()}
        return ExperimentResult(self.experiment.plan, results, live_curves, self.id)

    def _load_stored_results(self, key_suffix: str) -> None:
        """Sets the store keys' suffix, the results so far and `tasks`. Results in memory keep the
        keys of `experiment.plan`."""
        trial_counts = {key + key_suffix: count for key, count in self._trial_counts.items()}
        stored = self._store.load_results(trial_counts)
        with self._lock:
            self._key_suffix = key_suffix
            self._results = {key: stored[key + key_suffix] for key in self._trial_counts}
        deferred_keys = self.experiment.plan.deferred_keys
        self.tasks = add_dependencies(
            FitTask(spec, trial, keep_artifacts=group.combine is not None)
            for is_deferred in (False, True)
            for trial in range(max(self._trial_counts.values()))
            for key, group in self.experiment.fit_groups.items()
            if (key in deferred_keys) == is_deferred and self._is_missing(key, trial)
            for spec in group.specs
        )

    def _is_missing(self, group_key: str, trial: int) -> bool:
        return trial < self._trial_counts[group_key] and trial not in self._results[group_key]

    def _list_waiting_groups(self, spec_key: str, trial: int) -> list[str]:
        group_keys = self._group_keys_by_spec.get(spec_key, ())
        return [key for key in group_keys if self._is_missing(key, trial)]

    def _record_response(self, response: TrainResponse) -> None:
        with self._lock:
            for request in response.unfinished:
                for task, curve in zip(request.tasks, request.curves or (), strict=False):
                    if task.spec.key in self._group_keys_by_spec:
                        self._live_curves.setdefault(task.spec.key, {})[task.trial] = curve
            for task, result in response.finished:
                self._live_curves.get(task.spec.key, {}).pop(task.trial, None)
                for group_key in self._list_waiting_groups(*task.key):
                    self._member_results[task.key] = result
                    self._try_combine_group(group_key, task.trial)

    def _try_combine_group(self, group_key: str, trial: int) -> None:
        group = self.experiment.fit_groups[group_key]
        member_keys = [(spec.key, trial) for spec in group.specs]
        if all(key in self._member_results for key in member_keys):
            result = group.combine_results([self._member_results[key] for key in member_keys])
            self._results[group_key][trial] = result
            self._unsaved.append((group_key + self._key_suffix, trial, result))
            for key in member_keys:
                if not self._list_waiting_groups(*key):
                    self._member_results.pop(key, None)

    def _save_trials(self, status: RunStatus) -> None:
        self._store.save_trials(
            self.id, status, self._unsaved, is_stopping=lambda: self.control.is_stopped
        )
        self._unsaved = []


def load_stored_result(stored: StoredRun, store: RunStore) -> ExperimentResult:
    results = store.load_results(stored.plan.trial_counts)
    return ExperimentResult(stored.plan, results, run_id=stored.id)
