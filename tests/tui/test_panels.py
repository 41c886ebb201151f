import re
import time
from pkgutil import resolve_name
from types import SimpleNamespace

import pytest

from featlab._base.report import format_number
from featlab.experiments.curves import compute_learning_curves
from featlab.experiments.point import Sweep
from featlab.experiments.summary import format_percent
from featlab.paper import claims, reproduction
from featlab.tui.bindings import get_bindings
from featlab.tui.panels.sweep import _create_x_axis

WIDE = (140, 40)


async def test_curves_cursor_zoom_and_modes(open_explorer):
    async with open_explorer("trials=6") as explorer:
        await explorer.press("4", "right", "right")
        panel, point = explorer.get_panel("curves"), explorer.state.selection.get_point()
        curves = compute_learning_curves(explorer.result, "STD+IN", point)
        expected = curves.mean[list(curves.epochs).index(panel.cursor_epoch)]
        assert f"▲ {expected:.4f}" in explorer.read_panel("curves")

        await explorer.press("plus")
        zoom_range, epoch = panel.zoom_range, panel.cursor_epoch
        assert zoom_range[1] - zoom_range[0] == 50
        await explorer.press("n")
        assert (panel.zoom_range, panel.cursor_epoch) == (zoom_range, epoch)
        await explorer.press("minus")
        assert panel.zoom_range is None

        seen = [explorer.read_body("curves")]
        for key in "0svvvtty":
            await explorer.press(key)
            assert explorer.read_body("curves") not in seen, key
            seen.append(explorer.read_body("curves"))
        assert "extra outputs" in explorer.read_panel("curves")
        assert "▲" not in explorer.read_panel("curves")
        assert "epoch" in seen[-1][-1]


async def test_panels_follow_selected_point(open_explorer):
    async with open_explorer(size=WIDE) as explorer:
        result = explorer.result
        await explorer.press("L", "5", "left")
        assert "ρ = 0 " in explorer.read_panel("curves")
        assert format_number(result.get_row("STD+IN", 0).mean) in explorer.read_panel("results")
        errors = explorer.read_body("sweep")
        await explorer.press("d")
        assert "change from STD" in explorer.read_panel("sweep")
        assert explorer.read_body("sweep") != errors

        await explorer.press("greater_than_sign", "greater_than_sign", "6", "right")
        differences = result.compare("STD+IN", "STD", 1).differences
        assert f"wins {(differences < 0).sum()}/4" in explorer.read_panel("trials")
        assert f"Trial 2:  STD+IN {differences[1]:+.4f}" in explorer.read_screen()
        await explorer.press("enter")
        score = format_number(result.get_row("STD+OUT", 1).scores[1])
        assert f"STD+OUT  test {score}" in explorer.read_panel("inside")
        await explorer.press("up")
        assert "STD+IN  test" in explorer.read_panel("inside")

        await explorer.press("K")
        counts = result.get_row("STD", 1).get_total("confusion")
        assert f"{counts[0, 1] / counts[0].sum():.1%}" in explorer.read_panel("classes")


async def test_data_shows_training_row_and_its_code(open_explorer):
    async with open_explorer(size=WIDE) as explorer:
        await explorer.press("8", "right", "down")
        config = explorer.state.selection.point_config
        source = explorer.state.experiment.dataset.create_source(config)
        x = source.draw_samples(0, 0)[0].latents[0, 1]
        *bits, extra = source.load_trial(0, 0).train.inputs[1, 1:]
        text = explorer.read_panel("data")
        assert "Row 2 of 20 training rows" in text
        shown_x, shown_bits = re.search(r"X = +(\S+) → the net sees (.*)", text).groups()
        assert float(shown_x) == pytest.approx(x, abs=0.005)
        assert list(map(float, shown_bits.split())) == pytest.approx(bits, abs=0.005)
        assert f"EF = {extra:.2f}" in text
        # The first bit of a Gray code switches once, the second twice, the third four times.
        rows = re.findall(r"bit \d (\S+)", text)
        assert [len(re.findall("▇+", row)) for row in rows] == [1, 1, 2, 4]


async def test_sweep_zoom(open_explorer):
    async with open_explorer("rho=[0,0.25,0.5,0.75,1]", "trials=2") as explorer:
        await explorer.press("5", "plus")
        assert re.findall(r"[\d.]+", explorer.read_body("sweep")[-1]) == ["0.25", "0.5", "0.75"]
        await explorer.press("0")
        assert len(re.findall(r"[\d.]+", explorer.read_body("sweep")[-1])) == 5


def test_zoomed_axis_of_named_values():
    axis = _create_x_axis(Sweep("activation", ("a", "b", "c", "d")), slice(1, 3))
    assert [label for _, label in axis.get_ticks(9)] == ["b", "c"]


async def test_results_baseline_and_highlight(open_explorer):
    async with open_explorer() as explorer:
        await explorer.press("3", "up", "B", "enter")
        change = explorer.result.compare("STD", "STD+IN", 0.5).relative_difference
        assert "against STD+IN" in explorer.read_panel("results")
        assert f"{'+-'[change < 0]}{format_percent(change)}" in explorer.read_body("results")[1]
        panel = explorer.get_panel("sweep")
        assert panel.get_plot_style("STD") != panel.get_arm_style("STD")
        assert panel.get_plot_style("STD+IN") == panel.get_arm_style("STD+IN")


