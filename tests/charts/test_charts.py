import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.color import Color

from featlab._base.text import format_sparkline
from featlab.charts.axis import Axis
from featlab.charts.bars import render_interval_bar
from featlab.charts.cell_buffer import CellBuffer
from featlab.charts.cell_grid import CategoryAxis, CellContent, CellGrid
from featlab.charts.heat_map import render_heat_map
from featlab.charts.network import Edge, Node, render_network
from featlab.charts.plot import Plot
from featlab.charts.raster import Stroke, rasterise_strokes
from featlab.charts.swarm import Swarm, SwarmPlot
from featlab.charts.theme import ASCII_FALLBACKS, ChartTheme
from featlab.tui.appearance import THEMES as NAMED_THEMES

THEME = ChartTheme()
THEMES = [THEME, ChartTheme("blocks", "256"), ChartTheme("ascii", "16"), ChartTheme(depth="none")]


def find_cell(lines, character):
    return next(
        (line.plain.index(character), row)
        for row, line in enumerate(lines)
        if character in line.plain
    )


def test_marker_aligns_with_ticks():
    plot = Plot(Axis(0, 100), Axis(0, 1), THEME)
    plot.add_marker(60, 0.4, THEME.get_series_style(1))
    lines = plot.render(70, 22)
    column, row = find_cell(lines, "▲")
    assert lines[row].plain.startswith("0.4┤")
    assert lines[-2].plain[column] == "┬"
    assert lines[-1].plain[column - 1 : column + 1] == "60"


@pytest.mark.parametrize("glyphs", ["braille", "blocks", "ascii"])
def test_strokes_keep_position_and_style(glyphs):
    top = Stroke(np.array([0, 0.49]), np.array([0.95, 0.95]), "red")
    corner = Stroke(np.array([0.99]), np.array([0.01]), "dim blue", is_connected=False)
    cells = {(x, y): style for x, y, _, style in rasterise_strokes([top, corner], 10, 5, glyphs)}
    assert cells == {(x, 0): "red" for x in range(5)} | {(9, 4): "dim blue"}


@settings(deadline=None, max_examples=150)
@given(
    st.lists(st.floats(width=32), min_size=1, max_size=6),
    st.integers(1, 60),
    st.integers(1, 18),
    st.booleans(),
    st.sampled_from(THEMES),
)
def test_plot_fills_size_for_any_values(values, width, height, is_log, theme):
    x, y, style = np.arange(len(values)), np.array(values), theme.get_series_style(1)
    plot = Plot(Axis.from_values(x), Axis.from_values(y, is_log=is_log), theme)
    plot.add_line(x, y, style.colour)
    plot.add_band(x, y - 1, y + 1, style.colour)
    plot.add_error_bar(0, y[0] - 1, y[0] + 1, style.colour)
    plot.add_marker(0, y[0], style)
    plot.add_label(y[-1], "体重e\u0301\x1b[31m", style)
    lines = plot.render(width, height)
    assert [line.cell_len for line in lines] == [width] * height
    assert not any("\x1b" in line.plain for line in lines)


def test_sweep_axis_scale():
    noise = Axis.from_ticks([0, 0.1, 0.2, 0.3, 0.5, 1, 2, 5, 10])
    assert noise.normalise(0.3) - noise.normalise(0) > 0.25
    assert 0 < noise.normalise(0) < noise.normalise(10) < 1
    assert Axis.from_ticks([0, 0.25, 0.5, 0.75, 1]).normalise(0.5) == pytest.approx(0.5)
    assert np.diff(Axis.from_ticks([4, 8, 16, 32, 64]).normalise([4, 8, 16]), 2) == pytest.approx(0)


def test_log_ticks_are_round():
    assert [label for _, label in Axis(0.008, 0.6, 0.0).get_ticks(4)] == [
        "0.01",
        "0.03",
        "0.1",
        "0.3",
    ]


