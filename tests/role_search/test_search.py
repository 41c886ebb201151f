"""The tables have 300 rows and similar encoded widths, so that few net shapes are compiled."""

import json
import tomllib

import numpy as np
import pytest

from featlab import api
from featlab._base.errors import InputError
from featlab.api.tables import describe_table
from featlab.datasets.leakage import LeakageError
from featlab.ensemble.cross_validation import CrossValidator
from featlab.role_search import search
from featlab.role_search.evaluation import RoleEvaluator
from featlab.role_search.outputs import OutputSelection

ROW_COUNT = 300
NARROW_NAMES = ["junk1", "junk2", "a", "b", "y"]
WIDE_NAMES = [*(f"x{index}" for index in range(26)), "y"]


def get_columns(advice):
    return {column.name: column for column in advice.columns}


def compute_log_loss(model, frame):
    return -np.log(model.predict_proba(frame)[np.arange(len(frame)), frame.y]).mean()


@pytest.fixture(scope="module")
def planted(make_frame):
    """`clean` is the target without its noise, and `static` is useless."""
    frame = make_frame(ROW_COUNT, ["static", *NARROW_NAMES])
    clean = 1.5 * np.sin(2.5 * frame.a) * frame.b + frame.a + frame.b
    return frame.assign(clean=clean, y=clean + 1.5 * frame.y, same=1)


@pytest.fixture(scope="module")
def planted_advice(run_search, planted):
    return run_search(planted, train_only=["static", "clean"])


@pytest.fixture(scope="module")
def clinical(make_frame):
    """Training and new rows. Three measurements and a rare flag matter, and x3 to x5 slightly."""
    frame = make_frame(ROW_COUNT + 3000, WIDE_NAMES)
    flag = frame.pop("x25") > 1.35
    frame.iloc[:, 3:-1] = np.sign(frame.iloc[:, 3:-1])
    risk = frame.x0 + 0.7 * frame.x1 + 0.5 * frame.x2 + 3 * flag - 0.8
    risk += 0.15 * (frame.x3 + frame.x4 + frame.x5)
    frame = frame.assign(flag=flag * 1, y=(risk + frame.y > 0) * 1)
    return frame[:ROW_COUNT], frame[ROW_COUNT:]


@pytest.fixture(scope="module")
def clinical_advice(run_search, clinical):
    return run_search(clinical[0])


def test_planted_roles_are_recovered(planted_advice):
    expected = {"a": "input", "b": "input", "clean": "output"}
    expected |= dict.fromkeys(["junk1", "junk2", "static", "same"], "drop")
    assert planted_advice.roles == expected
    assert get_columns(planted_advice)["clean"].verdict == "conclusive"
    scores = planted_advice.scores
    assert scores.advised_error < scores.all_inputs.error < scores.constant.error


def test_asked_columns_come_first_then_largest_effects(planted_advice):
    names = [column.name for column in planted_advice.columns]
    assert (names[:2], set(names[2:4]), names[-1]) == (["clean", "static"], {"a", "b"}, "same")


def test_value_if_measured(planted_advice):
    report = planted_advice.report()
    clean, static, first_input, *_ = json.loads(report.render("json"))["columns"]
    assert 0 < clean["value_if_measured_low"] < clean["value_if_measured"]
    assert static["value_if_measured_low"] < 0
    assert "value_if_measured" not in first_input
    assert "not deployable" in report.render("text")
    value = report.to_dict()["train_only_value"]
    assert value["measured"]["mean"] < value["best_use"]["mean"] < value["without"]["mean"]
    assert value["best_use"]["mean"] == pytest.approx(planted_advice.scores.advised_error)
    assert (value["best_use"]["verdict"], value["best_use"]["caveat"]) == ("better", None)
    assert "clean alone is worth most" in planted_advice.summary


def test_advised_fit_is_no_worse_and_corrected_for_selection(run_fit, clinical, clinical_advice):
    train, new = clinical
    assert list(clinical_advice.roles.values()).count("drop") > 10
    advised, default = run_fit(train, clinical_advice.roles), run_fit(train)
    assert compute_log_loss(advised, new) <= compute_log_loss(default, new)
    reported, uncorrected = (
        model.report().to_dict()["held_out"]
        for model in (advised, run_fit(train, dict(clinical_advice.roles)))
    )
    assert clinical_advice.optimism > 0
    assert reported == pytest.approx(uncorrected * (1 + clinical_advice.optimism))


def test_useful_columns_stay_for_another_seed(run_search, clinical, clinical_advice):
    for advice in (clinical_advice, run_search(clinical[0], seed=1)):
        for name in ("flag", "x0", "x1", "x2"):
            column = get_columns(advice)[name]
            assert (column.role, column.stability) == ("input", 1)
        # A role that depends on the seed is not reported as stable.
        for column in advice.columns:
            assert column.role == clinical_advice.roles[column.name] or column.stability < 0.9


def test_weak_signal_keeps_every_column(run_search, make_frame):
    frame = make_frame(ROW_COUNT, NARROW_NAMES).eval("y = y + a / 20 + b / 20")
    advice = run_search(frame)
    assert {(each.role, each.verdict) for each in advice.columns} == {("input", "inconclusive")}
    assert advice.optimism == 0
    assert "No model clearly beats a constant" in advice.summary


