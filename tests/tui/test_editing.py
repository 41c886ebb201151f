import pytest

from featlab._base.report import format_number
from featlab.experiments.arms import STANDARD_ARMS
from featlab.experiments.presets import load_preset

WIDE = (140, 40)


async def test_setup_shows_applicable_settings_and_origin(open_explorer):
    async with open_explorer(size=WIDE) as explorer:
        rows = {line.split()[0]: line for line in explorer.read_body("setup") if line.strip()}
        assert "paper" in rows["hidden"]
        assert "ours" in rows["trials"]
        assert "noise" not in rows
        assert "correlation of the extra feature with X" in explorer.read_screen()


async def test_changing_task_loads_its_preset(open_explorer, no_training):
    no_training()
    async with open_explorer("trials=10", source="table1", size=WIDE) as explorer:
        await explorer.select_setting("task")
        await explorer.press("right", "right")
        expected = load_preset("fig2b")
        assert explorer.state.experiment.preset == expected
        assert explorer.state.config.optimiser == expected.settings["optimiser"]
        assert explorer.state.config.trials == 10
        assert expected.about[:20] in explorer.read_panel("about")
        assert explorer.get_panel("setup").setting == "task"


async def test_launch_settings_apply_to_later_presets(open_explorer, no_training):
    async with open_explorer("trials=3", "rho=0.5") as explorer:
        no_training()
        await explorer.pilot.press("p", *"fig2a")
        await explorer.wait_for_text(" ".join(load_preset("fig2a").about.split()[:5]))
        await explorer.pilot.press("enter")
        await explorer.wait_until(lambda: explorer.state.experiment.preset.name == "fig2a")
        assert explorer.state.edited_settings == {"trials": 3}
        assert explorer.result is None


async def test_typing_and_sweeping(open_explorer, no_autostart):
    async with open_explorer() as explorer:
        await explorer.press("right")
        assert "at ρ = 1" in explorer.read_panel("results")
        await explorer.select_setting("hidden")
        await explorer.pilot.press("enter")
        await explorer.submit_text("0")
        await explorer.wait_for_text("hidden must be")
        await explorer.submit_text("4, 12")
        await explorer.wait_until_idle()
        assert explorer.state.config.sweeps == (("hidden", (4, 12)),)
        assert explorer.state.config.rho == 1
        await explorer.press("s")
        assert not explorer.state.config.sweeps
        await explorer.press("s")
        assert explorer.state.config.sweeps[0].key == "hidden"


async def test_stale_results_keep_their_point(open_explorer, no_autostart):
    async with open_explorer() as explorer:
        await explorer.press("left")
        results, sweep = explorer.read_panel("results"), explorer.read_body("sweep")
        await explorer.select_setting("hidden")
        await explorer.press("s")
        assert "press r to run" in explorer.read_screen()
        assert explorer.read_panel("results") == results
        assert explorer.read_body("sweep") == sweep
        for name in ("results", "sweep"):
            assert "dim" in [x.style for x in explorer.get_panel(name).render_text(49, 8)[2].spans]


async def test_sweeping_named_values(open_explorer):
    async with open_explorer("rho=0.5", "trials=2") as explorer:
        await explorer.select_setting("input_coding")
        await explorer.press("s")
        assert explorer.result.plan.sweeps == (("input_coding", ("0/1", "-1/+1")),)
        await explorer.press("right")
        assert "-1/+1" in explorer.read_body("sweep")[-1]
        assert "at input_coding = -1/+1" in explorer.read_panel("results")


async def test_narrow_labels_keep_their_marks(open_explorer, no_training):
    no_training()
    arms = "arms=[STD,STD+IN,STD+OUT,STD+SHUFFLED]"
    async with open_explorer(arms, "rho=0.5", "both_method=[blend,split]") as explorer:
        assert explorer.get_panel("setup").setting == "both_method"
        explorer.state.change_settings({"arm_settings": {"STD+SHUFFLED": {"hidden": 4}}})
        await explorer.select_setting("labelled_fraction")
        assert "… 1" in explorer.read_panel("setup")
        await explorer.press("2", "right")
        assert "+SHU*" in explorer.read_panel("roles")


