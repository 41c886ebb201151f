"""Computes each panel's region for a terminal of any size."""

from collections.abc import Sequence

from textual.geometry import Region, Size

from featlab.tui.widgets.panel import Panel

WIDE_SIZE = Size(120, 32)
MIN_SPLIT_SIZE = Size(80, 24)
_COLUMN_GAP = 2
_MIN_SETUP_HEIGHT = 9
_HISTORY_HEIGHT = 5
_SECONDARY_VIEWS = ("sweep", "curves", "trials", "wiring")

type Regions = dict[Panel, Region]


def is_wide(size: Size) -> bool:
    return size.width >= WIDE_SIZE.width and size.height >= WIDE_SIZE.height


def is_small(size: Size) -> bool:
    return size.width < MIN_SPLIT_SIZE.width or size.height < MIN_SPLIT_SIZE.height


def get_sidebar_width(size: Size) -> int:
    return min(max(size.width // 4, 34) if is_wide(size) else max(size.width * 3 // 10, 27), 48)


def arrange_panels(
    size: Size,
    body: Region,
    panels: Sequence[Panel],
    view: Panel,
    active: Panel,
    *,
    is_dense: bool,
) -> Regions:
    """Divides `body` into a sidebar, the main area for `view`, and Results.

    In a wide terminal, `is_dense` adds History and two more plots.
    """
    by_name = {panel.NAME: panel for panel in panels if panel.is_available}
    results, about, wide, regions = by_name["results"], by_name["about"], is_wide(size), {}
    sidebar, main = body.split_vertical(get_sidebar_width(size))
    main = main.shrink((0, 0, 0, _COLUMN_GAP + wide))

    if wide or not view.IS_LARGE:
        span = main if wide else body
        height = min(results.get_preferred_height(span.width), body.height * 55 // 100)
        regions[results] = _split_bottom(span, height, 0)[1]
        main = _split_bottom(main, height, wide)[0]
        sidebar = sidebar if wide else _split_bottom(sidebar, height, 0)[0]

    if wide and is_dense and not view.IS_LARGE:
        candidates = (by_name[name] for name in _SECONDARY_VIEWS)
        upper, lower, *_ = (x for x in candidates if x is not view and x.has_content)
        main, column = main.split_vertical(main.width * 60 // 100)
        main = main.shrink((0, _COLUMN_GAP + 1, 0, 0))
        height = column.height * (60 if lower.IS_LARGE else 48) // 100
        regions[upper], regions[lower] = _split_bottom(column, height, 1)

    optional = {about: about.get_preferred_height(sidebar.width)} if wide else {}
    if wide and is_dense and view is not by_name["history"]:
        optional[by_name["history"]] = _HISTORY_HEIGHT
    sidebar = sidebar.shrink((0, 0, wide, 0))
    return regions | _arrange_sidebar(sidebar, by_name, active, optional) | {view: main}


def _arrange_sidebar(
    sidebar: Region, by_name: dict[str, Panel], active: Panel, optional_heights: dict[Panel, int]
) -> Regions:
    """Stacks Setup, Roles (taller while it has the focus), and the optional panels that fit."""
    setup, roles = by_name["setup"], by_name["roles"]
    gap, regions = int(sidebar.height > 14), {}
    max_roles_height = sidebar.height - 4 if active is roles else sidebar.height * 45 // 100
    roles_height = max(min(roles.get_preferred_height(sidebar.width), max_roles_height), 3)
    free_height, fitting = sidebar.height - roles_height - gap - _MIN_SETUP_HEIGHT, []
    for panel, preferred_height in optional_heights.items():
        if (height := min(preferred_height, free_height - 1)) > 2:
            fitting.append((panel, height))
            free_height -= height + 1
    for panel, height in reversed(fitting):
        sidebar, regions[panel] = _split_bottom(sidebar, height, 1)
    regions[setup], regions[roles] = _split_bottom(sidebar, roles_height, gap)
    return regions


def _split_bottom(region: Region, height: int, gap: int) -> tuple[Region, Region]:
    """Returns the remainder, and a bottom part of `height` rows."""
    upper, lower = region.split_horizontal(-height)
    return upper.shrink((0, 0, gap, 0)), lower
