from pathlib import Path

import pandas as pd
import pytest

from featlab import load_model
from featlab._base.report import format_number

FIXTURES = Path(__file__).parents[1] / "compatibility" / "fixtures"
DOSE = "dose [mg]"


@pytest.mark.filterwarnings("ignore::featlab.DataWarning")
@pytest.mark.parametrize("target", ["outcome", "later [b"])
async def test_what_if_row_follows_the_saved_model(
    target, open_explorer, table_path, no_training, single_candidate
):
    no_training()
    options = {"target": target, "missing": ["-999"], "extra": ["rate [/s]"]}
    async with open_explorer(source=table_path, **options) as explorer:
        await explorer.press("P")
        assert "press M" in explorer.notifications
        await explorer.pilot.press("M")
        await explorer.wait_for_text("Fit which arm?")
        await explorer.pilot.press("enter")
        await explorer.submit_text("ward.model")
        await explorer.wait_until(lambda: explorer.state.results.what_if)
        await explorer.wait_for_text("featlab predict")
        await explorer.press("escape")
        model = load_model("ward.model")

        def assert_shows_prediction():
            cells = explorer.state.results.what_if.cells
            value = model.predict_proba(cells)[0, 1] if model.classes else model.predict(cells)[0]
            assert f": {format_number(value)}. Baseline" in explorer.read_panel("model")
            return cells[DOSE]

        text = explorer.read_panel("model")
        assert explorer.read_body("model")[1].startswith(DOSE)  # The most important input.
        assert ("ensemble spread" if model.classes else "90% prediction interval") in text
        assert ("AUC" if model.classes else "RMSE") in text
        median = assert_shows_prediction()
        await explorer.press("right", "right", "left")
        assert assert_shows_prediction() > median

        await explorer.pilot.press("enter")
        await explorer.submit_text("plenty")
        await explorer.wait_for_text("has no number")
        await explorer.submit_text("50")
        await explorer.wait_for_text("far outside its training range")
        assert assert_shows_prediction() == 50
        await explorer.press("backspace")
        assert assert_shows_prediction() == median

        await explorer.pilot.press("t")
        await explorer.submit_text(table_path)
        await explorer.wait_for_text("This is the model's training table")
        assert (
            "Calibration curve" if model.classes else "against actual"
        ) in explorer.read_screen()
        await explorer.press("v")
        assert assert_shows_prediction() == median


@pytest.mark.filterwarnings("ignore::featlab.DataWarning")
async def test_opened_model_is_evaluated(open_explorer, no_autostart):
    path = FIXTURES / "format_2" / "estimator.model"
    table = pd.DataFrame({"percent": "30%", "marker": range(40), "colour": "red", "outcome": True})
    table.to_csv("new.csv", index=False)
    table.drop(columns="outcome").to_csv("unlabelled.csv", index=False)
    async with open_explorer(source=str(path), size=(140, 40)) as explorer:
        await explorer.pilot.press("t")
        await explorer.submit_text("unlabelled.csv")
        await explorer.wait_until(lambda: "lacks 1 column" in explorer.notifications)
        await explorer.pilot.press("t")
        await explorer.submit_text("new.csv")
        await explorer.wait_for_text("on new.csv")
        expected = load_model(path).evaluate("new.csv")
        low, high = expected.metrics["brier"].interval
        assert f"{low:.3f} to {high:.3f}" in explorer.read_panel("model")
        assert "Drifted inputs" in explorer.read_panel("model")

        await explorer.pilot.press("O")
        await explorer.submit_text(str(FIXTURES / "regression.model"))
        await explorer.wait_for_text("format 1")
        await explorer.press("right", "down", "right", "backspace")
        assert "Baseline" in explorer.read_panel("model")
