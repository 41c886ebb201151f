"""Formula tasks: what they draw, and what they refuse."""

import pickle
import re

import numpy as np
import pytest

from featlab import InputError
from featlab.datasets.formula.spec import parse_formula
from featlab.datasets.settings import DataSettings
from featlab.datasets.synthetic import SyntheticDataset
from featlab.datasets.task import SyntheticSettings
from featlab.datasets.tasks import TASKS

SECTION = {
    "variables": {"A": "uniform(-2, 2)", "B": "normal(0, 1)"},
    "extra": {"P": "A * B + noise * uniform(-1, 1)"},
    "target": "sin(A * B)",
}


def create_source(settings=None, **section):
    formula = parse_formula(SECTION | section)
    settings = DataSettings(task="formula", formula=formula, **settings or {})
    dataset = SyntheticDataset(settings.get_task())
    dataset.check_settings(settings)
    return dataset.create_source(settings)


def draw_halt_rows(source):
    samples = source.draw_samples(0, 0)[1]
    return samples, source.task.compute_extra_features(source.settings, samples)


def test_rows_follow_formulas():
    samples, (extra,) = draw_halt_rows(create_source({"noise": 3.0}))
    a, b = samples.latents
    assert np.array_equal(samples.target, np.sin(a * b))
    assert np.abs(a).max() < 2
    assert 2.9 < np.abs(extra - a * b).max() <= 3


@pytest.mark.parametrize(
    ("formula", "mean", "variance"),
    [
        ("uniform(1, 4)", 2.5, 0.75),
        ("normal(-1, 2)", -1, 4),
        ("lognormal(0, 0.5)", np.exp(0.125), np.expm1(0.25) * np.exp(0.25)),
        ("exponential(2)", 2, 4),
        ("bernoulli(0.2)", 0.2, 0.16),
        ("integers(1, 6)", 3.5, 35 / 12),
        ("normal(0, 1) - normal(0, 1)", 0, 2),
    ],
)
def test_distribution_moments(formula, mean, variance):
    source = create_source({"halt_rows": 100_000}, variables={"A": formula, "B": "A"})
    values = draw_halt_rows(source)[0].latents[0]
    assert values.mean() == pytest.approx(mean, abs=0.03)
    assert values.var() == pytest.approx(variance, rel=0.04)


def test_noise_levels_share_rows_and_draws():
    (samples, low), (other, high) = (
        draw_halt_rows(create_source({"noise": x})) for x in (1.0, 5.0)
    )
    product = samples.latents.prod(axis=0)
    assert np.array_equal(samples.latents, other.latents)
    assert high - product == pytest.approx(5 * (low - product))


def test_key_depends_only_on_what_a_net_uses():
    def get_identity(features, settings=None, **section):
        section = {"extra": {"P": "k * A + noise"}, "parameters": {"k": 1}} | section
        return create_source(settings, **section).restrict_to(features).identity

    baseline = get_identity("AB")
    assert get_identity("AB", {"noise": 2.0}, parameters={"k": 2}) == baseline
    assert get_identity("AB", extra={"P": "B"}) == baseline
    assert get_identity("AB", target="A") != baseline
    assert get_identity("ABP", {"noise": 2.0}) != get_identity("ABP")
    assert get_identity("ABP", parameters={"k": 2}) != get_identity("ABP")
    noisy_target = {"target": "A + normal(0, noise)"}
    assert get_identity("AB", {"noise": 2.0}, **noisy_target) != get_identity("AB", **noisy_target)


def test_binary_encoding_equals_paper_task():
    uniform = "uniform(-5, 5)"
    source = create_source(variables={"A": uniform, "B": uniform}, encoding="binary")
    latents = draw_halt_rows(source)[0].latents
    expected = TASKS["f1-f2"].encode_inputs(SyntheticSettings(), latents)
    assert np.array_equal(source.task.encode_inputs(source.settings, latents), expected)


def test_gray_encoding_has_four_inputs_per_variable():
    source = create_source(variables={"A": "uniform(0, 15)", "B": "15 - A"}, encoding="gray")
    inputs = source.task.encode_inputs(source.settings, np.array([[2.0], [13.0]]))
    assert inputs.tolist() == [[0, 0, 1, 1, 1, 0, 1, 1]]


def test_errors_are_in_target_units():
    source = create_source(target="1000 + 50 * A")
    data = source.load_trial(0, 0)
    assert data.train.target.std() == pytest.approx(1)
    restored = data.target_offset + data.scale * data.halt.target[0]
    assert restored == pytest.approx(source.draw_samples(0, 0)[1].target)


