"""Each arm's test error, its paired difference from the baseline, and a summary."""

from rich.text import Text
from textual.geometry import clamp

from featlab.charts.axis import Axis
from featlab.charts.bars import render_interval_bar
from featlab.charts.table import Row, drop_columns, measure_columns, render_table
from featlab.charts.text import fit_text, make_text, truncate_lines, wrap_text
from featlab.experiments.comparison import Comparison
from featlab.experiments.condition_result import ConditionResult
from featlab.experiments.plan import BEST_USE, INPUT_ARM, MEASURED, OUTPUT_ARM
from featlab.experiments.point import format_point
from featlab.experiments.report import NOT_DEPLOYABLE, format_comparison_cells, format_row_cells
from featlab.experiments.result import ExperimentResult
from featlab.experiments.summary import format_change
from featlab.tui.bindings import POINT_BINDINGS, bind_key
from featlab.tui.state.result_cache import compute_cached
from featlab.tui.widgets.list_panel import ListPanel

_INTERVAL = "95% interval"
_MIN_INTERVAL_WIDTH, _MAX_INTERVAL_WIDTH = 12, 30
_MAX_CELL_WIDTH = 24
_SCORE_HEADINGS = ("± SE", "accuracy", "AUC", "Brier", "paper")
_TEST_HEADINGS = ("change", "relative", _INTERVAL, "p", "verdict")
_DROP_ORDER = ("change", "accuracy", "Brier", "AUC", "± SE", "p", "paper", _INTERVAL)
"""Headings to omit, in this order, until the table fits."""
_LEFT_ALIGNED = ("", "verdict", "paper", _INTERVAL)
_SINGLE_ARM_ADVICE = "To compare roles, mark columns with T, or let A search for them."