def test_interval_touches_zero_only_if_it_contains_it():
    def render_bar(*interval):
        return render_interval_bar(
            interval, Axis(-1, 1), 11, THEME.get_series_style(2), THEME
        ).plain

    assert render_bar(-0.9, -0.5, -0.001) == "──■──│     "
    assert render_bar(-0.9, -0.5, 0.001) == "──■──┼     "


def test_wide_and_combining_characters_keep_columns():
    buffer = CellBuffer(6, 1)
    buffer.write_text(0, 0, "体e\u0301重量")
    buffer.set_cell(5, 0, "|", "")
    assert buffer.to_lines()[0].plain == "体e\u0301重|"


def test_heat_map_row_zero_is_at_bottom():
    lines = render_heat_map(np.array([[1, 0], [0, 0]]), 2, 2, "default", ChartTheme(depth="none"))
    assert [line.plain for line in lines] == ["  ", "@ "]


def test_swarm_marks_mean_and_selection():
    rows = [Swarm("a", "", np.array([-3, -1, np.nan]), THEME.get_series_style(1))]
    lines = SwarmPlot(rows, 40, 4, includes_zero=True).render(THEME, 0)
    assert find_cell(lines, "×")[0] < find_cell(lines, "▲")[0] < find_cell(lines, "┊")[0]


def test_network_draws_only_its_edges():
    layers = [[Node("in", ""), Node("idle", "")], [Node("out", ""), Node("", "")]]
    lines = render_network(layers, [Edge((0, 0), (1, 0), "")], 20, 8, THEME)
    assert all(line.plain[:10].strip() and not line.plain[10:].strip() for line in lines[2:-2])


def test_sparkline_shows_rare_value():
    assert format_sparkline([1000, 0, 1]) == "▇ ▁"
    assert format_sparkline(range(9)).translate(ASCII_FALLBACKS).isascii()


def test_overlapping_series_stay_visible():
    plot = Plot(Axis(0, 1), Axis(0, 1), THEME)
    styles = [THEME.get_series_style(index) for index in range(3)]
    for style in styles:
        plot.add_line([0, 1], [0.5, 0.5], style.colour)
        plot.add_marker(0.5, 0.5, style)
    (line,) = (line for line in plot.render(40, 10) if "●" in line.plain)
    assert all(style.marker in line.plain for style in styles)
    assert {style.colour for style in styles} <= {x.style for x in line.spans if x.end < 15}


@pytest.mark.parametrize("axis", [Axis(0, 100), Axis.from_ticks([0, 0.1, 0.3, 1, 60, 100])])
def test_column_maps_back_to_value(axis):
    plot = Plot(axis, Axis(0, 1), THEME)
    plot.add_marker(60, 0.4, THEME.get_series_style(1))
    column, _ = find_cell(plot.render(70, 22), "▲")
    assert plot.get_x_value(column - 1) < 60 < plot.get_x_value(column + 1)
    assert plot.get_x_value(0) is None


def test_cell_grid_scrolls_to_selection():
    axis = CategoryAxis("n", [str(index) for index in range(30)])
    grid = CellGrid(axis, axis, (25, 20), 30, 10)
    lines = grid.render(
        lambda index: CellContent(["too long", "x" if index == (25, 20) else "."]), THEME
    )
    assert len(lines) <= 10
    assert max(line.cell_len for line in lines) <= 30
    column, row = find_cell(lines, "[x]")
    assert grid.get_cell_at(column, row) == (25, 20)
    assert grid.get_cell_at(column, row - 1) == (25, 21)


@pytest.mark.parametrize("name", ["dark", "light"])
def test_muted_text_has_contrast_of_seven(name):
    def compute_luminance(colour):
        channels = np.array(Color.parse(colour).get_truecolor().normalized)
        linear = np.where(channels < 0.04045, channels / 12.92, ((channels + 0.055) / 1.055) ** 2.4)
        return linear @ [0.2126, 0.7152, 0.0722] + 0.05

    theme = NAMED_THEMES[name]
    low, high = sorted(map(compute_luminance, (theme.muted, theme.background)))
    assert high / low >= 7
