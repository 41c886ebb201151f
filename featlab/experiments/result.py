"""A run's fits as rows and paired comparisons."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
lazy import pandas as pd
lazy from matplotlib.axes import Axes

from featlab._base.errors import InputError
from featlab._base.text import format_count, format_value
from featlab.experiments.arms import get_arm
from featlab.experiments.comparison import Comparison
from featlab.experiments.condition_result import ConditionResult
from featlab.experiments.convergence import estimate_remaining_gain
from featlab.experiments.plan import BASELINE_ARM, INPUT_ARM, OUTPUT_ARM, Condition, Plan
from featlab.experiments.point import NO_POINT, Point, Value
from featlab.training.result import FitResult, get_metric
lazy from featlab.experiments.figures.rendering import plot_result
lazy from featlab.experiments.figures.view import create_figure_view
lazy from featlab.experiments.frames import FRAME_BUILDERS
lazy from featlab.experiments.report import build_result_dict, build_result_records, render_result
lazy from featlab.experiments.summary import summarise_result

type PointLike = Mapping[str, Value] | Value | None


@dataclass(frozen=True, repr=False)
class ExperimentResult:
    """The scores of a run, and the paired comparisons of its arms. Lower scores are better.

    `featlab.run` and `featlab.compare` return one. Printing it gives the text report.

    Attributes
    ----------
    arms : list of str
        The names of the arms, in the experiment's order.
    baseline : str
        The arm that the others are compared with: STD, or else the first.
    metric : str
        "rmse" or "cross_entropy".
    is_complete : bool
        False if the run ended before all of its trials had finished.
    run_id : int or None
        The run's number in `featlab runs`.

    Examples
    --------
    >>> import featlab
    >>> result = featlab.run("fig4", rho=[0, 1], trials=3, epochs=40)
    >>> result.arms, result.metric
    (['STD', 'STD+IN', 'STD+OUT'], 'cross_entropy')
    >>> result.compare("STD+OUT", "STD+IN", {"rho": 1}).differences.shape
    (3,)
    """

    plan: Plan
    fit_results: Mapping[str, Mapping[int, FitResult]]
    live_curves: Mapping[str, Mapping[int, np.ndarray]] = field(default_factory=dict)
    """The curves so far of nets that are still training."""
    run_id: int | None = None
    chosen_baseline: str | None = None
    _row_cache: dict[tuple, ConditionResult] = field(default_factory=dict, init=False)

    @property
    def metric(self) -> str:
        return get_metric(self.plan.classes).key

    @property
    def metric_name(self) -> str:
        return get_metric(self.plan.classes).name

    @cached_property
    def arms(self) -> list[str]:
        return [each.arm for each in self.plan.list_conditions(NO_POINT) if not each.is_reference]

    @cached_property
    def candidate_arms(self) -> list[str]:
        """The arms that can win: all but the controls, unless that leaves nothing to compare."""
        arms = [arm for arm in self.arms if arm == self.baseline or not get_arm(arm).is_control]
        return arms if len(arms) > 1 else self.arms

    @cached_property
    def baseline(self) -> str:
        preferred = (self.chosen_baseline, BASELINE_ARM, *self.arms)
        return next(arm for arm in preferred if arm in self.arms)

    @cached_property
    def planned_trial_count(self) -> int:
        return max(condition.trial_count for condition in self.plan.conditions)

    @cached_property
    def trial_count(self) -> int:
        """The leading trials that are finished at every point."""
        return self.count_trials(NO_POINT)

    @cached_property
    def is_complete(self) -> bool:
        needs = self.plan.trial_counts.items()
        return all(self._leading_counts[key] >= count for key, count in needs)

    @property
    def trial_count_text(self) -> str:
        planned = format_count(self.planned_trial_count, "trial")
        is_full = self.trial_count == self.planned_trial_count
        return planned if is_full else f"{self.trial_count} of {planned}"

    @cached_property
    def rows(self) -> list[ConditionResult]:
        conditions = (each for each in self.plan.conditions if not each.is_reference)
        return [self.get_row(each.arm, each.point) for each in conditions]

    @cached_property
    def references(self) -> list[ConditionResult]:
        """For a table: simple models, and the value of its train-only columns."""
        conditions = (each for each in self.plan.conditions if each.is_reference)
        return [self.get_row(each.arm, each.point) for each in conditions]

    @cached_property
    def comparisons(self) -> list[Comparison]:
        """Each arm against the baseline, and STD+OUT against STD+IN and its shuffled control."""
        pairs = [(arm, self.baseline) for arm in self.arms if arm != self.baseline]
        if OUTPUT_ARM in self.arms and self.baseline != OUTPUT_ARM:
            shuffled = [arm for arm in self.arms if get_arm(arm).extra_role == "shuffled"]
            rivals = (arm for arm in (INPUT_ARM, *shuffled) if arm in self.arms)
            pairs += [(OUTPUT_ARM, rival) for rival in rivals if rival != self.baseline]
        distinct: dict[tuple[tuple[str, str], Point], None] = {}
        for point in self.plan.points:
            for arms in pairs:
                first, second = (self.plan.get_condition(arm, point) for arm in arms)
                distinct[arms, first.point | second.point] = None
        return [self.compare(*arms, point) for arms, point in distinct]

    def count_trials(self, point: Point) -> int:
        """Counts the leading trials that every arm has finished at all points that match `point`.

        Nets that stop early finish first and are a biased sample, so statistics use only these.
        """
        return min(self._trial_counts[each] for each in self.plan.list_matching_points(point))

    def get_row(self, arm: str, point: PointLike = None) -> ConditionResult:
        """Returns an arm's trials. A swept setting that `point` omits takes its first value."""
        point = self._parse_point(point)
        condition = self.plan.get_condition(arm, point)
        return self._get_row(condition, condition.key, self.count_trials(point | condition.point))

    def compare(self, arm: str, against: str, point: PointLike = None) -> Comparison:
        """Compare two arms on the same trials, without correction for multiple comparisons.

        Parameters
        ----------
        arm, against : str
            The names of the arms.
        point : mapping or scalar, optional
            The value of each swept setting. If only one is swept, its value is enough.

        Returns
        -------
        Comparison
            With `difference`, `relative_difference`, `p_value`, `verdict` and `caveat`.
        """
        point = self._parse_point(point)
        for name in (arm, against):
            point |= self.plan.get_condition(name, point).point
        row, baseline_row = self.get_row(arm, point), self.get_row(against, point)
        is_against_baseline = against in (self.baseline, BASELINE_ARM)
        control_key = row.condition.control_key if is_against_baseline else None
        control = control_key and self._get_row(row.condition, control_key, len(row.fit_results))
        return Comparison(
            row,
            baseline_row,
            difference=row.estimate_difference(baseline_row),
            control_difference=row.estimate_difference(control) if control else None,
            needs_control=control_key is not None,
            is_final=self.is_complete,
        )

    def sentence(self, at: PointLike = None) -> str:
        """Summarise the results in one sentence, with Holm's correction over its comparisons.

        Parameters
        ----------
        at : mapping or scalar, optional
            One point, as for `compare`. By default the summary covers all points.

        Returns
        -------
        str
        """
        return summarise_result(self, self._parse_point(at))

    def to_dict(self) -> dict[str, Any]:
        """Return the results as `--format json` prints them.

        Returns
        -------
        dict
        """
        return build_result_dict(self)

    def to_frame(self, kind: Literal["results", "trials", "curves"] = "results") -> pd.DataFrame:
        """Return the results in long format, with a column for each swept setting.

        Parameters
        ----------
        kind : {"results", "trials", "curves"}
            One row for each arm and point, with its comparison against the baseline; for each
            trial; or for each halt check of each trial.

        Returns
        -------
        pandas.DataFrame

        Examples
        --------
        >>> import featlab
        >>> result = featlab.run("fig4", rho=0.5, trials=3, epochs=40)
        >>> len(result.to_frame()), len(result.to_frame("trials"))
        (3, 9)
        """
        if kind == "results":
            return pd.DataFrame(build_result_records(self))
        if kind not in FRAME_BUILDERS:
            raise InputError(f"kind must be results, trials or curves, not {format_value(kind)}.")
        return FRAME_BUILDERS[kind](self)

    def plot(
        self,
        kind: Literal["curves", "trials", "sweep", "grid", "winner"] | None = None,
        ax: Axes | None = None,
        *,
        at: PointLike = None,
        arm: str | None = None,
        baseline: str | None = None,
        paired: bool = False,
    ) -> Axes:
        """Draw the results with matplotlib, which the `figures` extra installs.

        Parameters
        ----------
        kind : {"curves", "trials", "sweep", "grid", "winner"}, optional
            "grid" maps a paired difference, and "winner" the best arm. The default depends on
            the number of swept settings.
        ax : matplotlib.axes.Axes, optional
            By default, those of a new figure.
        at : mapping or scalar, optional
            The point to draw, as for `compare`.
        arm, baseline : str, optional
            The arms of a paired difference.
        paired : bool
            Draw a sweep as differences from the baseline.

        Returns
        -------
        matplotlib.axes.Axes
        """
        view = create_figure_view(kind, self._parse_point(at), arm, baseline, paired)
        return plot_result(self, view, ax)

    def __repr__(self) -> str:
        return render_result(self, "text")

    @cached_property
    def _leading_counts(self) -> dict[str, int]:
        """For each store key, the number of trials before the first unfinished one."""
        return {
            key: next((trial for trial in range(need) if trial not in self.fit_results[key]), need)
            for key, need in self.plan.trial_counts.items()
        }

    @cached_property
    def _trial_counts(self) -> dict[Point, int]:
        """A point whose trials are all finished counts as `planned_trial_count`."""

        def count_at(point: Point) -> int:
            counts = [
                self._leading_counts[key]
                for condition in self.plan.list_conditions(point)
                for key in filter(None, (condition.key, condition.control_key))
                if self._leading_counts[key] < condition.trial_count
                and key not in self.plan.deferred_keys
            ]
            return min(counts, default=self.planned_trial_count)

        return {point: count_at(point) for point in self.plan.points}

    def _get_row(self, condition: Condition, key: str, trial_count: int) -> ConditionResult:
        cache_key = (condition.arm, condition.point, key, trial_count)
        if cache_key not in self._row_cache:
            count = min(trial_count, condition.trial_count, self._leading_counts[key])
            results = self._list_trials(key, count)
            gain, probe = 0.0, condition.probe
            if probe and key == condition.key and self.is_complete:
                gain = estimate_remaining_gain(results, self._list_trials(*probe[:2]))
            self._row_cache[cache_key] = ConditionResult(self.plan, condition, results, gain)
        return self._row_cache[cache_key]

    def _list_trials(self, key: str, trial_count: int) -> list[FitResult]:
        return [self.fit_results[key][trial] for trial in range(trial_count)]

    def _parse_point(self, point: PointLike) -> Point:
        sweeps = dict(self.plan.sweeps)
        if point is None or not sweeps:
            return NO_POINT
        if not isinstance(point, Mapping):
            if self.plan.is_grid:
                raise InputError(f"A point of this grid is a mapping with {' and '.join(sweeps)}.")
            point = dict.fromkeys(sweeps, point)
        for key, value in point.items():
            if value not in sweeps.get(key, ()):
                raise InputError(f"This run has no point with {key} = {format_value(value)}.")
        return frozendict(point)