async def test_editing_arms(open_explorer, no_autostart):
    async with open_explorer() as explorer:
        state = explorer.state
        await explorer.press("2", "b")
        assert list(state.experiment.roles) == ["STD", "STD+IN", "STD+BOTH"]
        await explorer.press("i")
        assert state.experiment.roles["custom"] == {"X": "input", "EF": "input"}
        await explorer.press("down", "o")
        assert "cannot have that role" in explorer.notifications
        await explorer.press("d", "up", "s", "a")
        assert state.experiment.roles["custom 2"] == {"X": "drop", "EF": "shuffled"}
        await explorer.press("delete", "plus", "enter")
        assert list(state.experiment.roles) == ["STD", "STD+IN", "custom", "STD+OUT"]
        await explorer.press("backspace")
        assert not state.edited_settings
        await explorer.pilot.press("slash")
        await explorer.submit_text("x")
        await explorer.wait_until_idle()
        assert "EF" not in explorer.read_panel("roles")


async def test_arm_settings_give_paired_comparison(open_explorer):
    async with open_explorer("rho=0.5", "arms=[STD,STD+OUT]") as explorer:
        await explorer.press("2", "a")
        await explorer.pilot.press("equals_sign")
        await explorer.submit_text("trials=3")
        await explorer.wait_for_text("is not a training setting")
        await explorer.submit_text("extra_weight=0")
        await explorer.wait_until_idle()
        assert "custom has extra_weight=0" in explorer.read_screen()
        scores = {arm: explorer.result.get_row(arm).mean for arm in explorer.result.arms}
        assert scores["custom"] == pytest.approx(scores["STD"], rel=1e-4)
        assert scores["custom"] != pytest.approx(scores["STD+OUT"], rel=1e-4)
        await explorer.pilot.press("equals_sign")
        await explorer.submit_text("")
        assert not explorer.state.config.arm_settings


async def test_method_arms_can_be_added_and_inspected(open_explorer):
    async with open_explorer("rho=0.5", "trials=2", "arms=[STD]", size=WIDE) as explorer:
        for arm in ("STD+DISTILLED", "STD+PREDICTED", "STD+ENSEMBLE"):
            await explorer.pilot.press("2", "plus")
            await explorer.pilot.press(
                *["down"]
                * [x for x in STANDARD_ARMS if x not in explorer.state.config.arms].index(arm),
                "enter",
            )
            await explorer.press("I")
            score = format_number(explorer.result.get_row(arm).scores[0])
            assert f"{arm}  test {score}" in explorer.read_panel("inside")
        await explorer.press("7")
        assert "2 × 8 units" in explorer.read_panel("wiring")


async def test_palette_finds_settings(open_explorer, no_autostart):
    async with open_explorer() as explorer:
        await explorer.pilot.press("4", "colon")
        await explorer.submit_text("weight_decay")
        await explorer.wait_for_text("enter accept")
        await explorer.submit_text("0.01")
        assert explorer.state.edited_settings == {"weight_decay": 0.01}


async def test_formula_dialog_previews_and_runs(open_explorer):
    settings = ("trials=2", "noise=0.5", "train_rows=20", "epochs=40", "check_convergence=false")
    async with open_explorer(*settings, source="formula", size=WIDE) as explorer:
        await explorer.pilot.press("F")
        await explorer.wait_for_text("Formula task")
        dialog = explorer.app.screen
        fields = {"variables": "Z = normal(0, 1)", "extra": "Q = Z + noise", "target": "open(Z)"}
        for name, text in fields.items():
            dialog.fields[name].value = text
        await explorer.pilot.press("enter")
        await explorer.wait_for_text("formula.target ('open(Z)')")
        dialog.fields["target"].value, dialog.fields["parameters"].value = "k * Z", "k = 100"
        await explorer.wait_for_text("Q against Z")
        assert "200┤" in explorer.read_widget(dialog.preview_pane)

        await explorer.pilot.press("enter")
        await explorer.wait_for_text("target = k * Z")
        await explorer.press("1", "home", "right")
        assert explorer.state.config.parameter_values == {"k": 200}
        assert explorer.state.results.current.trial_count == 2
        for key, name, text in (
            ("8", "data", "Z = "),
            ("7", "wiring", "out Q"),
            ("I", "inside", "R² of Z"),
        ):
            await explorer.press(key)
            assert text in explorer.read_panel(name)
