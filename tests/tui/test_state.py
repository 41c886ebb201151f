"""The state, driven without Textual."""

import asyncio
import subprocess
import sys

import pytest

from featlab._base.errors import InputError
from featlab.experiments.config import SETTINGS, ExperimentConfig
from featlab.experiments.experiment import load_experiment
from featlab.experiments.presets import load_preset
from featlab.experiments.run import load_stored_result
from featlab.experiments.settings import is_numeric
from featlab.tui.state import training
from featlab.tui.state.arm_edits import build_arm_edit
from featlab.tui.state.explorer import ExplorerState
from featlab.tui.state.formula_fields import format_fields, parse_fields
from featlab.tui.state.messages import (
    ExperimentOpened,
    Notification,
    ProgressUpdated,
    StateChanged,
    TaskCrashed,
)
from featlab.tui.state.setting_edits import (
    format_typed_value,
    get_default_sweep,
    parse_typed_table,
    parse_typed_value,
    step_value,
)


async def wait_until(condition):
    async with asyncio.timeout(100):
        while not condition():
            await asyncio.sleep(0.005)


@pytest.fixture
def experiment(experiment_path):
    return load_experiment(load_preset(experiment_path))


@pytest.fixture
async def state(experiment, executor, store):
    state = ExplorerState(experiment, experiment.config, executor, store)
    yield state
    state.close()


@pytest.fixture
def messages(state):
    messages = []
    state.bus.subscribe(messages.append)
    return messages


def test_state_does_not_import_textual():
    code = (
        "import pkgutil, importlib, sys, featlab.tui.state as package\n"
        "for module in pkgutil.iter_modules(package.__path__, 'featlab.tui.state.'):\n"
        "    for name in dir(loaded := importlib.import_module(module.name)):\n"
        "        getattr(loaded, name)\n"
        "print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "featlab.tui.state.tour" in modules
    assert "textual" not in modules


async def test_change_trains_and_publishes(state, messages):
    state.change_settings({"seed": 1})
    assert messages == [StateChanged()]
    await wait_until(lambda: state.is_idle)
    assert ProgressUpdated() in messages
    assert state.results.current.is_complete
    assert state.edited_settings == {"seed": 1}
    assert [run.status for run in state.stored_runs] == ["done"]


async def test_invalid_change_applies_nothing(state, messages, experiment):
    with pytest.raises(InputError, match="hidden"):
        state.change_settings({"seed": 1}, {"hidden": 0})
    assert (state.experiment, messages) == (experiment, [])


async def test_opening_another_source_clears_selection(state, messages):
    state.selection.select_trial(2)
    await state.open_experiment(load_experiment(load_preset("table1")), "never")
    assert messages[-1] == ExperimentOpened()
    assert state.selection.trial == 0


async def test_sweep_of_labels_opens_at_fewest(state):
    await state.open_experiment(load_experiment(load_preset("scarce")), "never")
    assert state.selection.get_point() == {"labelled_fraction": 0.1}


async def test_task_errors_become_messages(state, messages):
    async def raise_error(error):
        raise error

    crash = ZeroDivisionError()
    for error in (InputError("Bad value."), crash):
        await state.tasks.run_guarded(lambda error=error: raise_error(error))
    assert messages == [Notification("Bad value.", "error"), StateChanged(), TaskCrashed(crash)]


async def test_transient_run_is_deleted(state, store, monkeypatch):
    monkeypatch.setattr(training, "MIN_RECORDED_SECONDS", float("inf"))
    state.change_settings({"trials": 5000}, start="always")
    await wait_until(lambda: state.results.scored)
    state.change_settings({"trials": 2})
    await wait_until(lambda: state.is_idle)
    (run,) = store.list_runs()
    assert (run.id, load_stored_result(run, store).trial_count) == (2, 2)


async def test_repeated_changes_are_debounced(state, store, monkeypatch):
    monkeypatch.setattr(training, "MIN_RECORDED_SECONDS", 0)
    monkeypatch.setattr(training, "KEY_REPEAT_SECONDS", float("inf"))
    for seed in (1, 2, 3):
        state.change_settings({"seed": seed})
        await asyncio.sleep(0)
    await wait_until(lambda: state.is_idle)
    monkeypatch.setattr(training, "KEY_REPEAT_SECONDS", 0)
    monkeypatch.setattr(training, "DEBOUNCE_SECONDS", 3600)
    state.change_settings({"seed": 4})
    await wait_until(lambda: state.is_idle)
    assert [run.settings["seed"] for run in store.list_runs()] == [4, 3]


@pytest.mark.parametrize("key", [key for key in SETTINGS if is_numeric(key)])
def test_stepping_stays_in_bounds(key):
    config = ExperimentConfig()
    value = default = config.get_default(key)
    assert step_value(config, key, value, 1) > value or (key, value) == ("labelled_fraction", 1)
    for _ in range(8):
        value = step_value(config, key, value, -1)
    assert value <= default
    config.with_settings({key: value})
    assert len(get_default_sweep(config, key, default)) > 2


@pytest.mark.parametrize(
    ("key", "text", "expected"),
    [
        ("rho", ".5", 0.5),
        ("rho", "[0, 0.5 1]", [0, 0.5, 1]),
        ("optimiser", "adam", "adam"),
        ("optimiser", "adam, cg", ["adam", "cg"]),
    ],
)
def test_parse_typed_value(key, text, expected):
    assert parse_typed_value(key, text) == expected


def test_typed_table_round_trips():
    table = {"optimiser": "adam", "extra_weights": {"EF(A)": 0.1}, "EF(B)": 2}
    table |= {'dose, "oral" = 1': 3, "größe": 4}
    assert parse_typed_table(format_typed_value(table)) == table


def test_formula_fields_round_trip():
    section = {
        "variables": {"A": "uniform(-2, 2)", "B": "normal(0, k)"},
        "extra": {"P": "where(A >= B, 1, 0)"},
        "target": "A == B",
        "classes": 2,
        "parameters": {"k": 1.5},
    }
    assert parse_fields(format_fields(section)) == section


def test_arm_loses_standard_name_when_roles_differ(experiment):
    experiment = experiment.with_settings({"arms": {"STD": {}, "STD+OUT": {"X": "drop"}}})
    roles = {"X": "drop", "EF": "input"}
    settings, name = build_arm_edit(experiment, roles, "STD+OUT", replaces_source=True)
    assert (name, settings["arms"]) == ("custom", {"STD": {}, "custom": roles})


def test_copy_of_baseline_is_not_named_as_method(experiment):
    assert build_arm_edit(experiment, experiment.roles["STD"], "STD").name == "custom"
