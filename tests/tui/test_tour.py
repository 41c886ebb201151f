from featlab.experiments.summary import format_percent
from featlab.tui.state.tour_steps import STEPS

SMALL = ("trials=3", "epochs=100", "hidden=8", "halt_rows=100", "test_rows=100", "patience=0")


async def test_tour_fits_80x24_and_quotes_run(open_explorer, monkeypatch):
    monkeypatch.setitem(STEPS[-1].settings, "labelled_fraction", [0.1])
    for step in STEPS[-2:]:
        monkeypatch.setitem(step.settings, "trials", 3)
    async with open_explorer(*SMALL, source=None, start_tour=True) as explorer:
        for index, step in enumerate(STEPS):
            guide = explorer.read_bar("GuideBar")
            assert guide.startswith(f"{index + 1}/8 {step.title}")
            assert explorer.state.tour.format_caption() in guide
            assert step.prompt in guide
            assert "…" not in guide
            assert step.panel == explorer.app.focused.NAME
            if step.title == "Input or output?":
                await explorer.press("left")
                change = explorer.result.compare("STD+IN", "STD", 0.95).relative_difference
                expected = f"At ρ = 0.95, against STD: STD+IN has {format_percent(change)}"
                assert expected in explorer.read_bar("GuideBar")
            await explorer.press("g")
        assert explorer.read_bar("GuideBar").count("g tour") == 1


async def test_tour_resumes_after_leaving(open_explorer, no_training):
    no_training()
    async with open_explorer(*SMALL) as explorer:
        for key in ("g", "g", "g", "G", "escape"):
            await explorer.press(key)
        assert "g tour" in explorer.read_bar("GuideBar")
        await explorer.press("g")
        assert explorer.read_bar("GuideBar").startswith("2/8")
    async with open_explorer(*SMALL, start_tour=True) as explorer:
        assert explorer.read_bar("GuideBar").startswith("2/8")
