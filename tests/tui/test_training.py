import re
import sqlite3

import pytest

from featlab._base.report import format_number
from featlab.execution.executors import Executor
from featlab.experiments.experiment import load_experiment
from featlab.experiments.presets import load_preset
from featlab.experiments.run import RunJob, load_stored_result
from featlab.experiments.store import RunStore


class RecordingExecutor(Executor):
    is_parallel = True

    def __init__(self, executor):
        self.executor, self.calls = executor, []

    def describe(self):
        return self.executor.describe()

    def get_slot_count(self, arrays):
        return self.executor.get_slot_count(arrays)

    def submit(self, request, arrays):
        self.calls.append(self.executor.submit(request, arrays))
        return self.calls[-1]


async def test_screen_matches_headless_run(open_explorer, experiment_path, executor, tmp_path):
    async with open_explorer() as explorer:
        lines, exit_summary = explorer.read_body("results"), explorer.state.format_exit_summary()
    job = RunJob(load_experiment(load_preset(experiment_path)), RunStore(tmp_path / "other.sqlite"))
    headless = job.finish(executor)
    for arm in headless.arms:
        line = next(line for line in lines if f" {arm} " in line)
        assert format_number(headless.get_row(arm, 0.5).mean) in line
    assert headless.sentence()[:60] in "".join(lines)
    assert headless.sentence() in exit_summary
    assert exit_summary.endswith(f"featlab run {experiment_path}\n")


async def test_undo_reuses_stored_trials(open_explorer, executor, store):
    recorder = RecordingExecutor(executor)
    async with open_explorer(executor=recorder) as explorer:
        original = explorer.read_panel("results")
        await explorer.select_setting("learning_rate")
        await explorer.press("left")
        assert explorer.result.is_complete
        assert explorer.read_panel("results") != original
        assert "0.3" in explorer.read_panel("setup")
        assert "was 0.5" in explorer.read_panel("setup")
        call_count = len(recorder.calls)
        await explorer.press("backspace")
        assert explorer.read_panel("results") == original
        assert len(recorder.calls) == call_count
    assert [run.status for run in store.list_runs()] == ["done", "done"]


async def test_long_run_waits_for_key(open_explorer, no_autostart):
    async with open_explorer() as explorer:
        await explorer.select_setting("seed")
        await explorer.press("right")
        assert "press r to run" in explorer.read_screen()
        assert explorer.state.results.current is None
        await explorer.press("r")
        assert "done · 4 trials" in explorer.read_screen()
        await explorer.press("n")
        assert explorer.state.config.seed == 2
        assert explorer.state.results.current.is_complete


async def test_pause_step_resize_stop_and_quit(open_explorer, executor, store):
    recorder = RecordingExecutor(executor)
    calls = recorder.calls
    async with open_explorer("trials=5000", executor=recorder, wait=False) as explorer:
        await explorer.wait_until(lambda: explorer.state and explorer.result)
        await explorer.pilot.press("space")
        await explorer.wait_for_text("space resume")
        await explorer.wait_until(lambda: all(call.done() for call in calls))
        call_count = len(calls)
        await explorer.pilot.press("full_stop")
        await explorer.wait_until(lambda: len(calls) > call_count and calls[-1].done())
        for size in ((140, 40), (40, 10), (80, 24)):
            await explorer.pilot.resize_terminal(*size)
        assert len(calls) == call_count + 1

        await explorer.pilot.press("space")
        await explorer.wait_until(lambda: len(calls) > call_count + 1)
        await explorer.press("x")
        assert store.list_runs()[0].status == "stopped"
        trial_count = load_stored_result(store.list_runs()[0], store).trial_count
        assert f"stopped at {trial_count} of 5,000" in explorer.read_screen()

        await explorer.pilot.press("r")
        await explorer.wait_until(lambda: explorer.result.trial_count > trial_count)
        await explorer.pilot.press("space", "q")
        await explorer.wait_for_text("Quit?")
        await explorer.pilot.press("n")
        assert explorer.state.training.is_busy
        await explorer.pilot.press("q", "y")
    assert explorer.app.return_code == 0
    assert [run.status for run in store.list_runs()] == ["stopped"]


async def test_interrupted_run_is_resumed(open_explorer, store):
    async with open_explorer() as explorer:
        expected = explorer.result.get_row("STD+OUT", 1).scores
    with sqlite3.connect(store.path) as connection:
        connection.execute("DELETE FROM trials WHERE trial > 1")
        connection.execute("UPDATE runs SET status = 'interrupted'")
    connection.close()
    async with open_explorer(source=None, wait=False) as explorer:
        await explorer.wait_for_text("Run 1 (Tiny) was interrupted")
        await explorer.press("enter")
        assert explorer.result.get_row("STD+OUT", 1).scores == pytest.approx(expected, rel=1e-4)
    assert [(run.id, run.status) for run in store.list_runs()] == [(1, "done")]


async def test_history_restores_resumes_and_deletes(open_explorer, store):
    async with open_explorer() as explorer:
        await explorer.press("n", "9")
        best_score = format_number(min(row.mean for row in explorer.result.rows))
        assert re.match(rf"#2 seed 1 .* {best_score} \d\d:\d\d", explorer.read_body("history")[0])
        await explorer.press("down", "enter")
        assert explorer.state.config.seed == 0
        await explorer.press("up", "u")
        assert explorer.state.config.seed == 1
        await explorer.press("down", "delete")
        await explorer.wait_for_text("Delete run 1?")
        await explorer.pilot.press("y")
        await explorer.wait_until(lambda: len(explorer.state.stored_runs) == 1)
    assert [run.id for run in store.list_runs()] == [2]


async def test_pinned_run_is_named_and_needs_same_task(open_explorer):
    async with open_explorer("task=f1-noisy", "trials=2", "noise=1") as explorer:
        await explorer.press("n", "4")
        unpinned = explorer.read_body("curves")
        await explorer.press("9", "down", "m", "4")
        assert explorer.read_body("curves")[-1].startswith("faint lines: #1 Tiny")
        assert explorer.read_body("curves")[:-1] != unpinned[:-1]

        explorer.state.change_settings({"task": "f3-noisy"})
        await explorer.wait_until_idle()
        with_pin = explorer.read_body("curves")
        await explorer.press("9", "end", "m", "4")
        assert explorer.state.results.pinned is None
        assert explorer.read_body("curves") == with_pin


async def test_run_of_older_engine_opens(open_explorer, monkeypatch):
    async with open_explorer() as explorer:
        original_row = explorer.read_body("results")[1]
    monkeypatch.setattr("featlab.training.spec.compute_source_hash", lambda: "a later engine")
    async with open_explorer("seed=1") as explorer:
        assert original_row not in explorer.read_panel("results")
        await explorer.press("9", "down", "enter")
        assert "engine has changed since run 1" in explorer.notifications
        await explorer.press("3")
        assert original_row in explorer.read_panel("results")


async def test_divergence_is_reported(open_explorer):
    async with open_explorer("learning_rate=1e12", size=(140, 40)) as explorer:
        assert "diverged" in explorer.read_panel("results")
        await explorer.press(*"45y6K7")
        assert "diverged" in explorer.read_panel("wiring")
        await explorer.press("I")
        assert "diverged" in explorer.read_panel("inside")
