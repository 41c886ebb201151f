"""The decision rules for extra outputs, on losses that a stub computes from the roles."""

from dataclasses import dataclass, replace
from types import SimpleNamespace

import numpy as np
import pytest

from featlab.role_search.advice import ColumnAdvice
from featlab.role_search.losses import ValidationSample
from featlab.role_search.output_candidates import OutputCandidates
from featlab.role_search.outputs import OutputSelection

ROW_COUNT = 400
INPUT_ROLES = {"a": "input", "b": "input"}


@dataclass
class StubEvaluator:
    """`changes` maps (column, role) to a change in mean loss and its standard error."""

    changes: dict
    repeat_changes: dict | None = None
    validator = SimpleNamespace(seed=0)
    sample = ValidationSample(np.arange(ROW_COUNT), np.arange(ROW_COUNT) % 5, 1.0)

    def derive(self, seed):
        return self if self.repeat_changes is None else replace(self, changes=self.repeat_changes)

    def build_stack(self, roles, shuffled=()):
        return {**roles, **dict.fromkeys(shuffled, "shuffled")}

    def compute_losses(self, stacks):
        yield 0.0
        return [self.compute_stack_losses(roles) for roles in stacks]

    def compute_stack_losses(self, roles):
        losses = np.ones(ROW_COUNT)
        for index, (key, (mean, standard_error)) in enumerate(self.changes.items()):
            signs = np.random.default_rng(index).permutation(np.resize([-1, 1], ROW_COUNT))
            losses += (key in roles.items()) * (mean + standard_error * ROW_COUNT**0.5 * signs)
        return losses


def decide(changes, repeat_changes=None, related=(), inputs=(), protected=()):
    candidates = OutputCandidates(related, (), inputs, protected)
    selection = OutputSelection(StubEvaluator(changes, repeat_changes), INPUT_ROLES, candidates)
    list(selection.run())
    columns = {
        name: ColumnAdvice(name, INPUT_ROLES.get(name, "drop"), "", "inconclusive", stability=1.0)
        for name in (*related, *inputs)
    }
    return {each.name: (each.role, each.verdict) for each in selection.update_advice(columns)}


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ((-0.05, 0.01), ("output", "conclusive")),
        ((0.0, 0.02), ("output", "inconclusive")),
        ((0.0, 0.002), ("drop", "conclusive")),
        ((0.05, 0.01), ("drop", "conclusive")),
    ],
)
def test_train_only_column_needs_evidence_to_be_credited_or_dropped(change, expected):
    assert decide({("t", "output"): change}, related=("t",)) == {"t": expected}


def test_best_of_several_needs_holm_correction():
    changes = {("t", "output"): (-0.023, 0.01)}
    assert decide(changes, related=("t",))["t"] == ("output", "conclusive")
    assert decide(changes, related=("t", "u", "v"))["t"] == ("output", "inconclusive")


@pytest.mark.parametrize(
    "repeat_changes", [{}, {("t", "output"): (-0.05, 0.01), ("t", "shuffled"): (-0.05, 0.01)}]
)
def test_gain_must_repeat_and_beat_shuffled_control(repeat_changes):
    decisions = decide({("t", "output"): (-0.05, 0.01)}, repeat_changes, related=("t",))
    assert decisions["t"] == ("output", "inconclusive")


def test_useless_column_is_dropped_beside_useful_one():
    decisions = decide({("t", "output"): (-0.05, 0.01)}, related=("t", "u"))
    assert (decisions["t"][0], decisions["u"][0]) == ("output", "drop")


def test_protected_column_stays():
    assert decide({}, related=("t",), protected=("t",)) == {"t": ("output", "inconclusive")}


@pytest.mark.parametrize(
    ("both_change", "output_change", "expected"),
    [(-0.05, -0.10, "output"), (-0.05, 0.0, "both"), (0.0, 0.0, "input")],
)
def test_input_becomes_output_only_on_evidence(both_change, output_change, expected):
    changes = {("b", "both"): (both_change, 0.01), ("b", "output"): (output_change, 0.01)}
    assert decide(changes, inputs=("b",))["b"][0] == expected


def test_last_inputs_never_become_outputs_alone():
    changes = {(name, role): (-0.1, 0.01) for name in "ab" for role in ("both", "output")}
    assert {role for role, _ in decide(changes, inputs=("a", "b")).values()} == {"both"}
