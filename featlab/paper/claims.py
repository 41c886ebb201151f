"""The paper's nine claims. Direction and size are judged separately."""

from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import NamedTuple

from featlab.paper.evidence import (
    Change,
    Evidence,
    Verdict,
    get_verdict,
    judge_all_below,
    judge_any_above,
    judge_any_below,
)

STD, IN, OUT, BOTH = "STD", "STD+IN", "STD+OUT", "STD+BOTH"
EQUIVALENCE_MARGIN = 0.02
"""A claim of no difference or no harm needs the whole interval within this relative change."""
CROSSING_TOLERANCE = 0.1
"""A crossing matches the paper's if its whole interval lies within this distance."""
PAPER_CROSSING = 0.75
PAPER_GAIN = 0.025
PAPER_HIDDEN = 16

type Judgement = tuple[str, Verdict]
"""What was measured, and the verdict."""

_get_mean = attrgetter("mean")


class Claim(NamedTuple):
    number: int
    statement: str
    paper: str
    judge: Callable[[Evidence], Judgement]


def _judge_input_equivalence(evidence: Evidence) -> Judgement:
    (change,) = evidence.list_changes(IN, STD)
    margin = EQUIVALENCE_MARGIN
    is_inside = change.low > -margin and change.high < margin
    return str(change), get_verdict(is_inside, change.low > margin or change.high < -margin)


def _judge_output_gain(evidence: Evidence) -> Judgement:
    (change,) = evidence.list_changes(OUT, STD, evidence.values[:1])
    return str(change), judge_all_below([change])


def _judge_output_gain_size(evidence: Evidence) -> Judgement:
    (change,) = evidence.list_changes(OUT, STD)
    is_covered = change.low <= -PAPER_GAIN <= change.high
    return str(change), get_verdict(is_covered and change.high < 0, not is_covered)


def _judge_capacity(evidence: Evidence) -> Judgement:
    largest, arms = evidence.values[-1], (STD, IN, OUT)
    changes = [
        evidence.compute_change(
            evidence.get_row(arm, largest), evidence.get_row(arm, PAPER_HIDDEN), len(arms)
        )
        for arm in arms
    ]
    details = "; ".join(f"{arm} {change}" for arm, change in zip(arms, changes, strict=True))
    return f"{PAPER_HIDDEN} to {largest:g} units: {details}", judge_all_below(changes)


def _judge_clean_input(evidence: Evidence) -> Judgement:
    changes = [*evidence.list_changes(IN, arm, evidence.values[:1], 2) for arm in (STD, OUT)]
    return f"against the next best: {max(changes, key=_get_mean)}", judge_all_below(changes)


def _judge_noisy_input(evidence: Evidence) -> Judgement:
    changes = evidence.list_changes(IN, STD, evidence.values[1:])
    return str(max(changes, key=_get_mean)), judge_any_above(changes)


def _judge_input_recovery(evidence: Evidence) -> Judgement:
    *earlier, last = evidence.values
    harmful = [each.value for each in evidence.list_changes(IN, STD, earlier) if each.mean > 0]
    if not harmful:
        return "no harm before the last point", "unclear"
    last_row = evidence.get_row(IN, last)
    changes = {
        value: evidence.compute_change(last_row, evidence.get_row(IN, value), len(earlier))
        for value in harmful
    }
    start = min(changes, key=lambda value: changes[value].mean)
    return f"from {start:g} to {last:g}: {changes[start]}", judge_any_below([*changes.values()])


def _judge_crossing_exists(evidence: Evidence) -> Judgement:
    changes = evidence.list_changes(OUT, IN)
    is_shown = changes[0].low > 0 and any(each.high < 0 for each in changes)
    is_refuted = judge_any_below(changes) == "contradicted" or changes[0].high < 0
    return str(evidence.find_crossing(IN, OUT)), get_verdict(is_shown, is_refuted)