def test_copies_of_a_useful_column_are_tested_together(run_search, make_frame):
    frame = make_frame(ROW_COUNT, NARROW_NAMES).eval("y = a + y / 100").eval("b = a + b / 1000")
    columns = get_columns(run_search(frame, allow_leakage=["a", "b"]))
    assert columns["a"].role == columns["b"].role == "input"
    assert columns["a"].effect == columns["b"].effect
    assert columns["a"].cells["effect"].startswith("×")
    assert "the correlated b" in columns["a"].reason


def test_five_groups_credit_no_useless_column(run_search, make_frame):
    site = np.arange(ROW_COUNT) % 5
    frame = make_frame(ROW_COUNT, NARROW_NAMES) + make_frame(5, NARROW_NAMES, 1).to_numpy()[site]
    frame = frame.assign(site=site).eval("y = y + 3 * a")
    advice = run_search(frame, group="site")
    for name in ("junk1", "junk2", "b"):
        column = get_columns(advice)[name]
        assert column.effect.loss_change.degrees_of_freedom == 4
        assert column.role == "drop" or column.verdict == "inconclusive"
    assert "grouped by 'site'" in repr(advice)
    fit_job = api.create_fit_job(*describe_table(frame, "y", {}), roles=advice.roles)
    assert fit_job.dataset.spec.group == "site"


def test_inferred_time_is_reported_and_carried(run_search, make_frame):
    frame = make_frame(ROW_COUNT, NARROW_NAMES).eval("y = y + 2 * a")
    dates = np.datetime64("2024-01-01") + np.arange(ROW_COUNT).astype("timedelta64[D]")
    frame = frame.assign(date=dates, y=frame.y + np.arange(ROW_COUNT) / 30).drop(columns="junk2")
    advice = run_search(frame)
    assert advice.report().to_dict()["validation"]["kind"] == "forward"
    assert advice.roles["a"] == advice.roles["date"] == "input"
    assert tomllib.loads(advice.to_toml())["time"] == ["date"]


def test_unlabelled_rows_keep_train_only_columns_and_lower_the_error(run_search, make_frame):
    frame = make_frame(ROW_COUNT, ["static", *NARROW_NAMES]).eval("late = sin(3 * a) + cos(3 * b)")
    frame["y"] = (0.2 * frame.y + frame.late)[:40]
    advice = run_search(frame, train_only=["late", "static"])
    assert [advice.roles[name] for name in ("late", "static", "b")] == ["output", "output", "input"]
    assert advice.scores.row_count == 40
    assert advice.train_only_value.best_use.value < -0.2
    assert advice.train_only_value.to_dict()["best_use"]["verdict"] == "better"


def test_gain_that_the_control_also_has_is_not_credited(run_search, planted, monkeypatch):
    monkeypatch.setattr(search, "shuffle_columns", lambda evaluator, names: evaluator)
    monkeypatch.setattr(OutputSelection, "_find_credited", lambda self, sample: set())
    advice = run_search(planted.drop(columns="static"), train_only=["clean"])
    best_use = advice.report().to_dict()["train_only_value"]["best_use"]
    assert best_use["change_interval"][1] < 0
    assert (best_use["verdict"], best_use["caveat"]) == ("unclear", "control")
    assert "they get no credit" in advice.summary
    assert "inconclusive against shuffled" in repr(advice)


def test_control_permutes_only_the_named_columns(create_job, planted):
    job = create_job(planted.assign(y=planted.y[:100]), train_only=["clean", "static"])
    arrays = job.dataset.arrays
    evaluator = RoleEvaluator(CrossValidator(arrays, job.dataset.input_names, 0), None, None)
    control = search.shuffle_columns(evaluator, ["clean"]).validator.arrays
    for before, after in ((arrays, control), (arrays.unlabelled, control.unlabelled)):
        assert np.array_equal(before.columns["static"].values, after.columns["static"].values)
        original, shuffled = (each.columns["clean"].values for each in (before, after))
        assert sorted(original) == sorted(shuffled)
        assert np.mean(original == shuffled) < 0.1


@pytest.mark.parametrize("phase", ["choosing nets", "trying outputs"])
def test_stopped_search_keeps_undecided_columns(executor, create_job, planted, phase):
    job = create_job(planted, train_only=["clean", "static"])
    for progress in job.iter_progress(executor):
        if progress.phase == phase:
            job.control.stop()
    advice = job.get_result()
    undecided = [each for each in advice.columns if each.verdict == "undecided"]
    assert len(undecided) == (6 if phase == "choosing nets" else 2)
    assert all(each.role != "drop" for each in undecided)
    assert advice.summary.startswith("Stopped early")
    assert len(json.loads(advice.report().render("json"))["columns"]) == 7


def test_bad_input_is_refused_before_training(create_job, make_frame):
    frame = make_frame(ROW_COUNT, NARROW_NAMES)
    with pytest.raises(LeakageError):
        create_job(frame.eval("a = 2 * y + 1"))
    with pytest.raises(InputError, match="at least 30 rows with a target, not 29"):
        create_job(frame[:29])
    with pytest.raises(InputError, match="seed must be"):
        create_job(frame, seed=-1)
