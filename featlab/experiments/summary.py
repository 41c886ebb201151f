"""Summarises a result in one sentence. Holm's correction covers all the comparisons behind it."""

from collections.abc import Sequence, Set
from itertools import groupby

from featlab._base.text import format_count, join_words
from featlab.experiments.column_value import list_value_figures
from featlab.experiments.comparison import Comparison, adjust_comparisons
from featlab.experiments.plan import BOOSTING, CONSTANT, INPUT_ARM, LINEAR, OUTPUT_ARM, Plan
from featlab.experiments.point import (
    NO_POINT,
    Point,
    Sweep,
    Value,
    format_setting_name,
    format_setting_value,
)
from featlab.experiments.result import ExperimentResult
from featlab.stats import SIGNIFICANCE_LEVEL


def format_percent(fraction: float) -> str:
    size = abs(fraction)
    return f"{size:.{0 if size >= 0.1 else 1 if size >= 0.001 else 2}%}"


def format_change(fraction: float) -> str:
    return f"{'-' if fraction < 0 else '+'}{format_percent(fraction)}"


def describe_detectable_effect(fraction: float) -> str:
    if fraction >= 1:
        return "too few trials to detect any effect"
    return f"minimum detectable effect {format_percent(fraction)}"


def get_focal_pair(result: ExperimentResult) -> tuple[str, str]:
    """Returns the comparison that a sweep is about: output against input, as in the paper, or
    else the first other arm against the baseline. Needs two arms."""
    if {OUTPUT_ARM, INPUT_ARM} <= set(result.arms):
        return OUTPUT_ARM, INPUT_ARM
    return next(arm for arm in result.candidate_arms if arm != result.baseline), result.baseline


def summarise_result(result: ExperimentResult, point: Point = NO_POINT) -> str:
    """Covers all the points that match `point`."""
    points, trial_count = result.plan.list_matching_points(point), result.count_trials(point)
    if trial_count == 0:
        return "No trial has finished in every arm yet."
    rows = [result.get_row(arm, each) for arm in result.arms for each in points]
    if diverged := join_words([row.arm for row in rows if row.diverged_count]):
        return f"Nets of {diverged} diverged, so there is no verdict: lower learning_rate."
    if len(result.arms) == 1 and len(points) == 1:
        clauses = [f"{rows[0].arm} has a test {result.metric_name} of {rows[0].mean:.4g}"]
    elif len(result.arms) == 1:
        clauses = ["There is one arm, so nothing to compare"]
    elif max(len(row.fit_results) for row in rows) == 1:
        clauses = ["One trial cannot tell a difference from chance"]
    elif len(points) == 1:
        clauses = _summarise_point(result, points[0])
    else:
        clauses = _summarise_points(result, points)
    if cut_short := join_words([row.arm for row in rows if row.is_cut_short]):
        verb = "was" if len({row.arm for row in rows if row.is_cut_short}) == 1 else "were"
        clauses.append(f"{cut_short} {verb} cut short, so raise epochs before trusting this")
    if len(points) == 1 and result.references and result.is_complete and len(rows[0].scores) > 1:
        clauses += _compare_with_references(result, points[0])
        clauses += _describe_measured_value(result, points[0])
    progress = f"So far ({trial_count} of {format_count(result.planned_trial_count, 'trial')}): "
    text = "; ".join(clauses)
    text = f"N{text[1:]}" if text.startswith("no verdict") else text
    return f"{'' if result.is_complete else progress}{text}."


def _summarise_point(result: ExperimentResult, point: Point) -> list[str]:
    baseline = result.baseline
    rivals = [arm for arm in result.candidate_arms if arm != baseline]
    family = [result.compare(arm, baseline, point) for arm in rivals]
    if {OUTPUT_ARM, INPUT_ARM} <= set(rivals):
        family += [result.compare(OUTPUT_ARM, INPUT_ARM, point)]
        family += [result.compare(INPUT_ARM, OUTPUT_ARM, point)]
    family = adjust_comparisons(family)
    comparisons = family[: len(rivals)]
    role_comparisons = {each.row.arm: each for each in family[len(rivals) :]}
    withheld = _describe_plateaus(comparisons)

    if winners := [each for each in comparisons if each.sign < 0]:
        best = min(winners, key=lambda each: each.row.mean or 0)
        text = f"{best.row.arm} has {_describe_difference(best)} error than {baseline}"
        if (other := role_comparisons.get(best.row.arm)) and other.sign:
            text += f", and {_describe_difference(other)} than {other.baseline_row.arm}"
        elif other and not other.is_withheld:
            text += f", and no significant difference from {other.baseline_row.arm}"
        return [text, *withheld]

    uncredited = [
        f"{each.row.arm} has {_describe_difference(each)} error than {baseline}, but does not "
        "significantly beat the same outputs shuffled, so the columns get no credit"
        for each in comparisons
        if each.caveat == "control"
    ]
    worse = [
        f"{each.row.arm} has {_describe_difference(each)} error"
        for each in comparisons
        if each.sign > 0
    ]
    if len(worse) == len(comparisons):
        return [f"{baseline} is best: {join_words(worse)}"]
    inconclusive = [
        each for each in comparisons if not each.sign and each.caveat not in ("control", "plateau")
    ]
    clauses = [_describe_inconclusive(inconclusive)] if inconclusive else []
    return [*uncredited[:1], *clauses, *(f"{each} than {baseline}" for each in worse), *withheld]


