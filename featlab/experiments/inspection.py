"""One trial's nets over the epochs. Weights are not stored, so the trial is trained again."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from featlab.datasets.base import Dataset
from featlab.datasets.trial import TrialData
from featlab.execution.executors import Executor
from featlab.execution.scheduler import JobControl, iter_responses
from featlab.experiments.arm import FitGroup
from featlab.experiments.config import ExperimentConfig
from featlab.experiments.experiment import Experiment
from featlab.experiments.net_frame import Frame, MemberNet
from featlab.experiments.point import Point
from featlab.training.masks import build_masks
from featlab.training.result import FitResult
from featlab.training.snapshots import Snapshot
from featlab.training.spec import FitTask

_SNAPSHOT_COUNT = 64


@dataclass(frozen=True)
class TrainingHistory:
    frames: Sequence[Frame] = ()
    """In order of epoch."""
    best_frame: Frame | None = None
    """The nets that give the trial's score. None until training has finished."""
    has_diverged: bool = False

    @property
    def epochs(self) -> list[int]:
        return [frame.epoch for frame in self.frames]

    def get_frame(self, epoch: int | None) -> Frame:
        """Returns the last frame up to `epoch`. None gives the best frame, or else the newest."""
        if epoch is None:
            return self.best_frame or self.frames[-1]
        return self.frames[int(np.searchsorted(self.epochs, epoch, "right")) - 1]


def iter_training_history(
    experiment: Experiment,
    arm: str,
    point: Point,
    trial: int,
    executor: Executor,
    control: JobControl | None = None,
) -> Iterator[TrainingHistory]:
    """Trains one trial of `arm`, and yields its history: at once, and after each engine call."""
    group, arrays = experiment.plan_fits(arm, point), experiment.dataset.shared_arrays
    recorder = _HistoryRecorder(experiment.dataset, experiment.config.at_point(point), group, trial)
    tasks = [FitTask(spec, trial, True, _SNAPSHOT_COUNT) for spec in group.specs]
    for task in tasks:
        if not task.spec.dependencies:
            recorder.record_initial_weights(task)
    yield recorder.build_history()
    for response in iter_responses(tasks, arrays, executor, control):
        for request in response.unfinished:
            for task, snapshots in zip(request.tasks, request.snapshots or (), strict=False):
                recorder.record_snapshots(task, snapshots)
        for task, result in response.finished:
            if result.stop_reason == "diverged":
                yield TrainingHistory(has_diverged=True)
                return
            recorder.results[task.spec.key] = result
            recorder.record_snapshots(task, result.artifacts.snapshots if result.artifacts else ())
        yield recorder.build_history()


class _HistoryRecorder:
    """Collects the snapshots of a fit group's nets by spec key, and aligns them as frames."""

    def __init__(
        self, dataset: Dataset, config: ExperimentConfig, group: FitGroup, trial: int
    ) -> None:
        self._group, self._arrays = group, dataset.shared_arrays
        self._latents = dataset.get_latents(config, config.seed, trial)
        self._grid = dataset.get_function_grid(config, config.seed, trial)
        self._snapshots: dict[str, Sequence[Snapshot]] = {}
        self._inputs: dict[str, tuple[TrialData, np.ndarray]] = {}
        self._frames: dict[tuple, Frame] = {}
        self.results: dict[str, FitResult] = {}

    def record_initial_weights(self, task: FitTask) -> None:
        data, _ = self._load_inputs(task)
        masks = build_masks(data, task.spec.roles, task.spec.training)
        self.record_snapshots(task, [Snapshot(0, task.initialize_weights(data, masks))])

    def record_snapshots(self, task: FitTask, snapshots: Sequence[Snapshot]) -> None:
        if snapshots:  # A dependency records none.
            self._snapshots[task.spec.key] = snapshots
            self._load_inputs(task)

    def build_history(self) -> TrainingHistory:
        keys = [spec.key for spec in self._group.specs]
        if not self._snapshots.keys() >= set(keys):
            return TrainingHistory()
        blend_weights, best_frame = [1 / len(keys)] * len(keys), None
        pending_epochs = [self._snapshots[key][-1].epoch for key in keys if key not in self.results]
        if not pending_epochs:
            results = [self.results[key] for key in keys]
            if (share := self._group.combine_results(results).input_share) is not None:
                blend_weights = [share, 1 - share]
            best_frame = self._get_frame([result.best_epoch for result in results], blend_weights)
        epochs = sorted({snapshot.epoch for key in keys for snapshot in self._snapshots[key]})
        frames = [
            self._get_frame([epoch] * len(keys), blend_weights)
            for epoch in epochs
            if epoch <= min(pending_epochs, default=epoch)
        ]
        return TrainingHistory(frames, best_frame)

    def _get_frame(self, epochs: Sequence[int], blend_weights: Sequence[float]) -> Frame:
        """Takes each net's last snapshot up to its entry of `epochs`."""
        nets = []
        for spec, epoch, blend_weight in zip(self._group.specs, epochs, blend_weights, strict=True):
            snapshot = next(x for x in reversed(self._snapshots[spec.key]) if x.epoch <= epoch)
            nets.append(MemberNet(spec, *self._inputs[spec.key], snapshot.weights, blend_weight))
        frame = Frame(max(epochs), tuple(nets), self._latents, self._grid)
        return self._frames.setdefault((*epochs, *blend_weights), frame)

    def _load_inputs(self, task: FitTask) -> tuple[TrialData, np.ndarray]:
        """Returns the data and the grid's inputs as the net sees them, after any transform."""
        if task.spec.key not in self._inputs:
            data = task.spec.source.load_trial(task.spec.seed, task.trial, self._arrays)
            grid_inputs = np.empty(0)
            if self._grid is not None:
                grid_data = replace(data, test=data.test._replace(inputs=self._grid.inputs))
                grid_inputs = task.transform_data(grid_data).test.inputs
            self._inputs[task.spec.key] = task.transform_data(data), grid_inputs
        return self._inputs[task.spec.key]
