"""Runs the presets behind the paper's claims, and judges each claim as its run ends."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from featlab._base.errors import InputError
from featlab.execution.executors import Executor
from featlab.execution.progress import EtaEstimator, Progress
from featlab.execution.scheduler import JobControl
from featlab.experiments.experiment import Experiment, load_experiment
from featlab.experiments.presets import load_preset
from featlab.experiments.result import ExperimentResult
from featlab.experiments.run import RunJob
from featlab.experiments.store import RunStore
from featlab.paper import claims
from featlab.paper.claims import Claim
from featlab.paper.evidence import Evidence, NoVerdictError
from featlab.paper.scorecard import Finding, Scorecard

TUNED = "tuned for STD"
# The claims name these, so a change to one would leave nothing to judge.
FIXED_SETTINGS = ("task", "table", "formula", "arms", "noise", "rho", "hidden")


class ClaimCheck(NamedTuple):
    preset: str
    claims: tuple[Claim, ...]
    variant: str = ""
    changes: Mapping[str, Any] = {}


# A preset's settings may leave STD worse than it could be, so each is tested again with those that
# were best for STD alone, on seeds from 1001 up. These nets train long, so their sweeps are short.
_TUNED_TABLE_1 = {
    "squeeze": 0.005,
    "input_coding": "-1/+1",
    "learning_rate": 0.3,
    "check_every": 50,
    "epochs": 100_000,
    "tolerance": 0.005,
}
_TUNED_FIGURE_2A = {"squeeze": 0.0, "check_every": 100, "tolerance": 0.05, "noise": [0, 1, 3, 10]}
CLAIM_CHECKS = (
    ClaimCheck("table1", claims.TABLE_1),
    ClaimCheck("table1", claims.TABLE_1, TUNED, _TUNED_TABLE_1),
    ClaimCheck("capacity", claims.CAPACITY),
    ClaimCheck("capacity", claims.CAPACITY, TUNED, {**_TUNED_TABLE_1, "hidden": [16, 64]}),
    ClaimCheck("fig2a", claims.FIGURE_2),
    ClaimCheck("fig2a", claims.FIGURE_2, TUNED, _TUNED_FIGURE_2A),
    ClaimCheck("fig2b", claims.FIGURE_2),
    ClaimCheck(
        "fig2b",
        claims.FIGURE_2,
        TUNED,
        {"squeeze": 0.1, "input_coding": "-1/+1", "noise": [0, 0.2, 0.4, 1, 3, 10]},
    ),
    ClaimCheck("fig4", claims.FIGURE_4),
    ClaimCheck("fig4", claims.FIGURE_4, TUNED, {"init_range": 1.0}),
    ClaimCheck("both", claims.OPEN_QUESTION),
    ClaimCheck("both", claims.OPEN_QUESTION, "one split net", {"both_method": "split"}),
)


class ReproductionJob:
    def __init__(
        self, settings: Mapping[str, Any], store: RunStore, control: JobControl | None = None
    ) -> None:
        for key, value in settings.items():
            if key in FIXED_SETTINGS or isinstance(value, list | tuple | range):
                raise InputError(f"The claims fix {key}, or need one value of it. Try featlab run.")
        self.control, self._store = control or JobControl(), store
        self._experiments = [
            load_experiment(load_preset(check.preset), {**check.changes, **settings})
            for check in CLAIM_CHECKS
        ]
        self._findings: list[Finding] = []
        self._is_complete = False

    def iter_progress(self, executor: Executor) -> Iterator[Progress]:
        costs = list(map(_estimate_experiment_cost, self._experiments))
        eta, finished_cost = EtaEstimator(), 0.0
        for check, experiment, cost in zip(CLAIM_CHECKS, self._experiments, costs, strict=True):
            if self.control.is_stopped:
                return
            job = RunJob(experiment, self._store, control=self.control)
            phase = ", ".join(filter(None, (check.preset, check.variant)))
            for progress in job.iter_progress(executor):
                fraction = (finished_cost + cost * progress.fraction) / sum(costs)
                yield eta.get_progress(phase, fraction)
            if job.status != "done":
                return
            result = job.get_result()
            self._findings += [judge_claim(check, claim, result) for claim in check.claims]
            finished_cost += cost
        self._is_complete = True
        yield Progress("done", 1.0)

    def get_result(self) -> Scorecard:
        """Returns the claims judged so far."""
        return Scorecard(list(self._findings), self._is_complete)


def judge_claim(check: ClaimCheck, claim: Claim, result: ExperimentResult) -> Finding:
    """Withholds a verdict that longer training would change."""
    try:
        measured, verdict = claim.judge(Evidence(result))
        if claim.judge(Evidence(result, is_shifted=True))[1] != verdict:
            measured, verdict = f"{measured}; no verdict: stopped on a plateau", "unclear"
    except NoVerdictError as error:
        measured, verdict = f"no verdict: {error}", "unclear"
    return Finding(
        check.preset, check.variant, claim.number, claim.statement, claim.paper, measured, verdict
    )


def _estimate_experiment_cost(experiment: Experiment) -> float:
    trial_counts, groups = experiment.plan.trial_counts, experiment.fit_groups
    return sum(count * groups[key].cost for key, count in trial_counts.items())
