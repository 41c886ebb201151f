from dataclasses import dataclass

import pytest

from featlab.datasets.synthetic import SyntheticSource
from featlab.datasets.task import SyntheticSettings
from featlab.datasets.tasks import TASKS
from featlab.execution.executors import InlineExecutor
from featlab.execution.scheduler import iter_results
from featlab.training.config import TrainingConfig
from featlab.training.spec import FitSpec, FitTask


def create_source(task="gray", **settings):
    defaults = {"train_rows": 70, "rho": 0.8} if task == "gray" else {}
    return SyntheticSource(TASKS[task], SyntheticSettings(**defaults | settings))


@dataclass(frozen=True, eq=False)
class MappedSource:
    """A source whose trials pass through `function`. `name` keeps its key distinct."""

    source: SyntheticSource
    name: str
    function: object

    @property
    def identity(self):
        return {**self.source.identity, "function": self.name}

    @property
    def size(self):
        return self.source.size

    def restrict_to(self, roles):
        return self

    def load_trial(self, seed, trial, dataset):
        return self.function(self.source.load_trial(seed, trial))


@pytest.fixture
def map_source():
    return lambda name, function: MappedSource(create_source(), name, function)


@pytest.fixture
def make_task():
    """Defaults to Figure 4's net, so that most tests share one compiled step."""

    def make(role="output", source=None, trial=0, **settings):
        """`source` is a source, or the keywords of `create_source`."""
        source = source if hasattr(source, "load_trial") else create_source(**source or {})
        data = source.load_trial(0, 0, None)
        roles = dict.fromkeys(data.input_slices, "input") | dict.fromkeys(data.outputs, role)
        defaults = {"hidden": 20, "learning_rate": 0.3, "epochs": 60, "check_every": 5}
        options = {key: settings.pop(key) for key in ("extra_weights",) if key in settings}
        training = TrainingConfig(**defaults | {"patience": 0} | settings)
        return FitTask(
            FitSpec.create(source, roles, training, 0, **options), trial, keep_artifacts=True
        )

    return make


@pytest.fixture
def train_tasks():
    def train(*tasks):
        results = dict(iter_results(tasks, None, InlineExecutor()))
        return [results[index] for index in range(len(tasks))]

    return train