async def test_every_panel_draws_at_every_size(open_explorer):
    arms = "arms=[STD,STD+IN,STD+OUT,STD+BOTH,STD+SHUFFLED]"
    async with open_explorer(arms, "rho=[0,1]", "seed=[0,1]", "trials=2", size=WIDE) as explorer:
        for key in "8I7L":
            await explorer.press(key)
        screen = explorer.main_screen
        panels = [panel for panel in screen.panels if panel.is_available]
        for width, height in ((1, 1), (20, 3), (24, 6), (49, 12), (200, 60)):
            for panel in panels:
                assert panel.render_text(width, height)[0].cell_len == width

        for size, panel_count in ((WIDE, 8), ((80, 24), 4), ((60, 15), 1), ((12, 5), 1)):
            await explorer.pilot.resize_terminal(*size)
            await explorer.press("4", "4")
            regions = [panel.region for panel in panels if panel.display]
            assert len(regions) == panel_count
            assert all(screen.region.contains_region(region) for region in regions)
            assert not any(
                a.overlaps(b) for index, a in enumerate(regions) for b in regions[:index]
            )


async def test_navigation_keys(open_explorer):
    async with open_explorer() as explorer:
        await explorer.press("tab")
        assert explorer.app.focused.NAME == "roles"
        await explorer.press("shift+tab", "f")
        assert [panel.NAME for panel in explorer.main_screen.panels if panel.display] == ["setup"]
        await explorer.press("escape", "right_square_bracket")
        assert explorer.app.focused.NAME == "trials"
        await explorer.press("7", "escape")
        assert explorer.main_screen.maximised_panel is None
        await explorer.press("M")
        assert "needs a table" in explorer.notifications
        assert "M model" not in explorer.read_bar("Footer")


async def test_redraws_survive_preemption(open_explorer, monkeypatch):
    async with open_explorer() as explorer:
        with monkeypatch.context() as patch:
            # 2 ms pass between two readings of a timer's clock, as on a loaded machine.
            clock = SimpleNamespace(get_time=lambda: time.sleep(0.002) or time.monotonic())
            patch.setattr("textual.timer._time", clock)
            explorer.state.selection.move_point(1)
            await explorer.wait_until(lambda: explorer.main_screen.redraw_queue.is_empty)
        assert "at ρ = 1" in explorer.read_panel("results")


@pytest.mark.parametrize("size", [WIDE, (80, 24), (50, 16)])
async def test_first_screen_states_question(open_explorer, size):
    async with open_explorer(size=size) as explorer:
        guide = explorer.read_bar("GuideBar")
        assert re.search(r"feature.* input.* output.*\? Lower.* better\. g tour", guide)
        assert ("Look at the crossing." in explorer.read_screen()) == (size[0] >= 80)


async def test_help_defines_terms_and_lists_bindings(open_explorer):
    async with open_explorer(size=(100, 70)) as explorer:
        for owner in (explorer.main_screen, *explorer.main_screen.panels):
            assert all(each.description and each.tooltip for each in get_bindings(owner))
        for binding in get_bindings(explorer.main_screen):
            for flow in re.findall(r"start_flow\('(.*)'\)", binding.action):
                assert callable(resolve_name(f"featlab.tui.flows.{flow}"))
        await explorer.pilot.press("question_mark")
        await explorer.wait_for_text("Sweep this setting, or fix it again")
        for pattern in (
            "Every score is an error",
            "STD +The baseline",
            "halt rows +The validation set",
        ):
            assert re.search(pattern, explorer.read_screen())
        await explorer.pilot.press("escape", "colon")
        await explorer.submit_text("curves: log")
        await explorer.wait_for_text("log halt")


async def test_appearance_is_saved(open_explorer):
    async with open_explorer() as explorer:
        assert re.search("[\u2801-\u28ff]", explorer.read_screen())
        for command in ("characters: ascii", "theme: light"):
            await explorer.pilot.press("ctrl+p")
            await explorer.submit_text(command)
            await explorer.wait_until_idle()
    async with open_explorer() as explorer:
        assert not explorer.app.current_theme.dark
        assert {x for x in explorer.read_screen() if not x.isascii()} == {"ρ"}


async def test_ascii_fallback_is_not_saved(open_explorer, monkeypatch, no_training):
    no_training()
    for term, expected in (("linux", "ascii"), ("xterm-256color", "braille")):
        monkeypatch.setenv("TERM", term)
        async with open_explorer() as explorer:
            await explorer.press("L")
            assert explorer.app.appearance.chart_theme.glyphs == expected


async def test_curves_have_markers_without_colour(open_explorer, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    async with open_explorer(size=WIDE) as explorer:
        await explorer.press("4")
        assert explorer.read_panel("curves").count("■") > 4
        assert explorer.get_panel("curves").get_arm_style("STD+IN").colour == "default"


async def test_scorecard_opens_experiment(open_explorer, experiment_path, monkeypatch):
    check = reproduction.ClaimCheck(
        experiment_path, claims.FIGURE_4, "slower", {"learning_rate": 0.2}
    )
    monkeypatch.setattr(reproduction, "CLAIM_CHECKS", (check,))
    async with open_explorer(size=WIDE) as explorer:
        await explorer.press("R", "enter", "down", "enter")
        await explorer.wait_for_text("paper  ")
        finding = explorer.get_panel("claims").scorecard.findings[0]
        assert finding.statement[:30] in explorer.read_body("claims")[0]
        assert finding.measured[:30] in explorer.read_panel("claims")
        await explorer.pilot.press("o")
        await explorer.wait_for_text("done · 10 trials")
        assert explorer.state.config.learning_rate == 0.2
