"""Fixed amounts of training, for timing featlab beside other ways to do the same workload."""

from dataclasses import asdict, dataclass

import numpy as np

from featlab.datasets.trial import DataSize, ExtraOutput, Subset, TrialData, create_rng

LEARNING_RATE, MOMENTUM, HALT_ROWS = 0.02, 0.9, 1000


@dataclass(frozen=True)
class Workload:
    net_count: int
    inputs: int
    hidden: int
    outputs: int
    train_rows: int
    epochs: int
    check_every: int

    @property
    def flops(self):
        """Counts matrix products alone: forward and both gradients, then the halt checks."""
        first, second = (self.inputs + 1) * self.hidden, self.hidden * self.outputs
        epoch = self.train_rows * (4 * first + 6 * second)
        check = 2 * HALT_ROWS * (first + self.hidden)
        return self.net_count * self.epochs * (epoch + check / self.check_every)

    def create_arrays(self):
        """Returns training inputs and targets, then halt inputs and main targets, for each net."""
        rng = np.random.default_rng(0)
        shapes = [
            (self.train_rows, self.inputs),
            (self.train_rows, self.outputs),
            (HALT_ROWS, self.inputs),
            (HALT_ROWS,),
        ]
        return [rng.random((self.net_count, *shape), np.float32) for shape in shapes]


WORKLOADS = {
    "small": Workload(150, 20, 16, 2, 50, 2000, 10),
    "tiny": Workload(400, 4, 20, 2, 70, 400, 5),
    "wide": Workload(40, 20, 256, 3, 50, 400, 10),
    "table": Workload(12, 180, 64, 4, 1000, 100, 5),
}


@dataclass(frozen=True)
class RandomTable:
    """A source with exactly a workload's rows, which no split of a real table gives."""

    workload: Workload

    @property
    def identity(self):
        return asdict(self.workload)

    @property
    def size(self):
        return DataSize(self.workload.train_rows, HALT_ROWS, self.workload.inputs)

    def restrict_to(self, roles):
        return self

    def load_trial(self, seed, trial, arrays):
        rng, workload = create_rng(seed, trial), self.workload

        def draw_subset(rows):
            inputs = rng.random((rows, 1 + workload.inputs), np.float32)
            inputs[:, 0] = 1
            return Subset(inputs, rng.random((1, rows), np.float32))

        extra_count = workload.outputs - 1
        halt = draw_subset(HALT_ROWS)
        return TrialData(
            draw_subset(workload.train_rows),
            halt,
            halt,
            link="linear",
            scale=1.0,
            input_slices={"x": slice(1, 1 + workload.inputs)},
            outputs={
                "extra": ExtraOutput(rng.random((extra_count, workload.train_rows)), "linear")
            },
            extra_link="linear",
            extra_output_capacity=extra_count,
        )