def _judge_output_lead(min_lead: float, evidence: Evidence) -> Judgement:
    changes = evidence.list_changes(OUT, IN)
    return str(min(changes, key=_get_mean)), judge_any_below(changes, -min_lead)


def _judge_worst(changes: list[Change], bound: float = 0.0) -> Judgement:
    return f"at worst {max(changes, key=_get_mean)}", judge_all_below(changes, bound)


def _judge_output_harmless(evidence: Evidence) -> Judgement:
    return _judge_worst(evidence.list_changes(OUT, STD), EQUIVALENCE_MARGIN)


def _judge_crossing_location(evidence: Evidence) -> Judgement:
    crossing = evidence.find_crossing(OUT, IN)
    low, high = PAPER_CROSSING - CROSSING_TOLERANCE, PAPER_CROSSING + CROSSING_TOLERANCE
    is_near = crossing.low >= low and crossing.high <= high
    return str(crossing), get_verdict(is_near, crossing.low > high or crossing.high < low)


def _judge_output_below_crossing(evidence: Evidence) -> Judgement:
    values = [value for value in evidence.values if value < PAPER_CROSSING]
    return _judge_worst(evidence.list_changes(OUT, IN, values))


def _list_changes_from_better_role(evidence: Evidence) -> list[Change]:
    """At each point, takes the less favourable of STD+BOTH's two comparisons."""
    by_role = (evidence.list_changes(BOTH, arm, family_size=2) for arm in (IN, OUT))
    return [
        Change(max(a.mean, b.mean), max(a.low, b.low), max(a.high, b.high), a.value)
        for a, b in zip(*by_role, strict=True)
    ]


def _judge_both_harmless(evidence: Evidence) -> Judgement:
    return _judge_worst(_list_changes_from_better_role(evidence), EQUIVALENCE_MARGIN)


def _judge_both_gain(evidence: Evidence) -> Judgement:
    changes = _list_changes_from_better_role(evidence)
    return str(min(changes, key=_get_mean)), judge_any_below(changes)


TABLE_1 = (
    Claim(1, "STD+IN does not differ from STD", "-0.2% (ns)", _judge_input_equivalence),
    Claim(2, "STD+OUT beats STD", "p = 0.013", _judge_output_gain),
    Claim(2, "STD+OUT gains about 2.5% on STD", "-2.6%", _judge_output_gain_size),
)
CAPACITY = (Claim(3, "More hidden units help every arm", "stated", _judge_capacity),)
FIGURE_2 = (
    Claim(4, "With no noise STD+IN is best", "plotted", _judge_clean_input),
    Claim(5, "At some noise STD+IN is worse than STD", "plotted", _judge_noisy_input),
    Claim(5, "With more noise STD+IN turns back", "plotted", _judge_input_recovery),
    Claim(6, "Past a crossing STD+OUT beats STD+IN", "plotted", _judge_crossing_exists),
    Claim(
        6, "STD+OUT leads STD+IN by over 5% somewhere", "over 5%", partial(_judge_output_lead, 0.05)
    ),
    Claim(7, "With no noise STD+OUT beats STD", "plotted", _judge_output_gain),
    Claim(7, "STD+OUT never hurts", "stated", _judge_output_harmless),
)
FIGURE_4 = (
    Claim(8, "The curves cross near ρ = 0.75", "0.75", _judge_crossing_location),
    Claim(8, "Below ρ = 0.75 STD+OUT beats STD+IN", "plotted", _judge_output_below_crossing),
    Claim(
        8,
        "STD+OUT leads STD+IN by over 2.5% somewhere",
        "over 2.5%",
        partial(_judge_output_lead, 0.025),
    ),
)
OPEN_QUESTION = (
    Claim(9, "STD+BOTH keeps up with the better role", "a hope", _judge_both_harmless),
    Claim(9, "STD+BOTH beats both roles somewhere", "a hope", _judge_both_gain),
)
