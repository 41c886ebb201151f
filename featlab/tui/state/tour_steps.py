"""The steps of the guided tour. Every number and verdict in a caption comes from the live run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from featlab._base.report import format_number, format_p_value
from featlab.experiments.result import Comparison
from featlab.experiments.summary import format_percent
lazy from featlab.tui.state.explorer import ExplorerState

_PENDING = "…"
_RHO = 0.5


@dataclass(frozen=True, eq=False)
class TourStep:
    title: str
    format_caption: Callable[[ExplorerState], str]
    """At most four lines of 78 columns, with the title."""
    prompt: str
    """The key to try, in at most 46 characters."""
    panel: str
    preset: str = "fig4"
    settings: Mapping[str, Any] = field(default_factory=dict)
    point: Mapping[str, Any] = field(default_factory=lambda: {"rho": _RHO})
    setting: str | None = None
    """The row of Setup to select."""
    prefers_full_screen: bool = True


def _compare_arms(state: ExplorerState, arm: str, baseline: str = "STD") -> Comparison | None:
    result = state.results.current
    if result is None or not {arm, baseline} <= set(result.arms):
        return None
    return result.compare(arm, baseline, state.selection.get_point())


def _describe_change(state: ExplorerState, arm: str, baseline: str = "STD") -> str:
    """Returns a phrase such as "STD+OUT has 2.1% less error"."""
    comparison = _compare_arms(state, arm, baseline)
    if comparison is None or (change := comparison.relative_difference) is None:
        return f"{arm} {_PENDING}"
    phrase = f"{arm} has {format_percent(change)} {'less' if change < 0 else 'more'} error"
    if comparison.verdict in ("better", "worse"):
        return phrase
    return phrase + (" so far" if state.training.is_busy else " (inconclusive)")


def _format_question(state: ExplorerState) -> str:
    return (
        "You have one extra feature, EF. The usual choice is to feed it in (STD+IN) or to drop it "
        "(STD, the baseline). But a net can also be taught to predict it, as an extra output "
        "beside the target (STD+OUT). Which gives the lowest error? These are the three nets."
    )


def _format_task(state: ExplorerState) -> str:
    config = state.selection.point_config
    return (
        "Predict a row's class from X. But the net never sees X, only four Gray-code bits, and has "
        f"just {config.train_rows} rows to learn to decode them. The extra feature EF is X plus "
        f"noise: its correlation ρ with X is {config.rho:g}."
    )


def _format_training(state: ExplorerState) -> str:
    result, summary = state.results.current, _PENDING
    if result is not None and "STD" in result.arms:
        row = result.get_row("STD", state.selection.get_point())
        epochs = sorted(fit.best_epoch for fit in row.fit_results)
        summary = f"near epoch {epochs[len(epochs) // 2]}, and scores {format_number(row.mean)}"
    return (
        "Lower is better. Error on unseen halt rows falls, then stalls or rises as the net "
        "memorises its training rows. Each net keeps its best epoch (the marker) and is scored on "
        f"separate test rows. STD does best {summary}."
    )


def _format_crossing(state: ExplorerState) -> str:
    rho = state.selection.point_config.rho
    return (
        "A clean feature (ρ = 1) is best as an input. But a noisy input passes its noise into "
        f"every prediction, so the curves cross. At ρ = {rho:g}, against STD: "
        f"{_describe_change(state, 'STD+IN')}, and {_describe_change(state, 'STD+OUT')}."
    )


def _format_mechanism(state: ExplorerState) -> str:
    def format_decoding(arm: str) -> str:
        history = state.inspector.get_history(arm) if arm in state.experiment.roles else None
        if history is None or not history.frames:
            return _PENDING
        return f"{history.get_frame(state.inspector.epoch).mean_decoding:.2f}"

    return (
        "To predict EF, the hidden layer must decode X, which the class needs too. EF's noise "
        "averages out over the training rows, and EF is never read when predicting. R² of X in "
        f"this trial: {format_decoding('STD+OUT')} for STD+OUT, {format_decoding('STD')} for STD. "
        "Trials vary widely."
    )


def _format_evidence(state: ExplorerState) -> str:
    comparison, evidence = _compare_arms(state, "STD+OUT"), _PENDING
    if comparison is not None and comparison.difference is not None:
        differences, p_value = comparison.differences, comparison.difference.p_value
        evidence = (
            f"{(differences < 0).sum()} of {len(differences)} (p-value {format_p_value(p_value)})"
        )
    return (
        "Each dot is a trial: fresh rows, shared by every arm. Left of the line beats STD. STD+OUT "
        f"wins {evidence}. Any output might help as mere noise, so a control predicts EF with its "
        f"rows shuffled. Against that, {_describe_change(state, 'STD+OUT', 'STD+SHUFFLED')}."
    )


def _format_failure(state: ExplorerState) -> str:
    return (
        "In its Table 1 the paper reports a 2.5% gain from an extra output. Here, against STD, "
        f"{_describe_change(state, 'STD+OUT')}. The likely cause: A+B is a "
        "weighted sum of the bits, so there is nothing hard to decode, and the extra output only "
        "competes for hidden units."
    )


def _format_payoff(state: ExplorerState) -> str:
    return (
        f"Here {state.selection.point_config.labelled_fraction:.0%} of the rows have a target. "
        "A teacher that sees the extra features labels the rest: "
        f"{_describe_change(state, 'STD+DISTILLED')}. With a teacher that does not, "
        f"{_describe_change(state, 'STD+SELF')}. Press O to try your own table."
    )


STEPS = (
    TourStep("The question.", _format_question, "t shows the weights of another trial", "wiring"),
    TourStep("The task.", _format_task, "↑↓ follow another row, ←→ change ρ", "data"),
    TourStep("Training.", _format_training, "t shows the error on the training rows", "curves"),
    TourStep(
        "Input or output?",
        _format_crossing,
        "← lowers ρ. Where do they cross?",
        "sweep",
        point={"rho": 1},
    ),
    TourStep("Why?", _format_mechanism, "Enter plays it, t shows another trial", "inside"),
    TourStep(
        "Is it real?",
        _format_evidence,
        "n repeats it all with a new seed",
        "trials",
        settings={"rho": _RHO, "arms": ["STD", "STD+IN", "STD+OUT", "STD+SHUFFLED"]},
    ),
    TourStep(
        "Where it fails.",
        _format_failure,
        "← lowers the extra output's loss weight",
        "setup",
        preset="table1",
        settings={"trials": 16},
        setting="extra_weight",
        prefers_full_screen=False,
    ),
    TourStep(
        "Where it pays.",
        _format_payoff,
        "→ labels more rows. Does the gain last?",
        "sweep",
        preset="scarce",
        settings={"arms": ["STD", "STD+DISTILLED", "STD+SELF"], "trials": 16},
        point={"labelled_fraction": 0.1},
    ),
)
