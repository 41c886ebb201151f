import numpy as np
import pytest

from featlab._base.errors import InputError
from featlab.paper import claims, reproduction
from featlab.paper.evidence import Evidence

NOISE = (0.0, 1.0, 2.0, 5.0, 10.0)


def draw_scores(mean, seed, spread=0.01):
    return mean + spread * np.random.default_rng(seed).normal(size=50)


def get_verdicts(claim_list, result):
    check = reproduction.ClaimCheck("synthetic", claim_list)
    return [reproduction.judge_claim(check, claim, result).verdict for claim in claim_list]


@pytest.fixture
def make_sweep(make_result):
    def make(as_input, as_output, points=NOISE, spread=0.01, **options):
        scores = {("STD", None): draw_scores(1, 0, spread)}
        for index, value in enumerate(points):
            scores["STD+IN", value] = draw_scores(as_input[index], 1 + index, spread)
            scores["STD+OUT", value] = draw_scores(as_output[index], 100 + index, spread)
        return make_result(scores, **options)

    return make


PAPER_SHAPE = ([0.7, 1.0, 1.2, 1.1, 1.02], [0.9, 0.92, 0.95, 0.98, 1.0])


def test_paper_shape_is_reproduced(make_sweep):
    assert set(get_verdicts(claims.FIGURE_2, make_sweep(*PAPER_SHAPE))) == {"reproduced"}


def test_opposite_shape_is_contradicted(make_sweep):
    verdicts = get_verdicts(
        claims.FIGURE_2, make_sweep([1.05, 0.9, 0.8, 0.7, 1.5], [1.1, 1.1, 1.1, 1.1, 1.6])
    )
    assert verdicts == ["contradicted", "reproduced", *["contradicted"] * 5]


def test_noisy_or_cut_short_trials_are_unclear(make_sweep):
    assert set(get_verdicts(claims.FIGURE_2, make_sweep(*PAPER_SHAPE, spread=2.0))) == {"unclear"}
    arms = ["STD", "STD+IN"]
    assert set(get_verdicts(claims.FIGURE_2, make_sweep(*PAPER_SHAPE, cut_short=arms))) == {
        "unclear"
    }


@pytest.mark.parametrize(
    ("as_input", "as_output", "spread", "expected"),
    [
        (1.0, 0.975, 0.01, ["reproduced", "reproduced", "reproduced"]),
        (1.1, 0.8, 0.01, ["contradicted", "reproduced", "contradicted"]),
        (1.0, 1.0, 0.3, ["unclear", "unclear", "unclear"]),
    ],
)
def test_direction_size_and_equivalence(make_sweep, as_input, as_output, spread, expected):
    assert (
        get_verdicts(claims.TABLE_1, make_sweep([as_input], [as_output], [None], spread))
        == expected
    )


def test_sweep_intervals_are_simultaneous(make_result):
    def has_false_positive(seed):
        rng = np.random.default_rng(seed)
        scores = {(arm, at): 10 + rng.normal(size=10) for arm in "ab" for at in range(10)}
        return any(
            c.low > 0 or c.high < 0 for c in Evidence(make_result(scores)).list_changes("a", "b")
        )

    assert sum(map(has_false_positive, range(200))) <= 18


def test_crossing_interval_covers_true_value(make_sweep):
    points = np.linspace(0, 1, 5)
    result = make_sweep(1.07 - 0.1 * points, [1.0] * 5, points.tolist())
    value, low, high = Evidence(result).find_crossing("STD+OUT", "STD+IN")
    assert 0.6 < low < value < high < 0.8


def test_verdict_that_longer_training_changes_is_withheld(make_result):
    scores = {
        (arm, None): draw_scores(mean, seed)
        for seed, (arm, mean) in enumerate({"STD": 1, "STD+IN": 1, "STD+OUT": 1.2}.items())
    }

    def get_verdict(probe_factor):
        probes = {"STD+OUT": probe_factor * scores["STD+OUT", None][:3]}
        return get_verdicts(claims.TABLE_1, make_result(scores, probes=probes))[1]

    assert [get_verdict(0.95), get_verdict(0.7)] == ["contradicted", "unclear"]


def test_all_nine_claims_are_tested():
    assert {claim.number for check in reproduction.CLAIM_CHECKS for claim in check.claims} == {
        *range(1, 10)
    }


def test_fixed_settings_are_refused(store):
    with pytest.raises(InputError, match="noise"):
        reproduction.ReproductionJob({"noise": 3}, store)
