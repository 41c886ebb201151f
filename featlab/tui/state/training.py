"""Decides when to train, and keeps one job on the executor at a time."""

import asyncio
import contextlib
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Literal

from featlab import api
from featlab._base.errors import InputError, RunError
from featlab.execution.executors import Executor
from featlab.execution.progress import Job
from featlab.execution.scheduler import JobControl
from featlab.experiments.experiment import Experiment
from featlab.experiments.result import ExperimentResult
from featlab.experiments.run import RunJob
from featlab.experiments.store import FitResults
from featlab.tui.state import result_cache
from featlab.tui.state.job_runner import JobKind, JobRunner
from featlab.tui.state.messages import ProgressUpdated, StateChanged
from featlab.tui.threads import run_in_thread
lazy from featlab.tui.state.explorer import ExplorerState

type StartPolicy = Literal["always", "if_quick", "never"]

MAX_LISTED_RUNS = 200
MAX_AUTOSTART_SECONDS = 30
"""A change starts a run by itself if the run is estimated to take no longer."""
MIN_RECORDED_SECONDS = 2
"""A run that a change replaces sooner than this is deleted from the history."""
KEY_REPEAT_SECONDS = 0.15
"""Changes closer together than this are debounced, as a key may be held down."""
DEBOUNCE_SECONDS = 0.05
_POLL_SECONDS = 0.005
_DEFAULT_SECONDS_PER_COST = 2e-11
_MIN_TIMED_SECONDS = 5


