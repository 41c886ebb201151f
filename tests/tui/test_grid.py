import re
from dataclasses import replace

import pytest

from featlab.experiments.series import compute_grid
from featlab.experiments.summary import format_percent

GRID = ("rho=[0,1]", "learning_rate=[0.2,0.5]", "trials=12")


def read_cells(explorer):
    """Returns the text of each cell, from the top left."""
    rows = [line for line in explorer.read_body("grid") if re.match(r" *0\.[25] ", line)]
    return [re.split(r"[ \[\]]{2,}", line.strip(" ]"))[1:] for line in rows]


async def test_second_list_makes_grid(open_explorer):
    async with open_explorer("rho=[0,1]", "trials=2") as explorer:
        await explorer.select_setting("learning_rate")
        await explorer.pilot.press("plus")
        await explorer.submit_text("0.2, 0.5")
        await explorer.wait_until_idle()
        assert explorer.result.plan.sweeps == (("rho", (0, 1)), ("learning_rate", (0.2, 0.5)))
        assert [len(row) for row in read_cells(explorer)] == [2, 2]

        await explorer.press("H", "right", "down", "enter")
        assert "at ρ = 1, learning_rate = 0.2" in explorer.read_panel("results")
        assert explorer.app.focused.NAME == "curves"
        await explorer.press("5", "a", "right")
        assert explorer.state.selection.get_point() == {"rho": 1, "learning_rate": 0.5}


@pytest.mark.parametrize("variable", [("NO_COLOR", "1"), ("TERM", "screen")])
async def test_cells_are_readable_without_tints(open_explorer, monkeypatch, variable):
    monkeypatch.delenv("COLORTERM")
    monkeypatch.setenv(*variable)
    async with open_explorer(*GRID, size=(140, 40)) as explorer:
        assert not explorer.get_panel("grid").theme.can_blend
        await explorer.press("H", "d")
        cells = compute_grid(explorer.result, "difference").cells
        assert {cell.is_conclusive for cell in cells.values()} == {True, False}
        for point, cell in cells.items():
            text = read_cells(explorer)[point["learning_rate"] == 0.2][int(point["rho"])]
            marker = {"STD+IN": "▲", "STD+OUT": "■"}[cell.winner] if cell.is_conclusive else "?"
            change = cell.relative_difference
            assert text == f"{marker} {'+-'[change < 0]}{format_percent(change)}"


async def test_grid_fills_in_cell_by_cell(open_explorer):
    async with open_explorer(*GRID, size=(140, 40)) as explorer:
        result = explorer.result
        key = result.plan.get_condition("STD+OUT", frozendict(rho=1, learning_rate=0.5)).key
        explorer.state.results.update(replace(result, fit_results={**result.fit_results, key: {}}))
        await explorer.press("H")
        (top_left, top_right), bottom = read_cells(explorer)
        assert top_right == "·"
        assert all("%" in text for text in (top_left, *bottom))
        assert "provisional" in explorer.read_panel("grid")