@pytest.mark.parametrize(
    ("section", "link", "output_count"),
    [
        ({"target": "A > B"}, "logistic", 1),
        ({"target": "bernoulli(sigmoid(A))"}, "logistic", 1),
        ({"target": "(A > -1) + (A > 1)", "classes": 3}, "softmax", 3),
        ({"target": "(A > -1) + (A > 1)"}, "linear", 1),
    ],
)
def test_classes(section, link, output_count):
    data = create_source(**section).load_trial(0, 0)
    assert (data.link, len(data.train.target)) == (link, output_count)


def test_true_function_averages_target_noise():
    source = create_source(
        variables={"A": "uniform(-3, 3)"}, extra={}, target="bernoulli(sigmoid(A))"
    )
    grid = source.get_function_grid(0, 0)
    expected = 1 / (1 + np.exp(-np.linspace(-3, 3, len(grid.values))))
    assert np.abs(grid.values - expected).max() < 0.1


def test_python_function_is_identified_by_its_values():
    def create(scale):
        return create_source(target=lambda A, B, rng: scale * A * B + rng.normal(size=len(A)))

    assert create(1).identity == create(1).identity != create(2).identity
    copy = pickle.loads(pickle.dumps(create(2)))
    assert copy.task.get_identity(copy.settings) == create(2).identity["task"]
    with pytest.raises(InputError, match="Make the same call from Python again"):
        parse_formula(copy.task.spec.to_dict())


def test_partial_section_changes_base():
    changed = parse_formula({"variables": {"B": "A"}}, parse_formula(SECTION)).to_dict()
    assert changed["variables"] == {"A": "uniform(-2, 2)", "B": "A"}
    assert changed["target"] == SECTION["target"]


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("__import__('os').getcwd()", "calls \"__import__('os').getcwd\""),
        ("open('notes.txt')", "calls 'open'"),
        ("A.shape", "'A.shape' is not allowed"),
        ("A[0]", "'A[0]' is not allowed"),
        ("[x for x in A]", "is not allowed"),
        ("(lambda: 1)()", "is not allowed"),
        ("(x := 1)", "is not allowed"),
        ("f'{A}'", "is not allowed"),
        ("'a' * 10", "is not a number"),
        ("1j", "is not a number"),
        ("1 << 100", "is not allowed"),
        ("A ^ 2", "Write a power as **"),
        ("A > 0 and B > 0", "(A > 0) & (B > 0)"),
        ("0 < A < 1", "chains comparisons"),
        ("A if B else 0", "where(condition, x, y)"),
        ("normal(0)", "takes normal(mean, sd)"),
        ("normal(0, sd=1)", "by position"),
        ("sine(A)", "Did you mean 'sin'?"),
        ("sin", "uses 'sin'"),
        ("P", "uses 'P', which is not defined before it"),
        ("A; B", "is not arithmetic"),
        ("", "is not arithmetic"),
        ("A+" * 400 + "A", "the limit is 300"),
        ("(" * 5000, "the limit is 1,000"),
        ("9**9**9**9", "gives inf"),
        ("9" * 900, "gives inf"),
        ("log(A)", "gives nan where A = -"),
        ("1 / (A - A)", "gives inf"),
        (lambda A: A[:2], "one number for each row"),
        (lambda C: C, "uses 'C'"),
        (["A"], "must be text"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else None,
)
def test_bad_formula_is_refused_by_name(target, message):
    with pytest.raises(InputError, match=re.escape(message)) as error:
        create_source(target=target)
    assert str(error.value).startswith("formula.target (")


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ({"extra": {"P": "sqrt(B)"}}, "formula.extra.P ('sqrt(B)') gives nan"),
        ({"extra": {"A": "B"}}, "defines 'A' twice"),
        ({"variables": {"A": "B", "B": "1"}}, "uses 'B', which is not defined before it"),
        ({"variables": {"noise": "1"}}, "reserved"),
        ({"variables": {"my A": "1"}}, "is not a name"),
        ({"variables": {f"A{index}": "1" for index in range(33)}}, "the limit is 32"),
        ({"variables": {}}, "needs variables and a target"),
        ({"parameters": {"k": float("nan")}}, "k must be a finite number"),
        ({"encoding": "grey"}, "must be one of raw, binary, gray"),
        ({"classes": 1}, "from 2 to 100"),
        ({"classes": 3}, "a class must be a whole number from 0 to 2"),
        ({"traget": "A"}, "Did you mean 'target'?"),
    ],
)
def test_bad_section_is_refused_by_key(section, message):
    with pytest.raises(InputError, match=re.escape(message)):
        create_source(**section)