class TrainingController:
    def __init__(self, state: ExplorerState, executor: Executor) -> None:
        self._state, self.executor = state, executor
        self.runner: JobRunner | None = None
        """The job in progress."""
        self.is_run_pending = False
        """True from `request_run` until it is decided whether to train."""
        self._previous_runner: JobRunner | None = None
        self._newest_run: tuple[RunJob, float] | None = None
        self._request_id = 0
        self._request_time = 0.0
        self._seconds_per_cost: dict[str, float] = {}

    @property
    def is_busy(self) -> bool:
        return self.runner is not None or self.is_run_pending

    @property
    def is_paused(self) -> bool:
        return self.runner is not None and self.runner.control.is_paused

    def is_running(self, kind: JobKind) -> bool:
        return self.runner is not None and self.runner.kind == kind

    def request_run(self, start: StartPolicy) -> None:
        """Shows the experiment's stored trials, and trains the rest if `start` allows it."""
        self._request_id += 1
        request_id, self.is_run_pending = self._request_id, True
        previous_time, self._request_time = self._request_time, time.monotonic()
        is_repeat = start == "if_quick" and self._request_time - previous_time < KEY_REPEAT_SECONDS
        if self.runner and self.runner.kind == JobKind.RUN:
            self.runner.stop()
        self._state.tasks.start(lambda: self._handle_request(request_id, start, is_repeat))

    def start_or_resume_run(self) -> None:
        if self.runner is None or self.runner.control.is_stopped:
            self.request_run("always")
        else:
            self._check_replaceable(self.runner)
            self.runner.control.resume()

    async def run_job[J: Job, S](
        self,
        runner: JobRunner[J],
        take_snapshot: Callable[[J], S],
        show_snapshot: Callable[[S], object],
    ) -> J:
        """Stops any run, then drives the job to its end and returns it."""
        state = self._state
        while (previous := self.runner) is not None:
            self._check_replaceable(previous)
            previous.stop()
            await asyncio.sleep(_POLL_SECONDS)
        self.runner = runner
        state.bus.publish(StateChanged())
        try:
            async for snapshot in runner.iter_snapshots(self.executor, take_snapshot):
                show_snapshot(snapshot)
                state.bus.publish(ProgressUpdated())
        except RunError:
            state.tasks.start(state.reload_runs)
            raise
        finally:
            runner.stop("interrupted")  # Has an effect only if this task was cancelled.
            self._previous_runner, self.runner = runner, None
        await state.reload_runs()
        assert runner.job is not None
        return runner.job

    def interrupt(self) -> None:
        if runner := self.runner or self._previous_runner:
            runner.stop("interrupted")
            runner.join()

    def _check_replaceable(self, runner: JobRunner) -> None:
        if runner.kind != JobKind.RUN and not runner.control.is_stopped:
            raise InputError(f"Still {runner.kind}. Press x to stop that first.")

    async def _handle_request(self, request_id: int, start: StartPolicy, is_repeat: bool) -> None:
        state, experiment = self._state, self._state.experiment
        try:
            if is_repeat:
                await asyncio.sleep(DEBOUNCE_SECONDS)
            while self.runner is not None and self.runner.control.is_stopped:
                await asyncio.sleep(_POLL_SECONDS)
            may_start = start == "if_quick" and self.runner is None
            should_start = start == "always" or (may_start and self._may_autostart(experiment, {}))
            if not should_start and request_id == self._request_id:
                trial_counts, store = experiment.plan.trial_counts, state.store
                stored = await run_in_thread(store.load_results, trial_counts)
                should_start = may_start and self._may_autostart(experiment, stored)
                result = ExperimentResult(experiment.plan, stored)
                if result.trial_count and request_id == self._request_id:
                    state.results.update(result)
        finally:
            self.is_run_pending &= request_id != self._request_id
        if request_id != self._request_id:
            return
        if should_start:
            await self._run_experiment(experiment)
        else:
            state.bus.publish(StateChanged())

    def _may_autostart(self, experiment: Experiment, stored: FitResults) -> bool:
        remaining_cost = sum(
            experiment.fit_groups[key].cost * (trial_count - len(stored.get(key, ())))
            for key, trial_count in experiment.plan.trial_counts.items()
        )
        rate = self._seconds_per_cost.get(experiment.plan.title, _DEFAULT_SECONDS_PER_COST)
        return remaining_cost * rate <= MAX_AUTOSTART_SECONDS

    async def _run_experiment(self, experiment: Experiment) -> None:
        state, start_time = self._state, time.monotonic()

        def take_snapshot(job: RunJob) -> ExperimentResult:
            result = replace(job.get_result(), chosen_baseline=state.results.chosen_baseline)
            result_cache.precompute_views(result, state.selection.get_point(experiment.plan))
            return result

        def show_snapshot(result: ExperimentResult) -> None:
            if state.experiment is experiment:
                state.results.update(result)
            if not any(x.id == result.run_id and x.status == "running" for x in state.stored_runs):
                state.tasks.start(state.reload_runs)

        runner = JobRunner(JobKind.RUN, lambda control: self._create_run_job(experiment, control))
        job = await self.run_job(runner, take_snapshot, show_snapshot)
        seconds = time.monotonic() - start_time
        if job.status == "done" and seconds > _MIN_TIMED_SECONDS:
            cost = sum(task.spec.cost for task in job.tasks)
            self._seconds_per_cost[experiment.plan.title] = seconds / (cost or 1)

    def _create_run_job(self, experiment: Experiment, control: JobControl) -> RunJob:
        """Reuses the id of a stored run with the same settings."""
        store, settings = self._state.store, experiment.config.to_settings()
        matching_ids = (
            run.id
            for run in store.list_runs(MAX_LISTED_RUNS)
            if run.status != "running" and run.settings == settings and run.plan == experiment.plan
        )
        run_id = next(matching_ids, None)
        job = api.create_run_job(experiment, store, run_id=run_id, control=control)
        if self._newest_run is not None:
            previous, start_time = self._newest_run
            is_transient = time.monotonic() - start_time < MIN_RECORDED_SECONDS
            if is_transient and previous.status == "stopped" and previous.id != job.id:
                with contextlib.suppress(InputError):  # Another process resumed or deleted it.
                    store.delete_run(previous.id)
        self._newest_run = (job, time.monotonic()) if run_id is None else None
        return job
