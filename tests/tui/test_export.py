import json
import shlex
import subprocess
from pathlib import Path

import pandas as pd

from featlab.experiments.assignments import parse_settings
from featlab.experiments.experiment import load_experiment
from featlab.experiments.presets import load_preset
from featlab.tui.flows.export import wrap_command


async def export_file(explorer, choice, name):
    await explorer.pilot.press("e")
    await explorer.submit_text(choice)
    await explorer.wait_for_text("The file to write")
    await explorer.pilot.press("enter")
    await explorer.wait_for_text(f"Wrote {name}")
    return Path(name)


async def test_command_and_preset_give_same_fits(open_explorer):
    async with open_explorer() as explorer:
        await explorer.press("2", "s", "n", "c")
        await explorer.wait_for_text("Copied as a command")
        expected = explorer.state.experiment.plan.trial_counts
        _, _, preset, *arguments = shlex.split(explorer.app.clipboard)
        settings = parse_settings(arguments[1::2])
        assert load_experiment(load_preset(preset), settings).plan.trial_counts == expected

        await explorer.pilot.press("escape", "C")
        await explorer.wait_for_text("featlab.run(")
        assert "seed=1" in explorer.app.clipboard

        await explorer.pilot.press("escape", "S")
        await explorer.submit_text("mine.toml")
        await explorer.wait_for_text("Wrote mine.toml")
        assert load_experiment(load_preset("mine.toml")).plan.trial_counts == expected


async def test_export_asks_before_overwriting(open_explorer):
    Path("tiny.json").write_text("original")
    async with open_explorer() as explorer:
        await explorer.pilot.press("e")
        await explorer.submit_text("json")
        await explorer.wait_for_text("The file to write")
        await explorer.pilot.press("enter")
        await explorer.wait_for_text("exists already")
        await explorer.pilot.press("enter")
        await explorer.submit_text("no/such/directory.json")
        await explorer.wait_for_text("There is no directory")
        assert Path("tiny.json").read_text() == "original"

        await explorer.submit_text("tiny.json")
        await explorer.wait_for_text("exists already")
        await explorer.pilot.press("y")
        await explorer.wait_for_text("Wrote tiny.json")
        scores = json.loads(Path("tiny.json").read_text())["results"][0]["scores"]
        assert scores == list(explorer.result.rows[0].scores)


async def test_inputs_cannot_be_overwritten(open_explorer, table_path, no_training):
    no_training()
    Path("study.toml").write_text(f"[table]\npath = '{table_path}'\ntarget = 'outcome'\n")
    Path("link.csv").symlink_to(table_path)
    async with open_explorer(source="study.toml") as explorer:
        for keys, name in (
            (["S"], "study.toml"),
            (["S"], "link.csv"),
            (["M", "enter"], table_path),
        ):
            await explorer.pilot.press(*keys)
            await explorer.submit_text(name)
            await explorer.wait_for_text("is an input")
            await explorer.pilot.press("escape")


async def test_export_formats(open_explorer):
    async with open_explorer() as explorer:
        trials = pd.read_csv(await export_file(explorer, "trials", "tiny-trials.csv"))
        assert set(trials) >= {"arm", "trial", "rho"}
        assert len(trials.query("arm == 'STD+OUT'")) == 3 * 4
        curves = pd.read_csv(await export_file(explorer, "curves", "tiny-curves.csv"))
        assert curves["epoch"].max() == 100
        for choice, name, magic in (
            ("csv", "tiny.csv", b"arm,"),
            ("png", "tiny.png", b"\x89PNG"),
            ("pdf", "tiny.pdf", b"%PDF"),
            ("screenshot", "tiny-screen.svg", b"<svg"),
        ):
            assert (await export_file(explorer, choice, name)).read_bytes().startswith(magic)


async def test_figure_is_view_on_screen(open_explorer):
    async with open_explorer("learning_rate=0.3") as explorer:
        await explorer.press("5", "d")
        path = await export_file(explorer, "svg figure", "tiny.svg")
        paired = path.read_text()
        assert "minus STD's (95% interval)" in paired
        assert "learning_rate 0.3" in paired
        path.unlink()
        await explorer.press("left", "4", "t")
        curves = (await export_file(explorer, "svg figure", "tiny.svg")).read_text()
        assert "training cross-entropy" in curves
        assert "ρ = 0" in curves


def test_wrapped_command_has_same_words():
    words = ["printf", "%s\\n", "--set", 'arms={"it\'s"={' + "a b," * 20 + "}}", "x", "$HOME"]
    text = wrap_command(shlex.join(words), 30)
    assert max(map(len, text.splitlines())) <= 30
    assert subprocess.check_output(["sh", "-c", text], text=True).splitlines() == words[2:]
