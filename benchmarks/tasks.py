"""Loads, splits and scores the prediction tasks of a directory that holds `tasks.toml`.

docs/models.md describes the file and the protocol.
"""

import tomllib
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

SEEDS = range(3)
MAX_TEST_ROWS = 1000
MAX_SCARCE_ROWS = 1000
TEST_GROUP_FRACTION = 0.3
MIN_PROBABILITY = 1e-4


@dataclass(frozen=True)
class Task:
    """One section of `tasks.toml`."""

    name: str
    path: Path
    target: str
    train_only: list[str]
    fit_rows: int
    classify: bool = False
    group: str | None = None
    inputs: list[str] | None = None
    drop: list[str] = field(default_factory=list)
    headerless: bool = False
    read: dict = field(default_factory=dict)

    @cached_property
    def frame(self) -> pd.DataFrame:
        """The rows that have a target."""
        header = None if self.headerless else 0
        if self.path.suffix == ".xlsx":
            frame = pd.read_excel(self.path, header=header, engine="calamine", **self.read)
        else:
            frame = pd.read_csv(self.path, header=header, **self.read)
        if self.headerless:
            frame.columns = [f"col{index + 1}" for index in range(frame.shape[1])]
        return frame.rename(columns=str.strip).dropna(subset=[self.target]).reset_index(drop=True)

    @property
    def input_names(self) -> list[str]:
        excluded = [self.target, self.group, *self.train_only, *self.drop]
        return self.inputs or [name for name in self.frame if name not in excluded]

    def split_rows(
        self, seed: int, row_count: int | None = None
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Returns `row_count` training rows (by default `fit_rows`) and the test rows.

        The training rows have the inputs, the train-only columns, any group and the target. The
        test rows have the inputs and the target.
        """
        row_count, frame = row_count or self.fit_rows, self.frame
        group_ids = pd.factorize(frame[self.group])[0] if self.group else np.arange(len(frame))
        rng = np.random.default_rng(seed)
        is_test = (rng.random(group_ids.max() + 1) < TEST_GROUP_FRACTION)[group_ids]
        order = rng.permutation(len(frame))
        if self.group:
            train_rows, test_rows = order[~is_test[order]], order[is_test[order]]
        else:
            train_rows, test_rows = order[:row_count], order[row_count:]
        extra_names = [*self.train_only, *([self.group] if self.group else [])]
        return (
            frame.loc[train_rows[:row_count], [*self.input_names, *extra_names, self.target]],
            frame.loc[test_rows[:MAX_TEST_ROWS], [*self.input_names, self.target]],
        )

    def split_scarce_rows(self, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Like `split_rows`, but only the first tenth of the training rows keep their target."""
        train, test = self.split_rows(seed, min(MAX_SCARCE_ROWS, int(0.7 * len(self.frame))))
        labelled_count = max(len(train) // 10, 60 if self.classify else 40)
        target = train[self.target].astype(object if self.classify else float)
        return train.assign(
            **{self.target: target.where(np.arange(len(train)) < labelled_count)}
        ), test

    def compute_error(self, model, test: pd.DataFrame) -> float:
        """Returns the RMSE or the log loss of an estimator or of a model from `featlab.fit`."""
        inputs, truth = test[self.input_names], test[self.target].to_numpy()
        if not self.classify:
            return float(np.sqrt(np.mean((model.predict(inputs) - truth) ** 2)))
        classes = model.classes_ if hasattr(model, "classes_") else model.classes
        is_true_class = np.equal.outer(_format_labels(truth), _format_labels(classes))
        probabilities = (model.predict_proba(inputs) * is_true_class).sum(axis=1)
        return float(-np.log(np.maximum(probabilities, MIN_PROBABILITY)).mean())


def load_tasks(directory: Path) -> dict[str, Task]:
    sections = tomllib.loads((directory / "tasks.toml").read_text())
    return {
        name: Task(name, directory / section.pop("file"), **section)
        for name, section in sections.items()
    }


def load_peer_errors(directory: Path) -> pd.DataFrame:
    """Returns the mean test errors in `peers.tsv`: a row for each task, a column for each peer."""
    peers = pd.read_csv(directory / "peers.tsv", sep="\t", index_col=0)
    return peers.loc[:, ~peers.columns.str.endswith("_fit_s")]


def compute_geometric_mean(ratios) -> float:
    return float(np.exp(np.mean(np.log(ratios))))


def _format_labels(labels) -> np.ndarray:
    return np.array([str(label).removesuffix(".0") for label in labels], object)