class ResultsPanel(ListPanel):
    NAME, KEY, TITLE = "results", "3", "Results"
    DESCRIPTION = "Test error, and paired differences from the baseline with 95% intervals"
    IS_VIEW = False
    FOLLOWS_TRAINING = True
    HEADER_HEIGHT = 1
    BINDINGS = [
        *POINT_BINDINGS,
        bind_key("enter", "toggle_highlight", "highlight", "Fade the other arms", footer="enter"),
        bind_key("B", "set_baseline", "baseline", "Compare the others with this arm", footer="B"),
    ]

    @property
    def result(self) -> ExperimentResult | None:
        return self.state.results.scored

    @property
    def fills_narrow_screen(self) -> bool:
        """A table's reference rows would leave no line for the summary."""
        return self.state.config.table is not None

    @property
    def row_count(self) -> int:
        return len(self.state.config.arms)

    @property
    def cursor(self) -> int:
        return list(self.state.config.arms).index(self.selection.arm)

    def set_cursor(self, index: int) -> None:
        self.selection.select_arm([*self.state.config.arms][clamp(index, 0, self.row_count - 1)])

    def get_preferred_height(self, width: int) -> int:
        plan = self.state.experiment.plan
        arms = {condition.arm for condition in plan.conditions}  # With the reference models.
        row_count = len(arms) + ({INPUT_ARM, OUTPUT_ARM} <= arms)
        return 4 + 2 * (width > 80) + row_count

    def get_subtitle(self) -> str:
        if (result := self.result) is None:
            return ""
        trials = "" if result.is_complete else f", {result.trial_count_text}"
        point = self.selection.format_point(result.plan)
        return f"test rows{point}, against {result.baseline}{trials}"

    def get_hint(self) -> str:
        return self._describe_arm(self.selection.arm)

    def describe_cell(self, column: int, row: int) -> str:
        index = self.get_row_index(row)
        return "" if index is None else self._describe_arm(list(self.state.config.arms)[index])

    def render_body(self, width: int, height: int) -> list[Text]:
        if (result := self.result) is None:
            return self.render_placeholder(width, height)
        header, *rows = self._render_table(result, width)
        first = self.scroll_rows(height - 2).start
        if self.state.results.is_stale(result):
            first = 0
        elif self.has_focus:
            rows[self.cursor].stylize(self.theme.selected)
        rows = rows[first:][: max(height - 2, 1)]
        free_height = height - 1 - len(rows)
        summary = self._render_summary(result, width, free_height)
        return [header, *rows, *[Text()] * (free_height > len(summary)), *summary]

    def _describe_arm(self, arm: str) -> str:
        if (result := self.result) is None or arm not in result.arms or arm == result.baseline:
            return ""
        comparison = result.compare(arm, result.baseline, self.selection.get_point(result.plan))
        cells = format_comparison_cells(result, comparison)
        difference = f"{cells['change']} ({cells[_INTERVAL]}), " * bool(cells["change"])
        return f"{arm} − {result.baseline}: {difference}{cells['verdict']}"

    def _render_summary(self, result: ExperimentResult, width: int, max_lines: int) -> list[Text]:
        muted, point = self.theme.muted, self.selection.get_point(result.plan)
        summary = compute_cached(ExperimentResult.sentence, result)
        lines = wrap_text(summary, width, "bold" * result.is_complete)
        if len(result.plan.points) > 1 and result.is_complete:
            summary = compute_cached(ExperimentResult.sentence, result, point)
            point_lines = wrap_text(f"At {format_point(point)}: {summary}", width, muted)
            lines += point_lines if len(lines) + len(point_lines) <= max_lines else []
        if len(result.arms) == 1 and result.references:
            lines += wrap_text(_SINGLE_ARM_ADVICE, width, muted)
        return truncate_lines(lines, width, max_lines)

    def _render_table(self, result: ExperimentResult, width: int) -> list[Text]:
        rows, comparisons = self._build_rows(result)
        if width < 90:  # The paper's figure, without its test.
            for row in (row for row in rows if "paper" in row):
                row["paper"] = row["paper"].split(" ", allow_blank=True)[0]
        headings = ("", result.metric_name, *_SCORE_HEADINGS, *_TEST_HEADINGS)
        widths = measure_columns(rows, headings, _MAX_CELL_WIDTH)
        if _INTERVAL in widths:
            widths[_INTERVAL] = _MIN_INTERVAL_WIDTH
        unused_width = drop_columns(widths, _DROP_ORDER, width)
        if _INTERVAL in widths:
            widths[_INTERVAL] = min(_MIN_INTERVAL_WIDTH + unused_width, _MAX_INTERVAL_WIDTH)
            self._draw_intervals(rows, comparisons, widths[_INTERVAL])
        lines = render_table(rows, widths, self.theme.muted, widths.keys() - _LEFT_ALIGNED)
        return [fit_text(line, width) for line in lines]

    def _build_rows(self, result: ExperimentResult) -> tuple[list[Row], dict[int, Comparison]]:
        """Returns the rows, and the comparison of each row that has one, by its index."""
        muted, point = self.theme.muted, self.selection.get_point(result.plan)
        rows: list[Row] = []
        comparisons: dict[int, Comparison] = {}
        for arm in result.arms:
            if arm != result.baseline:
                comparisons[len(rows)] = result.compare(arm, result.baseline, point)
            scores = self._format_scores(result, result.get_row(arm, point))
            rows.append({"": self.render_arm_label(arm), **scores})
        if {INPUT_ARM, OUTPUT_ARM} <= set(result.arms) - {result.baseline}:
            comparisons[len(rows)] = result.compare(OUTPUT_ARM, INPUT_ARM, point)
            rows.append({"": make_text("  OUT vs IN", muted)})
        names = dict.fromkeys(row.arm for row in result.references)
        for name in sorted(names, key=lambda name: name not in (BEST_USE, MEASURED)):
            scores = self._format_scores(result, result.get_row(name, point))
            cells = {"": Text(f"  {name}"), **scores}
            if name in (BEST_USE, MEASURED):
                comparisons[len(rows)] = result.compare(name, result.baseline, point)
            else:
                cells = {heading: make_text(cell.plain, muted) for heading, cell in cells.items()}
            if name == MEASURED:
                cells["verdict"] = make_text(NOT_DEPLOYABLE, self.theme.warning)
            rows.append(cells)
        for index, comparison in comparisons.items():
            rows[index] = self._format_comparison(result, comparison) | rows[index]
        return rows, comparisons

    def _format_scores(self, result: ExperimentResult, row: ConditionResult) -> Row:
        cells, theme = format_row_cells(result, row), self.theme
        styles = {result.metric_name: "bold", "± SE": theme.muted, "paper": theme.muted}
        headings = (result.metric_name, *_SCORE_HEADINGS)
        scores = {x: make_text(cells[x], styles.get(x, "")) for x in headings}
        has_failed = row.diverged_count or row.is_cut_short
        return scores | ({"verdict": make_text(cells["note"], theme.error)} if has_failed else {})

    def _format_comparison(self, result: ExperimentResult, comparison: Comparison) -> Row:
        cells, theme = format_comparison_cells(result, comparison), self.theme
        style = {"better": theme.success, "worse": theme.error}.get(comparison.verdict, theme.muted)
        change = comparison.relative_difference
        relative = "" if change is None else format_change(change)
        # The hint has the rest of the verdict.
        verdict = cells["verdict"].split()[0]
        return {
            **{heading: make_text(cells[heading]) for heading in ("change", _INTERVAL)},
            "relative": make_text(relative),
            "p": make_text(cells["p"], theme.muted),
            "verdict": make_text("no verdict" if verdict == "no" else verdict, style),
        }

    def _draw_intervals(
        self, rows: list[Row], comparisons: dict[int, Comparison], width: int
    ) -> None:
        estimates = {index: x.difference for index, x in comparisons.items() if x.difference}
        axis = Axis.from_values(0, [x.get_interval() for x in estimates.values()], margin=0.08)
        for index, row in enumerate(rows):
            interval, style = None, self.theme.get_series_style(0)
            if estimate := estimates.get(index):
                low, high = estimate.get_interval()
                interval = (low, estimate.mean, high)
                style = self.get_arm_style(comparisons[index].row.arm)
            row[_INTERVAL] = render_interval_bar(interval, axis, width, style, self.theme)

    def action_toggle_highlight(self) -> None:
        self.selection.toggle_highlight()

    def action_set_baseline(self) -> None:
        self.state.results.set_baseline(self.selection.arm)


PANEL = ResultsPanel