def _describe_inconclusive(comparisons: Sequence[Comparison]) -> str:
    arms = join_words([each.row.arm for each in comparisons])
    text = f"{arms}: no significant difference from {comparisons[0].baseline_row.arm}"
    if any(each.p_value < SIGNIFICANCE_LEVEL for each in comparisons):
        return f"{text} after Holm's correction"
    effect = max(
        each.difference.minimum_detectable_effect / (each.baseline_row.mean or 1)
        for each in comparisons
        if each.difference
    )
    return f"{text} ({describe_detectable_effect(effect)})" if effect else text


def _summarise_points(result: ExperimentResult, points: Sequence[Point]) -> list[str]:
    first, second = pair = get_focal_pair(result)
    others = [arm for arm in result.candidate_arms if arm not in (*pair, result.baseline)]
    # The other arms are set against both of the paper's roles, or else against the baseline.
    rivals = pair if pair == (OUTPUT_ARM, INPUT_ARM) else (second,)
    pairs = [pair, pair[::-1], *((arm, rival) for arm in others for rival in rivals)]
    keys = [(*arms, point) for arms in pairs for point in points]
    family = adjust_comparisons([result.compare(*key) for key in keys])
    signs = {key: comparison.sign for key, comparison in zip(keys, family, strict=True)}

    clauses: list[str] = []
    for winner, losers in [(first, [second]), (second, [first]), *((x, rivals) for x in others)]:
        wins = [each for each in points if all(signs[winner, arm, each] < 0 for arm in losers)]
        if wins:
            beaten = join_words(losers) if len(losers) == 1 or not clauses else "both"
            clauses.append(f"{winner} beats {beaten} {_describe_region(result.plan, wins, points)}")
    if not clauses and not all(each.is_withheld for each in family):
        clauses.append(f"{first} and {second} show no significant difference at any point")
        if any(each.p_value < SIGNIFICANCE_LEVEL for each in family[: len(points)]):
            clauses[0] += " after Holm's correction"
    withheld = {key[2] for key, each in zip(keys, family, strict=True) if each.is_withheld}
    region = _describe_region(result.plan, [each for each in points if each in withheld], points)
    return [*clauses, *_describe_plateaus(family, region)]


def _describe_region(plan: Plan, region: Sequence[Point], points: Sequence[Point]) -> str:
    """Spells out a region of one or two rectangles. For another shape, counts its points."""
    if not plan.is_grid:
        (sweep,) = plan.sweeps
        return f"at {_describe_values(sweep, {point[sweep.key] for point in region})}"
    for first, second in (plan.sweeps, plan.sweeps[::-1]):
        rectangles: dict[frozenset[Value], set[Value]] = {}
        for value in first.values:
            if column := frozenset(each[second.key] for each in region if each[first.key] == value):
                rectangles.setdefault(column, set()).add(value)
        if len(rectangles) <= 2:
            return ", and ".join(
                f"at {_describe_values(first, values)} with {_describe_values(second, column)}"
                for column, values in rectangles.items()
            )
    return f"at {len(region)} of {len(points)} points"


def _describe_values(sweep: Sweep, values: Set[Value]) -> str:
    spans = []
    for is_included, run in groupby(sweep.values, values.__contains__):
        labels = list(map(format_setting_value, run)) if is_included else []
        is_range = sweep.is_numeric and len(labels) > 1
        spans += [f"{labels[0]} to {labels[-1]}"] if is_range else labels
    return f"{format_setting_name(sweep.key)} = {join_words(spans)}"


def _describe_plateaus(comparisons: Sequence[Comparison], region: str = "") -> list[str]:
    rows = [each.plateau_row for each in comparisons if each.is_withheld]
    if not rows:
        return []
    patience = max(row.condition.probe.patience for row in rows if row.condition.probe)
    arms = join_words([row.arm for row in rows])
    compared = join_words([each.row.arm for each in comparisons if each.is_withheld])
    verdict = f"no verdict {region}" if region else f"no verdict on {compared}"
    return [f"{verdict}, because {arms} stopped on a plateau: raise patience to {patience}"]


def _compare_with_references(result: ExperimentResult, point: Point) -> list[str]:
    """Reports if no net beats a constant, or if another kind of model has the lowest error."""
    arms = result.candidate_arms
    family = [result.compare(arm, CONSTANT, point) for arm in arms]
    if not any(each.sign < 0 for each in adjust_comparisons(family)):
        return ["no net significantly beats a constant prediction"]
    best_mean = min(result.get_row(arm, point).mean or 0 for arm in arms)
    names = {row.arm for row in result.references}
    for name, label in {LINEAR: "a linear model", BOOSTING: BOOSTING}.items():
        mean = result.get_row(name, point).mean if name in names else None
        if mean is not None and mean <= best_mean:
            return [f"{label} does as well"]
    return []


def _describe_measured_value(result: ExperimentResult, point: Point) -> list[str]:
    return [
        f"measured as inputs, the train-only columns would give {_describe_difference(each)} error"
        for figure in list_value_figures(result, point)[2:]
        if (each := figure.comparison) and each.sign < 0
    ]


def _describe_difference(comparison: Comparison) -> str:
    fraction = comparison.relative_difference or 0.0
    return f"{format_percent(fraction)} {'less' if fraction < 0 else 'more'}"
