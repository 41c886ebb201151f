from textual import events

from featlab._base.report import format_number

WIDE = (140, 40)


async def scroll_mouse(explorer, widget, offset, event_type):
    widget.post_message(event_type(widget, *offset, 0, 0, 0, False, False, False))
    await explorer.wait_until_idle()


async def test_role_cell(open_explorer, no_autostart):
    async with open_explorer(size=WIDE) as explorer:
        roles, state = explorer.get_panel("roles"), explorer.state
        column, _ = explorer.locate_text(roles, "STD+IN")
        _, row = explorer.locate_text(roles, "EF")
        await explorer.pilot.click(roles, offset=(column, row))
        await explorer.press("b")
        assert list(state.experiment.roles) == ["STD", "STD+BOTH", "STD+OUT"]
        await explorer.pilot.click(roles, offset=(column, row))
        await explorer.wait_for_text("EF in STD+BOTH")
        await explorer.press("enter")
        assert not state.edited_settings


async def test_setting_tab_and_footer(open_explorer, no_autostart):
    async with open_explorer(size=WIDE) as explorer:
        setup, screen = explorer.get_panel("setup"), explorer.main_screen
        await explorer.click_text(setup, "hidden", 20)
        assert setup.setting == "hidden"
        await explorer.click_text(screen.query_one("Footer"), "s sweep")
        assert explorer.state.config.sweeps[0].key == "hidden"
        await explorer.click_text(screen.query_one("TabBar"), "Trials")
        assert screen.view.NAME == "trials"
        await explorer.click_text(setup, "hidden", 20)
        await explorer.wait_for_text("enter accept")
        await explorer.press("escape")
        await explorer.click_text(screen.query_one("Footer"), "? help")
        await explorer.wait_for_text("Terms")


async def test_sweep_click_hover_and_scroll(open_explorer):
    async with open_explorer("rho=[0,0.25,0.5,0.75,1]", "trials=2", size=WIDE) as explorer:
        sweep = explorer.get_panel("sweep")
        column, _ = explorer.locate_text(sweep, " 0.25 ", 3)
        await explorer.pilot.hover(sweep, offset=(column, 5))
        mean = format_number(explorer.result.get_row("STD+OUT", 0.25).mean)
        await explorer.wait_for_text("ρ = 0.25:")
        assert f"STD+OUT {mean}" in explorer.read_bar("Footer")
        await explorer.pilot.click(sweep, offset=(column, 5))
        assert explorer.state.selection.get_point() == {"rho": 0.25}
        await scroll_mouse(explorer, sweep, (column, 5), events.MouseScrollUp)
        assert explorer.read_body("sweep")[-1].split() == ["ρ", "0", "0.25", "0.5"]


async def test_curves_and_trials(open_explorer):
    async with open_explorer(size=WIDE) as explorer:
        await explorer.press("4")
        curves = explorer.get_panel("curves")
        column, _ = explorer.locate_text(curves, " 80 ", 2)
        await explorer.pilot.click(curves, offset=(column, 5))
        assert curves.cursor_epoch == 80
        await scroll_mouse(explorer, curves, (column, 5), events.MouseScrollUp)
        assert 0 < curves.zoom_range[0] < 80 < curves.zoom_range[1]

        await explorer.press("6")
        trials = explorer.get_panel("trials")
        _, row = explorer.locate_text(trials, "STD+OUT")
        await explorer.pilot.click(trials, offset=(trials.size.width - 1, row))
        differences = explorer.result.compare("STD+OUT", "STD", 0.5).differences
        assert explorer.state.selection.trial == differences.argmax()


async def test_grid_cell_opens_curves(open_explorer):
    async with open_explorer("rho=[0,1]", "seed=[0,7]", "trials=2", size=WIDE) as explorer:
        grid = explorer.get_panel("grid")
        offset = explorer.locate_text(grid, " 1 ", 1)[0], explorer.locate_text(grid, "7 ")[1]
        offset = offset[0], min(offset[1], 3)
        await explorer.pilot.click(grid, offset=offset)
        assert explorer.state.selection.get_point() == {"rho": 1, "seed": 7}
        await explorer.pilot.click(grid, offset=offset)
        await explorer.wait_until_idle()
        assert "at ρ = 1, seed = 7" in explorer.read_panel("curves")
