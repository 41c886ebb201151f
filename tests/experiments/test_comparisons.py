import json

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from featlab.stats import adjust_p_values, compute_ratio_interval, estimate_mean
from featlab.training.forward import apply_link
from featlab.training.result import Predictions, compute_test_metrics

RNG = np.random.default_rng(0)
BASE = 1 + 0.2 * RNG.random(20)
BETTER = BASE - 0.1 + 0.02 * RNG.normal(size=20)
STD, OUT, SHUFFLED = ("STD", None), ("STD+OUT", None), ("STD+SHUFFLED", None)


def shift_to_p_value(p_value):
    """Returns scores below BASE whose paired test against it gives `p_value`."""
    noise = 0.02 * stats.zscore(np.arange(20.0), ddof=1)
    return BASE + noise - stats.t.isf(p_value / 2, 19) * 0.02 / np.sqrt(20)


def test_comparison_is_paired_t_test(make_result):
    comparison = make_result({STD: BASE, OUT: BETTER}).compare("STD+OUT", "STD")
    expected = stats.ttest_rel(BETTER, BASE)
    assert comparison.p_value == pytest.approx(expected.pvalue)
    assert comparison.difference.get_interval() == pytest.approx(expected.confidence_interval())
    assert comparison.verdict == "better"


def test_ratio_interval_ends_where_paired_test_rejects():
    for ratio in compute_ratio_interval(BETTER, BASE, 0.95):
        assert stats.ttest_rel(BETTER, ratio * BASE).pvalue == pytest.approx(0.05)


def test_overlap_bounds_standard_error():
    differences = RNG.normal(size=10_000)
    assert estimate_mean(differences).standard_error == pytest.approx(0.01, rel=0.05)
    assert estimate_mean(differences, overlap=0.25).standard_error == pytest.approx(0.5, rel=0.05)


def test_minimum_detectable_effect_has_80_percent_power():
    samples = RNG.normal(size=(2000, 30))
    effect = np.mean([estimate_mean(each).minimum_detectable_effect for each in samples])
    power = np.mean([estimate_mean(each + effect).p_value < 0.05 for each in samples])
    assert power == pytest.approx(0.8, abs=0.04)


def test_few_groups_limit_degrees_of_freedom(make_result):
    scores = {STD: BASE, OUT: shift_to_p_value(0.03)}
    many, five = (make_result(scores, cluster_count=n).compare("STD+OUT", "STD") for n in (99, 5))
    assert (many.verdict, five.verdict) == ("better", "unclear")
    assert five.p_value == pytest.approx(2 * stats.t.sf(stats.t.isf(0.015, 19), 4))


def test_holm_adjustment():
    assert adjust_p_values([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])


@pytest.mark.parametrize("family", ["arms", "points"])
@pytest.mark.parametrize(("p_value", "is_claimed"), [(0.03, False), (0.01, True)])
def test_summary_uses_holm(make_result, family, p_value, is_claimed):
    keys = [(f"arm {i}", None) if family == "arms" else ("arm 0", i) for i in range(3)]
    scores = [shift_to_p_value(each) for each in (p_value, 0.9, 0.9)]
    result = make_result({STD: BASE, **dict(zip(keys, scores, strict=True))})
    assert result.comparisons[0].verdict == "better"
    assert result.sentence().startswith(("arm 0 has", "arm 0 beats")) == is_claimed
    assert ("after Holm's correction" in result.sentence()) != is_claimed


def test_unfinished_run_uses_leading_trials(make_result):
    result = make_result({STD: BASE, OUT: [*BETTER[:5], None, *BETTER[6:]]})
    assert result.get_row("STD").mean == pytest.approx(BASE[:5].mean())
    assert result.compare("STD+OUT", "STD").verdict == "unclear"
    assert result.sentence().startswith("So far (5 of 20 trials)")


def test_diverged_arm_gets_no_verdict(make_result):
    result = make_result({STD: BASE, OUT: [np.nan, *BETTER[1:]]})
    report = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert report["results"][1]["diverged"] == 1
    assert report["comparisons"][0]["verdict"] == "unclear"
    assert "diverged" in result.sentence()


def test_cut_short_arm_is_named(make_result):
    result = make_result({STD: BASE, OUT: BETTER}, cut_short=["STD"])
    assert "STD was cut short" in result.sentence()


@pytest.mark.parametrize(
    ("scores", "probes", "expected"),
    [
        (BASE[::-1], {"STD+OUT": 0.8 * BASE[:-4:-1]}, ("unclear", "plateau")),
        (BASE[::-1], {"STD+OUT": BASE[:-4:-1] - 0.1, "STD": BASE[:3] - 0.1}, ("unclear", None)),
        (BETTER, {"STD": BASE[:3] - 0.1}, ("unclear", "plateau")),
        (BETTER, {"STD": BASE[:3] - 0.03}, ("better", None)),
        (BETTER, {"STD+OUT": BETTER[:3] - 0.1}, ("better", None)),
        (BETTER, {"STD": [np.nan] * 3}, ("better", None)),
    ],
)
def test_plateau_withholds_only_affected_verdicts(make_result, scores, probes, expected):
    result = make_result({STD: BASE, OUT: scores}, probes=probes)
    comparison = result.compare("STD+OUT", "STD")
    assert (comparison.verdict, comparison.caveat) == expected
    assert ("plateau: raise patience to 400" in result.sentence()) == (expected[1] == "plateau")


def test_no_verdict_before_probes_finish(make_result):
    result = make_result({STD: BASE, OUT: BETTER}, probes={"STD": [None]})
    assert result.compare("STD+OUT", "STD").caveat == "unfinished"


@pytest.mark.parametrize(("shuffled", "verdict"), [(BASE, "better"), (BETTER, "unclear")])
def test_output_must_beat_its_control(make_result, shuffled, verdict):
    scores = {STD: BASE, OUT: BETTER, SHUFFLED: shuffled}
    result = make_result(scores, overlap=0.25, controls={"STD+OUT": "STD+SHUFFLED"})
    assert result.compare("STD+OUT", "STD").verdict == verdict
    assert ("no credit" in result.sentence()) == (verdict == "unclear")


def test_inconclusive_summary_gives_detectable_effect(make_result):
    summary = make_result({STD: BASE, OUT: BASE[::-1]}).sentence()
    assert "no significant difference from STD (minimum detectable effect" in summary


@pytest.mark.parametrize("classes", [2, 4])
def test_class_scores_match_scikit_learn(classes):
    labels = RNG.integers(classes, size=300)
    one_hot = np.eye(classes)[:, labels]
    raw = (one_hot + RNG.normal(size=one_hot.shape)).round(1)  # Rounded, to make ties.
    predictions = Predictions(raw, one_hot, "softmax", 1.0)
    if classes == 2:
        predictions = Predictions(raw[1:], one_hot[1:], "logistic", 1.0)
    probabilities = apply_link(predictions.raw, predictions.link).T
    scored = probabilities[:, 1] if classes == 2 else probabilities
    scores = compute_test_metrics(predictions)
    assert scores["score"] == pytest.approx(metrics.log_loss(labels, probabilities))
    assert scores["auc"] == pytest.approx(metrics.roc_auc_score(labels, scored, multi_class="ovr"))
    assert scores["brier"] == pytest.approx(metrics.brier_score_loss(labels, scored))
    assert scores["confusion"] == metrics.confusion_matrix(labels, probabilities.argmax(1)).tolist()
