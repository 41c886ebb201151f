import re

import numpy as np
import pytest

from featlab._base.report import format_number
from featlab.experiments.experiment import load_experiment
from featlab.experiments.inspection import iter_training_history
from featlab.experiments.point import NO_POINT
from featlab.experiments.presets import load_preset
from featlab.tui.panels import inside
from featlab.tui.state.wiring import build_diagram


async def test_scrub_and_play(open_explorer, monkeypatch):
    monkeypatch.setattr(inside, "_MIN_FRAME_SECONDS", 0.001)
    monkeypatch.setattr(inside, "_BYTES_PER_SECOND_PER_CELL", 1e9)
    async with open_explorer() as explorer:
        await explorer.press("I")
        inspector, panel = explorer.state.inspector, explorer.get_panel("inside")
        history, best = inspector.get_history("STD+OUT"), explorer.read_body("inside")
        assert "best epochs" in best[0]
        await explorer.pilot.click(panel, offset=(24, 1))
        await explorer.press("right")
        frame = history.frames[1]
        text = explorer.read_panel("inside")
        assert f"epoch {frame.epoch} " in text
        assert f"STD+OUT  test {format_number(frame.test_error)}" in text
        assert f"■ {frame.mean_decoding:.2f}" in text

        shown_epochs, render_body = set(), panel.render_body
        panel.render_body = lambda *size: shown_epochs.add(inspector.epoch) or render_body(*size)
        await explorer.pilot.press("enter")
        await explorer.wait_until(lambda: inspector.epoch is None)
        await explorer.wait_until_idle()
        assert shown_epochs >= set(history.epochs[1:])
        assert explorer.read_body("inside") == best


async def test_inside_updates_during_training(open_explorer, no_training):
    # Enough rows that the net is still training when the test looks, even on a busy machine.
    settings = ("epochs=1000000", "patience=0", "check_every=100", "train_rows=1000")
    no_training()
    async with open_explorer(*settings) as explorer:
        await explorer.pilot.press("I")
        await explorer.wait_for_text("training  ")
        inspector = explorer.state.inspector
        await explorer.wait_until(lambda: len(inspector.get_history("STD").frames) > 1)
        assert inspector.get_history("STD").best_frame is None
        assert "learned P(class 1)" in explorer.read_panel("inside")
        explorer.state.change_settings({"epochs": 100})
        await explorer.wait_for_text("best epochs")


async def test_maps_show_shared_scale_and_training_rows(open_explorer):
    settings = ("task=f1-noisy", "trials=2", "noise=1")
    async with open_explorer(*settings, size=(140, 40)) as explorer:
        await explorer.press("I")
        text = explorer.read_panel("inside")
        assert re.search(r"0 ▀{10} 1 ", text)
        assert re.search(r"-([\d.]+) ▀{10} \1", text)
        assert 2 * 15 < text.count("•") <= 2 * 20 + 1


async def test_net_shows_weight_magnitudes(open_explorer):
    async with open_explorer(size=(140, 40)) as explorer:
        await explorer.press("7")
        (net,) = explorer.state.inspector.get_history("STD+IN").best_frame.nets
        weights = net.weights.hidden[0][net.data.input_slices["EF"], :8]
        magnitude = re.search(r"in  EF +━+ *([\d.]+)", explorer.read_panel("wiring"))[1]
        assert float(magnitude) == pytest.approx(np.sqrt(np.mean(weights**2)), abs=0.005)


@pytest.mark.parametrize(("method", "layers"), [("blend", 1), ("split", 1), ("split", 2)])
def test_diagram_of_both_has_no_path_from_feature_to_itself(
    experiment_path, executor, method, layers
):
    changes = {"arms": ["STD", "STD+BOTH"], "both_method": method, "layers": layers, "rho": 0.5}
    experiment = load_experiment(load_preset(experiment_path), changes)
    *_, history = iter_training_history(experiment, "STD+BOTH", NO_POINT, 0, executor)
    diagram = build_diagram(experiment.dataset, history.best_frame.nets)

    def find_reachable_outputs(feature):
        reached = {(0, [node.label for node in diagram.layers[0]].index(feature))}
        for _ in diagram.layers[1:]:
            reached = {end for start, end in diagram.edges if start in reached}
        return {diagram.layers[layer][index].label for layer, index in reached}

    assert find_reachable_outputs("EF") == {"class"}
    assert find_reachable_outputs("X") == {"class", "EF"}
